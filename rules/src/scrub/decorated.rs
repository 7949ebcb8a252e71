//! The digits of a card or a code, with whatever an input mask has put between them.
//!
//! A page may apply its mask at any time after the fill, so no such spelling is known in advance.

use super::cells::{self, Cell};
use super::needle::SHOWN_DIGITS;
use super::short::split_start;
use super::spread::MIN_CHARACTERS;
use super::{escape, json};

/// The longest gap between two digits, as in ` / `.
const MAX_GAP: usize = 3;
/// The room for a card's middle as escaped bullets, and for its last digits.
const MAX_HIDDEN_BYTES: usize = 96;
/// These bytes end an element, a string or a line, or separate the members of a list.
const STRUCTURE: &[u8] = b",;\"<>\r\n";

/// Returns each place in a string that has all of `digits`, with marks between some of them.
pub fn find<'a>(string: &'a [u8], digits: &'a [u8]) -> impl Iterator<Item = Cell> {
    starts(string, digits).filter_map(move |start| {
        let (end, gaps) = follow(string, start, digits)?;
        // A security code's few digits may be a date, a score or a version.
        let is_distinct = digits.len() >= MIN_CHARACTERS
            || (gaps == digits.len() - 1
                && !string[start..end].contains(&b'.')
                && cells::fills_cell(string, &(start..end)));
        (gaps > 0 && is_distinct && stands_apart(string, start, end)).then_some(start..end)
    })
}

/// Finds the first digits of a card whose middle a page has hidden, as in `4539 14•• •••• 6467`.
pub fn find_truncated<'a>(string: &'a [u8], card: &'a [u8]) -> impl Iterator<Item = Cell> {
    let last = &card[card.len().saturating_sub(SHOWN_DIGITS)..];
    starts(string, card).filter(move |&at| string[at..].get(..4) == card.get(..4)).filter_map(
        move |start| {
            let lengths = (4..card.len() - last.len()).rev();
            let (end, _) = lengths.into_iter().find_map(|it| follow(string, start, &card[..it]))?;
            let rest = escape::unescaped(&string[end..string.len().min(end + MAX_HIDDEN_BYTES)]);
            let hides = |byte: &u8| !byte.is_ascii_alphanumeric() || b"xX".contains(byte);
            let (hidden, after) = split_start(&rest, hides);
            (!hidden.is_empty() && after.starts_with(last) && stands_apart(string, start, end))
                .then_some(start..end)
        },
    )
}

/// Returns the digits that [`find`] would read first, from each place that has enough of them.
pub fn openings(string: &[u8]) -> impl Iterator<Item = [u8; MIN_CHARACTERS]> {
    (0..string.len()).filter(|&at| string[at].is_ascii_digit()).filter_map(|mut at| {
        let mut digits = [string[at]; MIN_CHARACTERS];
        for digit in &mut digits[1..] {
            at = gap_end(string, at + 1)?;
            *digit = Some(string[at]).filter(u8::is_ascii_digit)?;
        }
        Some(digits)
    })
}

fn starts<'a>(string: &'a [u8], digits: &[u8]) -> impl Iterator<Item = usize> + use<'a> {
    let first = digits.first().copied().filter(|_| string.len() > digits.len().min(MIN_CHARACTERS));
    first.into_iter().flat_map(|first| memchr::memchr_iter(first, string))
}

/// Returns where the digits end, and how many gaps they have.
fn follow(string: &[u8], start: usize, digits: &[u8]) -> Option<(usize, usize)> {
    let (mut at, mut gaps) = (start + 1, 0);
    for digit in &digits[1..] {
        let end = gap_end(string, at)?;
        (string.get(end) == Some(digit)).then_some(())?;
        gaps += usize::from(end > at);
        at = end + 1;
    }
    Some((at, gaps))
}

fn gap_end(string: &[u8], mut at: usize) -> Option<usize> {
    let mut characters = 0;
    while !string.get(at)?.is_ascii_alphanumeric() {
        let reading = escape::deepest(string, at)?;
        let byte = *reading.bytes().first()?;
        characters += usize::from(byte & 0xc0 != 0x80);
        if characters > MAX_GAP || byte.is_ascii_alphanumeric() || STRUCTURE.contains(&byte) {
            return None;
        }
        at = reading.end;
    }
    Some(at)
}

fn stands_apart(string: &[u8], start: usize, end: usize) -> bool {
    let before = escape::unescaped(&string[start.saturating_sub(16)..start]);
    json::escape_around(string, start).is_none()
        && !before.last().is_some_and(u8::is_ascii_digit)
        && !string.get(end).is_some_and(u8::is_ascii_digit)
}
