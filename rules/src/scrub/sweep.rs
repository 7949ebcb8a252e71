//! The one pass that every byte goes through.
//!
//! A needle's first seven bytes are either all literal, or hold a first escape with only literal
//! bytes before it. The first kind covers an aligned group of four bytes, which is looked up in a
//! filter. The second is found from the escape. Nothing else can begin a match.

use wide::u8x16;

use super::base64::{self, Runs};
use super::escape::{self, INTRODUCERS, MAX_BACKSLASHES, Reading};
use super::filter::View;
use super::index::{self, FOLD, GRAM, PREFIX};
use super::matcher::{Hit, Matcher};
use super::search::Search;

const BLOCK: usize = 64;

/// Finds every hit that is not in base64, and hands the runs that may be base64 to `runs`.
pub fn sweep(search: &Search<'_>, text: &[u8], mut runs: Option<&mut Runs<'_>>) -> Vec<Hit> {
    let grams = search.index.grams.view();
    let mut sweep = Sweep {
        search,
        text,
        prefixes: search.index.prefixes.view(),
        matcher: Matcher::new(search, text),
    };
    let (blocks, tail) = text.as_chunks::<BLOCK>();
    let mut padded = [0; BLOCK];
    padded[..tail.len()].copy_from_slice(tail);

    let mut previous_alphabet = 0;
    for (number, block) in blocks.iter().chain([&padded]).enumerate() {
        let base = number * BLOCK;
        let lanes = lanes(block);

        for group in bits(gram_hits(grams, block)) {
            sweep.literal(base + group * GRAM);
        }
        if !search.short_starts.is_empty() {
            let starts =
                mask(lanes, |lane| any_of(lane | u8x16::splat(0x20), &search.short_starts));
            for at in bits(starts).map(|bit| base + bit).filter(|&at| at < text.len()) {
                sweep.matcher.try_short(at);
            }
        }

        let escapes = mask(lanes, |lane| any_of(lane, &INTRODUCERS));
        let mut long_runs = 0;
        if runs.as_ref().is_some_and(|runs| runs.resume < base + BLOCK) {
            let alphabet = mask(lanes, base64::alphabet_lanes);
            long_runs = run_ends(previous_alphabet, alphabet, search.min_run);
            previous_alphabet = alphabet;
        }
        for bit in bits(escapes | long_runs) {
            let at = base + bit;
            let joins_run = escapes >> bit & 1 != 0 && sweep.escape(at);
            if let Some(runs) = runs.as_deref_mut().filter(|runs| runs.resume <= at) {
                if long_runs >> bit & 1 != 0 {
                    runs.gather(at + 1 - search.min_run, at);
                } else if joins_run {
                    runs.gather(at, at);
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
        for start in group.saturating_sub(PREFIX - GRAM)..=group {
            if let Some(rest) = self.text.get(start..)
                && self.prefixes.may_hold(index::key(rest))
            {
                self.matcher.try_indexed(start);
            }
        }
    }

    /// Tries the starts whose first escape would be at `at`. True if it may be a part of base64.
    fn escape(&mut self, mut at: usize) -> bool {
        let text = self.text;
        if text[at] == b'\\' {
            // The readings of a run of backslashes are all offered from its first.
            if at > 0 && text[at - 1] == b'\\' {
                return false;
            }
            let run = text[at..].iter().take_while(|&&byte| byte == b'\\').count();
            if run >= MAX_BACKSLASHES {
                self.try_starts(at, (1 << PREFIX) - 1);
                at += run - MAX_BACKSLASHES / 2;
            }
        }
        let (mut distances, mut joins_run, mut short) = (0, false, false);
        escape::readings(text, at, |reading| {
            distances |= self.distances(at, reading);
            joins_run |= base64::continues_run(text[at], reading);
            short |= (reading.bytes().first())
                .is_some_and(|byte| self.search.short_starts.contains(&(byte | 0x20)));
        });
        self.try_starts(at, distances);
        if short {
            self.matcher.try_short(at);
        }
        joins_run
    }

    fn try_starts(&mut self, at: usize, distances: u64) {
        if distances != 0 {
            for distance in (0..PREFIX.min(at + 1)).rev().filter(|d| distances >> d & 1 != 0) {
                self.matcher.try_indexed(at - distance);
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
        // What is certain from the escape on: its reading, and the bytes up to the next escape.
        let after = index::word(&self.text[reading.end..]);
        let literal = literal_len(after);
        let own = reading.bytes().len();
        let known = index::word(reading.bytes()) | after << (8 * own);
        let window = u128::from(known | FOLD) << 64 | u128::from(before | FOLD);
        (0..PREFIX).fold(0, |found, distance| {
            let key = (window >> (64 - 8 * distance)) as u64;
            let len = (distance + own + literal).min(PREFIX);
            found | u64::from(self.prefixes.may_hold(index::first_bytes(key, len))) << distance
        })
    }
}

/// How many of a word's bytes come before its first introducer.
#[inline]
fn literal_len(word: u64) -> usize {
    let lane = u8x16::from(u128::from(word).to_le_bytes());
    (any_of(lane, &INTRODUCERS).to_bitmask() | 1 << 8).trailing_zeros() as usize
}

/// Bit n is set if the block's nth group of four bytes may be in a prefix.
#[inline]
fn gram_hits(grams: View<'_>, block: &[u8; BLOCK]) -> u64 {
    block.as_chunks::<GRAM>().0.iter().rev().fold(0, |hits, &group| {
        let key = u32::from_le_bytes(group) | FOLD as u32;
        hits << 1 | u64::from(grams.may_hold(key.into()))
    })
}

/// Marks where a run of set bits first reaches `len`, which is at most 16.
#[inline]
fn run_ends(previous: u64, current: u64, len: usize) -> u64 {
    let mut ends = u128::from(current) << 64 | u128::from(previous);
    let mut covered = 1;
    while covered < len {
        let step = covered.min(len - covered);
        ends &= ends << step;
        covered += step;
    }
    ((ends & !(ends << 1)) >> 64) as u64
}

#[inline]
fn lanes(block: &[u8; BLOCK]) -> [u8x16; 4] {
    let chunks = block.as_chunks::<16>().0;
    std::array::from_fn(|lane| u8x16::from(chunks[lane]))
}

#[inline]
fn mask(lanes: [u8x16; 4], test: impl Fn(u8x16) -> u8x16) -> u64 {
    lanes.iter().rev().fold(0, |mask, &lane| mask << 16 | u64::from(test(lane).to_bitmask()))
}

#[inline]
fn any_of(lane: u8x16, bytes: &[u8]) -> u8x16 {
    bytes.iter().fold(u8x16::ZERO, |found, &byte| found | lane.simd_eq(u8x16::splat(byte)))
}

#[inline]
fn bits(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let bit = (mask != 0).then_some(mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        bit
    })
}
