//! Authenticator keys, as people paste them.

use fillgate_rules::Secret;
use url::Url;
use zeroize::Zeroizing;

/// Many sites hand out 80-bit keys, though RFC 4226 asks for 128.
const MIN_KEY_BYTES: usize = 10;

pub(crate) struct Totp {
    /// Upper-case base32 with no padding.
    key: Secret,
}

impl Totp {
    /// Reads bare base32 or an `otpauth://` URI. The error completes "totp …".
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let Ok(uri) = Url::parse(text) else { return Self::of_key(text) };
        if uri.scheme() != "otpauth"
            || !uri.host_str().is_some_and(|t| t.eq_ignore_ascii_case("totp"))
        {
            return Err("must be a base32 key or an otpauth://totp/ URI");
        }
        let key = uri.query_pairs().find(|(name, _)| name.eq_ignore_ascii_case("secret"));
        Self::of_key(&key.ok_or("has no secret= in its URI")?.1)
    }

    fn of_key(text: &str) -> Result<Self, &'static str> {
        let is_filler = |c: char| c.is_whitespace() || c == '-' || c == '=';
        let key = Secret::new(text.replace(is_filler, "").to_ascii_uppercase());
        match decode(key.expose()) {
            None => Err("is not base32 (the letters A to Z and the digits 2 to 7)"),
            Some(bytes) if bytes.len() < MIN_KEY_BYTES => {
                Err("is under 16 characters: is it whole?")
            }
            Some(_) => Ok(Self { key }),
        }
    }

    pub fn key(&self) -> &Secret {
        &self.key
    }
}

/// Bits that don't fill a last byte are dropped, as authenticator apps drop them.
fn decode(base32: &str) -> Option<Zeroizing<Vec<u8>>> {
    let padding = "A".repeat(base32.len().next_multiple_of(8) - base32.len());
    let padded = Zeroizing::new([base32, &padding].concat());
    let mut bytes = Zeroizing::new(data_encoding::BASE32.decode(padded.as_bytes()).ok()?);
    bytes.truncate(base32.len() * 5 / 8);
    Some(bytes)
}
