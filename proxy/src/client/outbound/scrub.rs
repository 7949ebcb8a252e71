//! The scrubbing of the browser's messages on their way to a client.

use std::collections::HashMap;
use std::sync::atomic::Ordering;

use base64::prelude::{BASE64_STANDARD, Engine};
use fillgate_rules::cdp::methods::Output;
use fillgate_rules::cdp::{Message, RawObject, error_code};
use fillgate_rules::guard::{WORLD_PREFIX, after_fill, without_credentials};
use fillgate_rules::scrub::{Source, Stream, TracePictures};
use fillgate_rules::{Code, SessionId};
use serde_json::json;

use super::streams::REFUSED_HANDLE;
use crate::browser::cdp::browser::CloseStream;
use crate::browser::{Delivery, SessionInfo};
use crate::client::Client;
use crate::client::sink::Frames;
use crate::page::pictures::need_masking;
use crate::services::audit::Subject;
use crate::services::scrubbed::{LiveScrubber, Scrubbed, ScrubbedBytes};

/// Response bodies that arrive in events, by session and request id.
#[derive(Default)]
pub struct Bodies {
    streams: HashMap<(SessionId, String), Stream>,
    /// This maps the session and id of each unanswered `Network.streamResourceContent` to the
    /// request that it names.
    asked: HashMap<(SessionId, i32), String>,
    /// The streams are next swept above this count, which spreads the cost over the new ones.
    sweep_above: usize,
}

/// Returns no frame, one frame, or the end of a body followed by the event that ended it. For a long
/// message it runs on another thread.
pub fn scrub_outbound(client: &Client, scrubber: &LiveScrubber, delivery: Delivery) -> Frames {
    let Delivery { text, policy, session } = delivery;
    client.services.process.console_tokens.revoke_if_seen(&text);
    let text = client.browser.interceptor.seals.raw.of_any(text);
    let tab = session.as_ref().and_then(|session| session.tab.as_ref());
    let scrub = |text| scrub(client, scrubber, text, Source { tab, policy });
    let Some(session) = &session else { return [None, scrub(text)] };
    let is_exposed = || client.services.masks.has_received_secret(session.context.as_ref());
    match policy.output {
        Output::BodyChunk => {
            let changed = {
                let mut bodies = client.bodies.lock();
                let changed = bodies.push(scrubber, session, &text);
                bodies.sweep(client);
                changed
            };
            [None, scrub(changed.unwrap_or(text))]
        }
        Output::BodyEnd => {
            let rest = client.bodies.lock().finish(scrubber, session, &text);
            [rest.and_then(scrub), scrub(text)]
        }
        Output::RequestPaused => {
            let shown = scrub(text.clone());
            if let Some(shown) = &shown {
                client.paused.lock().note(&session.id, &text, shown.as_str(), is_exposed());
            }
            [None, shown]
        }
        Output::Challenge => {
            client.challenges.lock().note(&session.id, &text);
            [None, scrub(text)]
        }
        Output::Targets => match &client.browser.about.own_target {
            Some(shown) => [None, client.hidden_targets.lock().filter(text, shown).and_then(scrub)],
            None => [None, scrub(text)],
        },
        Output::PausedAnswered => {
            client.paused.lock().settle(&session.id, &text);
            [None, scrub(text)]
        }
        Output::RawRequestHeaders => {
            let shown =
                client.browser.interceptor.seals.raw.of_request(text, session.context.as_ref());
            [None, shown.and_then(scrub)]
        }
        Output::RawResponseHeaders => {
            [None, scrub(client.browser.interceptor.seals.raw.of_answer(text))]
        }
        Output::VideoStream => {
            let stream = RawObject::parse(&text).and_then(|it| it.object("result").text("stream"));
            client.screencasts.lock().videos.extend(stream);
            [None, scrub(text)]
        }
        Output::TraceEvents if need_masking(&client.services.masks, None) => {
            [None, scrub(TracePictures::remove_from(&text))]
        }
        Output::TraceStream => {
            let stream = RawObject::parse(&text).and_then(|it| it.object("params").text("stream"));
            let stream = stream.filter(|_| need_masking(&client.services.masks, None));
            client.screencasts.lock().traces.extend(stream);
            [None, scrub(without_binary_trace(client, session, &text).unwrap_or(text))]
        }
        Output::WithholdOwnWorld if is_own_world(&text) => [None, None],
        Output::WithholdAfterFill if Message::address_of(&text).0.is_none() && is_exposed() => {
            [None, None]
        }
        // A screencast's frame comes here only once it has been judged.
        Output::Scrub
        | Output::ScreencastFrame
        | Output::TraceEvents
        | Output::WithholdOwnWorld
        | Output::WithholdAfterFill => [None, scrub(text)],
    }
}

/// Scrubs one message. If that fails, a reply becomes an error on its id, and an event is dropped.
fn scrub(
    client: &Client,
    scrubber: &LiveScrubber,
    text: String,
    source: Source<'_>,
) -> Option<Scrubbed> {
    let (id, session) = Message::address_of(&text);
    let hidden = match client.services.process.config.hide_credentials {
        true => without_credentials(&text, source.policy.credentials),
        false => Ok(None),
    };
    hidden.and_then(|hidden| scrubber.frame(hidden.unwrap_or(text), source)).ok().or_else(|| {
        let refusal = Code::Unscrubbable.because("the answer could not be cleared of secrets");
        client.caller.report(source.tab, &refusal, &Subject::default());
        let (code, message) = (error_code::SERVER_ERROR, refusal.to_string());
        Some(scrubber.text(Message::error(Some(id?), session.as_deref(), code, &message)))
    })
}

fn encoded(piece: &ScrubbedBytes) -> String {
    BASE64_STANDARD.encode(piece.as_bytes())
}

fn is_own_world(event: &str) -> bool {
    let name =
        RawObject::parse(event).and_then(|e| e.object("params").object("context").text("name"));
    name.is_some_and(|name| name.starts_with(WORLD_PREFIX))
}

/// Withholds the stream of a binary trace after a fill. The trace may have begun before the fill.
fn without_binary_trace(client: &Client, session: &SessionInfo, event: &str) -> Option<String> {
    let event = RawObject::parse(event)?;
    let params = event.object("params");
    let is_binary =
        after_fill::is_binary_trace(params.text("traceFormat"), params.text("streamCompression"));
    let handle = params.text("stream").filter(|_| is_binary && client.browser.has_had_secret())?;
    client.browser.link.notify(&session.id, CloseStream { handle: &handle });
    Some(event.with("params", &params.with("stream", &json!(REFUSED_HANDLE).to_string())))
}

impl Bodies {
    pub fn ask(&mut self, session: &SessionInfo, id: i32, request_id: String) {
        self.asked.insert((session.id.clone(), id), request_id);
    }

    /// Drops the bodies of sessions that have ended. It waits until nothing is queued for the
    /// client, since a chunk that is still to come could hold the rest of a secret.
    fn sweep(&mut self, client: &Client) {
        let is_drained = || client.unread_bytes.load(Ordering::Relaxed) == 0;
        if self.streams.len() <= self.sweep_above || !is_drained() {
            return;
        }
        let link = &client.browser.link;
        let ended: Vec<_> = self
            .streams
            .keys()
            .filter(|(session, _)| !link.is_attached(session))
            .cloned()
            .collect();
        // The relay's thread may have queued a session's last chunk meanwhile.
        if is_drained() {
            ended.iter().for_each(|key| drop(self.streams.remove(key)));
            self.sweep_above = self.streams.len() * 2;
        }
    }

    /// Returns the message with its body chunk replaced by the scrubbed bytes that are ready, or
    /// `None` if it has no chunk.
    fn push(
        &mut self,
        scrubber: &LiveScrubber,
        session: &SessionInfo,
        text: &str,
    ) -> Option<String> {
        let message = RawObject::parse(text)?;
        let (outer, inner, request_id) = match message.integer("id") {
            Some(id) => ("result", "bufferedData", self.asked.remove(&(session.id.clone(), id))?),
            None => ("params", "data", message.object("params").text("requestId")?),
        };
        let payload = message.object(outer);
        let piece = BASE64_STANDARD.decode(payload.text(inner)?).ok()?;
        let stream = self.streams.entry((session.id.clone(), request_id));
        let ready =
            scrubber.piece(stream.or_insert_with(|| Stream::new(session.tab.as_ref())), &piece);
        Some(message.with(outer, &payload.with(inner, &json!(encoded(&ready)).to_string())))
    }

    /// Returns one more `Network.dataReceived`, with the bytes that were held back.
    fn finish(
        &mut self,
        scrubber: &LiveScrubber,
        session: &SessionInfo,
        text: &str,
    ) -> Option<String> {
        let event = (!self.streams.is_empty()).then(|| RawObject::parse(text))??;
        let params = event.object("params");
        let request_id = params.text("requestId")?;
        let rest = scrubber.rest(self.streams.remove(&(session.id.clone(), request_id.clone()))?);
        let params = json!({
            "requestId": request_id, "timestamp": params.get::<f64>("timestamp"),
            "dataLength": 0, "encodedDataLength": 0, "data": encoded(&rest),
        });
        let session = event.text("sessionId");
        Some(Message::event("Network.dataReceived", session.as_deref(), &params.to_string()))
    }
}
