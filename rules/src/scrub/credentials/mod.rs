//! Credentials that no vault knows, found in a log by their names (here, `cursor`) or `shapes`.
//!
//! A log holds JSON nested to any depth, and is cut anywhere. So nothing is parsed: each rule reads
//! a little way from a name, and takes a quote with any number of backslashes before it. No value
//! goes past the end of a line, so a log can be written a line at a time.

mod cursor;
mod shapes;

use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};

use self::cursor::Cursor;

use crate::model::Placeholder;

pub const REDACTED: &str = "[redacted]";
/// How far before a credential its name may be.
pub const MAX_REACH: usize = 16 << 10;
/// How far a credential is followed. A SAML message may have tens of kilobytes.
pub const MAX_VALUE: usize = 64 << 10;
const MAX_NAME: usize = 64;

/// A name that has one of these anywhere is a password's.
const PARTS: [&str; 2] = ["passw", "passphrase"];
/// A name that ends in one of these, with or without `-` and `_`, is a credential's.
const ENDINGS: [&str; 19] = [
    "authorization",
    "cookie",
    "cookieline",
    "pwd",
    "secret",
    "token",
    "apikey",
    "privatekey",
    "cvc",
    "cvv",
    "jsessionid",
    "phpsessid",
    "authcode",
    "authorizationcode",
    "codeverifier",
    "clientassertion",
    "samlrequest",
    "samlresponse",
    "samlart",
];
/// Each name that a rule reads has one of these in it.
const STEMS: [&str; 20] = [
    "passw",
    "passphrase",
    "authorization",
    "cookie",
    "pwd",
    "secret",
    "token",
    "apikey",
    "api-key",
    "api_key",
    "private",
    "cvc",
    "cvv",
    "jsessionid",
    "phpsessid",
    "code",
    "assertion",
    "saml",
    "value",
    KEY_OPENING,
];
const KEY_OPENING: &str = "-begin";
const LONGEST_STEM: usize = 13;

/// Told to ignore case, it would not use its vector code, which is several times as fast.
static FINDER: LazyLock<AhoCorasick> = LazyLock::new(|| {
    let finder = AhoCorasick::builder().match_kind(MatchKind::LeftmostFirst).build(STEMS);
    finder.expect("a few short words are within every limit")
});

/// The values of credentials that are not masked yet, by their starts. They may overlap.
pub fn find(text: &[u8]) -> Vec<Range<usize>> {
    let mut found: Vec<_> = shapes::url_passwords(text).collect();
    // Where the last name or value ended, and how far a list of cookies is known to go.
    let (mut done, mut jar, mut key_end) = (0, None, 0);
    let from = |at: usize| Cursor { text: &text[..text.len().min(at + MAX_VALUE)], at };
    let (mut spelled, mut letters) = (Vec::new(), Vec::new());
    each_stem(text, |stem, span| {
        if stem == KEY_OPENING {
            if span.start >= key_end {
                key_end = shapes::private_key(from(span.end), &mut found);
            }
            return;
        }
        if span.start < done {
            return;
        }
        let name = name_around(text, span);
        let after = from(name.end);
        spelled.clear();
        spelled.extend(text[name.clone()].iter().map(u8::to_ascii_lowercase));
        letters.clear();
        letters.extend(spelled.iter().filter(|byte| byte.is_ascii_alphanumeric()));
        jar = jar.filter(|&open: &usize| {
            name.start.saturating_sub(open) < MAX_REACH
                && !closes_list(text.get(open..name.start).unwrap_or_default())
        });
        let (known, before) = (found.len(), &text[..name.start]);
        match &letters[..] {
            b"value" => found.extend(
                (after.member())
                    .filter(|it| jar.is_some() || it.string().is_some_and(|it| it.1.is_in_cookie()))
                    .and_then(|it| Some(it.confined_string()?.0)),
            ),
            b"code" | b"devicecode" => found.extend(
                (after.value(before, &spelled))
                    .filter(|value| shapes::is_oauth_code(text, &name, value)),
            ),
            // The signature is what makes a SAML message in plain XML worth anything.
            b"signaturevalue" if !before.ends_with(b"</") => {
                if let Some(content) = after.take(">") {
                    shapes::base64_lines(content.spaces(), &mut found);
                }
            }
            letters if is_credential(letters) => match after.value(before, &spelled) {
                Some(value) => {
                    let rest = Cursor { at: value.end, ..after };
                    let may_wrap = stem == "saml" && value.len() >= shapes::MIN_KEY_LINE;
                    found.push(value);
                    if let Some(next) = rest.line_break().filter(|_| may_wrap) {
                        shapes::wrapped_lines(next, &mut found);
                    }
                }
                None => found.extend(after.strings()),
            },
            _ => {}
        }
        done = found[known..].last().map_or(name.end, |value| value.end);
        let opens_jar =
            spelled == b"cookies" && after.member().and_then(|it| it.take("[")).is_some();
        jar = (opens_jar || jar.is_some()).then_some(done);
    });
    found.retain(|value| !is_masked(&text[value.clone()]));
    found.sort_by_key(|value| value.start);
    found
}

/// Visits the stems in order, in any case.
fn each_stem(text: &[u8], mut visit: impl FnMut(&str, Range<usize>)) {
    const PIECE: usize = 8 << 10;
    let mut lower = Vec::new();
    for start in (0..text.len()).step_by(PIECE) {
        let piece = &text[start..text.len().min(start + PIECE + LONGEST_STEM)];
        lower.clear();
        lower.extend(piece.iter().map(u8::to_ascii_lowercase));
        for stem in FINDER.find_iter(&lower).take_while(|stem| stem.start() < PIECE) {
            visit(STEMS[stem.pattern().as_usize()], start + stem.start()..start + stem.end());
        }
    }
}

fn is_credential(name: &[u8]) -> bool {
    PARTS.iter().any(|part| name.windows(part.len()).any(|it| it == part.as_bytes()))
        || ENDINGS.iter().any(|ending| name.ends_with(ending.as_bytes()))
}

fn is_masked(value: &[u8]) -> bool {
    value.is_empty()
        || value == REDACTED.as_bytes()
        || str::from_utf8(value).ok().and_then(Placeholder::parse).is_some()
}

fn name_around(text: &[u8], stem: Range<usize>) -> Range<usize> {
    let in_name = |byte: &&u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_');
    let before = text[..stem.start].iter().rev().take(MAX_NAME).take_while(in_name).count();
    let after = text[stem.end..].iter().take(MAX_NAME).take_while(in_name).count();
    let start = stem.start - before;
    // The letters of an escape before it are no part of it.
    let escape = match (text[..start].last(), &text[start..stem.start]) {
        (Some(b'%'), [_, _, ..]) => 2,
        (Some(b'\\'), [b'u', _, _, _, _, ..]) => 5,
        (Some(b'\\'), [b'n', ..]) => 1,
        _ => 0,
    };
    start + escape..stem.end + after
}

/// A bracket after a letter is in a cookie's name.
fn closes_list(between: &[u8]) -> bool {
    between.windows(2).any(|pair| matches!(pair, [b'}' | b'[' | b' ' | b'\n', b']']))
}
