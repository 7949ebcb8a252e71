//! Finds the stems of credentials' names in one pass, whatever their letter case.
//!
//! aho-corasick's vector code takes a third of a log's time here: it needs a lower-case copy, and
//! judges by half bytes, so it stops at many ordinary words.

use std::ops::Range;
use std::sync::LazyLock;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x64};

use super::STEMS;
use crate::scrub::classes::Table;
use crate::scrub::prefilter::{BLOCK, any_of, bits, look_up};

/// This many bytes of each stem are looked for with vectors.
const HEAD: usize = 4;
const BLOCKS: usize = 64;
const CHUNK: usize = BLOCKS * BLOCK;

/// Each table has the bytes that stems have at one offset. Stems that share a bit also mark
/// mixtures of their heads.
static TABLES: LazyLock<[Table; HEAD]> = LazyLock::new(|| {
    let (mut tables, mut stems) = ([[0; 128]; HEAD], STEMS);
    // Stems that are alike have few mixtures.
    stems.sort_by_key(|stem| (stem.len() < HEAD, *stem));
    for (number, stem) in stems.into_iter().enumerate() {
        let bit = number * 8 / stems.len();
        for (offset, table) in tables.iter_mut().enumerate() {
            let wanted = stem.as_bytes().get(offset);
            for (byte, entry) in (0_u8..).zip(table) {
                *entry |= u8::from(wanted.is_none_or(|it| byte.eq_ignore_ascii_case(it))) << bit;
            }
        }
    }
    tables
});

/// Visits the stems in order. They do not overlap, and of two at one place the first listed wins.
pub fn each_stem(text: &[u8], mut visit: impl FnMut(&str, Range<usize>)) {
    let mut done = 0;
    for chunk in (0..text.len()).step_by(CHUNK) {
        for (block, marks) in mark(&text[chunk..]).into_iter().enumerate() {
            for start in bits(marks).map(|bit| chunk + block * BLOCK + bit) {
                if let Some(stem) = text.get(start..).filter(|_| start >= done).and_then(stem_at) {
                    done = start + stem.len();
                    visit(stem, start..done);
                }
            }
        }
    }
}

fn stem_at(text: &[u8]) -> Option<&'static str> {
    let first = text.first()?.to_ascii_lowercase();
    STEMS.into_iter().find(|stem| {
        stem.as_bytes()[0] == first
            && text.get(..stem.len()).is_some_and(|it| it.eq_ignore_ascii_case(stem.as_bytes()))
    })
}

/// Returns a word for each block of the chunk that `rest` begins with. A stem may begin at each bit.
fn mark(rest: &[u8]) -> [u64; BLOCKS] {
    let (mut marks, mut padded) = ([0; BLOCKS], None);
    let chunk = rest.first_chunk().unwrap_or_else(|| {
        let padded = padded.insert([0; CHUNK + HEAD]);
        padded[..rest.len()].copy_from_slice(rest);
        padded
    });
    let blocks = &mut marks[..rest.len().div_ceil(BLOCK).min(BLOCKS)];
    dispatch!(Level::new(), simd => mark_with(simd, &TABLES, chunk, blocks));
    marks
}

#[inline(always)]
fn mark_with<S: Simd>(
    simd: S,
    tables: &[Table; HEAD],
    chunk: &[u8; CHUNK + HEAD],
    blocks: &mut [u64],
) {
    for (block, marks) in blocks.iter_mut().enumerate() {
        let window = &chunk[block * BLOCK..][..BLOCK + HEAD];
        let mut matched = u8x64::splat(simd, u8::MAX);
        for (offset, table) in tables.iter().enumerate() {
            let bytes = u8x64::from_slice(simd, &window[offset..offset + BLOCK]);
            matched &= look_up(simd, table, bytes.min(127));
        }
        *marks = any_of(matched, u8::MAX);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_stem_is_found_in_any_case_at_the_ends_of_blocks_chunks_and_the_text() {
        let starts = [0, BLOCK, CHUNK].into_iter().flat_map(|at| at.saturating_sub(5)..=at + 1);
        for (start, stem) in starts.flat_map(|start| STEMS.map(|stem| (start, stem))) {
            for (spelled, tail) in [(stem.to_owned(), ""), (stem.to_uppercase(), "é.")] {
                let (text, mut found) = (".".repeat(start) + &spelled + tail, Vec::new());
                each_stem(text.as_bytes(), |stem, span| found.push((stem.to_owned(), span)));
                assert_eq!(found, [(stem.to_owned(), start..start + stem.len())]);
            }
        }
    }
}
