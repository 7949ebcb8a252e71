//! The byte strings that one secret can be, before any escaping.
//!
//! Escapes vary from character to character, so the matcher reads them. What changes a value as a
//! whole is listed here: its charset, its letter case, and how a page or a client reformats it.

use std::ops::Range;

use zeroize::Zeroizing;

use super::prefix::PREFIX;
use super::{MaskRule, MatchScope, key_parts};
use crate::model::Field;

/// The shortest piece of a released secret that is masked, in characters.
pub const MIN_FRAGMENT: usize = 8;

/// How many of a card's last digits are no secret.
pub const SHOWN_DIGITS: usize = 4;

/// What windows-1252 has at 0x80 to 0x9f, where Latin-1 has control characters.
const WINDOWS_1252: &str = "€\u{81}‚ƒ„…†‡ˆ‰Š‹Œ\u{8d}Ž\u{8f}\u{90}‘’“”•–—˜™š›œ\u{9d}žŸ";

/// What a page may put between the digits of a card number.
pub const GROUP_SEPARATORS: [&str; 8] =
    [" ", "-", ".", "  ", " - ", "\u{a0}", "\u{2009}", "\u{202f}"];

pub struct Needle {
    pub bytes: Zeroizing<Vec<u8>>,
    /// The needle's secret has this index in `Index::masks`.
    pub mask: usize,
    pub utf16: bool,
    /// The needle is a card number, which may have a separator after any digit.
    pub may_be_grouped: bool,
    cuts: Cuts,
}

/// Where a fragment of a needle can begin or end.
enum Cuts {
    /// Fragments are not looked for.
    Nowhere,
    /// Each character takes `1 << n` bytes.
    Even(u32),
    /// The list has the offset of each character, and of the end.
    Listed(Vec<usize>),
}

impl Needle {
    /// Returns the offsets at which a match can begin.
    pub fn starts(&self) -> impl Iterator<Item = usize> {
        let last = self.characters(0..self.bytes.len()).saturating_sub(MIN_FRAGMENT);
        (0..=last).map(|character| match &self.cuts {
            Cuts::Nowhere => 0,
            Cuts::Even(shift) => character << shift,
            Cuts::Listed(offsets) => offsets[character],
        })
    }

    /// Returns the last offset, up to `offset`, at which a match can end.
    pub fn last_end(&self, offset: usize) -> usize {
        match &self.cuts {
            _ if offset == self.bytes.len() => offset,
            Cuts::Nowhere => 0,
            Cuts::Even(shift) => offset >> shift << shift,
            Cuts::Listed(offsets) => offsets[offsets.partition_point(|&at| at <= offset) - 1],
        }
    }

    /// Returns how many characters a part has, or zero if fragments are not looked for.
    pub fn characters(&self, part: Range<usize>) -> usize {
        match &self.cuts {
            Cuts::Nowhere => 0,
            Cuts::Even(shift) => part.len() >> shift,
            Cuts::Listed(offsets) => {
                let before = |offset| offsets.partition_point(|&at| at < offset);
                before(part.end) - before(part.start)
            }
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Charset {
    Utf8,
    Utf16,
    /// Each character of the code page is one byte. The others arrive as escapes, which decode to
    /// UTF-8.
    Narrow(CodePage),
    /// The text is UTF-8 that was decoded as a code page.
    Misread(CodePage),
}

#[derive(Clone, Copy, PartialEq)]
enum CodePage {
    Latin1,
    Windows1252,
}

const CHARSETS: [Charset; 6] = [
    Charset::Utf8,
    Charset::Utf16,
    Charset::Narrow(CodePage::Latin1),
    Charset::Narrow(CodePage::Windows1252),
    Charset::Misread(CodePage::Latin1),
    Charset::Misread(CodePage::Windows1252),
];

/// Appends the distinct needles of one secret.
pub fn add_needles(rule: &MaskRule, mask: usize, needles: &mut Vec<Needle>) {
    let first = needles.len();
    let (is_released, parts) = (rule.scope == MatchScope::Released, parts(rule));
    let wholes = wordings(rule).into_iter().map(|it| (it, is_released && parts.is_none()));
    let parts =
        parts.iter().flatten().map(|part| (Zeroizing::new((*part).to_owned()), is_released));
    for (wording, is_cut) in wholes.chain(parts) {
        let charsets = if wording.is_ascii() { &CHARSETS[..2] } else { &CHARSETS };
        let fragments = is_cut && wording.chars().count() > MIN_FRAGMENT;
        for &charset in charsets {
            let mut needle = encode(&wording, charset, mask, fragments);
            needle.may_be_grouped = rule.placeholder.field == Field::Number
                && needle.bytes.len() >= MIN_FRAGMENT
                && needle.bytes.iter().all(u8::is_ascii_digit);
            if !needles[first..].iter().any(|known| known.bytes == needle.bytes) {
                needles.push(needle);
            }
        }
    }
}

/// Returns the parts of a key that are looked for in place of the fragments of the whole, which
/// would include what other keys have too.
fn parts(rule: &MaskRule) -> Option<Vec<&str>> {
    let secret = rule.secret.expose();
    match rule.scope {
        MatchScope::Sent => Some(key_parts::pieces(secret)),
        MatchScope::Released if rule.placeholder.field.is_custom() => {
            let parts = key_parts::secret_parts(secret).into_iter().map(|part| &secret[part]);
            let parts: Vec<_> = parts.filter(|it| it.chars().count() > MIN_FRAGMENT).collect();
            (parts != [secret]).then_some(parts)
        }
        _ => None,
    }
}

fn wordings(rule: &MaskRule) -> Vec<Zeroizing<String>> {
    let secret = rule.secret.expose();
    let mut wordings: Vec<Zeroizing<String>> = Vec::new();
    let mut add = |wording: String| {
        let wording = Zeroizing::new(wording);
        if !wording.is_empty() && !wordings.contains(&wording) {
            wordings.push(wording);
        }
    };
    add(secret.to_owned());
    // A box for a code often shows it in two halves.
    if rule.placeholder.field == Field::Otp
        && let Some((first, second)) = secret.split_at_checked(secret.len() / 2)
    {
        [" ", "-"].into_iter().for_each(|gap| add([first, gap, second].concat()));
    }
    if matches!(rule.scope, MatchScope::WholeValue { .. }) {
        add(secret.trim().to_owned());
        match rule.placeholder.field {
            _ if !secret.is_ascii() => {}
            Field::Number => card_groups(secret).for_each(|group| add(group.to_owned())),
            // An input mask can add these at any time, so they are registered before it does.
            Field::Otp => [(1, b' '), (1, b'-'), (2, b' '), (2, b'-')]
                .into_iter()
                .for_each(|(size, gap)| add(in_groups(secret, size, gap))),
            Field::Cvc => add(in_groups(secret, 1, b' ')),
            _ => {}
        }
        return wordings;
    }
    // The matcher folds ASCII case by itself.
    if !secret.is_ascii() {
        add(secret.to_uppercase());
        add(secret.to_lowercase());
    }
    // YAML and CSV double a quote. At either end, the second quote may be the text's own.
    for (quote, doubled) in [('\'', "''"), ('"', "\"\"")] {
        let start = secret.len() - secret.trim_start_matches(quote).len();
        let inner = secret.trim_matches(quote);
        if inner.contains(quote) {
            let inner_doubled = Zeroizing::new(inner.replace(quote, doubled));
            add([&secret[..start], &inner_doubled, &secret[start + inner.len()..]].concat());
        }
    }
    // A URL's path turns a backslash into a slash, and a form turns LF into CRLF.
    for (from, to) in [('\\', "/"), ('\n', "\r\n")] {
        if secret.contains(from) {
            add(secret.replace(from, to));
        }
    }
    // A site may drop the line break at the end of a key file.
    if secret.contains('\n') {
        add(secret.trim().to_owned());
        add(secret.trim().replace('\n', "\r\n"));
    }
    // Rendered text and accessibility snapshots collapse white space.
    if secret.contains(char::is_whitespace) {
        let collapsed = secret.split_whitespace().collect::<Vec<_>>().join(" ");
        if collapsed.chars().count() >= PREFIX {
            add(collapsed);
        }
    }
    if matches!(rule.placeholder.field, Field::Number | Field::Totp) {
        let bare = Zeroizing::new(secret.replace(|c: char| !c.is_ascii_alphanumeric(), ""));
        add(bare.to_string());
        if rule.placeholder.field == Field::Totp {
            add(in_groups(&bare, 4, b' '));
            add(in_groups(&bare, 4, b'-'));
        }
    }
    wordings
}

/// Returns the groups in which a card is printed, except one that has only the last four digits.
fn card_groups(number: &str) -> impl Iterator<Item = &str> {
    let length = number.len();
    let fours = (0..length.saturating_sub(SHOWN_DIGITS)).step_by(4).map(|start| start..start + 4);
    let uneven = [4..10, 10..length].into_iter().filter(move |_| matches!(length, 14 | 15));
    let hidden = fours.chain(uneven).filter(move |group| group.start + SHOWN_DIGITS < length);
    hidden.filter_map(|group| number.get(group))
}

fn in_groups(ascii: &str, size: usize, separator: u8) -> String {
    let groups: Vec<_> = ascii.as_bytes().chunks(size).collect();
    String::from_utf8(groups.join(&separator)).unwrap_or_default()
}

fn encode(wording: &str, charset: Charset, mask: usize, fragments: bool) -> Needle {
    // The buffer fits the longest charset, so that it never grows and leaves a copy behind unwiped.
    let mut bytes = Zeroizing::new(Vec::with_capacity(wording.len() * 3));
    let mut boundaries = Vec::new();
    let is_listed = fragments && !wording.is_ascii();
    for character in wording.chars() {
        if is_listed {
            boundaries.push(bytes.len());
        }
        match charset {
            Charset::Utf8 => push_utf8(&mut bytes, character),
            Charset::Utf16 => {
                for unit in character.encode_utf16(&mut [0; 2]) {
                    bytes.extend(unit.to_le_bytes());
                }
            }
            Charset::Narrow(page) => match page.byte(character) {
                Some(byte) => bytes.push(byte),
                None => push_utf8(&mut bytes, character),
            },
            Charset::Misread(page) => {
                for byte in character.encode_utf8(&mut [0; 4]).bytes() {
                    push_utf8(&mut bytes, page.character(byte));
                }
            }
        }
    }
    let utf16 = charset == Charset::Utf16;
    let cuts = if is_listed {
        boundaries.push(bytes.len());
        Cuts::Listed(boundaries)
    } else if fragments {
        Cuts::Even(utf16.into())
    } else {
        Cuts::Nowhere
    };
    Needle { bytes, mask, utf16, may_be_grouped: false, cuts }
}

fn push_utf8(bytes: &mut Vec<u8>, character: char) {
    bytes.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
}

impl CodePage {
    fn byte(self, character: char) -> Option<u8> {
        u8::try_from(character).ok().or_else(|| match self {
            Self::Latin1 => None,
            Self::Windows1252 => {
                (0x80..).zip(WINDOWS_1252.chars()).find(|pair| pair.1 == character).map(|p| p.0)
            }
        })
    }

    fn character(self, byte: u8) -> char {
        let special = match (self, byte) {
            (Self::Windows1252, 0x80..) => WINDOWS_1252.chars().nth(usize::from(byte - 0x80)),
            _ => None,
        };
        special.unwrap_or(char::from(byte))
    }
}
