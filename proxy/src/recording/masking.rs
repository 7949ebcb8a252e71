//! Pictures of a tab in a browser that has received a secret.
//!
//! The screencast only signals a change. The picture is then captured as an agent's screenshot
//! would be, so that the page is concealed only for that moment.

use fillgate_rules::{Code, SessionId, TabId};

use super::Context;
use super::recorder::QUALITY;
use crate::browser::cdp::page::CaptureScreenshot;
use crate::page::pictures::Hold;

const MAX_TRIES: usize = 3;

pub enum CaptureResult {
    /// The picture is a JPEG in base64.
    Picture(String),
    /// No safe picture could be taken.
    Withheld,
    /// There is nothing new to keep.
    Nothing,
    /// The page changed during the capture, which must be tried again.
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
        let result = match attempt.await {
            Ok(Ok(picture)) => Some(CaptureResult::Picture(picture.data)),
            Err(refusal) if refusal.code == Code::Unscrubbable => Some(CaptureResult::Withheld),
            _ => None,
        };
        self.failures = if result.is_none() { self.failures + 1 } else { 0 };
        result.unwrap_or(if self.failures >= MAX_TRIES {
            CaptureResult::Withheld
        } else {
            CaptureResult::Again
        })
    }
}
