//! The client libraries, which differ in the errors that they pass on to an agent.

use super::FillRequest;

/// The library that a client's `User-Agent` names. A false claim changes only when that client is
/// told of a refusal.
#[derive(Clone, Copy)]
pub enum Library {
    Playwright,
    Puppeteer,
    BrowserUse,
    /// This includes chromedriver, browser-harness and agent-browser.
    Other,
}

impl Library {
    pub fn of(user_agent: Option<&str>) -> Self {
        match user_agent.unwrap_or_default().split(['/', ' ']).next() {
            Some("Playwright") => Self::Playwright,
            Some("Puppeteer") => Self::Puppeteer,
            Some("browser-use") => Self::BrowserUse,
            _ => Self::Other,
        }
    }

    /// Returns how many refusals of this request the library may swallow, retrying each time.
    pub fn silent_retries(self, request: &FillRequest) -> u32 {
        match (self, request) {
            (Self::Puppeteer, FillRequest::Typed { hint: Some(_), .. }) => u32::MAX,
            (Self::BrowserUse, FillRequest::Typed { .. }) => 1,
            _ => 0,
        }
    }
}
