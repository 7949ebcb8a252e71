//! One pass over a text, from the prefilter's marks to the places where a needle may begin.
//!
//! A needle's first seven bytes are either all literal, or hold a first escape with only literal
//! bytes before it. The first kind covers an aligned group of four bytes, which the prefilter looks
//! up. The second is found from the escape. Nothing else can begin a match.

use super::escape::{self, MAX_BACKSLASHES, Reading};
use super::filter::{View, hash_prefix};
use super::matcher::{Hit, Matcher};
use super::prefilter::{BLOCK, CHUNK, Marks, Prefilter, bits};
use super::prefix::{self, FOLD, GRAM, PREFIX, first_bytes};
use super::runs::{self, Runs};
use super::search::Search;

/// Finds every hit that is not in base64, and hands the runs that may be base64 to `runs`.
pub fn sweep(search: &Search<'_>, text: &[u8], mut runs: Option<&mut Runs<'_>>) -> Vec<Hit> {
    let index = search.index;
    let mut prefilter =
        Prefilter::new(index.grams.view(), &index.classes, !search.short.is_empty());
    let matcher = Matcher::new(search, text);
    let mut sweep = Sweep { search, text, prefixes: index.prefixes.view(), matcher };
    for chunk in (0..=text.len()).step_by(CHUNK) {
        let blocks = prefilter.scan(&text[chunk..]);
        let Marks { grams, escapes, base64, short } = &prefilter.marks;
        for (number, &groups) in grams.iter().enumerate() {
            bits(groups).for_each(|group| sweep.literal(chunk + (number * 64 + group) * GRAM));
        }
        let is_marked = |it: usize| escapes[it] | base64[it] | short[it] != 0;
        for block in bits((0..blocks).fold(0, |found, it| found | u64::from(is_marked(it)) << it)) {
            let base = chunk + block * BLOCK;
            bits(short[block]).for_each(|bit| sweep.matcher.try_short(base + bit));
            let mut seeds = base64[block];
            bits(escapes[block])
                .for_each(|bit| seeds |= u64::from(sweep.escape(base + bit)) << bit);
            if let Some(runs) = runs.as_deref_mut() {
                while let Some(seed) = next_seed(&mut seeds, base, runs.resume) {
                    runs.gather(seed);
                }
            }
        }
    }
    sweep.matcher.hits
}

struct Sweep<'a> {
    search: &'a Search<'a>,
    text: &'a [u8],
    prefixes: View<'a>,
    matcher: Matcher<'a>,
}

impl Sweep<'_> {
    /// Tries the starts whose literal prefix would cover the group at `group`.
    fn literal(&mut self, group: usize) {
        let first = group.saturating_sub(PREFIX - GRAM);
        let rest = self.text.get(first..).unwrap_or_default();
        let window = match rest.first_chunk() {
            Some(&chunk) => u128::from_le_bytes(chunk),
            None => rest.iter().rev().fold(0, |window, &byte| window << 8 | u128::from(byte)),
        };
        let starts = (0..GRAM).fold(0, |starts, skip| {
            let key = first_bytes((window >> (8 * skip)) as u64 | FOLD, PREFIX);
            starts | u64::from(self.prefixes.may_hold(hash_prefix(key))) << skip
        });
        for start in bits(starts).map(|skip| first + skip) {
            // The prefilter pads the text, and its padding folds to spaces.
            if start <= group && start + PREFIX <= self.text.len() {
                self.matcher.try_indexed(start);
            }
        }
    }

    /// Tries the starts whose first escape would be at `at`, and returns whether that may be in
    /// base64.
    fn escape(&mut self, mut at: usize) -> bool {
        let text = self.text;
        if text[at] == b'\\' {
            // The readings of a run of backslashes are all offered from its first.
            if text[..at].ends_with(b"\\") {
                return false;
            }
            let run = text[at..].iter().take_while(|&&byte| byte == b'\\').count();
            // A run too long to read as one escape can still end one match and begin another.
            if run >= MAX_BACKSLASHES {
                self.try_starts(at, (1 << PREFIX) - 1);
                at += run - MAX_BACKSLASHES / 2;
            }
        }
        let (mut distances, mut joins_run, mut short) = (0, false, false);
        escape::readings(text, at, |reading| {
            if self.search.index.may_have(reading.bytes()) {
                distances |= self.distances(at, reading);
            }
            joins_run |= runs::continues_run(text[at], reading);
            short |= self.search.may_begin_short(reading);
        });
        self.try_starts(at, distances);
        if short {
            (at.saturating_sub(1)..=at).for_each(|start| self.matcher.try_short(start));
        }
        joins_run
    }

    fn try_starts(&mut self, at: usize, mut distances: u64) {
        while let Some(distance) = distances.checked_ilog2() {
            distances ^= 1 << distance;
            if let Some(start) = at.checked_sub(distance as usize) {
                self.matcher.try_indexed(start);
            }
        }
    }

    /// Bit n is set if a prefix may begin n bytes before the escape at `at`, read in this way.
    #[inline]
    fn distances(&self, at: usize, reading: Reading) -> u64 {
        let before = match self.text[..at].last_chunk() {
            Some(&chunk) => u64::from_le_bytes(chunk),
            None => self.text[..at].iter().fold(0, |word, &byte| word >> 8 | u64::from(byte) << 56),
        };
        // Two things are certain from the escape on: its reading, and the bytes up to the next
        // escape.
        let after = prefix::word(&self.text[reading.end..]);
        let own = reading.bytes().len();
        let certain = own + escape::literal_len_in(&self.text[reading.end..]);
        let known = reading.word() | after << (8 * own);
        let window = u128::from(known | FOLD) << 64 | u128::from(before | FOLD);
        (0..PREFIX).fold(0, |found, distance| {
            let key = (window >> (64 - 8 * distance)) as u64;
            let key = first_bytes(key, (distance + certain).min(PREFIX));
            found | u64::from(self.prefixes.may_hold(hash_prefix(key))) << distance
        })
    }
}

/// Takes the first of a block's seeds that is not before `resume`.
#[inline]
fn next_seed(seeds: &mut u64, base: usize, resume: usize) -> Option<usize> {
    *seeds &= u64::MAX.unbounded_shl(resume.saturating_sub(base).min(64) as u32);
    (*seeds != 0).then(|| base + seeds.trailing_zeros() as usize)
}

#[cfg(test)]
mod tests;
