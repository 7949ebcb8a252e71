//! How guessable a secret is.

use fillgate_rules::scrub::key_parts;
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
        (Field::Extra(_), _) if is_words(value) => match judge_text(value) {
            Strength::Strong => Strength::Guessable,
            weaker => weaker,
        },
        (Field::Value | Field::Extra(_), _) => judge_text(&value[key_parts::public_start(value)..]),
        _ => judge_text(value),
    }
}

/// Returns whether a value could be an honest answer to a security question. However long that is,
/// it comes from a short list of names and places.
fn is_words(value: &str) -> bool {
    let is_word = |word: &str| {
        word.chars().all(|c| c.is_ascii_digit())
            || word.chars().all(char::is_alphabetic) && !key_parts::is_random(&format!("{word:10}"))
    };
    let is_name = value.contains(' ') || value.starts_with(char::is_uppercase);
    is_name && value.split([' ', '-', '.', ',', '\'']).all(is_word)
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
        let answer = Field::from_name("answer").unwrap();
        for (field, value, strength) in [
            (Field::Password, "password", Strength::Common),
            (Field::Password, "x9#Qz", Strength::Common),
            (Field::Password, "83920174", Strength::Common),
            (Field::Value, "sk_live_4eC39HqLyjWDarjtT1zdp7dc", Strength::Strong),
            (Field::Value, "sk_live_12345678", Strength::Common),
            (answer, "Springfield Elementary School", Strength::Guessable),
            (answer, "v7#Kq2!xWm9$Tz", Strength::Strong),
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
