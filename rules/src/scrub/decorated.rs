//! The digits of a card or a code, with whatever an input mask has put between them.
//!
//! A page may apply its mask at any time after the fill, so no such spelling is known in advance.

use super::cells::{self, Cell, Read};
use super::spread::MIN_CHARACTERS;
use super::{escape, json};

/// As many characters as ` / ` has.
const MAX_GAP: usize = 3;
/// These end an element, a string or a line, or part the members of a list.
const STRUCTURE: &[u8] = b",;\"<>\r\n";

/// Each place that has all of `digits`, with marks between some of them.
pub fn find(read: &Read<'_>, digits: &[u8]) -> Vec<Cell> {
    let (Some(&first), mut found) = (digits.first(), Vec::new()) else { return Vec::new() };
    for span in read.strings.iter().filter(|span| span.len() > digits.len()) {
        let string = &read.frame[span.clone()];
        for start in memchr::memchr_iter(first, string) {
            let Some((end, gaps)) = follow(string, start, digits) else { continue };
            // A security code's few digits may be a date, a score or a version.
            let is_distinct = digits.len() >= MIN_CHARACTERS
                || (gaps == digits.len() - 1
                    && !string[start..end].contains(&b'.')
                    && cells::fills_cell(string, &(start..end)));
            if gaps > 0 && is_distinct && stands_apart(string, start, end) {
                found.push(span.start + start..span.start + end);
            }
        }
    }
    found
}

/// Where the digits end, and how many gaps they have.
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
