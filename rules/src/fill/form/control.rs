//! A form control as the page describes it, and which values it may take.

use serde::Deserialize;

use super::purpose::Purpose;
use crate::model::{Code, Field, Item, Kind, Refusal};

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
    /// It has the role of a search box, or is inside a search form.
    pub in_search: bool,
    /// It asks for digits, by its type, input mode or pattern.
    pub numeric: bool,
    pub min_length: Option<usize>,
    pub max_length: Option<usize>,
    pub pattern: String,
    /// It has room for a character or two.
    pub narrow: bool,
    /// A click would reach it, though it is drawn with no opacity.
    pub transparent: bool,
    /// It holds text, and what is typed would be added to that.
    pub appending: bool,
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
    /// It is one of a row of boxes that each take a part of the value.
    #[serde(skip)]
    pub in_series: bool,
    /// It takes this field, whatever the page calls it.
    #[serde(skip)]
    pub confirmed: Option<Field>,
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

    /// Returns this control with what a person has said of it in `item`. A site may use one name for
    /// the box of each step, so only the fields that are `wanted` now count.
    pub fn as_known_to(&self, item: &Item, wanted: impl Fn(Field) -> bool) -> Self {
        let entries = item.boxes.iter().filter_map(|entry| entry.split_once(' '));
        let own = entries.filter(|(_, name)| *name == self.title());
        let mut fields = own.filter_map(|(field, _)| Field::from_name(field));
        let said = fields.find(|it| wanted(*it) && !self.only_shares_title(*it));
        Self { confirmed: self.confirmed.or(said), ..self.clone() }
    }

    /// Returns the text by which an item remembers this control.
    pub fn title(&self) -> &str {
        let texts = [&self.name, &self.id, &self.label, &self.hint];
        texts.into_iter().find(|text| !text.is_empty()).unwrap_or(&self.kind)
    }

    /// Returns the entry that a person could add to an item so that this control takes `field`, if
    /// nothing on the page says that it is for something else.
    pub fn entry_to_confirm(&self, kind: Kind, field: Field) -> Option<String> {
        let is_open = match (field, self.purpose()) {
            (Field::Password, Some(Purpose::For(Field::Password) | Purpose::Passcode)) => true,
            (Field::Password, None) => self.numeric,
            (Field::NewPassword, None | Some(Purpose::For(Field::Password))) => {
                self.kind == "password" || self.may_turn_secret()
            }
            (Field::Password, Some(Purpose::For(Field::Otp) | Purpose::SecurityCode)) => {
                self.kind == "password"
            }
            (Field::Username | Field::Otp | Field::Number | Field::Cvc, None) => true,
            (Field::Value | Field::Extra(_), _) => self.may_take_custom(field),
            _ => false,
        };
        let would_fit = Self { confirmed: Some(field), ..self.clone() }.admits(kind, field).is_ok();
        (is_open
            && would_fit
            && !self.suits(kind, field)
            && !self.title().contains(char::is_control))
        .then(|| format!("{field} {}", self.title()))
    }

    /// Returns whether the page may make this a usable box only once it has the focus.
    pub fn may_wake(&self) -> bool {
        let is_for_login = self.kind == "password"
            || matches!(self.purpose(), Some(Purpose::For(Field::Username | Field::Password)));
        self.is_text_box()
            && (self.transparent
                || self.visible && is_for_login && !self.enabled
                || self.may_turn_secret())
    }

    /// Returns whether this is a text box that says it is for a password. Such a box shows a hint,
    /// and becomes a password box when it is focused or typed in.
    pub fn may_turn_secret(&self) -> bool {
        self.visible && self.kind == "text" && self.purpose() == Some(Purpose::For(Field::Password))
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
                Field::NewPassword => "a password box, and not the current password's".to_owned(),
                Field::Otp => "a box that is plainly for a one-time code".to_owned(),
                _ if field.is_custom() && self.is_open_text(field) => {
                    "its own box, and never a comment or a search".to_owned()
                }
                _ if field.is_custom() => "a box that is plainly for it".to_owned(),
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
        let takes_digits = self.takes_digits();
        let purpose = self.purpose();
        let is_for = |field| purpose == Some(Purpose::For(field));
        let is_security_code = purpose == Some(Purpose::SecurityCode);
        match field {
            _ if self.confirmed == Some(field) && takes_digits => true,
            Field::Username if purpose == Some(Purpose::MaskedUsername) => true,
            Field::Password => {
                let is_for_digits = [Field::Otp, Field::Cvc, Field::Number].into_iter().any(is_for);
                self.kind == "password" && !is_for_digits && !is_security_code
            }
            Field::NewPassword => self.suits(kind, Field::Password) && !self.is_for_old_password(),
            Field::Otp | Field::Number if self.in_series => takes_digits,
            Field::Otp => {
                let is_long = self.max_length.is_none_or(|length| length > 4);
                let is_passcode = purpose == Some(Purpose::Passcode);
                takes_digits && (is_for(field) || is_passcode || is_security_code && is_long)
            }
            Field::Number => takes_digits && is_for(field),
            Field::Cvc => takes_digits && (is_for(field) || is_security_code),
            Field::Value | Field::Extra(_) => self.suits_custom(field),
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
                Kind::Login | Kind::Address | Kind::Secret => is_one_of(&[
                    "text", "email", "tel", "number", "search", "url", "textarea", "select",
                ]),
            },
        }
    }

    pub(super) fn is_text_box(&self) -> bool {
        self.takes_digits() || self.kind == "email"
    }

    pub(super) fn takes_digits(&self) -> bool {
        matches!(self.kind.as_str(), "text" | "tel" | "number" | "password")
    }

    pub(super) fn is_beside(&self, other: &Self) -> bool {
        (self.document, self.form) == (other.document, other.form)
    }

    pub(super) fn has_token(&self, token: &str) -> bool {
        self.autocomplete.split_whitespace().any(|own| own.eq_ignore_ascii_case(token))
    }
}
