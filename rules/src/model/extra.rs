//! The name of a login's extra field.

use std::fmt;

use super::Field;

/// A name such as `pin`. It is held inline, so that a [`Field`] stays `Copy`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ExtraName([u8; Self::MAX_LENGTH]);

impl ExtraName {
    /// The limit keeps a placeholder under 100 characters, as that of an item's name does.
    pub const MAX_LENGTH: usize = 24;

    /// The error completes a sentence about the name, and does not quote it.
    pub fn parse(name: &str) -> Result<Self, &'static str> {
        let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_';
        if !name.starts_with(|c: char| c.is_ascii_lowercase()) || !name.chars().all(is_plain) {
            return Err("must be lower-case letters, digits and _, starting with a letter");
        }
        if name.len() > Self::MAX_LENGTH {
            return Err("is over 24 characters");
        }
        if name == "new_password" || Field::built_in(name).is_some() {
            return Err("is that of a built-in field");
        }
        let mut bytes = [0; Self::MAX_LENGTH];
        bytes[..name.len()].copy_from_slice(name.as_bytes());
        Ok(Self(bytes))
    }

    /// Returns a name for the label that a person gave to a field in another program. A name that
    /// `is_taken`, or is built in, gets `_2`, `_3` and so on.
    pub fn from_label(label: &str, is_taken: impl Fn(Self) -> bool) -> Option<Self> {
        let lower = deunicode::deunicode(label).to_ascii_lowercase().replace('\'', "");
        let words = lower.split(|c: char| !c.is_ascii_alphanumeric()).filter(|it| !it.is_empty());
        let mut stem = words.collect::<Vec<_>>().join("_");
        if !stem.starts_with(|c: char| c.is_ascii_lowercase()) {
            stem.insert_str(0, "field_");
        }
        let numbered = |number: usize| {
            let suffix = if number == 1 { String::new() } else { format!("_{number}") };
            let stem = &stem[..stem.len().min(Self::MAX_LENGTH - suffix.len())];
            Self::parse(&[stem.trim_end_matches('_'), &suffix].concat()).ok()
        };
        (1..100).filter_map(numbered).find(|name| !is_taken(*name))
    }

    pub fn as_str(&self) -> &str {
        str::from_utf8(&self.0).unwrap_or_default().trim_end_matches('\0')
    }
}

impl fmt::Debug for ExtraName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(formatter)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_label_gives_a_name() {
        for (label, name) in [
            ("PIN", "pin_2"),
            ("Mother's maiden name?", "mothers_maiden_name"),
            ("Prüfwort", "prufwort"),
            ("Password", "password_2"),
            ("New password", "new_password_2"),
            ("2nd key", "field_2nd_key"),
            ("", "field"),
            ("What was the name of your first pet?", "what_was_the_name_of_you"),
        ] {
            let found = ExtraName::from_label(label, |name| name.as_str() == "pin");
            assert_eq!(found.unwrap().as_str(), name);
        }
    }

    #[test]
    fn a_name_is_short_plain_and_not_built_in() {
        let longest = "a".repeat(ExtraName::MAX_LENGTH);
        for name in ["pin", "answer_2", &longest] {
            assert_eq!(ExtraName::parse(name).unwrap().as_str(), name);
        }
        let built_in = Field::ALL.iter().map(Field::name);
        let odd = ["", "PIN", "2nd", "a.b", "a b", "é", "new_password", &format!("{longest}a")];
        for name in built_in.chain(odd) {
            assert!(ExtraName::parse(name).is_err(), "{name}");
        }
    }
}
