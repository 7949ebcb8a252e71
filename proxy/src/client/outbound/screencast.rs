//! A client's screencasts. A frame shows a moment that has passed, so it waits for the next
//! inspection of the page, and is forwarded only if no secret can have been legible at that moment.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use fillgate_rules::SessionId;
use fillgate_rules::cdp::RawObject;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::time::{sleep, timeout};

use crate::browser::Delivery;
use crate::browser::cdp::Call;
use crate::browser::cdp::page::{CaptureScreenshot, ScreencastFrameAck, StopScreencast};
use crate::client::{Client, Request};
use crate::page::pictures::{Hold, Inspection, need_masking};

/// A page that draws nothing new is still inspected, so that its record of changes stays small.
const LOOK_EVERY: Duration = Duration::from_secs(2);
const RETRY_AFTER: Duration = Duration::from_millis(100);
/// After this long with no safe picture, the iframes that keep loading are blanked.
const STRICT_AFTER: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Screencasts {
    /// The key is the session. Chrome sends only a few frames ahead of their acknowledgements.
    running: HashMap<SessionId, UnboundedSender<Delivery>>,
    /// These are the stream handles of videos that Chrome records itself, which can't be checked.
    pub videos: HashSet<String>,
    /// These are the stream handles of traces that ended after a fill.
    pub traces: HashSet<String>,
}

struct Screencast {
    client: Arc<Client>,
    start: Request,
    frames: UnboundedReceiver<Delivery>,
    hold: Option<Hold>,
    /// Frames that are drawn after this inspection are safe, until a secret is exposed.
    settled: Option<Inspection>,
    /// This is the time of the first lapse in masking since a frame was last forwarded.
    stalled_since: Option<Instant>,
}

impl Screencasts {
    pub fn start(&mut self, client: &Arc<Client>, request: &Request) {
        let (sender, frames) = unbounded_channel();
        self.running.retain(|_, sender| !sender.is_closed());
        self.running.insert(request.session.id.clone(), sender);
        let (client, start) = (client.clone(), request.clone());
        let (hold, settled, stalled_since) = (None, None, None);
        tokio::spawn(Screencast { client, start, frames, hold, settled, stalled_since }.run());
    }

    pub fn stop(&mut self, request: &Request) {
        self.running.remove(&request.session.id);
    }

    /// Queues a frame for its screencast, or drops it if that screencast has been stopped.
    pub fn queue(&self, frame: Delivery) {
        if let Some(sender) = frame.session.as_ref().and_then(|it| self.running.get(&it.id)) {
            let _ = sender.send(frame);
        }
    }
}

impl Screencast {
    async fn run(mut self) {
        let (client, session) = (self.client.clone(), self.start.session.clone());
        while !self.frames.is_closed() && client.browser.link.is_attached(&session.id) {
            let mut frames = Vec::new();
            let _ = timeout(LOOK_EVERY, self.frames.recv_many(&mut frames, usize::MAX)).await;
            if !need_masking(&client.services.masks, session.context.as_ref()) {
                frames.into_iter().for_each(|frame| client.enqueue(frame));
            } else if !self.frames.is_closed() {
                self.judge(frames).await;
            }
        }
    }

    async fn judge(&mut self, frames: Vec<Delivery>) {
        let began = Instant::now();
        let look = self.inspect().await;
        let spent = began.elapsed();
        self.settled.take_if(|settled| look.is_none_or(|look| look.exposures != settled.exposures));
        for frame in frames {
            let event = RawObject::parse(&frame.text).unwrap_or_default();
            let params = event.object("params");
            let drawn = params.object("metadata").get::<f64>("timestamp");
            let number = params.integer("sessionId");
            if self.settled.zip(drawn).is_some_and(|(settled, drawn)| drawn >= settled.time) {
                self.stalled_since = None;
                self.client.enqueue(frame);
            } else {
                number
                    .into_iter()
                    .for_each(|session_id| self.notify(ScreencastFrameAck { session_id }));
            }
        }
        while self.settled.is_none() && self.is_wanted() {
            self.stalled_since.get_or_insert(began);
            self.settled = self.settle().await;
            if self.settled.is_none() {
                sleep(RETRY_AFTER).await;
            } else if self.is_wanted() {
                // A restart makes Chrome send a new frame, in place of those that were dropped.
                self.notify(StopScreencast {});
                drop(self.client.browser.link.relay(&self.start.session.id, &self.start.command));
            }
        }
        // This pause leaves most of a big page's time to the agent.
        sleep(spent.min(LOOK_EVERY)).await;
    }

    /// Takes and discards a screenshot, which proves that the screen now shows the masked page.
    async fn settle(&mut self) -> Option<Inspection> {
        let before = self.inspect().await?;
        let (link, session) = (&self.client.browser.link, &self.start.session);
        let own = link.own_session_on(&session.target).await.ok()?;
        let params =
            CaptureScreenshot { format: "jpeg", quality: 0, optimize_for_speed: Some(true) };
        link.call(&own, params).await.ok()?;
        self.inspect().await.filter(|after| after.exposures == before.exposures)
    }

    async fn inspect(&mut self) -> Option<Inspection> {
        if self.hold.is_none() {
            let tab = &self.start.session.tab.as_ref()?.target();
            self.hold =
                Hold::begin(&self.client.browser.tabs, &self.client.services.masks, tab, false)
                    .await
                    .ok();
        }
        let hold = self.hold.as_ref()?;
        let look = hold.inspect().await.ok();
        if look.is_some_and(|look| look.is_stable) {
            hold.set_strict(false);
        } else if self.stalled_since.is_some_and(|since| since.elapsed() >= STRICT_AFTER) {
            hold.set_strict(true);
        }
        look
    }

    fn is_wanted(&self) -> bool {
        !self.frames.is_closed() && self.client.browser.link.is_attached(&self.start.session.id)
    }

    fn notify(&self, call: impl Call) {
        self.client.browser.link.notify(&self.start.session.id, call);
    }
}
