//! Follows one tab's screencast, and keeps a frame each time that the picture has changed.

use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_STANDARD, Engine};
use fillgate_rules::cdp::Message;
use fillgate_rules::{SessionId, TabId, guard};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::task::spawn_blocking;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::caption::caption;
use super::masking::{CaptureResult, Masker};
use super::writer::{CapturedFrame, RecordingWriter};
use super::{Context, digest};
use crate::browser::cdp::page::{ScreencastFrameAck, StartScreencast, StopScreencast};
use crate::browser::cdp::target::{GetTargetInfo, TargetInfo};
use crate::browser::{CallError, Lease, Link};
use crate::page::pictures::need_masking;

pub const QUALITY: u8 = 60;
const PAUSE: Duration = Duration::from_millis(400);
const MAX_PAUSE: Duration = Duration::from_secs(5);
/// A tab that is hidden or busy may never send its last frame.
const LAST_FRAME_TIMEOUT: Duration = Duration::from_secs(10);

struct Screencast<'a> {
    link: &'a Link,
    session: &'a SessionId,
    events: UnboundedReceiver<Message>,
}

/// Records a tab. Once `left` is cancelled it takes one more frame, to show the tab's final state.
pub async fn record(context: Context, tab: TabId, left: CancellationToken) {
    let overdue = async {
        left.cancelled().await;
        sleep(LAST_FRAME_TIMEOUT).await;
    };
    let outcome = tokio::select! {
        outcome = follow(&context, &tab, &left) => outcome,
        () = overdue => Ok(()),
    };
    let Err(error) = outcome else { return };
    match error.downcast_ref::<CallError>() {
        Some(_) => tracing::debug!("a recording has ended: {error}"),
        None => tracing::warn!("a tab can't be recorded: {error}"),
    }
}

async fn follow(context: &Context, tab: &TabId, left: &CancellationToken) -> anyhow::Result<()> {
    let link = &*context.tabs.link;
    let mut writer = RecordingWriter::new(context.store.clone(), tab);
    // The recorder has its own browser session, so that it shares no session with a fill.
    let lease = Lease::take(context.tabs.link.clone()).await?;
    let target_id = &tab.target();
    let session = link.attach(&lease.session, target_id).await?;
    let mut screencast = Screencast { link, session: &session, events: link.listen(&session) };
    let mut masker = Masker::new(context, tab, &session);
    let (mut seen, mut kept) = (None, None);
    let target = || link.call(&lease.session, GetTargetInfo { target_id });
    loop {
        let (frame, is_last) = tokio::select! {
            biased;
            () = left.cancelled() => {
                link.notify(&session, StopScreencast {});
                // This fails if they left because the tab has closed.
                target().await?;
                (screencast.next_changed(None).await?, true)
            }
            frame = screencast.next_changed(seen) => (frame?, false),
        };
        seen = Some(digest(&frame));
        let time = SystemTime::now();
        let TargetInfo { url, mut title, browser_context_id, .. } = target().await?.target_info;
        let is_empty = url == "about:blank" && ["", "about:blank"].contains(&title.as_str());
        let scrubber = context.masks.scrubber();
        let result = match need_masking(&context.masks, browser_context_id.as_ref()) {
            _ if link.is_taken(tab) => {
                title.clear();
                seen = None;
                CaptureResult::Withheld
            }
            _ if is_empty && kept.is_none() || guard::is_privileged(&url) => CaptureResult::Nothing,
            // The frame was drawn before the browser received any secret.
            false => CaptureResult::Picture(frame),
            true => masker.take().await,
        };
        let is_done = is_last && !matches!(result, CaptureResult::Again);
        let picture = match result {
            CaptureResult::Picture(picture) => Some(Some(picture)),
            CaptureResult::Withheld => Some(None),
            CaptureResult::Nothing => None,
            CaptureResult::Again => {
                seen = None;
                None
            }
        };
        if let Some(picture) = picture.filter(|it| kept.replace(digest(it)) != kept) {
            let (origin, title) = caption(&scrubber, tab, &url, &title);
            let jpeg = picture.map(|picture| BASE64_STANDARD.decode(picture)).transpose()?;
            let captured = CapturedFrame { time, origin, title, jpeg };
            writer = spawn_blocking(move || writer.add(&captured).map(|()| writer)).await??;
        }
        if is_done {
            return Ok(());
        }
        // A big page is slow to inspect, and the agent must get most of the page's time.
        let pause = (time.elapsed().unwrap_or_default() * 2).clamp(PAUSE, MAX_PAUSE);
        left.run_until_cancelled(sleep(pause)).await;
    }
}

impl Screencast<'_> {
    /// Returns the next frame that differs from `seen`. The screencast runs only during this call,
    /// so an animated page is not encoded all the time. Each start sends a frame, so the last
    /// change is never missed.
    async fn next_changed(&mut self, seen: Option<u64>) -> Result<String, CallError> {
        let Self { link, session, events } = self;
        let start = || StartScreencast {
            format: "jpeg",
            quality: QUALITY,
            max_width: 1600,
            max_height: 1600,
        };
        while events.try_recv().is_ok() {}
        // Chrome refuses to start a screencast in the middle of a navigation.
        while let Err(error) = link.call(session, start()).await {
            if matches!(error, CallError::Closed) {
                return Err(error);
            }
            sleep(PAUSE).await;
        }
        loop {
            let event = events.recv().await.ok_or(CallError::Closed)?;
            let params = event.members().object("params");
            let Some((frame, number)) = params.text("data").zip(params.integer("sessionId")) else {
                continue;
            };
            if Some(digest(&frame)) != seen {
                link.notify(session, StopScreencast {});
                return Ok(frame);
            }
            link.notify(session, ScreencastFrameAck { session_id: number });
        }
    }
}
