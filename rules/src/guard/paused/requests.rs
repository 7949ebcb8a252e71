//! Tracks the requests that one client has paused, from the event that the client sees until the
//! browser replies to the client's answer.

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use super::Paused;
use super::masked::Masked;
use crate::cdp::methods::{Handling, PausedAnswer};
use crate::cdp::{Command, RawObject};
use crate::guard::provenance::Authored;
use crate::model::{FrameId, LoaderId, Refusal, SessionId};

/// A request that a page abandons is never answered, so all are forgotten at this count.
const MAX_PAUSED: usize = 100_000;
/// They are also forgotten once this much is kept of them.
const MAX_PAUSED_BYTES: usize = 256 << 20;

const CLOCK_SKEW: Duration = Duration::from_secs(300);

/// A session, and the id of a request in it.
type Key = (SessionId, String);

#[derive(Default)]
pub struct PausedRequests {
    /// A client can answer only the requests that it was shown.
    shown: HashMap<Key, Shown>,
    /// The key is the session and the command's id. An answered request is kept because it stays
    /// paused if Chrome rejects the answer.
    answered: HashMap<(SessionId, i32), (Key, Shown)>,
    /// This still includes the requests that were settled since the last recount.
    bytes: usize,
}

struct Shown {
    request: Paused,
    /// If the request is a navigation, a response from the client would write this document.
    document: Option<Authored>,
    /// This is `None` if scrubbing left the event as it was.
    masked: Option<Box<Masked>>,
    /// This is about how much text is kept.
    bytes: usize,
}

impl PausedRequests {
    /// Records a `Fetch.requestPaused` event before and after scrubbing. `is_exposed` says that its
    /// browser context has had a secret. The client can't answer an event that fails to parse.
    pub fn note(&mut self, session: &SessionId, real: &str, shown: &str, is_exposed: bool) {
        if self.bytes >= MAX_PAUSED_BYTES {
            let answered = self.answered.values().map(|(_, shown)| shown);
            self.bytes = self.shown.values().chain(answered).map(|shown| shown.bytes).sum();
        }
        if self.shown.len() + self.answered.len() >= MAX_PAUSED || self.bytes >= MAX_PAUSED_BYTES {
            *self = Self::default();
        }
        if let Some((id, shown)) = Shown::read(real, shown, is_exposed) {
            self.bytes += shown.bytes;
            self.shown.insert((session.clone(), id), shown);
        }
    }

    /// Checks a command that resumes a paused request, and rewrites it for the browser. It returns
    /// the document that the answer makes, if that is the client's own and not the site's.
    pub fn answer(
        &mut self,
        session: &SessionId,
        command: &mut Command,
    ) -> Result<Option<Authored>, Refusal> {
        let key = (session.clone(), command.params().text("requestId").unwrap_or_default());
        let Some(shown) = self.shown.get(&key) else {
            // Ids can be guessed. Chrome's own error for an unknown one is what clients expect.
            command.set_param("requestId", r#""unknown""#);
            return Ok(None);
        };
        if let Some(masked) = &shown.masked {
            masked.restore(command)?;
        }
        shown.request.check(command)?;
        let authored = shown.document.clone().filter(|_| shown.request.is_authored_by(command));
        let sent = (session.clone(), command.id);
        self.answered.extend(self.shown.remove_entry(&key).map(|entry| (sent, entry)));
        Ok(authored)
    }

    /// If a command answers a request that holds a secret, returns whether the answer came from a
    /// server, to which the client had only the mask to send. A server dates its responses, whereas
    /// a mock has no date and a recording an old one.
    pub fn was_sent_masked(
        &self,
        session: &SessionId,
        command: &Command,
        now: SystemTime,
    ) -> Option<bool> {
        if command.policy.handling != Handling::AnswerPaused(PausedAnswer::Fulfill) {
            return None;
        }
        let shown = self.shown.get(&(session.clone(), command.params().text("requestId")?))?;
        shown.masked.as_ref().filter(|it| shown.request.response.is_none() && it.is_sign_in())?;
        let is_recent = |date| now.duration_since(date).unwrap_or_default() < CLOCK_SKEW;
        Some(super::listed_headers(&command.params()).iter().any(|(name, value)| {
            name.eq_ignore_ascii_case("date")
                && httpdate::parse_http_date(value).is_ok_and(is_recent)
        }))
    }

    /// Handles the browser's reply to an answer. After an error the request is still paused.
    pub fn settle(&mut self, session: &SessionId, reply: &str) {
        let reply = RawObject::parse(reply).unwrap_or_default();
        if let Some(id) = reply.integer("id")
            && let Some((key, shown)) = self.answered.remove(&(session.clone(), id))
            && reply.raw("error").is_some()
        {
            self.shown.entry(key).or_insert(shown);
        }
    }
}

impl Shown {
    /// Parses an event, and also returns the request's id.
    fn read(real: &str, shown: &str, is_exposed: bool) -> Option<(String, Self)> {
        let params = RawObject::parse(real)?.object("params");
        let masked = if real == shown { None } else { Some(Box::new(Masked::read(real, shown)?)) };
        let mut secrets = masked.as_deref().map(Masked::secrets).unwrap_or_default();
        secrets.in_body |= is_exposed && hides_body(&params.object("request"));
        let is_document = params.text("resourceType").is_some_and(|kind| kind == "Document");
        let load = params.text("networkId").map(LoaderId::new).map(Authored::Load);
        let frame = params.text("frameId").map(FrameId::new).map(Authored::Frame);
        let document = load.or(frame).filter(|_| is_document);
        let request = Paused::of(&params, secrets)?;
        let bytes = request.size() + masked.as_ref().map_or(0, |_| real.len() + shown.len());
        Some((params.text("requestId")?, Self { request, document, masked, bytes }))
    }
}

/// Chrome leaves out the parts of a body that are files, blobs or streams.
fn hides_body(request: &RawObject<'_>) -> bool {
    let pieces = request.objects("postDataEntries");
    request.get("hasPostData") == Some(true)
        && (pieces.is_empty() || pieces.iter().any(|piece| piece.raw("bytes").is_none()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_requests_that_are_still_kept_count_toward_the_bytes() {
        let (mut paused, session) = (PausedRequests::default(), SessionId::new("s"));
        let note = |paused: &mut PausedRequests, id: &str| {
            let event = format!(r#"{{"params":{{"requestId":"{id}","request":{{"url":"abc"}}}}}}"#);
            paused.note(&session, &event, &event, false);
        };
        note(&mut paused, "1");
        paused.bytes = MAX_PAUSED_BYTES;
        note(&mut paused, "2");
        assert_eq!((paused.shown.len(), paused.bytes), (2, 6));
        paused.shown.values_mut().for_each(|shown| shown.bytes = MAX_PAUSED_BYTES / 2);
        paused.bytes = MAX_PAUSED_BYTES;
        note(&mut paused, "3");
        assert_eq!((paused.shown.len(), paused.bytes), (1, 3));
    }
}
