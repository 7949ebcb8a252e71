//! Checks whether a needle stands at one position, under every reading of the escapes there.

use std::ops::Range;

use super::escape::{self, Reading};
use super::filter::hash_prefix;
use super::index::Anchor;
use super::needle::{GROUP_SEPARATORS, MIN_FRAGMENT};
use super::packed::{self, Short};
use super::prefix::{self, ANY_BYTE, FOLD, PREFIX};
use super::search::Search;
use super::{MatchScope, context, json};

/// How many readings of the text so far are followed at once. Real text has only a few.
const MAX_STATES: usize = 64;

/// Up to this many needles are quicker to try one by one than to narrow down.
pub const FEW: usize = 8;

pub struct Hit {
    pub span: Range<usize>,
    pub needle: usize,
    /// These bytes of the needle matched: all of them, or a fragment.
    pub part: Range<usize>,
}

/// A needle is matched up to `offset`, by the text up to `at`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct State {
    offset: usize,
    at: usize,
    /// If the last byte was a backslash, this many spelled it. Adjacent ones must take as many.
    backslash_width: usize,
}

impl State {
    fn start(offset: usize, at: usize) -> Self {
        Self { offset, at, backslash_width: 0 }
    }

    fn after(self, text: &[u8], reading: Reading) -> Option<Self> {
        let spelling = &text[self.at..reading.end];
        let width = if spelling.iter().all(|&byte| byte == b'\\') { spelling.len() } else { 0 };
        (width == 0 || self.backslash_width == 0 || width == self.backslash_width).then_some(Self {
            offset: self.offset + reading.bytes().len(),
            at: reading.end,
            backslash_width: width,
        })
    }
}

pub struct Matcher<'a> {
    search: &'a Search<'a>,
    text: &'a [u8],
    pub hits: Vec<Hit>,
    /// These states are yet to be followed.
    states: Vec<State>,
    /// Each entry is a partial key, and how far it has been read.
    walks: Vec<(u64, State)>,
}

impl<'a> Matcher<'a> {
    pub fn new(search: &'a Search<'a>, text: &'a [u8]) -> Self {
        Self { search, text, hits: Vec::new(), states: Vec::new(), walks: Vec::new() }
    }

    /// Tries the indexed needles whose prefix can be read at `start`.
    pub fn try_indexed(&mut self, start: usize) {
        let index = self.search.index;
        let prefixes = index.prefixes.view();
        let word = prefix::word(&self.text[start..]);
        let literal = escape::literal_len_in(&self.text[start..]);
        if literal > PREFIX {
            let key = prefix::first_bytes(word | FOLD, PREFIX);
            if prefixes.may_hold(hash_prefix(word | FOLD))
                || prefixes.may_hold(hash_prefix(key | ANY_BYTE))
            {
                index.anchors(key).for_each(|anchor| self.try_anchor(anchor, start));
            }
            return;
        }
        let key = prefix::first_bytes(word | FOLD, literal);
        if literal > 0 && !prefixes.may_hold(hash_prefix(key)) {
            return;
        }
        let mut walks = std::mem::take(&mut self.walks);
        walks.clear();
        walks.push((key, State::start(literal, start + literal)));
        let mut next = 0;
        while let Some(&(key, state)) = walks.get(next) {
            next += 1;
            if state.offset == PREFIX {
                index.anchors(key).for_each(|anchor| self.try_anchor(anchor, start));
                continue;
            }
            every_reading(self.text, state.at, |reading| {
                let Some(after) = state.after(self.text, reading) else { return };
                let key = key | (reading.word() | FOLD) << (8 * state.offset);
                let key = prefix::first_bytes(key, after.offset.min(PREFIX));
                let walk =
                    (key, if after.offset < PREFIX { after } else { State::start(PREFIX, 0) });
                if after.offset > 0
                    && prefixes.may_hold(hash_prefix(key))
                    && walks.len() < MAX_STATES * PREFIX
                    && !walks[next..].contains(&walk)
                {
                    walks.push(walk);
                }
            });
        }
        self.walks = walks;
    }

    /// Tries the needles that are too short for the index.
    pub fn try_short(&mut self, start: usize) {
        // The prefilter pads the text with zeros, and UTF-16 can begin with one.
        let Some(rest) = self.text.get(start..) else { return };
        let literal = escape::literal_len(prefix::word(rest)).min(rest.len());
        let mut found = Vec::new();
        self.narrow(&self.search.short, 0, start, &mut |needles| {
            let agreeing = needles.iter().filter(|it| it.agrees_with(&rest[..literal]));
            found.extend(agreeing.map(|it| it.needle));
        });
        found.sort_unstable();
        found.dedup();
        for needle in found {
            self.try_anchor(Anchor { needle, ..Anchor::default() }, start);
        }
    }

    /// Visits those of `needles` that may go on at `at`, and perhaps a few that can't. They are
    /// sorted, and have matched `offset` bytes.
    fn narrow(
        &self,
        needles: &[Short],
        offset: usize,
        at: usize,
        visit: &mut impl FnMut(&[Short]),
    ) {
        if needles.len() <= FEW {
            return visit(needles);
        }
        let ended = needles.iter().take_while(|it| it.bytes().len() == offset).count();
        let (ended, needles) = needles.split_at(ended);
        visit(ended);
        every_reading(self.text, at, |reading| {
            let read = reading.bytes();
            if read.is_empty() {
                return visit(needles);
            }
            let narrow = |left, (at, &byte)| packed::with_byte(left, at, byte);
            let left = (offset..).zip(read).fold(needles, narrow);
            self.narrow(left, offset + read.len(), reading.end, visit);
        });
    }

    pub fn try_anchor(&mut self, anchor: Anchor, start: usize) {
        let needle = &self.search.index.needles[anchor.needle];
        let mask = self.search.index.mask_of(anchor.needle);
        if !self.search.reaches(mask) || (anchor.offset > 0 && self.is_covered(anchor, start)) {
            return;
        }
        let whole_value = matches!(mask.scope, MatchScope::WholeValue { .. });
        let (reached, end) = self.follow(anchor, start, whole_value);
        let is_hit = if anchor.offset == 0 && reached == needle.bytes.len() {
            !whole_value || context::may_be_short_value(mask.field, self.text, start..end)
        } else {
            // The `6` of `\u2026` is no part of the fragment after it, which has its own anchor.
            needle.characters(anchor.offset..reached) >= MIN_FRAGMENT
                && json::escape_around(self.text, start).is_none_or(|escape| escape.len() == 2)
                && context::may_be_fragment(self.text, start..end, needle, anchor.offset..reached)
        };
        if is_hit {
            let part = anchor.offset..reached;
            self.hits.push(Hit { span: start..end, needle: anchor.needle, part });
        }
    }

    /// Returns whether a fragment here would only be the tail of a hit that was just found.
    fn is_covered(&self, anchor: Anchor, start: usize) -> bool {
        self.hits.iter().rev().take(MAX_STATES).take_while(|hit| start < hit.span.end).any(|hit| {
            hit.needle == anchor.needle
                && hit.span.start < start
                && start + MIN_FRAGMENT <= hit.span.end
        })
    }

    /// Returns the furthest character boundary of the needle that the text reaches, and where it
    /// does.
    fn follow(&mut self, anchor: Anchor, start: usize, exact_case: bool) -> (usize, usize) {
        let needle = &self.search.index.needles[anchor.needle];
        let (bytes, text) = (&needle.bytes[..], self.text);
        let same = |a: &[u8], b: &[u8]| if exact_case { a == b } else { a.eq_ignore_ascii_case(b) };
        let states = &mut self.states;
        states.clear();
        states.push(State::start(anchor.offset, start));
        let mut best = (anchor.offset, true, start);
        // The states are kept in descending order, so each is followed once, after all before it.
        while let Some(mut state) = states.pop() {
            if states.is_empty() {
                let State { offset, at, .. } = state;
                let literal = (bytes[offset..].iter().zip(&text[at..]))
                    .take_while(|&(&a, &b)| same(&[a], &[b]) && !escape::is_introducer(b))
                    .count();
                if let Some(len) = needle.last_end(offset + literal).checked_sub(offset + 1) {
                    best = best.max((offset + len + 1, true, at + len + 1));
                }
                if literal > 0 {
                    state = State::start(offset + literal, at + literal);
                }
            }
            let State { offset, at, backslash_width } = state;
            if needle.last_end(offset) == offset {
                // A lone backslash at the end may belong to the next escape.
                best = best.max((offset, backslash_width != 1, at));
            }
            if offset == bytes.len() {
                continue;
            }
            let mut advance = |reading: Reading| {
                let wanted = bytes.get(offset..offset + reading.bytes().len());
                if wanted.is_some_and(|wanted| same(wanted, reading.bytes()))
                    && let Some(after) = state.after(text, reading)
                    && after.offset > anchor.offset
                    && states.len() < MAX_STATES
                    && let Err(place) = states.binary_search_by(|known| after.cmp(known))
                {
                    states.insert(place, after);
                }
            };
            every_reading(text, at, &mut advance);
            if needle.may_be_grouped && offset > anchor.offset {
                separator_ends(text, at).for_each(|end| every_reading(text, end, &mut advance));
            }
        }
        (best.0, best.2)
    }
}

/// Returns where a separator between groups of digits ends, if one is at `at` in any spelling.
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
