//! The vector code that every byte goes through. It marks the few places that are worth a closer
//! look, and may mark too many but never too few.
//!
//! Each step runs over a whole chunk before the next begins. Short loops overlap in the processor,
//! and together take less than half the time of one long loop.

use std::ops::{BitAnd, Not, Shl};

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x64, u32x16};

use super::classes::{Classes, FIRST_BYTE, SECOND_BYTE, SHORT, STOP, THIRD_BYTE, Table};
use super::filter::{BIT_FIELDS, MULTIPLIER, View};
use super::prefix::{FOLD, GRAM};

pub const BLOCK: usize = 64;
const BLOCKS: usize = 16;
pub const CHUNK: usize = BLOCKS * BLOCK;
/// How many bytes after a block its patterns read.
const PEEK: usize = 2;

/// The findings in a chunk: a word for each block, in which bit n stands for its nth byte.
#[derive(Default)]
pub struct Marks {
    /// Here a bit stands for a group of four bytes, which may be in a needle's prefix.
    pub grams: [u64; BLOCKS / GRAM],
    /// An escape may begin here.
    pub escapes: [u64; BLOCKS],
    /// This may be in or just after base64 that holds a needle.
    pub base64: [u64; BLOCKS],
    /// A short needle may begin here.
    pub short: [u64; BLOCKS],
}

pub struct Prefilter<'a> {
    grams: View<'a>,
    classes: &'a Classes,
    /// All bits are set if short needles are looked for.
    wants_short: u64,
    /// These arrays begin with the last block of the previous chunk.
    alphabet: [u64; BLOCKS + 1],
    decodable: [[u64; BLOCKS + 1]; 3],
    /// Each group of four bytes has its hash and its word of the filter here.
    hashes: [[u32; BLOCK / GRAM]; BLOCKS],
    words: [[u32; BLOCK / GRAM]; BLOCKS],
    pub marks: Marks,
}

impl<'a> Prefilter<'a> {
    pub fn new(grams: View<'a>, classes: &'a Classes, wants_short: bool) -> Self {
        let (alphabet, decodable, hashes, words, marks) = Default::default();
        let wants_short = if wants_short { u64::MAX } else { 0 };
        Self { grams, classes, wants_short, alphabet, decodable, hashes, words, marks }
    }

    /// Marks the chunk that `rest` begins with, and returns how many blocks it has. The end of
    /// the text counts as a byte.
    pub fn scan(&mut self, rest: &[u8]) -> usize {
        let blocks = (rest.len() / BLOCK + 1).min(BLOCKS);
        let mut padded;
        let chunk = match rest.first_chunk() {
            Some(chunk) => chunk,
            None => {
                padded = [0; CHUNK + PEEK];
                padded[..rest.len()].copy_from_slice(rest);
                &padded
            }
        };
        dispatch!(Level::new(), simd => self.scan_with(simd, chunk, blocks));
        blocks
    }

    #[inline(always)]
    fn scan_with<S: Simd>(&mut self, simd: S, chunk: &[u8; CHUNK + PEEK], blocks: usize) {
        let blocks = blocks.min(BLOCKS);
        let Self { hashes, words, .. } = self;
        for (hashes, block) in hashes[..blocks].iter_mut().zip(chunk.as_chunks::<BLOCK>().0) {
            let grams: u32x16<S> = u8x64::load_array_ref(simd, block).bitcast();
            let product = (grams | FOLD as u32) * MULTIPLIER;
            ((product ^ product >> 15) * MULTIPLIER).store_array(hashes);
        }
        for (word, &hash) in
            words[..blocks].as_flattened_mut().iter_mut().zip(hashes.as_flattened())
        {
            *word = self.grams.word(hash);
        }
        self.classify(simd, chunk, blocks);
        self.marks.grams = [0; _];
        for block in 0..blocks {
            let hashes = u32x16::load_array_ref(simd, &self.hashes[block]);
            let words = u32x16::load_array_ref(simd, &self.words[block]);
            let mut held = u32x16::splat(simd, 1);
            for field in BIT_FIELDS {
                held &= words >> (hashes >> field & 31);
            }
            let held = held.simd_eq(1).to_bitmask();
            self.marks.grams[block / GRAM] |= held << (block % GRAM * BLOCK / GRAM);
        }
        self.find_base64();
    }

    /// Classifies each byte, and leaves the `STOP` matches in `marks.escapes`.
    #[inline(always)]
    fn classify<S: Simd>(&mut self, simd: S, chunk: &[u8; CHUNK + PEEK], blocks: usize) {
        self.alphabet[0] = self.alphabet[BLOCKS];
        for words in &mut self.decodable {
            words[0] = words[BLOCKS];
        }
        let Classes { patterns, pairs } = self.classes;
        for block in 0..blocks {
            let window = &chunk[block * BLOCK..][..BLOCK + PEEK];
            let first = u8x64::from_slice(simd, &window[..BLOCK]).min(127);
            let second = u8x64::from_slice(simd, &window[1..=BLOCK]).min(127);
            let third = u8x64::from_slice(simd, &window[2..]).min(127);
            let matched = look_up(simd, &patterns[0], first)
                & look_up(simd, &patterns[1], second)
                & look_up(simd, &patterns[2], third);
            let leading = look_up(simd, &pairs[0], first);
            let paired = leading & look_up(simd, &pairs[1], second);
            self.alphabet[block + 1] = any_of(leading, u8::MAX);
            self.decodable[0][block + 1] = any_of(paired, FIRST_BYTE);
            self.decodable[1][block + 1] = any_of(matched, SECOND_BYTE);
            self.decodable[2][block + 1] = any_of(paired, THIRD_BYTE);
            self.marks.escapes[block] = any_of(matched, STOP);
            self.marks.short[block] = any_of(matched, SHORT) & self.wants_short;
        }
    }

    #[inline(always)]
    fn find_base64(&mut self) {
        for block in 0..BLOCKS {
            let alphabet = Bits::at(&self.alphabet, block);
            let first = Bits::at(&self.decodable[0], block);
            let second = Bits::at(&self.decodable[1], block);
            let third = Bits::at(&self.decodable[2], block);
            let quads = first << 2 & second << 1 & third;
            // A needle needs seven bytes in a row, whichever byte of a quad they begin with.
            let needles = (quads << 6 & quads << 2 & first).own
                | (second << 8 & third << 7 & quads << 3 & first << 1 & second).own
                | (third << 8 & quads << 4 & quads).own;
            // A short value and its name may be under seven bytes, but then they fill their run.
            let opening = quads & !(alphabet << 3);
            let filled = (opening << 2).own
                | (opening << 4 & first << 2).own
                | (opening << 5 & first << 3 & second << 2).own
                | (opening << 6 & quads << 2).own;
            let short = filled & !alphabet.own & self.wants_short;
            // A needle may continue in the next line, if this one has 16 characters or more.
            let long = [1, 2, 4, 8].into_iter().fold(alphabet, |bits, step| bits & bits << step);
            let stops = self.marks.escapes[block];
            self.marks.base64[block] = needles | short | long.own & stops;
            self.marks.escapes[block] = stops & !alphabet.own;
        }
    }
}

/// A block's bits after those of the previous block. The compiler vectorizes this, but not `u128`.
#[derive(Clone, Copy)]
struct Bits {
    before: u64,
    own: u64,
}

impl Bits {
    #[inline(always)]
    fn at(words: &[u64; BLOCKS + 1], block: usize) -> Self {
        Self { before: words[block], own: words[block + 1] }
    }
}

impl Shl<u32> for Bits {
    type Output = Self;

    #[inline(always)]
    fn shl(self, by: u32) -> Self {
        Self { before: self.before << by, own: self.own << by | self.before >> (64 - by) }
    }
}

impl Not for Bits {
    type Output = Self;

    #[inline(always)]
    fn not(self) -> Self {
        Self { before: !self.before, own: !self.own }
    }
}

impl BitAnd for Bits {
    type Output = Self;

    #[inline(always)]
    fn bitand(self, other: Self) -> Self {
        Self { before: self.before & other.before, own: self.own & other.own }
    }
}

#[inline(always)]
pub fn look_up<S: Simd>(simd: S, table: &Table, ascii: u8x64<S>) -> u8x64<S> {
    let (low, high) = table.split_at(BLOCK);
    u8x64::from_slice(simd, low).concat_swizzle_dyn(u8x64::from_slice(simd, high), ascii)
}

#[inline(always)]
pub fn any_of<S: Simd>(entries: u8x64<S>, bits: u8) -> u64 {
    (entries & bits).simd_ne(0).to_bitmask()
}

/// Returns the numbers of a word's set bits, the lowest first.
#[inline]
pub fn bits(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let bit = (mask != 0).then_some(mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        bit
    })
}
