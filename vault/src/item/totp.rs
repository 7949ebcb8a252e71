//! Authenticator keys, as people paste them, and their codes (RFC 6238).

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use fillgate_rules::Secret;
use totp_lite::{Sha1, Sha256, Sha512, totp_custom};
use url::Url;
use zeroize::Zeroizing;

/// Many sites hand out 80-bit keys, though RFC 4226 asks for 128.
const MIN_KEY_BYTES: usize = 10;
/// A code with less time left than this may expire before the form is sent.
const LAST_SECONDS: Duration = Duration::from_secs(5);

/// A function from the period, the number of digits, the key and the time to a code.
type Algorithm = fn(u64, u32, &[u8], u64) -> String;

pub(crate) struct Totp {
    /// The key is upper-case base32 with no padding.
    key: Secret,
    algorithm: Algorithm,
    digits: u32,
    period: u32,
}

/// The time step of a computed code.
#[derive(Clone, Copy, Debug)]
pub struct CodeLife {
    /// The step ends this many seconds after the epoch.
    pub end: u64,
    pub left: Duration,
    /// The code may expire before its form is sent.
    pub is_ending: bool,
}

impl Totp {
    /// Reads a key as [`Self::parse`] does, and refuses one whose codes are not RFC 6238's.
    pub fn parse_standard(text: &str) -> Result<Self, &'static str> {
        let totp = Self::parse(text)?;
        let Ok(uri) = Url::parse(text) else { return Ok(totp) };
        let is_other_kind = |(name, value): (String, String)| match name.as_str() {
            "issuer" => value == "steam",
            "encoder" | "encoding" | "type" | "tokentype" => !matches!(
                value.as_str(),
                "" | "totp" | "default" | "base32" | "decimal" | "rfc6238"
            ),
            "t0" | "epoch" | "pin_length" => !matches!(value.as_str(), "" | "0"),
            // Only `period` sets the step, and a code that ignored these would be wrong.
            "step" | "interval" => value != totp.period.to_string(),
            _ => false,
        };
        let label = uri.path().to_lowercase();
        let mut options =
            uri.query_pairs().map(|(name, it)| (name.to_lowercase(), it.to_lowercase()));
        match label.starts_with("/steam:")
            || label.starts_with("/steam%3a")
            || options.any(is_other_kind)
        {
            true => {
                Err("is for codes of another kind, such as Steam's, which fillgate can't compute")
            }
            false => Ok(totp),
        }
    }

    /// Reads bare base32 or an `otpauth://` URI. The error completes "totp …".
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let Ok(uri) = Url::parse(text) else { return Self::of_key(text) };
        if uri.scheme() != "otpauth"
            || !uri.host_str().is_some_and(|t| t.eq_ignore_ascii_case("totp"))
        {
            return Err("must be a base32 key or an otpauth://totp/ URI");
        }
        let option = |wanted: &str| {
            let pair = uri.query_pairs().find(|(name, _)| name.eq_ignore_ascii_case(wanted));
            pair.map(|(_, value)| value).filter(|value| !value.is_empty())
        };
        let number = |name, default| option(name).map_or(Some(default), |text| text.parse().ok());
        let algorithm = option("algorithm").map(|name| name.replace('-', "").to_uppercase());
        Ok(Self {
            algorithm: match algorithm.as_deref() {
                None | Some("SHA1") => totp_custom::<Sha1>,
                Some("SHA256") => totp_custom::<Sha256>,
                Some("SHA512") => totp_custom::<Sha512>,
                Some(_) => return Err("must use SHA1, SHA256 or SHA512"),
            },
            digits: number("digits", 6)
                .filter(|n| (6..=8).contains(n))
                .ok_or("must have 6 to 8 digits")?,
            period: number("period", 30)
                .filter(|n| *n > 0)
                .ok_or("must have a period of a second or more")?,
            ..Self::of_key(&option("secret").ok_or("has no secret= in its URI")?)?
        })
    }

    pub fn code(&self, now: SystemTime) -> Secret {
        let time = now.duration_since(UNIX_EPOCH).unwrap_or_default();
        let key = decode(self.key.expose()).unwrap_or_default();
        Secret::new((self.algorithm)(self.period.into(), self.digits, &key, time.as_secs()))
    }

    pub fn life(&self, now: SystemTime) -> CodeLife {
        let (time, period) =
            (now.duration_since(UNIX_EPOCH).unwrap_or_default(), u64::from(self.period));
        let end = (time.as_secs() / period + 1) * period;
        let left = Duration::from_secs(end) - time;
        CodeLife { end, left, is_ending: left < LAST_SECONDS.min(Duration::from_secs(period) / 3) }
    }

    fn of_key(text: &str) -> Result<Self, &'static str> {
        let is_filler = |c: char| c.is_whitespace() || c == '-' || c == '=';
        let key = Secret::new(text.replace(is_filler, "").to_ascii_uppercase());
        match decode(key.expose()) {
            None => Err("is not base32 (the letters A to Z and the digits 2 to 7)"),
            Some(bytes) if bytes.len() < MIN_KEY_BYTES => {
                Err("is under 16 characters: is it whole?")
            }
            Some(_) => Ok(Self { key, algorithm: totp_custom::<Sha1>, digits: 6, period: 30 }),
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

#[cfg(test)]
mod tests {
    use super::*;

    fn at(text: &str, seconds: u64) -> (String, Option<Duration>) {
        let (totp, now) = (Totp::parse(text).unwrap(), UNIX_EPOCH + Duration::from_secs(seconds));
        let life = totp.life(now);
        (totp.code(now).expose().to_owned(), life.is_ending.then_some(life.left))
    }

    #[test]
    fn gives_the_codes_of_rfc_6238_appendix_b() {
        for (seconds, codes) in [
            (59, ["94287082", "46119246", "90693936"]),
            (1111111109, ["07081804", "68084774", "25091201"]),
            (1234567890, ["89005924", "91819424", "93441116"]),
            (20000000000, ["65353130", "77737706", "47863826"]),
        ] {
            for ((algorithm, length), code) in
                [("SHA1", 20), ("sha256", 32), ("SHA-512", 64)].into_iter().zip(codes)
            {
                let key = data_encoding::BASE32.encode(&b"1234567890".repeat(7)[..length]);
                let uri = format!("otpauth://totp/x?secret={key}&algorithm={algorithm}&digits=8");
                assert_eq!(at(&uri, seconds).0, code);
            }
        }
    }

    #[test]
    fn a_code_in_its_last_seconds_is_waited_out() {
        let wait = |seconds| at("jbsw y3dp-ehpk 3pxp==", seconds).1;
        assert_eq!([wait(25), wait(26), wait(30)], [None, Some(Duration::from_secs(4)), None]);
    }

    #[test]
    fn refuses_options_that_would_give_wrong_codes() {
        for option in [
            "algorithm=MD5",
            "digits=9",
            "digits=x",
            "period=0",
            "encoder=steam",
            "issuer=Steam",
            "type=hotp",
            "t0=60",
            "step=60",
            "pin_length=4",
        ] {
            let uri = format!("otpauth://totp/x?secret=JBSWY3DPEHPK3PXP&{option}");
            assert!(Totp::parse_standard(&uri).is_err(), "{option}");
        }
        let usual =
            "otpauth://totp/Steamboat:x?secret=JBSWY3DPEHPK3PXP&issuer=Steamboat&image=x&step=30";
        assert!(Totp::parse_standard(usual).is_ok());
    }
}
