//! The vector code that every byte goes through, 64 at a time. It marks the few places that are
//! worth a closer look, and may mark too many but never too few.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x16, u8x64, u32x16};

use super::filter::{BIT_FIELDS, ByteSet, MULTIPLIER, View};
use super::prefix::FOLD;

pub const BLOCK: usize = 64;
/// A block, and the two bytes after it.
type Window = [u8; BLOCK + 2];

/// What was found in one block. Bit n stands for its nth byte.
#[derive(Clone, Copy, Default)]
pub struct Marks {
    pub base: usize,
    /// Bit n stands for the nth group of four bytes, which may be in a needle's prefix.
    pub grams: u64,
    /// An escape may begin here, other than those that `prefix::surfaces` spells out.
    pub escapes: u64,
    /// This may be in base64 that holds a needle.
    pub base64: u64,
    /// A short needle may begin here.
    pub short: u64,
}

pub struct Sieve<'a> {
    pub grams: View<'a>,
    /// Every byte that a spelling of a needle can have.
    pub spelling: &'a ByteSet,
    /// What the first three bytes of a short needle can be, if one is looked for.
    pub short: Option<&'a [ByteSet; 3]>,
    pub previous: Previous,
}

/// What the next block needs to know of the one before it.
#[derive(Clone, Copy, Default)]
pub struct Previous {
    alphabet: u64,
    backslashes: u64,
    decodable: [u64; 3],
}

impl Sieve<'_> {
    /// Sifts blocks from `*at` on, until the text ends or `found` is full. Returns the marked ones.
    pub fn sift<'m>(&mut self, text: &[u8], at: &mut usize, found: &'m mut [Marks]) -> &'m [Marks] {
        let count = dispatch!(Level::new(), simd => self.sift_with(simd, text, at, found));
        &found[..count]
    }

    #[inline(always)]
    fn sift_with<S: Simd>(
        &mut self,
        simd: S,
        text: &[u8],
        at: &mut usize,
        found: &mut [Marks],
    ) -> usize {
        let (mut base, mut count, mut previous) = (*at, 0, self.previous);
        let mut padded: Window = [0; _];
        while base < text.len() && count < found.len() {
            let rest = &text[base..];
            let window = rest.first_chunk().unwrap_or_else(|| {
                padded = [0; _];
                padded[..rest.len()].copy_from_slice(rest);
                &padded
            });
            let marks = self.mark(simd, window, base, &mut previous);
            found[count] = marks;
            count += usize::from(marks.grams | marks.escapes | marks.base64 | marks.short != 0);
            base += BLOCK;
        }
        (*at, self.previous) = (base, previous);
        count
    }

    #[inline(always)]
    fn mark<S: Simd>(
        &self,
        simd: S,
        window: &Window,
        base: usize,
        previous: &mut Previous,
    ) -> Marks {
        let first = u8x64::from_slice(simd, &window[..BLOCK]);
        let second = u8x64::from_slice(simd, &window[1..=BLOCK]);
        let third = u8x64::from_slice(simd, &window[2..]);
        let (alphabet, high) = sextets(simd, first);
        let (alphabet_next, low) = sextets(simd, second);
        let backslashes = is(first, b'\\');

        // Two base64 characters give a byte, in one of three ways.
        let pairs = alphabet & alphabet_next;
        let decodable = [
            pairs & member(simd, self.spelling, high << 2 | low >> 4),
            pairs & member(simd, self.spelling, high << 4 | low >> 2),
            pairs & member(simd, self.spelling, high << 6 | low),
        ];
        let alphabet_so_far = joined(previous.alphabet, alphabet);
        let bytes = [
            joined(previous.decodable[0], decodable[0]),
            joined(previous.decodable[1], decodable[1]),
            joined(previous.decodable[2], decodable[2]),
        ];
        let quads = bytes[0] << 2 & bytes[1] << 1 & bytes[2];
        let mut base64 = seven_bytes(bytes, quads);

        let newline_next = is(second, b'\r') | is(second, b'\n');
        let backslash_next = is(second, b'\\');
        let line_ends = newline_next | backslash_next & !is(third, b'"');
        base64 |= own(sixteen_in_a_row(alphabet_so_far)) & line_ends;

        let mut short = 0;
        if let Some([one, two, three]) = self.short {
            let escape_next =
                is(second, b'%') | is(second, b'&') | is(second, b'=') | backslash_next;
            let goes_on = member(simd, two, second) & (member(simd, three, third) | escape_next);
            short = member(simd, one, first) & goes_on;
            // A short value and its name may be under seven bytes, but then they begin a run.
            base64 |= own(quads & !(alphabet_so_far << 3));
        }

        // MHTML breaks lines with `=` inside other escapes too.
        let has_body = alphabet_next | is(second, b'=');
        let spelled_out = is(second, b'"') | is(second, b'n') | is(second, b'r') | is(second, b't');
        let escapes = backslashes & !(backslashes << 1 | previous.backslashes >> 63) & !spelled_out
            | is(first, b'%') & has_body
            | is(first, b'&') & (has_body | is(second, b'#') | is(second, b'%'))
            | is(first, b'=') & (line_ends | hex(second) & (hex(third) | is(third, b'=')));

        *previous = Previous { alphabet, backslashes, decodable };
        Marks { base, grams: gram_hits(simd, self.grams, first), escapes, base64, short }
    }
}

#[inline(always)]
fn gram_hits<S: Simd>(simd: S, grams: View<'_>, block: u8x64<S>) -> u64 {
    let product = (block.bitcast::<u32x16<S>>() | FOLD as u32) * MULTIPLIER;
    let hashes = (product ^ product >> 15) * MULTIPLIER;
    let mut words = (hashes >> grams.shift).to_array();
    for word in &mut words {
        *word = grams.words[usize::from(*word as u16)];
    }
    let words = u32x16::load_array(simd, words);
    let mut held = u32x16::splat(simd, 1);
    for field in BIT_FIELDS {
        held &= words >> (hashes >> field & 31);
    }
    held.simd_eq(1).to_bitmask()
}

/// Where seven decodable bytes in a row end, whichever byte of a quad they begin with.
#[inline(always)]
fn seven_bytes([first, second, third]: [u128; 3], quads: u128) -> u64 {
    own(quads << 6 & quads << 2 & first
        | second << 8 & third << 7 & quads << 3 & first << 1 & second
        | third << 8 & quads << 4 & quads)
}

#[inline(always)]
fn sixteen_in_a_row(mut bits: u128) -> u128 {
    for step in [1, 2, 4, 8] {
        bits &= bits << step;
    }
    bits
}

#[inline(always)]
fn joined(previous: u64, current: u64) -> u128 {
    u128::from(current) << 64 | u128::from(previous)
}

#[inline(always)]
fn own(joined: u128) -> u64 {
    (joined >> 64) as u64
}

/// Which bytes are in either base64 alphabet, and their values.
#[inline(always)]
fn sextets<S: Simd>(simd: S, bytes: u8x64<S>) -> (u64, u8x64<S>) {
    let (upper, lower, digit) = (bytes - b'A', bytes - b'a', bytes - b'0');
    let (is_upper, is_lower, is_digit) = (upper.simd_lt(26), lower.simd_lt(26), digit.simd_lt(10));
    let is_62 = bytes.simd_eq(b'+') | bytes.simd_eq(b'-');
    let is_63 = bytes.simd_eq(b'/') | bytes.simd_eq(b'_');
    let symbol = is_62.select(u8x64::splat(simd, 62), u8x64::splat(simd, 63));
    let value =
        is_upper.select(upper, is_lower.select(lower + 26, is_digit.select(digit + 52, symbol)));
    ((is_upper | is_lower | is_digit | is_62 | is_63).to_bitmask(), value)
}

#[inline(always)]
fn member<S: Simd>(simd: S, set: &ByteSet, bytes: u8x64<S>) -> u64 {
    const BITS: [u8; 16] = [1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128];
    let (ascii, other) = (look_up(simd, set.0[0], bytes & 15), look_up(simd, set.0[1], bytes & 15));
    let row = bytes.simd_lt(128).select(ascii, other);
    (row & look_up(simd, BITS, bytes >> 4)).simd_ne(0).to_bitmask()
}

#[inline(always)]
fn look_up<S: Simd>(simd: S, table: [u8; 16], nibbles: u8x64<S>) -> u8x64<S> {
    u8x64::block_splat(u8x16::load_array(simd, table)).swizzle_dyn_within_blocks(nibbles)
}

/// Quoted-printable's digits are upper case.
#[inline(always)]
fn hex<S: Simd>(bytes: u8x64<S>) -> u64 {
    ((bytes - b'0').simd_lt(10) | (bytes - b'A').simd_lt(6)).to_bitmask()
}

#[inline(always)]
fn is<S: Simd>(bytes: u8x64<S>, byte: u8) -> u64 {
    bytes.simd_eq(byte).to_bitmask()
}
