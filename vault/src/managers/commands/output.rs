//! Reads a value out of what a command printed.

use std::ops::RangeInclusive;

use fillgate_rules::{Field, Secret};

use super::CommandError;
use crate::item::values::normalise;

const CODE_LENGTH: RangeInclusive<usize> = 4..=32;

/// A secret's value is all of the output. Any other is the first line, because `pass` and its like
/// print notes below it.
pub fn value(field: Field, printed: &[u8]) -> Result<Secret, CommandError> {
    let text = str::from_utf8(printed).map_err(|_| CommandError::NotText)?;
    let text = if field == Field::Value { text } else { text.lines().next().unwrap_or_default() };
    normalise(field, text).map_err(CommandError::Unusable)?.ok_or(CommandError::Empty)
}

/// Returns `None` if there is no code yet. Words such as `null` and `No mail` are not codes.
pub fn code(printed: &[u8]) -> Result<Option<Secret>, CommandError> {
    let text = str::from_utf8(printed).map_err(|_| CommandError::NotText)?.trim();
    if text.is_empty() {
        return Ok(None);
    }
    let is_grouped = text.chars().all(|c| c.is_ascii_digit() || c == ' ');
    let code = if is_grouped { Secret::new(text.replace(' ', "")) } else { Secret::new(text) };
    let text = code.expose();
    let is_code = CODE_LENGTH.contains(&text.len())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
        && text.starts_with(|c| c != '-')
        && (text.contains(|c: char| c.is_ascii_digit()) || !text.contains(char::is_lowercase));
    if is_code { Ok(Some(code)) } else { Err(CommandError::NotACode) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_is_the_first_line_exactly_and_a_secret_is_all_lines() {
        let read = |field, printed: &str| value(field, printed.as_bytes());
        for printed in [" a b ", " a b \n", " a b \r\n", " a b \nurl: shop\n"] {
            assert_eq!(read(Field::Password, printed), Ok(Secret::new(" a b ")));
        }
        assert_eq!(read(Field::Value, "key\n"), Ok(Secret::new("key")));
        assert_eq!(read(Field::Value, "a\nb\n"), Ok(Secret::new("a\nb\n")));
        assert_eq!(read(Field::Password, "\nurl: shop\n"), Err(CommandError::Empty));
        assert_eq!(value(Field::Password, b"\xff"), Err(CommandError::NotText));
        assert!(matches!(read(Field::Number, "1234"), Err(CommandError::Unusable(_))));
    }

    #[test]
    fn only_what_looks_like_one_code_is_one() {
        for (printed, found) in [
            ("012345\n", "012345"),
            ("123 456", "123456"),
            ("FKQ-WXB", "FKQ-WXB"),
            ("a1b2", "a1b2"),
        ] {
            assert_eq!(code(printed.as_bytes()), Ok(Some(Secret::new(found))));
        }
        assert_eq!(code(b" \n"), Ok(None));
        let long = "1".repeat(33);
        for printed in
            ["123", "null", "None", "No mail", "Code: 123456", "1234\n5678", "----", &long]
        {
            assert_eq!(code(printed.as_bytes()), Err(CommandError::NotACode), "{printed}");
        }
    }
}
