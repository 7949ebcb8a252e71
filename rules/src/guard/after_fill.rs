//! What is refused once a secret has gone into the browser, because its answer can't be scrubbed.

use crate::cdp::Command;
use crate::cdp::methods::AfterFill;
use crate::model::{Code, Refusal};

/// Where a secret has been, as seen from one session.
#[derive(Clone, Copy, Debug, Default)]
pub struct Exposure {
    /// The session's browser context has had a secret.
    pub in_context: bool,
    /// A picture that the session takes could show a secret.
    pub on_screen: bool,
    /// Some part of the browser has had a secret, even if only in a request.
    pub in_browser: bool,
}

/// `exposure` is called only for the few commands that depend on it.
pub fn check(command: &Command, exposure: impl FnOnce() -> Exposure) -> Result<(), Refusal> {
    let is_refused = match command.policy.after_fill {
        AfterFill::Allowed => false,
        AfterFill::Refused => exposure().in_context,
        AfterFill::RefusedVideo => exposure().on_screen,
        // A trace covers the whole browser.
        AfterFill::RefusedIfBinary => {
            let params = command.params();
            is_binary_trace(params.text("streamFormat"), params.text("streamCompression"))
                && exposure().in_browser
        }
    };
    if is_refused { Err(unscrubbable(&command.method)) } else { Ok(()) }
}

pub fn unscrubbable(what: &str) -> Refusal {
    Code::Unscrubbable.because(format!(
        "{what} could give away a secret that was filled here, and can't be scrubbed; \
         do it before a fill, or in a browser that has had none"
    ))
}

/// Returns whether a trace is compressed or in protobuf.
pub fn is_binary_trace(format: Option<String>, compression: Option<String>) -> bool {
    format.is_some_and(|format| format != "json") || compression.is_some_and(|how| how != "none")
}

/// Rewrites a `DOM.performSearch` query so that it finds the same elements and no text, and refuses
/// a search for text. Chrome tries each query as text too, which `nonce` keeps from matching.
pub fn as_element_search(query: &str, nonce: u64) -> Result<String, Refusal> {
    const TAGS: &str = "a body button div form h1 h2 h3 html iframe img input label li main nav \
        option p select span table td textarea th tr ul";
    let query = query.trim();
    let is_tag = |word: &str| TAGS.split(' ').any(|tag| tag.eq_ignore_ascii_case(word));
    if query.starts_with(['/', '(']) || query.starts_with("./") {
        Ok(format!("({query})['{nonce}']"))
    } else if query.contains(['#', '.', '[', '>', ':', '*']) || query.split(' ').all(is_tag) {
        Ok(format!("/*{nonce}*/{query}"))
    } else {
        Err(Code::Unscrubbable.because(
            "a search for text could spell out a secret in this page; use a selector or XPath",
        ))
    }
}
