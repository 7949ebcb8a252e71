//! Checks whether a needle stands at one position, under every reading of the escapes there.

use std::ops::Range;

use super::Reach;
use super::escape::{self, Reading};
use super::index::{Anchor, PREFIX};
use super::needle::MIN_FRAGMENT;
use super::search::Search;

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
        let prefixes = index.prefixes.view();
        let mut walks = std::mem::take(&mut self.walks);
        walks.clear();
        walks.push((0, 0, start));
        let mut next = 0;
        while let Some(&(key, len, at)) = walks.get(next) {
            next += 1;
            if len == PREFIX {
                index.anchors(key).iter().for_each(|&anchor| self.try_anchor(anchor, start));
                continue;
            }
            every_reading(self.text, at, |reading| {
                let (mut key, mut len) = (key, len);
                for &byte in reading.bytes().iter().take(PREFIX - len) {
                    key |= u64::from(byte | 0x20) << (8 * len);
                    len += 1;
                }
                let walk = (key, len, if len == PREFIX { 0 } else { reading.end });
                if prefixes.may_hold(key)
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
        let first = self.text[start];
        for &needle in &self.search.short {
            let wanted = self.search.index.needles[needle].bytes[0];
            if first.eq_ignore_ascii_case(&wanted) || escape::is_introducer(first) {
                self.try_anchor(Anchor { needle, offset: 0 }, start);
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
            // Most chance hits of a short value are in the middle of a word or a number.
            !whole_value || !self.text.get(end).is_some_and(u8::is_ascii_alphanumeric)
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
                (literal.saturating_sub(12)..literal).for_each(|n| note(offset + n, at + n));
                (offset, at) = (offset + literal, at + literal);
            }
            note(offset, at);
            if offset == bytes.len() {
                continue;
            }
            every_reading(text, at, |reading| {
                let state = (offset + reading.bytes().len(), reading.end);
                let leading_break = state.0 == anchor.offset;
                if bytes.get(offset..state.0).is_some_and(|wanted| same(wanted, reading.bytes()))
                    && !leading_break
                    && states.len() < MAX_STATES
                    && let Err(place) = states.binary_search_by(|known| state.cmp(known))
                {
                    states.insert(place, state);
                }
            });
        }
        best
    }
}

#[inline]
fn every_reading(text: &[u8], at: usize, mut offer: impl FnMut(Reading)) {
    let Some(&byte) = text.get(at) else { return };
    offer(Reading::byte(byte, at + 1));
    if escape::is_introducer(byte) {
        escape::readings(text, at, offer);
    }
}
