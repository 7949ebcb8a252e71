//! A page's screencast, which runs while the console shows that page.

use std::sync::Arc;
use std::time::Duration;

use fillgate_rules::cdp::RawObject;
use fillgate_rules::{SessionId, TabId};
use tokio::time::Instant;

use super::HandOver;
use super::view::{Frame, UNWATCHED_AFTER};
use crate::browser::cdp::page::{ScreencastFrameAck, StartScreencast, StopScreencast};

const QUALITY: u8 = 70;
const MAX_PIXELS: u32 = 1600;
/// Chrome refuses to start a screencast in the middle of a navigation.
const RETRY_AFTER: Duration = Duration::from_secs(1);
/// Chrome drops frames that it draws while others are unacknowledged, even the last. Each start
/// sends a frame, so the screencast is started again once the page has been still for this long.
const STILL_AFTER: Duration = Duration::from_millis(400);

#[derive(Default)]
pub struct Screen {
    is_running: bool,
    restart_at: Option<Instant>,
}

impl Screen {
    /// Starts or stops the screencast as needed, and returns when to call this again.
    pub fn update(&mut self, hand_over: &HandOver, tab: &TabId, session: &SessionId) -> Instant {
        let (link, view, now) = (hand_over.link(), hand_over.view.borrow(), Instant::now());
        let is_wanted = view.shown == *tab && view.is_watched();
        if is_wanted && view.frame.is_none() {
            self.restart_at.get_or_insert(now);
        }
        let is_due = self.restart_at.is_some_and(|at| at <= now);
        if self.is_running && (is_due || !is_wanted) {
            link.notify(session, StopScreencast {});
            (self.is_running, self.restart_at) = (false, None);
        }
        if is_wanted && !self.is_running {
            let (max_width, max_height) = (MAX_PIXELS, MAX_PIXELS);
            let start = StartScreencast { format: "jpeg", quality: QUALITY, max_width, max_height };
            link.notify(session, start);
            (self.is_running, self.restart_at) = (true, Some(now + RETRY_AFTER));
        }
        self.restart_at.unwrap_or(now + UNWATCHED_AFTER)
    }

    pub fn take_frame(
        &mut self,
        hand_over: &HandOver,
        tab: &TabId,
        session: &SessionId,
        event: &RawObject<'_>,
    ) -> Option<()> {
        let number = event.integer("sessionId")?;
        hand_over.link().notify(session, ScreencastFrameAck { session_id: number });
        let metadata = event.object("metadata");
        let scale = metadata.get::<f64>("pageScaleFactor").filter(|it| *it > 0.0).unwrap_or(1.0);
        let size = |name| metadata.get::<f64>(name).map(|pixels| pixels / scale);
        let (data, width, height) =
            (event.text("data")?, size("deviceWidth")?, size("deviceHeight")?);
        let frame = Frame { data, width, height };
        let is_new = {
            let view = hand_over.view.borrow();
            view.shown == *tab && view.frame.as_deref() != Some(&frame)
        };
        self.restart_at = (is_new && self.is_running).then(|| Instant::now() + STILL_AFTER);
        is_new.then(|| hand_over.change(|view| view.frame = Some(Arc::new(frame))))
    }
}
