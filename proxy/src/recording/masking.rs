//! Pictures of a tab in a browser that has got a secret.
//!
//! The screencast only tells of a change. The picture is taken anew, as an agent's would be, so
//! that the page is concealed for that moment alone.

use fillgate_rules::Code;
use serde_json::json;

use super::Context;
use super::recorder::QUALITY;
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
    tab: &'a str,
    session: &'a str,
    failures: usize,
}

impl<'a> Masker<'a> {
    pub fn new(context: &'a Context, tab: &'a str, session: &'a str) -> Self {
        Self { context, tab, session, failures: 0 }
    }

    pub async fn take(&mut self) -> CaptureResult {
        let Self { context, tab, session, .. } = *self;
        let params = json!({ "format": "jpeg", "quality": QUALITY });
        let capture = || context.tabs.link.call(session, "Page.captureScreenshot", params.clone());
        let attempt = async {
            let hold = Hold::begin(&context.tabs, &context.masks, tab, false).await?;
            hold.take(hold.prepare().await?, capture).await
        };
        let take = match attempt.await {
            Ok(Ok(picture)) => {
                picture["data"].as_str().map(|it| CaptureResult::Picture(it.to_owned()))
            }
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
