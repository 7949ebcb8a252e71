//! fillgate's own work inside a tab.

mod document;
pub mod focus;
pub mod pictures;
pub mod snapshot;
mod visit;

use fillgate_rules::{Code, Refusal};

pub use document::{Argument, Document};
pub use visit::{Tabs, Visit};

use crate::browser::CallError;

/// Frames and closed shadow roots, one inside the other.
const MAX_DEPTH: usize = 32;

/// Calls on a document fail once it has been replaced.
pub fn trouble(error: CallError) -> Refusal {
    match error {
        CallError::Timeout => Code::PageUnavailable
            .because("the page did not answer; close its dialog or let it load, and try again"),
        _ => Code::OriginChanged
            .because("the page navigated or closed in the meantime; check it and try again"),
    }
}
