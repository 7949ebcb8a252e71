//! The placeholders `{{vault:ITEM.FIELD}}` and `{{vault:FIELD}}`.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Field;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Placeholder {
    /// The item is given by name or handle. `None` means the one item that has the field for the
    /// page.
    pub item: Option<String>,
    pub field: Field,
}

impl Placeholder {
    pub const OPEN: &str = "{{vault:";
    pub const CLOSE: &str = "}}";

    pub fn new(item: &str, field: Field) -> Self {
        Self { item: Some(item.to_owned()), field }
    }

    /// Reads text that is exactly one placeholder.
    pub fn parse(text: &str) -> Option<Self> {
        let inner = text.strip_prefix(Self::OPEN)?.strip_suffix(Self::CLOSE)?;
        if inner.contains(['{', '}']) || inner.contains(char::is_control) {
            return None;
        }
        match inner.rsplit_once('.') {
            Some(("", _)) => None,
            Some((item, field)) => Some(Self::new(item, Field::from_name(field)?)),
            None => Some(Self { item: None, field: Field::from_name(inner)? }),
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
        formatter.write_str(Self::OPEN)?;
        if let Some(item) = &self.item {
            write!(formatter, "{item}.")?;
        }
        write!(formatter, "{}{}", self.field, Self::CLOSE)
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
        assert_eq!(parsed, Some(Placeholder { item: None, field: Field::Otp }));
    }

    #[test]
    fn malformed_and_mixed_text_is_attempted_and_does_not_parse() {
        for text in [
            "{{vault:}}",
            "{{vault:.password}}",
            "{{vault:github}}",
            "{{vault:github.pasword}}",
            "{{vault:a\nb.password}}",
            " {{vault:github.password}}",
            "{{vault:github.password}}\n",
            "{{vault:a.username}}{{vault:a.password}}",
        ] {
            assert!(Placeholder::is_attempted_in(text), "{text}");
            assert_eq!(Placeholder::parse(text), None, "{text}");
        }
    }

    #[test]
    fn other_braces_are_no_attempt() {
        for text in ["{{name}}", r#"{"a":{"vault":1}}"#, "}} {{vault:", "{{vault:a.password}"] {
            assert!(!Placeholder::is_attempted_in(text), "{text}");
        }
    }
}
