//! The parts of a secret that a page has for reasons of its own: words, hosts and names.
//!
//! A mask on one would break the page for an agent, and tell it what the secret is made of.

use super::short::{split_end, split_start};
use crate::model::Secret;

/// From this length, several words in a row are no accident.
const LONG_PHRASE: usize = 16;
const MAX_CONSONANTS_IN_A_ROW: usize = 4;
/// How much of the secret must continue in the next line to show that a line break cut it.
const CONTINUATION: usize = 3;
const ELLIPSIS: &[u8] = "…".as_bytes();
const SERIES: [&str; 5] = [
    "01234567890",
    "123456789101112",
    "9876543210",
    "abcdefghijklmnopqrstuvwxyz",
    "qwertyuiopasdfghjklzxcvbnm",
];

/// A secret, cut at the ends of a piece that was found.
pub struct Piece<'a> {
    pub before: &'a [u8],
    pub text: &'a [u8],
    pub after: &'a [u8],
}

impl Piece<'_> {
    pub fn is_ordinary(&self, harmless: &[Secret]) -> bool {
        let in_word = |byte: &u8| is_letter(*byte) || byte.is_ascii_digit();
        let (lead, rest) = split_start(self.text, |byte| !in_word(byte));
        let (core, trail) = split_end(rest, |byte| !in_word(byte));
        let (Some(&first), Some(&last)) = (core.first(), core.last()) else { return false };
        // A space or a quote may match by chance. `Salesforce!` is more than the word.
        if !lead.iter().chain(trail).all(|byte| b" -_.,:/@\"'".contains(byte)) {
            return false;
        }
        let holds_it = |text: &Secret| {
            text.expose().as_bytes().windows(core.len()).any(|it| it.eq_ignore_ascii_case(core))
        };
        let is_whole_words = lead.last().or(self.before.last()).is_none_or(|&it| parts(it, first))
            && trail.first().or(self.after.first()).is_none_or(|&it| parts(last, it));
        harmless.iter().any(holds_it)
            || (is_whole_words && core.len() < LONG_PHRASE && reads_as_words(core))
    }

    /// Returns whether the text around the piece shows that it was cut from something longer.
    pub fn was_cut(&self, left: &[u8], right: &[u8]) -> bool {
        let in_word = |byte: Option<&u8>| byte.is_some_and(u8::is_ascii_alphanumeric);
        let (next, previous) = (self.after.trim_ascii_start(), self.before.trim_ascii_end());
        let (next, previous) = (
            &next[..next.len().min(CONTINUATION)],
            &previous[previous.len().saturating_sub(CONTINUATION)..],
        );
        let (gap_after, later) = split_start(right, u8::is_ascii_whitespace);
        let (earlier, gap_before) = split_end(left, u8::is_ascii_whitespace);
        let at_end = right.starts_with(b"\"...")
            || right.strip_prefix(ELLIPSIS).is_some_and(|rest| in_word(rest.first()))
            || (gap_after.contains(&b'\n') && later.starts_with(next));
        let at_start = left.ends_with(b"...\"")
            || left.ends_with(ELLIPSIS)
            || (gap_before.contains(&b'\n') && earlier.ends_with(previous));
        (at_end && !next.is_empty()) || (at_start && !previous.is_empty())
    }
}

/// Returns whether `text` is in the host of a URL, or in the name or the domain of a cookie.
pub fn is_in_name(left: &[u8], text: &[u8], right: &[u8]) -> bool {
    let in_name = |byte: &u8| byte.is_ascii_alphanumeric() || b".-_".contains(byte);
    let (before, after) = (split_end(left, in_name).0, split_start(right, in_name).1);
    let follows = |mark: &&str| {
        let start = before.len().saturating_sub(mark.len());
        before[start..].eq_ignore_ascii_case(mark.as_bytes())
    };
    let is_user =
        matches!(after, [b'@', ..]) || matches!(after, [b':', it, ..] if !it.is_ascii_digit());
    let is_host = ["://", "; domain=", "\nhost: "].iter().any(follows) && !is_user;
    let is_cookie =
        after.starts_with(b"=") && (before.is_empty() || ["; ", "cookie: "].iter().any(follows));
    (is_host || is_cookie) && text.iter().all(in_name) && text.iter().any(u8::is_ascii_alphabetic)
}

/// Returns whether characters are all alike, or in numeric, alphabetical or keyboard order.
pub fn is_series(text: &[u8]) -> bool {
    let holds_it = |series: &str| {
        series.as_bytes().windows(text.len().max(1)).any(|it| it.eq_ignore_ascii_case(text))
    };
    SERIES.into_iter().any(holds_it) || text.windows(2).all(|pair| pair[0] == pair[1])
}

/// Returns whether a word ends between two bytes.
fn parts(one: u8, next: u8) -> bool {
    !is_letter(one) || !is_letter(next) || (one.is_ascii_lowercase() && next.is_ascii_uppercase())
}

/// No list has every brand, name and language, so a word is known by its vowels.
fn reads_as_words(text: &[u8]) -> bool {
    let is_vowel = |byte: &u8| b"aeiouy".contains(&byte.to_ascii_lowercase()) || !byte.is_ascii();
    // `Stack Overflow` is a name, and `velvet tundra` is half a passphrase.
    let is_name = text
        .split(|byte| b" -".contains(byte))
        .skip(1)
        .all(|word| word.first().is_some_and(u8::is_ascii_uppercase));
    is_name
        && text.chunk_by(|&one, &next| !parts(one, next)).all(|word| {
            matches!(word, [b' ' | b'-'])
                || (word.len() > 1
                    && word.iter().all(|&byte| is_letter(byte))
                    && word.iter().filter(|byte| is_vowel(byte)).count() * 5 >= word.len()
                    && word.split(is_vowel).all(|run| run.len() <= MAX_CONSONANTS_IN_A_ROW))
        })
}

fn is_letter(byte: u8) -> bool {
    byte.is_ascii_alphabetic() || !byte.is_ascii()
}
