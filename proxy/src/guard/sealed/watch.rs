//! Runs a stand-in's timers, and observes what its page does and sends. It pauses no request.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::future::pending;
use std::sync::Arc;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use fillgate_rules::cdp::{Message, RawObject};
use fillgate_rules::fill::seal::{Event, Finding, Obstacle, Request, Timeout, is_rejected};
use fillgate_rules::{Code, Origin, SessionId};
use serde::Deserialize;
use tokio::sync::mpsc;
use tokio::time::interval;

use super::{MAX_STAND_INS, StandIn, report};
use crate::browser::cdp::network::EnableNetwork;
use crate::browser::cdp::target::DetachFromTarget;
use crate::browser::{CallError, Link};
use crate::guard::Interceptor;
use crate::guard::intercept::{RequestInfo, set_patterns};
use crate::page::Argument;

const TICK: Duration = Duration::from_millis(100);
const LATE_TICK: Duration = Duration::from_secs(1);
/// A larger body is left out of the page's network events.
const MAX_OBSERVED_BYTES: usize = 64 << 10;
const MAX_AWAITED: usize = 1024;
const TEXT_FRAME: i32 = 1;

/// The page's network events, on a session that ends when this is dropped.
pub struct Traffic {
    link: Arc<Link>,
    session: SessionId,
    events: mpsc::UnboundedReceiver<Message>,
    /// The responses to these requests could show that sealing has failed. The key is the request
    /// id.
    awaited: HashMap<String, Awaited>,
}

struct Awaited {
    made: Instant,
    is_signed: bool,
    is_suspect: bool,
    /// The request went to the item's origin just after the submit, with a body and no stand-in.
    may_be_sign_in: bool,
}

/// An event that the page script's `nextPageEvents` reports.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum PageEvent {
    Pressed,
    Submitted,
    Edited,
    PageLeft,
}

/// Runs until the stand-in has ended and its requests are answered.
pub async fn run(
    interceptor: Arc<Interceptor>,
    stand_in: Arc<StandIn>,
    mut traffic: Option<Traffic>,
) {
    let (mut ticks, mut has_ended) = (interval(TICK), false);
    let mut scope = stand_in.life.lock().scope(Instant::now());
    let is_kept =
        || stand_in.may_be_saved() && interceptor.seals.stand_ins.lock().len() <= MAX_STAND_INS;
    while !has_ended || interceptor.seals.sent_requests.awaits_response_for(&stand_in) || is_kept()
    {
        tokio::select! {
            () = interceptor.link.closed() => return,
            () = Traffic::observe_next(traffic.as_mut(), &stand_in) => continue,
            _ = ticks.tick() => {}
        }
        // A stand-in that has ended only waits for its last answers.
        if has_ended {
            ticks.reset_after(LATE_TICK);
        }
        let is_tab_gone = !interceptor.link.knows(&stand_in.fill.tab);
        if is_tab_gone {
            stand_in.observe(Event::Closed);
            stand_in.tab_closed.cancel();
        }
        interceptor.seals.sent_requests.forget_stale(&stand_in, is_tab_gone);
        let now = Instant::now();
        let due = stand_in.life.lock().tick(now);
        match due {
            Some(Timeout::Report(obstacle)) => {
                report::unsealable(&interceptor, &stand_in, &obstacle, "")
            }
            Some(due) if !has_ended => {
                has_ended = true;
                let mut all = interceptor.seals.all().into_iter();
                let must_erase =
                    !all.any(|other| other.is_open() && other.shares_text_with(&stand_in));
                stand_in.fill.document.notify("endWatch", [Argument::Value(must_erase.into())]);
                if due == Timeout::Expired {
                    let detail = "the stand-in was not sent in time, so its box was emptied; \
                                  fill the field again";
                    report::notify_agent(
                        &interceptor,
                        &stand_in,
                        &Code::StandInNotFound.because(detail),
                    );
                }
            }
            _ => {}
        }
        let life = stand_in.life.lock().clone();
        traffic = traffic.filter(|_| life.needs_watching(now));
        if std::mem::replace(&mut scope, life.scope(now)) != scope {
            drop(set_patterns(&interceptor));
        }
    }
    interceptor.seals.stand_ins.lock().retain(|other| !Arc::ptr_eq(other, &stand_in));
    drop(set_patterns(&interceptor));
}

/// Makes the page script report on the box, for as long as its document lasts.
pub fn watch_box(stand_in: Arc<StandIn>, elements: &[&str]) {
    let text = Argument::Value(stand_in.fill.seal.stand_in().expose().into());
    let elements = elements.iter().map(|element| Argument::Object(element));
    stand_in.fill.document.notify("watchSealed", [text].into_iter().chain(elements));
    // The task must not keep the value after the stand-in has ended.
    let (document, life) = (stand_in.fill.document.clone(), stand_in.life.clone());
    tokio::spawn(async move {
        loop {
            let page_events =
                document.wait_for("nextPageEvents", []).await.unwrap_or(vec![PageEvent::PageLeft]);
            let is_last = page_events.is_empty()
                || page_events.iter().any(|it| matches!(it, PageEvent::PageLeft));
            for page_event in page_events {
                let event = match page_event {
                    PageEvent::Pressed => Event::Pressed,
                    PageEvent::Submitted => Event::Submitted,
                    PageEvent::Edited => Event::Edited,
                    PageEvent::PageLeft => Event::PageLeft,
                };
                life.lock().observe(event, Instant::now());
            }
            if is_last {
                break;
            }
        }
    });
}

impl Traffic {
    pub async fn start(interceptor: &Interceptor, stand_in: &StandIn) -> Result<Self, CallError> {
        let link = interceptor.link.clone();
        let session = link.attach(link.own_session(), &stand_in.fill.document.target).await?;
        let traffic =
            Self { events: link.listen(&session), awaited: HashMap::new(), link, session };
        let enable = EnableNetwork {
            max_post_data_size: MAX_OBSERVED_BYTES,
            max_total_buffer_size: 1,
            max_resource_buffer_size: 1,
        };
        traffic.link.call(&traffic.session, enable).await.map(|_| traffic)
    }

    /// Handles the page's next network event. It is safe to cancel.
    async fn observe_next(traffic: Option<&mut Self>, stand_in: &StandIn) {
        let Some(traffic) = traffic else { return pending().await };
        let Some(message) = traffic.events.recv().await else { return pending().await };
        let params = || message.members().object("params");
        let event = match message.method().unwrap_or_default() {
            "Network.requestWillBeSent" => traffic.on_request(&params(), stand_in),
            "Network.responseReceived" => traffic.on_answer(&params(), stand_in),
            "Network.loadingFailed" => traffic.on_answer(&params(), stand_in),
            "Network.webSocketFrameSent" => on_frame(&params().object("response"), stand_in),
            _ => None,
        };
        event.into_iter().for_each(|event| stand_in.observe(event));
    }

    fn on_request(&mut self, params: &RawObject<'_>, stand_in: &StandIn) -> Option<Event> {
        let info = RequestInfo::of(&params.object("request"), params.text("type"));
        let (seal, origin) = (&stand_in.fill.seal, Origin::of_url(&info.url)?);
        let request = Request::read(info.outgoing());
        let is_own_origin = seal.origins().contains(&origin);
        let is_submitted = stand_in.life.lock().is_just_submitted(Instant::now());
        let finding = seal.find(&request, &[], &[]);
        let has_body = params.object("request").get("hasPostData") == Some(true);
        let may_be_sign_in =
            is_own_origin && is_submitted && has_body && finding == Finding::Unrelated;
        let suspected = match finding {
            Finding::Elsewhere { is_sign_in } if !is_own_origin && (is_sign_in || is_submitted) => {
                Some(Obstacle::OtherOrigin(origin))
            }
            // The page's own events omit every file, even one that the interception shows.
            Finding::Suspect(obstacle) | Finding::Unsealable(obstacle) => {
                Some(obstacle).filter(|obstacle| *obstacle != Obstacle::HiddenBody)
            }
            _ => None,
        };
        let (is_signed, is_suspect) = (is_own_origin && request.is_signed(), suspected.is_some());
        if (is_signed || is_suspect || may_be_sign_in)
            && self.awaited.len() < MAX_AWAITED
            && let Entry::Vacant(entry) = self.awaited.entry(params.text("requestId")?)
        {
            entry.insert(Awaited { made: Instant::now(), is_signed, is_suspect, may_be_sign_in });
            is_suspect.then(|| stand_in.observe(Event::Asked));
        }
        suspected.map(Event::Suspected)
    }

    fn on_answer(&mut self, params: &RawObject<'_>, stand_in: &StandIn) -> Option<Event> {
        let awaited = self.awaited.remove(&params.text("requestId")?)?;
        awaited.is_suspect.then(|| stand_in.observe(Event::Heard));
        match params.object("response").integer("status")? {
            401 | 403 if awaited.is_signed => Some(Event::SignedRejected(awaited.made)),
            status if awaited.may_be_sign_in && is_rejected(status) => {
                Some(Event::Suspected(Obstacle::Unseen))
            }
            _ => None,
        }
    }
}

fn on_frame(frame: &RawObject<'_>, stand_in: &StandIn) -> Option<Event> {
    let payload = frame.text("payloadData")?;
    let message = match frame.integer("opcode")? {
        TEXT_FRAME => payload.into_bytes(),
        _ => BASE64_STANDARD.decode(payload).ok()?,
    };
    stand_in.fill.seal.is_in_message(&message).then_some(Event::Suspected(Obstacle::WebSocket))
}

impl Drop for Traffic {
    fn drop(&mut self) {
        self.link.notify(self.link.own_session(), DetachFromTarget { session_id: &self.session });
    }
}
