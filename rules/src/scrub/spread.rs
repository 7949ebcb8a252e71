//! A secret that a page has spread over elements or boxes, a character or a few in each.
//!
//! No character is a secret alone. They are masked where one read has them in their order.

use std::cell::LazyCell;
use std::collections::HashSet;

use zeroize::Zeroizing;

use super::cells::{self, Cell, Read};
use super::edit::{self, Edit};
use super::matcher::FEW;
use super::needle::{MIN_FRAGMENT, Needle, SHOWN_DIGITS};
use super::search::Search;
use super::{decorated, ordinary};
use crate::cdp::methods::Payload;
use crate::model::Field;

/// A shorter run of characters occurs in order by chance, as in a row of page links.
pub const MIN_CHARACTERS: usize = 6;
/// How many other single characters, such as a box's number, may lie between two of a secret's.
const MAX_SKIPPED: usize = 2;

/// Returns the frame with each cell of a spread secret masked, or `None` if it has none.
pub fn mask(search: &Search<'_>, frame: &str, payload: Payload) -> Option<String> {
    let index = search.index;
    let needles = index.spread.iter().filter(|&&it| search.reaches(index.mask_of(it)));
    let mut needles: Vec<_> = needles.map(|&needle| &index.needles[needle]).collect();
    needles.first()?;
    let read = Read::of(frame, payload)?;
    let numbers = LazyCell::new(|| read.numbers());
    let pieces = LazyCell::new(|| read.pieces(&read.strings));
    let characters = LazyCell::new(|| read.characters(&pieces));
    // Each sign-in leaves a code, and a search for each would read the frame that many times.
    let codes: HashSet<_> = needles.iter().filter_map(|it| opening_of_code(search, it)).collect();
    if codes.len() > FEW {
        let present = present_among(&codes, &read, &numbers);
        needles.retain(|it| opening_of_code(search, it).is_none_or(|it| present.contains(it)));
    }
    let mut edits = Vec::new();
    for needle in needles {
        let (mask, value) = (&index.masks[needle.mask], &needle.bytes[..]);
        let mut spans = Vec::new();
        for within in read.strings.iter().filter(|_| mask.field != Field::Password) {
            let string = &read.frame[within.clone()];
            let moved = |span: Cell| within.start + span.start..within.start + span.end;
            spans.extend(decorated::find(string, value).map(moved));
            if mask.field == Field::Number {
                spans.extend(decorated::find_truncated(string, value).map(moved));
            }
        }
        if !value.iter().all(u8::is_ascii_digit) {
            spans.extend(in_single_characters(&characters, value));
            spans.extend(in_pieces(read.frame, &pieces, value));
        } else if value.len() >= MIN_CHARACTERS
            && !(mask.field == Field::Password && ordinary::is_series(value))
        {
            let shown = if mask.field == Field::Number { SHOWN_DIGITS } else { 0 };
            spans.extend(in_numbers(read.frame, &numbers, value, shown));
        }
        edits.extend(spans.into_iter().map(|span| Edit {
            span,
            with: mask.placeholder.clone().into(),
            masks: vec![needle.mask],
        }));
    }
    (!edits.is_empty()).then(|| edit::apply_to_str(frame, &edit::settle(edits)))
}

/// The first digits of a code. It is masked only in a read that has them all.
type Opening = [u8; MIN_CHARACTERS];

fn opening_of_code<'a>(search: &Search<'_>, needle: &'a Needle) -> Option<&'a Opening> {
    let is_code = search.index.masks[needle.mask].field == Field::Otp
        && needle.bytes.iter().all(u8::is_ascii_digit);
    needle.bytes.first_chunk().filter(|_| is_code)
}

/// Returns those of `codes` that a read has, with marks between their digits or in adjacent cells.
fn present_among<'a>(
    codes: &HashSet<&'a Opening>,
    read: &Read<'_>,
    numbers: &[Cell],
) -> HashSet<&'a Opening> {
    let mut present = HashSet::new();
    let mut note = |opening: &Opening| present.extend(codes.get(opening).copied());
    for within in &read.strings {
        decorated::openings(&read.frame[within.clone()]).for_each(|opening| note(&opening));
    }
    let text = |cell: &Cell| &read.frame[cell.clone()];
    let rows = numbers.chunk_by(|one, next| text(one) == text(next));
    let rows: Vec<_> = rows.map(|row| (text(&row[0]), row.len())).collect();
    let mut digits = Vec::new();
    (0..rows.len()).for_each(|start| each_opening(&rows[start..], &mut digits, &mut note));
    present
}

/// Visits each way to go on from `digits` through rows of equal cells, of which [`in_numbers`]
/// takes one or more and skips the rest.
fn each_opening(rows: &[(&[u8], usize)], digits: &mut Vec<u8>, visit: &mut impl FnMut(&Opening)) {
    let Some((&(cell, count), rest)) = rows.split_first() else { return };
    let length = digits.len();
    for _ in 0..count {
        digits.extend(cell.iter().take(MIN_CHARACTERS));
        if let Some(opening) = digits.first_chunk() {
            visit(opening);
            break;
        }
        each_opening(rest, digits, visit);
    }
    digits.truncate(length);
}

/// Returns the cells that spell `digits`, without those that hold only the last `shown`.
fn in_numbers(
    text: &[u8],
    cells: &[Cell],
    digits: &[u8],
    shown: usize,
) -> impl Iterator<Item = Cell> {
    let cell = move |at: usize| &text[cells[at].clone()];
    // An accessibility tree repeats each text several times.
    let repeats = move |at: usize| at > 0 && cell(at) == cell(at - 1);
    (0..cells.len()).filter(move |&start| !repeats(start)).flat_map(move |start| {
        let (mut reached, mut end, mut is_hidden) = (0, start, false);
        for at in start..cells.len() {
            if digits[reached..].starts_with(cell(at)) {
                is_hidden = reached + shown < digits.len();
                reached += cell(at).len();
            } else if at == start || !repeats(at) {
                break;
            }
            end = if is_hidden { at + 1 } else { end };
        }
        let is_enough = reached >= digits.len().min(MIN_FRAGMENT) && cell(start).len() < reached;
        cells[start..if is_enough { end } else { start }].iter().cloned()
    })
}

/// Returns the single characters that spell a password, or a fragment of it.
fn in_single_characters(cells: &[(Cell, char)], password: &[u8]) -> Vec<Cell> {
    let password = str::from_utf8(password).unwrap_or_default();
    // Spaces and commas separate the cells, so no cell holds one.
    let wanted = password.chars().filter(|it| !it.is_whitespace() && *it != ',');
    let wanted = Zeroizing::new(wanted.collect::<Vec<_>>());
    let enough = wanted.len().clamp(MIN_CHARACTERS, MIN_FRAGMENT);
    let (mut found, mut run, mut start) = (Vec::new(), Vec::new(), 0);
    while start < cells.len() {
        let offsets = (0..wanted.len()).filter(|&offset| wanted[offset] == cells[start].1);
        let mut offsets = offsets.take_while(|offset| offset + enough <= wanted.len());
        let is_found = offsets.any(|offset| {
            let spelled = &wanted[offset..][..follow(cells, start, &wanted[offset..], &mut run)];
            spelled.len() >= enough && !is_ordinary(spelled)
        });
        if is_found {
            found.extend(run.iter().map(|&at| cells[at].0.clone()));
            start = run.last().copied().unwrap_or(start);
        }
        // A long row of one character is walked once, and not again from each of its cells.
        start += cells[start..].iter().take_while(|cell| cell.1 == cells[start].1).count();
    }
    found
}

/// Returns how many of `wanted` follow from `start` on, and puts their cells in `run`.
fn follow(cells: &[(Cell, char)], start: usize, wanted: &[char], run: &mut Vec<usize>) -> usize {
    run.clear();
    let (mut reached, mut skipped) = (0, 0);
    for (at, &(_, character)) in cells.iter().enumerate().skip(start) {
        let repeats = at > start && cells[at - 1].1 == character;
        if wanted.get(reached) == Some(&character) {
            (reached, skipped) = (reached + 1, 0);
            run.push(at);
        } else if repeats && skipped == 0 {
            run.push(at);
        } else if skipped < MAX_SKIPPED && reached < wanted.len() {
            skipped += 1;
        } else {
            break;
        }
    }
    reached
}

fn is_ordinary(spelled: &[char]) -> bool {
    let text = Zeroizing::new(spelled.iter().collect::<String>());
    spelled.iter().all(char::is_ascii_digit) || ordinary::is_series(text.as_bytes())
}

/// Returns the adjacent cells that together spell the whole of a password.
fn in_pieces(text: &[u8], cells: &[Cell], password: &[u8]) -> Vec<Cell> {
    let is_drawn = |byte: &u8| !byte.is_ascii_whitespace();
    let wanted = Zeroizing::new(password.iter().copied().filter(is_drawn).collect::<Vec<_>>());
    let cell = |at: usize| &text[cells[at].clone()];
    // `after` returns how much of `wanted` is matched once a cell is added.
    let after = |at: usize, reached: usize| {
        let mut bytes = cells::decoded(cell(at)).filter(is_drawn);
        bytes.try_fold(reached, |it, byte| (wanted.get(it) == Some(&byte)).then_some(it + 1))
    };
    let mut found = Vec::new();
    if wanted.len() < MIN_CHARACTERS || ordinary::is_series(&wanted) {
        return found;
    }
    for start in (0..cells.len()).filter(|&at| at == 0 || cell(at) != cell(at - 1)) {
        let Some(mut reached) = after(start, 0).filter(|it| (1..wanted.len()).contains(it)) else {
            continue;
        };
        let mut end = start + 1;
        while end < cells.len()
            && let Some(next) =
                after(end, reached).or((cell(end) == cell(end - 1)).then_some(reached))
        {
            (reached, end) = (next, end + 1);
        }
        if reached == wanted.len() {
            found.extend_from_slice(&cells[start..end]);
        }
    }
    found
}
