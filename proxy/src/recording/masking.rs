//! Pictures of a tab in a browser that has got a secret.
//!
//! The screencast only tells of a change. The picture is taken anew, as an agent's would be, so
//! that the page is concealed for that moment alone.

use fillgate_rules::{Code, SessionId, TabId};

use super::Context;
use super::recorder::QUALITY;
use crate::browser::cdp::page::CaptureScreenshot;
use crate::page::pictures::Hold;

const MAX_TRIES: usize = 3;

pub enum CaptureResult {
    /// A JPEG in base64.
    Picture(String),
    /// No safe picture can be had.
    Withheld,
    /// There is nothing new to keep.
    Nothing,
    /// The page changed in the meantime.
    Again,
}

pub struct Masker<'a> {
    context: &'a Context,
    tab: &'a TabId,
    session: &'a SessionId,
    failures: usize,
}

impl<'a> Masker<'a> {
    pub fn new(context: &'a Context, tab: &'a TabId, session: &'a SessionId) -> Self {
        Self { context, tab, session, failures: 0 }
    }

    pub async fn take(&mut self) -> CaptureResult {
        let Self { context, tab, session, .. } = *self;
        let call =
            || CaptureScreenshot { format: "jpeg", quality: QUALITY, optimize_for_speed: None };
        let capture = || context.tabs.link.call(session, call());
        let attempt = async {
            let hold = Hold::begin(&context.tabs, &context.masks, &tab.target(), false).await?;
            hold.take(hold.prepare().await?, capture).await
        };
        let take = match attempt.await {
            Ok(Ok(picture)) => Some(CaptureResult::Picture(picture.data)),
            Err(refusal) if refusal.code == Code::Unscrubbable => Some(CaptureResult::Withheld),
            _ => None,
        };
        self.failures = if take.is_none() { self.failures + 1 } else { 0 };
        take.unwrap_or(if self.failures >= MAX_TRIES {
            CaptureResult::Withheld
        } else {
            CaptureResult::Again
        })
    }
}
