//! What a name or a value must look like, and the form in which it is stored.

use fillgate_rules::{Field, Secret};
use zeroize::Zeroizing;

use super::Source;
use super::totp::Totp;
use crate::error::Invalid;

/// The limit keeps a placeholder under 100 characters, from which Puppeteer assigns a value instead
/// of typing it.
const MAX_NAME_LENGTH: usize = 64;
const MAX_VALUE_BYTES: usize = 1024;
const MAX_SECRET_BYTES: usize = 16 << 10;
const MAX_TEXT_BYTES: usize = 4096;

pub fn is_required(field: Field) -> bool {
    use Field::*;
    matches!(field, Password | Number | ExpMonth | ExpYear | Line1 | Value)
}

pub fn check_name(name: &str) -> Result<(), Invalid> {
    let is_handle = Source::of_item(name).is_some()
        || name.strip_prefix("vault_").is_some_and(|id| id.len() == 12 && hex::decode(id).is_ok());
    let fault = if name.is_empty() {
        "is missing".into()
    } else if name.encode_utf16().count() > MAX_NAME_LENGTH {
        format!("is over {MAX_NAME_LENGTH} characters")
    } else if name.contains(['{', '}']) || name.contains(char::is_control) {
        "can't hold braces or control characters".into()
    } else if name.starts_with('-') {
        "can't start with a hyphen".into()
    } else if is_handle {
        "can't look like a handle".into()
    } else {
        return Ok(());
    };
    Err(Invalid::new(format!("name {fault}")))
}

pub(crate) fn check_text(key: &str, text: Option<&str>) -> Result<(), Invalid> {
    if text.is_some_and(|text| text.len() > MAX_TEXT_BYTES) {
        return Err(Invalid::new(format!("{key} is over {MAX_TEXT_BYTES} bytes")));
    }
    Ok(())
}

/// Refuses to replace a stored value with white space, which is most likely a stray keystroke.
pub fn check_replacement(key: &str, text: &str) -> Result<(), Invalid> {
    if !text.is_empty() && text.trim().is_empty() {
        return Err(Invalid::new(format!("{key} is only white space, so the stored one is kept")));
    }
    Ok(())
}

/// Lets a wizard ask again at once for a value that saving would refuse.
pub fn check_value(field: Field, value: &Secret) -> Result<(), Invalid> {
    match normalise(field, value.expose())? {
        None if is_required(field) => Err(Invalid::new(format!("{field} is missing"))),
        _ => Ok(()),
    }
}

/// Returns the value in its stored form, or `None` if it is empty.
pub(crate) fn normalise(field: Field, value: &str) -> Result<Option<Secret>, Invalid> {
    if field == Field::Value {
        return normalise_lines(value);
    }
    let is_exact = field == Field::Password || field.is_extra() && !value.trim().is_empty();
    let value = if is_exact { value } else { value.trim() };
    let invalid = |fault: &str| Invalid::new(format!("{field} {fault}"));
    if value.is_empty() {
        return Ok(None);
    }
    if value.len() > MAX_VALUE_BYTES {
        return Err(invalid(&format!("is over {MAX_VALUE_BYTES} bytes")));
    }
    if value.contains(['\n', '\r', '\0']) {
        return Err(invalid("holds a line break or a NUL, which no field can take"));
    }
    let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    let normal = match field {
        Field::Number => {
            let digits = value.replace(|c: char| c.is_whitespace() || c == '-', "");
            if !is_digits(&digits) || !(12..=19).contains(&digits.len()) {
                return Err(invalid("must be 12 to 19 digits, with spaces or hyphens if you like"));
            }
            if !passes_luhn(&digits) {
                return Err(invalid("fails the Luhn check, so a digit is mistyped"));
            }
            digits
        }
        Field::Cvc if !is_digits(value) || !(3..=4).contains(&value.len()) => {
            return Err(invalid("must be 3 or 4 digits"));
        }
        Field::ExpMonth => match value.parse::<u8>() {
            Ok(month @ 1..=12) => format!("{month:02}"),
            _ => return Err(invalid("must be a number from 1 to 12")),
        },
        Field::ExpYear => match (value.len(), value.parse::<u16>()) {
            (2, Ok(year)) => (2000 + year).to_string(),
            (4, Ok(year @ 2000..=2099)) => year.to_string(),
            _ => return Err(invalid("must be a year such as 29 or 2029")),
        },
        Field::Totp => Totp::parse_standard(value).map(|_| value.to_owned()).map_err(invalid)?,
        _ => value.to_owned(),
    };
    Ok(Some(Secret::new(normal)))
}

/// A text area turns each line break into `\n`, so that is the stored form. The line break after a
/// single line comes from the file or the paste, but a key file of several lines may need its last.
fn normalise_lines(value: &str) -> Result<Option<Secret>, Invalid> {
    let unix = Zeroizing::new(value.replace("\r\n", "\n"));
    let lines = Secret::new(unix.replace('\r', "\n"));
    let inner = lines.expose().trim_matches('\n');
    let value = if inner.contains('\n') { lines.clone() } else { Secret::new(inner) };
    if value.expose().len() > MAX_SECRET_BYTES {
        return Err(Invalid::new(format!("value is over {} KiB", MAX_SECRET_BYTES >> 10)));
    }
    if value.expose().contains('\0') {
        return Err(Invalid::new("value holds a NUL, which no field can take"));
    }
    Ok(Some(value).filter(|value| !value.expose().trim().is_empty()))
}

fn passes_luhn(digits: &str) -> bool {
    let weighted = digits.bytes().rev().enumerate().map(|(index, digit)| {
        let value = usize::from(digit - b'0') * (1 + index % 2);
        value / 10 + value % 10
    });
    weighted.sum::<usize>() % 10 == 0
}
