//! A form control as the page describes it, and which values it may take.

use serde::Deserialize;

use super::purpose::Purpose;
use crate::model::{Code, Field, Kind, Refusal};

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Control {
    /// The kind is an input's `type`, or the lower-case tag of any other element.
    pub kind: String,
    pub visible: bool,
    /// The control is neither disabled nor read-only.
    pub enabled: bool,
    pub autocomplete: String,
    pub name: String,
    pub id: String,
    pub label: String,
    /// The hint is the `placeholder` attribute.
    pub hint: String,
    /// This text is the legend or label of the enclosing group.
    pub group: String,
    /// It asks for digits, by its type, input mode or pattern.
    pub numeric: bool,
    pub max_length: Option<usize>,
    /// A select reports its number of options, and the text of the last one.
    pub options: usize,
    pub last_option: String,
    /// The controls of one form share this number, as do a document's controls that have no form.
    pub form: i32,
    /// The distance from the top is in pixels.
    pub top: i32,
    /// Each document in a tab has a different number.
    #[serde(skip)]
    pub document: usize,
    /// The client is typing into it, as opposed to fillgate having found it.
    #[serde(skip)]
    pub typed_into: bool,
    /// The client aimed at another field, and the page moved the focus here.
    #[serde(skip)]
    pub displaced: bool,
    /// It is one of a row of boxes that each take a digit.
    #[serde(skip)]
    pub in_series: bool,
}

impl Control {
    /// Returns whether a control is set by choosing, so that no client can type a placeholder in
    /// it.
    pub fn is_picker(kind: &str) -> bool {
        matches!(kind, "select" | "month")
    }

    pub fn picker_refusal() -> Refusal {
        Code::WrongField.because(
            "a list or a month picker takes no placeholder; call Vault.fill with the item's name",
        )
    }

    /// Checks that `field` of an item of this `kind` may go into this control.
    pub fn admits(&self, kind: Kind, field: Field) -> Result<(), Refusal> {
        let wrong = |detail: &str| Err(Code::WrongField.because(detail));
        if matches!(self.kind.as_str(), "body" | "html") {
            return Err(Code::NoField.because(match field {
                Field::Otp => super::plan::NO_CODE_BOX,
                _ => "no field has the focus; focus one and try again",
            }));
        }
        if self.typed_into && Self::is_picker(&self.kind) && !field.is_secret() {
            return Err(Self::picker_refusal());
        }
        if !self.suits(kind, field) {
            let place = match field {
                Field::Password => "a password box, and not one for a code".to_owned(),
                Field::Otp => "a box that is plainly for a one-time code".to_owned(),
                _ if kind == Kind::Payment => format!("a field for a card's {field}"),
                _ => "a text box".to_owned(),
            };
            return wrong(&format!("{field} goes only into {place}; focus one and try again"));
        }
        if self.displaced {
            return wrong(
                "the page moved the focus to another field; check which one is meant, and try again",
            );
        }
        if !self.visible {
            return wrong("the focused field is not visible; use the one that a person would see");
        }
        if !self.enabled {
            return wrong("the focused field is disabled or read-only");
        }
        Ok(())
    }

    #[deny(clippy::wildcard_enum_match_arm, reason = "a new field must not suit any text box")]
    pub(super) fn suits(&self, kind: Kind, field: Field) -> bool {
        let is_one_of = |kinds: &[&str]| kinds.contains(&self.kind.as_str());
        let takes_digits = is_one_of(&["text", "tel", "number", "password"]);
        let purpose = self.purpose();
        let is_for = |field| purpose == Some(Purpose::For(field));
        let is_security_code = purpose == Some(Purpose::SecurityCode);
        match field {
            Field::Password => {
                let is_for_digits = [Field::Otp, Field::Cvc, Field::Number].into_iter().any(is_for);
                self.kind == "password" && !is_for_digits && !is_security_code
            }
            Field::Otp if self.in_series => takes_digits,
            Field::Otp => {
                let is_long = self.max_length.is_none_or(|length| length > 4);
                takes_digits && (is_for(field) || is_security_code && is_long)
            }
            Field::Number => takes_digits && is_for(field),
            Field::Cvc => takes_digits && (is_for(field) || is_security_code),
            Field::Totp => false,
            Field::Username
            | Field::ExpMonth
            | Field::ExpYear
            | Field::Expiry
            | Field::Holder
            | Field::Line1
            | Field::Line2
            | Field::City
            | Field::State
            | Field::PostalCode
            | Field::Country => match kind {
                Kind::Payment => {
                    is_one_of(&["text", "tel", "number", "select", "month"])
                        && (is_for(field) || purpose.is_none())
                }
                Kind::Login | Kind::Address => is_one_of(&[
                    "text", "email", "tel", "number", "search", "url", "textarea", "select",
                ]),
            },
        }
    }

    pub(super) fn is_beside(&self, other: &Self) -> bool {
        (self.document, self.form) == (other.document, other.form)
    }

    pub(super) fn has_token(&self, token: &str) -> bool {
        self.autocomplete.split_whitespace().any(|own| own.eq_ignore_ascii_case(token))
    }
}
