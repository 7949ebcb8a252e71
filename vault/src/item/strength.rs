//! How guessable a secret is.

use fillgate_rules::{Field, Strength};
use zxcvbn::Score;

use super::totp::Totp;

/// Shorter text turns up by chance in ids, hashes and prose.
const DISTINCTIVE_CHARS: usize = 7;
/// Shorter numbers turn up by chance in prices, times and ids.
const DISTINCTIVE_DIGITS: usize = 12;

pub(crate) fn judge(field: Field, value: &str) -> Strength {
    match (field, Totp::parse(value)) {
        // The issuer's prefix and the check digit leave few numbers to try.
        (Field::Number, _) => Strength::Guessable,
        (Field::Otp, _) => Strength::Common,
        (Field::Totp, Ok(totp)) => judge_text(totp.key().expose()),
        _ => judge_text(value),
    }
}

fn judge_text(text: &str) -> Strength {
    let is_number = text.bytes().all(|byte| byte.is_ascii_digit());
    if text.chars().count() < if is_number { DISTINCTIVE_DIGITS } else { DISTINCTIVE_CHARS } {
        return Strength::Common;
    }
    match zxcvbn::zxcvbn(text, &[]).score() {
        Score::Four => Strength::Strong,
        Score::Two | Score::Three => Strength::Guessable,
        _ => Strength::Common,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_out_of_reach_is_strong() {
        for (field, value, strength) in [
            (Field::Password, "password", Strength::Common),
            (Field::Password, "x9#Qz", Strength::Common),
            (Field::Password, "83920174", Strength::Common),
            (Field::Cvc, "123", Strength::Common),
            (Field::Password, "Summer2024!", Strength::Guessable),
            (Field::Number, "4539148803436467", Strength::Guessable),
            (Field::Password, "v7#Kq2!xWm9$Tz", Strength::Strong),
            (Field::Totp, "otpauth://totp/x?secret=JBSWY3DPEHPK3PXP", Strength::Strong),
            (Field::Totp, "otpauth://totp/Kq2xWm9Tz?secret=AAAAAAAAAAAAAAAA", Strength::Common),
        ] {
            assert_eq!(judge(field, value), strength, "{value}");
        }
    }
}
