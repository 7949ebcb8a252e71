//! Checks whether a needle stands at one position, under every reading of the escapes there.

use std::ops::Range;

use super::escape::{self, Reading};
use super::filter::hash_prefix;
use super::index::Anchor;
use super::needle::{GROUP_SEPARATORS, MIN_FRAGMENT};
use super::prefix::{self, PREFIX};
use super::search::Search;
use super::{Reach, context};

/// How many readings of the text so far are followed at once. Only runs of backslashes in both the
/// secret and the text give more than a few.
const MAX_STATES: usize = 64;

pub struct Hit {
    pub span: Range<usize>,
    pub needle: usize,
    /// The bytes of the needle that stand there: all of them, or a fragment.
    pub part: Range<usize>,
}

pub struct Matcher<'a> {
    search: &'a Search<'a>,
    text: &'a [u8],
    pub hits: Vec<Hit>,
    /// Pairs of a needle offset and a text position that are yet to be followed.
    states: Vec<(usize, usize)>,
    /// Partial keys: the key, its length and the text position.
    walks: Vec<(u64, usize, usize)>,
}

impl<'a> Matcher<'a> {
    pub fn new(search: &'a Search<'a>, text: &'a [u8]) -> Self {
        Self { search, text, hits: Vec::new(), states: Vec::new(), walks: Vec::new() }
    }

    /// Tries the indexed needles whose prefix can be read at `start`.
    pub fn try_indexed(&mut self, start: usize) {
        let index = self.search.index;
        let rest = &self.text[start..];
        if escape::literal_len(prefix::word(rest)) >= PREFIX {
            return index.anchors(prefix::key(rest)).for_each(|it| self.try_anchor(it, start));
        }
        let prefixes = index.prefixes.view();
        let mut walks = std::mem::take(&mut self.walks);
        walks.clear();
        walks.push((0, 0, start));
        let mut next = 0;
        while let Some(&(key, len, at)) = walks.get(next) {
            next += 1;
            if len == PREFIX {
                index.anchors(key).for_each(|anchor| self.try_anchor(anchor, start));
                continue;
            }
            every_reading(self.text, at, |reading| {
                let (mut key, mut len) = (key, len);
                for &byte in reading.bytes().iter().take(PREFIX - len) {
                    key |= u64::from(byte | 0x20) << (8 * len);
                    len += 1;
                }
                let walk = (key, len, if len == PREFIX { 0 } else { reading.end });
                if len > 0
                    && prefixes.may_hold(hash_prefix(key))
                    && walks.len() < MAX_STATES * PREFIX
                    && !walks.contains(&walk)
                {
                    walks.push(walk);
                }
            });
        }
        self.walks = walks;
    }

    /// Tries the needles that are too short for the index.
    pub fn try_short(&mut self, start: usize) {
        let rest = self.text.get(start..).unwrap_or_default();
        let literal = escape::literal_len(prefix::word(rest)).min(rest.len());
        for &needle in &self.search.short {
            let bytes = &self.search.index.needles[needle].bytes;
            if bytes.iter().zip(&rest[..literal]).all(|(a, b)| a.eq_ignore_ascii_case(b)) {
                self.try_anchor(Anchor { needle, ..Anchor::default() }, start);
            }
        }
    }

    fn try_anchor(&mut self, anchor: Anchor, start: usize) {
        let needle = &self.search.index.needles[anchor.needle];
        let mask = self.search.index.mask_of(anchor.needle);
        if !self.search.reaches(mask) || (anchor.offset > 0 && self.is_covered(anchor, start)) {
            return;
        }
        let whole_value = matches!(mask.reach, Reach::WholeValue { .. });
        let (reached, end) = self.follow(anchor, start, whole_value);
        let long_enough = if anchor.offset == 0 && reached == needle.bytes.len() {
            !whole_value || context::may_be_whole_value(self.text, start..end)
        } else {
            let characters = |offset| needle.boundaries.partition_point(|&at| at < offset);
            characters(reached) - characters(anchor.offset) >= MIN_FRAGMENT
        };
        if long_enough {
            let part = anchor.offset..reached;
            self.hits.push(Hit { span: start..end, needle: anchor.needle, part });
        }
    }

    /// Whether a fragment here would only be the tail of a hit that was just found.
    fn is_covered(&self, anchor: Anchor, start: usize) -> bool {
        self.hits.iter().rev().take(MAX_STATES).take_while(|hit| start < hit.span.end).any(|hit| {
            hit.needle == anchor.needle
                && hit.span.start < start
                && start + MIN_FRAGMENT <= hit.span.end
        })
    }

    /// The furthest character boundary of the needle that the text reaches, and where it does.
    fn follow(&mut self, anchor: Anchor, start: usize, exact_case: bool) -> (usize, usize) {
        let needle = &self.search.index.needles[anchor.needle];
        let (bytes, text) = (&needle.bytes[..], self.text);
        let same = |a: &[u8], b: &[u8]| if exact_case { a == b } else { a.eq_ignore_ascii_case(b) };
        let states = &mut self.states;
        states.clear();
        states.push((anchor.offset, start));
        let mut best = (anchor.offset, start);
        // The states are kept in descending order, so each is followed once, after all before it.
        while let Some((mut offset, mut at)) = states.pop() {
            let mut note = |offset: usize, at: usize| {
                if offset == bytes.len() || needle.boundaries.binary_search(&offset).is_ok() {
                    best = best.max((offset, at));
                }
            };
            if states.is_empty() {
                let literal = (bytes[offset..].iter().zip(&text[at..]))
                    .take_while(|&(&a, &b)| same(&[a], &[b]) && !escape::is_introducer(b))
                    .count();
                // The literal bytes may stop inside a character, which is at most 12 bytes long.
                if needle.boundaries.binary_search(&(offset + literal)).is_err()
                    && !needle.boundaries.is_empty()
                {
                    (literal.saturating_sub(12)..literal).for_each(|n| note(offset + n, at + n));
                }
                (offset, at) = (offset + literal, at + literal);
            }
            note(offset, at);
            if offset == bytes.len() {
                continue;
            }
            let mut add = |state: (usize, usize)| {
                if states.len() < MAX_STATES
                    && let Err(place) = states.binary_search_by(|known| state.cmp(known))
                {
                    states.insert(place, state);
                }
            };
            if needle.may_be_grouped && offset > anchor.offset {
                for end in separator_ends(text, at) {
                    every_reading(text, end, |reading| {
                        if reading.single() == Some(bytes[offset]) {
                            add((offset + 1, reading.end));
                        }
                    });
                }
            }
            every_reading(text, at, |reading| {
                let state = (offset + reading.bytes().len(), reading.end);
                let leading_break = state.0 == anchor.offset;
                if bytes.get(offset..state.0).is_some_and(|wanted| same(wanted, reading.bytes()))
                    && !leading_break
                {
                    add(state);
                }
            });
        }
        best
    }
}

/// Where a separator between groups of digits ends, if one is at `at` in any spelling.
fn separator_ends(text: &[u8], at: usize) -> impl Iterator<Item = usize> {
    GROUP_SEPARATORS.iter().filter_map(move |separator| {
        let (mut wanted, mut end) = (separator.as_bytes(), at);
        while !wanted.is_empty() {
            let reading = escape::deepest(text, end)?;
            (wanted, end) = (wanted.strip_prefix(reading.bytes())?, reading.end);
        }
        Some(escape::deepest(text, end).filter(|it| it.bytes().is_empty()).map_or(end, |it| it.end))
    })
}

#[inline]
fn every_reading(text: &[u8], at: usize, mut offer: impl FnMut(Reading)) {
    let Some(&byte) = text.get(at) else { return };
    offer(Reading::byte(byte, at + 1));
    if escape::is_introducer(byte) {
        escape::readings(text, at, offer);
    }
}
