//! A form control as the page describes it, and which values it may take.

use serde::Deserialize;

use crate::{Code, Field, Refusal};

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Control {
    /// An input's `type`, or the lower-case tag of any other element.
    pub kind: String,
    pub visible: bool,
    /// Neither disabled nor read-only.
    pub enabled: bool,
    /// The client aimed at another field, and the page moved the focus here.
    #[serde(skip)]
    pub displaced: bool,
}

const TEXT_KINDS: [&str; 6] = ["text", "email", "tel", "search", "url", "textarea"];

impl Control {
    pub(crate) fn admits(&self, field: Field) -> Result<(), Refusal> {
        let wrong = |detail: &str| Err(Code::WrongField.because(detail));
        if matches!(self.kind.as_str(), "body" | "html") {
            return Err(Code::NoField.because("no field has the focus; focus one and try again"));
        }
        if field == Field::Password && self.kind != "password" {
            return wrong("a password goes only into a password box; focus one and try again");
        }
        if field != Field::Password && !TEXT_KINDS.contains(&self.kind.as_str()) {
            return wrong(&format!("{field} goes only into a text box; focus one and try again"));
        }
        if self.displaced {
            return wrong("the page moved the focus to another field; check which one is meant");
        }
        if !self.visible {
            return wrong("the focused field is not visible; use the one that a person would see");
        }
        if !self.enabled {
            return wrong("the focused field is disabled or read-only");
        }
        Ok(())
    }
}
