//! A Bloom filter, whose look-ups take the same time however many keys it holds.

use zeroize::Zeroize;

const MAX_WORDS: usize = 1 << 16;
const MIN_WORDS: usize = 1 << 8;
pub const MULTIPLIER: u32 = 0x9e37_79b1;
/// The offsets in a hash of the fields that select a key's three bits.
pub const BIT_FIELDS: [u32; 3] = [3, 8, 13];

/// A Bloom filter in which a key sets three bits of one word, so that a look-up is one load.
#[derive(Clone)]
pub struct Filter {
    words: Vec<u32>,
    shift: u32,
}

/// A filter with its size in its type, which takes the bounds check out of hot loops.
#[derive(Clone, Copy)]
pub struct View<'a> {
    words: &'a [u32; MAX_WORDS],
    /// The shift maps a hash to its word. A filter with few keys uses few words, which stay in the
    /// cache.
    shift: u32,
}

impl Filter {
    pub fn for_keys(count: usize) -> Self {
        Self { words: vec![0; MAX_WORDS], shift: shift_for(count) }
    }

    /// Returns whether a filter for this many keys would be of this one's size.
    pub fn suits(&self, count: usize) -> bool {
        self.shift == shift_for(count)
    }

    pub fn insert(&mut self, hash: u32) {
        self.words[(hash >> self.shift) as usize] |= bits(hash);
    }

    pub fn view(&self) -> View<'_> {
        let words = self.words.first_chunk().expect("the filter is made with this size");
        View { words, shift: self.shift }
    }
}

impl Drop for Filter {
    fn drop(&mut self) {
        self.words[..1 << (32 - self.shift)].zeroize();
    }
}

impl View<'_> {
    #[inline]
    pub fn may_hold(self, hash: u32) -> bool {
        bits(hash) & !self.word(hash) == 0
    }

    #[inline(always)]
    pub fn word(self, hash: u32) -> u32 {
        self.words[usize::from((hash >> self.shift) as u16)]
    }
}

fn shift_for(keys: usize) -> u32 {
    32 - keys.next_power_of_two().clamp(MIN_WORDS, MAX_WORDS).ilog2()
}

#[inline]
fn bits(hash: u32) -> u32 {
    BIT_FIELDS.iter().fold(0, |bits, field| bits | 1 << (hash >> field & 31))
}

/// Hashes four bytes. `prefilter` computes the same hash, sixteen at a time.
pub fn hash_gram(gram: u32) -> u32 {
    let product = gram.wrapping_mul(MULTIPLIER);
    (product ^ product >> 15).wrapping_mul(MULTIPLIER)
}

#[inline]
pub fn hash_prefix(key: u64) -> u32 {
    (key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32
}
