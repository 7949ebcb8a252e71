//! The client libraries, which differ in the errors that they pass on to an agent.

use super::FillRequest;

/// What a client's `User-Agent` says. A wrong claim only changes when that client hears a notice.
#[derive(Clone, Copy)]
pub enum Library {
    Playwright,
    Puppeteer,
    BrowserUse,
    /// Such as chromedriver, browser-harness and agent-browser.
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

    /// How many refusals of such a fill it may drop, each time trying again.
    pub fn silent_retries(self, request: &FillRequest) -> u32 {
        match (self, request) {
            (Self::Puppeteer, FillRequest::Typed { hint: Some(_), .. }) => u32::MAX,
            (Self::BrowserUse, FillRequest::Typed { .. }) => 1,
            _ => 0,
        }
    }
}
