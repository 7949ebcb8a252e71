//! Searches a log as a person sees it: without its colour codes, and with its UTF-16 decoded.
//!
//! The edits are moved back to the log's own bytes, so all else in it stays as it is.

use std::ops::Range;

use memchr::memmem;

use super::context::Place;
use super::edit::{self, Edit};
use super::search::Search;

const ESC: u8 = 0x1b;
/// The room for three colours of 24 bits each, and some styles.
const MAX_PARAMETERS: usize = 64;
/// This many ASCII characters in a row show that there is UTF-16.
const WIDE_RUN: usize = 4;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum ByteOrder {
    #[default]
    Little,
    Big,
}

/// Returns the byte order of a log that begins as UTF-16.
pub fn utf16_order(start: &[u8]) -> Option<ByteOrder> {
    match start {
        [0xff, 0xfe, ..] | [1..0x80, 0, 1..0x80, 0, ..] => Some(ByteOrder::Little),
        [0xfe, 0xff, ..] | [0, 1..0x80, 0, 1..0x80, ..] => Some(ByteOrder::Big),
        _ => None,
    }
}

/// Both the bytes and their UTF-16 are searched, because one log may be appended to in both.
pub fn edits(search: &Search<'_>, text: &[u8], place: Place, order: ByteOrder) -> Vec<Edit> {
    let mut edits = edits_past_colour(search, text, place);
    if memchr::memchr(0, text).is_none() {
        return edits;
    }
    for first in (0..2).filter(|&first| has_wide_run(&text[first..], order)) {
        let wide = edits_in_utf16(search, text, first, place, order);
        // ASCII in one byte order also reads as the other, one byte on.
        edits.retain(|edit| {
            let next = wide.partition_point(|it| it.span.end + 1 < edit.span.end);
            wide.get(next).is_none_or(|it| it.span.start > edit.span.start + 1)
        });
        edits.extend(wide);
        edits = edit::settle(edits);
    }
    edits
}

pub fn without_colour(text: &[u8]) -> Vec<u8> {
    without(text, &colour_codes(text))
}

fn edits_past_colour(search: &Search<'_>, text: &[u8], place: Place) -> Vec<Edit> {
    let codes = colour_codes(text);
    if codes.is_empty() {
        return search.edits(text, place);
    }
    // `places` has the offset that each code would have in the plain text.
    let mut removed = 0;
    let places: Vec<_> = (codes.iter())
        .map(|code| {
            removed += code.len();
            code.end - removed
        })
        .collect();
    let after = |count: usize, at: usize| match count.checked_sub(1) {
        Some(last) => codes[last].end + (at - places[last]),
        None => at,
    };
    let from = match codes.partition_point(|code| code.start < place.from).checked_sub(1) {
        Some(last) => places[last] + place.from.saturating_sub(codes[last].end),
        None => place.from,
    };
    let mut edits = search.edits(&without(text, &codes), Place { from, ..place });
    for edit in &mut edits {
        let first = places.partition_point(|&at| at <= edit.span.start);
        let last = places.partition_point(|&at| at < edit.span.end).max(first);
        edit.span = after(first, edit.span.start)..after(last, edit.span.end);
        // A colour that began or ended inside the secret must still do so.
        for code in &codes[first..last] {
            edit.with.extend_from_slice(&text[code.clone()]);
        }
    }
    edits
}

/// Finds the codes that set a style or clear the line, raw or as JSON and JavaScript escape them.
fn colour_codes(text: &[u8]) -> Vec<Range<usize>> {
    let raw = memchr::memchr_iter(ESC, text).map(|at| at..at + 1);
    let escaped = ["1b[", "1B[", "1b(", "1B("].into_iter().flat_map(|end| {
        memmem::find_iter(text, end).filter_map(|at| {
            let lead = text[..at].strip_suffix(b"u00").or(text[..at].strip_suffix(b"x"))?;
            let backslashes = lead.iter().rev().take_while(|&&byte| byte == b'\\').count();
            // The escape has a power of two of backslashes, and any others belong to the text
            // before it.
            (backslashes > 0).then(|| lead.len() - (1 << backslashes.trailing_zeros())..at + 2)
        })
    });
    let mut codes: Vec<_> = (raw.chain(escaped))
        .filter_map(|escape| {
            // `tput sgr0` selects the ASCII character set before it resets the style.
            if text[escape.end..].starts_with(b"(B") {
                return Some(escape.start..escape.end + 2);
            }
            let rest = text[escape.end..].strip_prefix(b"[")?;
            let is_parameter = |byte: &&u8| matches!(byte, b'0'..=b';');
            let len = rest.iter().take(MAX_PARAMETERS).take_while(is_parameter).count();
            matches!(rest.get(len)?, b'm' | b'K').then(|| escape.start..escape.end + len + 2)
        })
        .collect();
    codes.sort_by_key(|code| code.start);
    codes
}

fn without(text: &[u8], codes: &[Range<usize>]) -> Vec<u8> {
    let (mut plain, mut at) = (Vec::with_capacity(text.len()), 0);
    for code in codes {
        plain.extend_from_slice(&text[at..code.start]);
        at = code.end;
    }
    plain.extend_from_slice(&text[at..]);
    plain
}

fn units(text: &[u8], order: ByteOrder) -> impl Iterator<Item = u16> {
    text.as_chunks().0.iter().map(move |&pair| match order {
        ByteOrder::Little => u16::from_le_bytes(pair),
        ByteOrder::Big => u16::from_be_bytes(pair),
    })
}

fn has_wide_run(text: &[u8], order: ByteOrder) -> bool {
    let mut run = 0;
    units(text, order).any(|unit| {
        run = if (0x20..0x7f).contains(&unit) { run + 1 } else { 0 };
        run == WIDE_RUN
    })
}

/// Reads all from `first` on as UTF-16.
fn edits_in_utf16(
    search: &Search<'_>,
    text: &[u8],
    first: usize,
    place: Place,
    order: ByteOrder,
) -> Vec<Edit> {
    // `offsets` maps each byte of `plain`, and its end, to where its character begins in the text.
    let (mut plain, mut offsets, mut at) = (String::new(), Vec::new(), first);
    for character in char::decode_utf16(units(&text[first..], order)) {
        let character = character.unwrap_or(char::REPLACEMENT_CHARACTER);
        // A byte order mark begins a line, and each appended part may have one.
        plain.push(if character == '\u{feff}' { '\n' } else { character });
        offsets.resize(plain.len(), at as u32);
        at += 2 * character.len_utf16();
    }
    offsets.push(at as u32);
    let from = offsets.partition_point(|&at| (at as usize) < place.from);
    let mut edits = edits_past_colour(search, plain.as_bytes(), Place { from, ..place });
    for edit in &mut edits {
        edit.span = offsets[edit.span.start] as usize..offsets[edit.span.end] as usize;
        let bytes = if order == ByteOrder::Big { u16::to_be_bytes } else { u16::to_le_bytes };
        edit.with = String::from_utf8_lossy(&edit.with).encode_utf16().flat_map(bytes).collect();
    }
    edits
}
