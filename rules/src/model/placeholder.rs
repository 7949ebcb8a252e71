//! The placeholders `{{vault:ITEM.FIELD}}` and `{{vault:FIELD}}`.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Field, Secret};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Placeholder {
    /// The item is given by name or handle. `None` means the one item that has the field for the
    /// page.
    pub item: Option<String>,
    pub field: Field,
    /// A password may share its box with the same item's one-time code.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub code: Option<CodePlace>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CodePlace {
    Before,
    After,
}

impl CodePlace {
    pub fn join(self, password: &Secret, code: &Secret) -> Secret {
        let parts = if self == Self::Before { [code, password] } else { [password, code] };
        Secret::new(parts.map(Secret::expose).concat())
    }
}

impl Placeholder {
    pub const OPEN: &str = "{{vault:";
    pub const CLOSE: &str = "}}";

    pub fn new(item: &str, field: Field) -> Self {
        Self::of(Some(item.to_owned()), field)
    }

    pub fn of(item: Option<String>, field: Field) -> Self {
        Self { item, field, code: None }
    }

    /// Reads text that is exactly one placeholder, or those of one item's password and code.
    pub fn parse(text: &str) -> Option<Self> {
        let Some(end) = text.find("}}{{") else { return Self::parse_one(text) };
        let (first, second) = text.split_at(end + Self::CLOSE.len());
        Self::parse_one(first)?.followed_by(&Self::parse_one(second)?)
    }

    /// Returns the placeholder for both values in one box, if they may share one.
    pub fn followed_by(&self, next: &Self) -> Option<Self> {
        let code = match (self.field, next.field) {
            _ if self.item != next.item || self.code.or(next.code).is_some() => return None,
            (Field::Password, Field::Otp) => CodePlace::After,
            (Field::Otp, Field::Password) => CodePlace::Before,
            _ => return None,
        };
        Some(Self { item: self.item.clone(), field: Field::Password, code: Some(code) })
    }

    fn parse_one(text: &str) -> Option<Self> {
        let inner = text.strip_prefix(Self::OPEN)?.strip_suffix(Self::CLOSE)?;
        if inner.contains(['{', '}']) || inner.contains(char::is_control) {
            return None;
        }
        match inner.rsplit_once('.') {
            Some(("", _)) => None,
            Some((item, field)) => Some(Self::new(item, Field::from_name(field)?)),
            None => Some(Self::of(None, Field::from_name(inner)?)),
        }
    }

    /// Returns whether `text` has the opening of a placeholder and then a closing, well formed or
    /// not.
    pub fn is_attempted_in(text: &str) -> bool {
        text.split_once(Self::OPEN).is_some_and(|(_, rest)| rest.contains(Self::CLOSE))
    }
}

impl fmt::Display for Placeholder {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fields = match self.code {
            None => [Some(self.field), None],
            Some(CodePlace::Before) => [Some(Field::Otp), Some(self.field)],
            Some(CodePlace::After) => [Some(self.field), Some(Field::Otp)],
        };
        for field in fields.into_iter().flatten() {
            formatter.write_str(Self::OPEN)?;
            if let Some(item) = &self.item {
                write!(formatter, "{item}.")?;
            }
            write!(formatter, "{field}{}", Self::CLOSE)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_field_follows_the_last_dot() {
        let parsed = Placeholder::parse("{{vault:mail.example.com.password}}");
        assert_eq!(parsed, Some(Placeholder::new("mail.example.com", Field::Password)));
    }

    #[test]
    fn the_item_may_be_left_out() {
        let parsed = Placeholder::parse("{{vault:otp}}");
        assert_eq!(parsed, Some(Placeholder::of(None, Field::Otp)));
    }

    #[test]
    fn malformed_and_mixed_text_is_attempted_and_does_not_parse() {
        for text in [
            "{{vault:}}",
            "{{vault:.password}}",
            "{{vault:GitHub}}",
            "{{vault:github.pass word}}",
            "{{vault:a\nb.password}}",
            " {{vault:github.password}}",
            "{{vault:github.password}}\n",
            "{{vault:a.username}}{{vault:a.password}}",
            "{{vault:a.password}}{{vault:b.otp}}",
            "{{vault:a.password}}{{vault:a.otp}}{{vault:a.otp}}",
        ] {
            assert!(Placeholder::is_attempted_in(text), "{text}");
            assert_eq!(Placeholder::parse(text), None, "{text}");
        }
    }

    #[test]
    fn a_password_and_its_code_are_one_placeholder_in_either_order() {
        for (text, place) in [
            ("{{vault:a.password}}{{vault:a.otp}}", CodePlace::After),
            ("{{vault:otp}}{{vault:password}}", CodePlace::Before),
        ] {
            let parsed = Placeholder::parse(text).unwrap();
            assert_eq!((parsed.field, parsed.code), (Field::Password, Some(place)));
            assert_eq!(parsed.to_string(), text);
        }
    }

    #[test]
    fn other_braces_are_no_attempt() {
        for text in ["{{name}}", r#"{"a":{"vault":1}}"#, "}} {{vault:", "{{vault:a.password}"] {
            assert!(!Placeholder::is_attempted_in(text), "{text}");
        }
    }
}
