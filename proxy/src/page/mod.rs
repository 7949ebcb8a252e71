//! fillgate's own work inside a tab.

mod document;
pub mod focus;
mod frames;
pub mod pictures;
pub mod snapshot;
pub mod survey;
mod tab_lock;
mod watched;

use std::sync::Arc;

use fillgate_rules::TargetId;
use fillgate_rules::fill::form::Control;

pub use document::{Document, frame_record};
pub use tab_lock::{Tab, TabLock, Tabs, trace_to_tab};

pub use crate::browser::cdp::runtime::Argument;

/// The deepest nesting of frames and closed shadow roots that is followed.
const MAX_DEPTH: usize = 32;

/// A control, and where it is.
pub struct FieldHandle {
    pub document: Arc<Document>,
    pub element: String,
    pub node: i64,
    pub control: Control,
    /// The field had the focus before it became visible. A panel may take the focus once it opens.
    pub became_visible_late: bool,
}

impl FieldHandle {
    /// Returns a key that is the same each time that this element is found.
    pub fn key(&self) -> (&TargetId, i64) {
        (&self.document.target, self.node)
    }
}
