//! A Bloom filter whose cost per look-up doesn't depend on how much it holds.

use zeroize::Zeroizing;

/// 32 KiB. Larger has fewer false hits and leaves the first-level cache.
const WORDS: usize = 1 << 12;
const MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;

/// Each key sets two bits of one word, so that a look-up is one load.
pub struct Filter {
    words: Zeroizing<Vec<u64>>,
}

#[derive(Clone, Copy)]
pub struct View<'a>(&'a [u64; WORDS]);

impl Filter {
    pub fn new() -> Self {
        Self { words: Zeroizing::new(vec![0; WORDS]) }
    }

    pub fn insert(&mut self, key: u64) {
        let (word, first, second) = slots(key);
        self.words[word] |= 1 << first | 1 << second;
    }

    /// The filter with its size in its type, which takes the bounds check out of hot loops.
    pub fn view(&self) -> View<'_> {
        View(self.words.first_chunk().expect("the filter is made with this size"))
    }
}

impl View<'_> {
    #[inline]
    pub fn may_hold(self, key: u64) -> bool {
        let (word, first, second) = slots(key);
        let word = self.0[word];
        (word >> first) & (word >> second) & 1 != 0
    }
}

#[inline]
fn slots(key: u64) -> (usize, u64, u64) {
    let hash = key.wrapping_mul(MULTIPLIER);
    ((hash >> 52) as usize, hash >> 46 & 63, hash >> 40 & 63)
}
