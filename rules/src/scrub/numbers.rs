//! A page's own numbers that equal a short secret, or a group of a card, by chance.
//!
//! A mask between `2023` and `2025` would hide nothing, and would tell what the secret is.

use std::collections::HashMap;

use super::cells::{Cell, Read};
use super::edit::Edit;
use super::index::Index;
use super::needle::SHOWN_DIGITS;
use crate::cdp::methods::Payload;
use crate::model::Field;

/// The length of a card's longest group.
const MAX_DIGITS: usize = 6;
/// How many numbers, such as those of labels, may lie between two groups of a card.
const NEIGHBOURS: usize = 4;
/// A read with this many numbers, or a text with this many pieces, is not about one box.
const MANY_NUMBERS: usize = 8;
const MANY_PIECES: usize = 3;
/// How far after a card's first group the bullets may begin that stand for the rest.
const BULLETS_WITHIN: usize = 512;
const BULLETS: [&str; 7] = ["••", "●●", r"\u2022\u2022", r"\u25cf\u25cf", "****", "xxxx", "XXXX"];

/// Some numbers in their order, with each that repeats the one before it left out.
pub struct Numbers<'a> {
    pub texts: Vec<&'a [u8]>,
}

impl Numbers<'_> {
    /// Returns whether a number is one of a row that counts up or down.
    pub fn is_counted(&self, at: usize) -> bool {
        let value = |at: usize| str::from_utf8(self.texts.get(at)?).ok()?.parse::<i64>().ok();
        let counts = |first: usize| {
            let (one, two, three) = (value(first)?, value(first + 1)?, value(first + 2)?);
            Some((two - one).abs() == 1 && two - one == three - two)
        };
        (at.saturating_sub(2)..=at).any(|first| counts(first) == Some(true))
    }

    /// Returns whether no other part of a card is near this group. `after` is the text that
    /// follows.
    pub fn is_lone_group(&self, at: usize, card: &[u8], after: &[u8]) -> bool {
        let near = at.saturating_sub(NEIGHBOURS)..self.texts.len().min(at + NEIGHBOURS + 1);
        let is_group =
            |text: &[u8]| text.len() >= SHOWN_DIGITS && memchr::memmem::find(card, text).is_some();
        let after = &after[..after.len().min(BULLETS_WITHIN)];
        let has_bullets = |it: &&str| memchr::memmem::find(after, it.as_bytes()).is_some();
        self.texts[at].len() <= MAX_DIGITS
            && !near.into_iter().any(|other| other != at && is_group(self.texts[other]))
            && !BULLETS.iter().any(has_bullets)
    }
}

/// Drops the edits that would mask a page's own number. The edits must be in the frame's order.
pub fn spare(index: &Index, frame: &str, payload: Payload, edits: &mut Vec<Edit>) {
    let is_number = |edit: &Edit| {
        edit.span.len() <= MAX_DIGITS
            && frame.as_bytes()[edit.span.clone()].iter().all(u8::is_ascii_digit)
    };
    let Some(read) = edits.iter().any(is_number).then(|| Read::of(frame, payload)).flatten() else {
        return;
    };
    let cells = read.numbers();
    // An accessibility tree repeats each text several times, and so does a list's markup.
    let text = |cell: &Cell| &read.frame[cell.clone()];
    let rows: Vec<_> = cells.chunk_by(|one, next| text(one) == text(next)).collect();
    let numbers = Numbers { texts: rows.iter().map(|row| text(&row[0])).collect() };
    let is_wide = payload.is_whole_page() || rows.len() >= MANY_NUMBERS;
    let mut is_long_text = HashMap::new();
    let mut is_in_long_text = |cell: &Cell| {
        // Only a snapshot has its strings out of the frame's order, and `is_wide` covers that.
        let at = read.strings.partition_point(|string| string.end <= cell.start);
        read.strings.get(at).is_some_and(|string| {
            let count = || read.pieces(std::slice::from_ref(string)).len();
            *is_long_text.entry(string.start).or_insert_with(|| count() >= MANY_PIECES)
        })
    };

    // A snapshot has one entry for all equal texts, so each use of it must be the page's own.
    let mut verdicts = HashMap::new();
    for (at, cell) in (0..).zip(&rows).flat_map(|(at, row)| row.iter().map(move |it| (at, it))) {
        let found = edits.binary_search_by_key(&cell.start, |edit| edit.span.start).ok();
        let Some(edit) = found.map(|it| &edits[it]).filter(|edit| edit.span == *cell) else {
            continue;
        };
        let mask = edit.masks.first().map(|&mask| &index.masks[mask]);
        let card = mask.filter(|mask| mask.field == Field::Number).map(|it| index.value_of(it));
        let is_own = !read.is_box_value(cell)
            && (numbers.is_counted(at)
                || card.is_some_and(|card| {
                    numbers.is_lone_group(at, card, &read.frame[cell.end..])
                        && (is_wide || is_in_long_text(cell))
                }));
        *verdicts.entry(cell.start).or_insert(true) &= is_own;
    }
    edits.retain(|edit| verdicts.get(&edit.span.start) != Some(&true));
}
