//! fillgate's own work inside a tab.

mod document;
pub mod focus;
mod frames;
mod large;
pub mod literals;
pub mod pictures;
pub mod snapshot;
pub mod survey;
mod tab_lock;
pub mod total;
pub mod typing;
mod watched;

use std::sync::Arc;

use fillgate_rules::TargetId;
use fillgate_rules::fill::form::Control;
use serde::de::IgnoredAny;

pub use document::{Document, frame_record};
pub use tab_lock::{Tab, TabLock, Tabs, trace_to_tab};

use crate::browser::CallError;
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
    /// The field is as described only once this has been woken.
    opener: Option<Opener>,
}

struct Opener {
    element: String,
    is_for_password: bool,
}

impl FieldHandle {
    /// Focuses the field, and takes it, or what the page puts in its place, as it then is.
    pub async fn probe(&mut self) -> Result<(), CallError> {
        let is_for_password = self.control.may_turn_secret();
        let opener = Opener { element: self.element.clone(), is_for_password };
        let now: Control = self.document.settled("probe", opener.arguments()).await?;
        let element = self.document.object("focusedBeside", [Argument::Object(&opener.element)]);
        self.element = element.await?.ok_or(CallError::Refused)?;
        self.node = self.document.node(&self.element).await?.backend_node_id;
        let Control { form, document, typed_into, displaced, .. } = self.control;
        self.control = Control { form, document, typed_into, displaced, ..now };
        self.opener = Some(opener);
        Ok(())
    }

    /// Gives the field the focus, and brings a probed one back into the state that was described.
    pub async fn wake(&self) -> Result<(), CallError> {
        let plain = Opener { element: self.element.clone(), is_for_password: false };
        let opener = self.opener.as_ref().or((!self.control.typed_into).then_some(&plain));
        let Some(opener) = opener else { return Ok(()) };
        self.document.settled::<IgnoredAny>("wakeBox", opener.arguments()).await.map(drop)
    }

    /// Returns a key that is the same each time that this element is found.
    pub fn key(&self) -> (&TargetId, i64) {
        (&self.document.target, self.node)
    }
}

impl Opener {
    fn arguments(&self) -> [Argument<'_>; 2] {
        [Argument::Object(&self.element), Argument::Value(self.is_for_password.into())]
    }
}
