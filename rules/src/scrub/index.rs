//! What is armed, laid out so that a search costs about the same for one secret as for thousands.

use std::collections::HashSet;

use zeroize::Zeroizing;

use super::filter::Filter;
use super::needle::{self, MIN_FRAGMENT, Needle};
use super::{Armed, Reach, vocabulary};

/// How many bytes of a needle are indexed. Wherever they lie in a text, they cover one of the
/// aligned four-byte groups that the sweep looks up.
pub const PREFIX: usize = 7;
pub const GRAM: usize = 4;
/// A secret such as `abababab…` repeats a prefix many times. Its later repeats find nothing new.
const MAX_REPEATS: usize = 4;

/// What is known of a secret besides its bytes.
pub struct Mask {
    pub placeholder: String,
    pub reach: Reach,
    /// Whether markup or the protocol can hold the same text by chance.
    pub everyday: bool,
}

/// A place in a needle where a match may begin: its start or, for fragments, any character.
#[derive(Clone, Copy)]
pub struct Anchor {
    pub needle: usize,
    pub offset: usize,
}

pub struct Index {
    pub masks: Vec<Mask>,
    pub placeholders: HashSet<Vec<u8>>,
    pub needles: Vec<Needle>,
    /// The needles that are shorter than `PREFIX`, which the filters can't hold.
    pub short: Vec<usize>,
    /// The length of the shortest match of any other needle.
    pub shortest: usize,
    /// The four-byte groups of each anchor's prefix.
    pub grams: Filter,
    /// Each anchor's first byte, first two bytes, and so on up to `PREFIX`.
    pub prefixes: Filter,
    /// The anchors' prefixes, sorted, and the anchors in the same order.
    keys: Zeroizing<Vec<u64>>,
    anchors: Vec<Anchor>,
}

impl Index {
    pub fn new<'a>(armed: impl IntoIterator<Item = &'a Armed>) -> Self {
        let (mut masks, mut needles) = (Vec::new(), Vec::new());
        for armed in armed {
            let secret = armed.secret.expose();
            needle::add_needles(armed, masks.len(), &mut needles);
            masks.push(Mask {
                placeholder: armed.placeholder.to_string(),
                reach: armed.reach.clone(),
                everyday: secret.len() < PREFIX || vocabulary::is_everyday(secret.as_bytes()),
            });
        }

        let (mut short, mut anchors, mut shortest) = (Vec::new(), Vec::new(), usize::MAX);
        for (number, needle) in needles.iter().enumerate() {
            if needle.bytes.len() < PREFIX {
                short.push(number);
                continue;
            }
            let starts = needle.boundaries.len().saturating_sub(MIN_FRAGMENT);
            let offsets = if starts == 0 { &[0] } else { &needle.boundaries[..starts] };
            anchors.extend(offsets.iter().map(|&offset| Anchor { needle: number, offset }));
            shortest = shortest.min(if starts == 0 { needle.bytes.len() } else { MIN_FRAGMENT });
        }
        let key_of = |anchor: &Anchor| key(&needles[anchor.needle].bytes[anchor.offset..]);
        anchors.sort_by_key(key_of);
        let anchors: Vec<Anchor> = anchors
            .chunk_by(|a, b| a.needle == b.needle && key_of(a) == key_of(b))
            .flat_map(|repeats| repeats.iter().take(MAX_REPEATS).copied())
            .collect();
        let keys = Zeroizing::new(anchors.iter().map(key_of).collect::<Vec<_>>());

        let (mut grams, mut prefixes) = (Filter::new(), Filter::new());
        for &key in keys.iter() {
            (0..=PREFIX - GRAM).for_each(|skip| grams.insert(first_bytes(key >> (8 * skip), GRAM)));
            (1..=PREFIX).for_each(|len| prefixes.insert(first_bytes(key, len)));
        }
        let placeholders = masks.iter().map(|mask| mask.placeholder.clone().into()).collect();
        Self { masks, placeholders, needles, short, shortest, grams, prefixes, keys, anchors }
    }

    pub fn anchors(&self, key: u64) -> &[Anchor] {
        let start = self.keys.partition_point(|&known| known < key);
        let len = self.keys[start..].iter().take_while(|&&known| known == key).count();
        &self.anchors[start..start + len]
    }

    pub fn mask_of(&self, needle: usize) -> &Mask {
        &self.masks[self.needles[needle].mask]
    }
}

/// Setting this bit in every byte folds ASCII case, and keeps keys of different lengths apart.
pub const FOLD: u64 = 0x2020_2020_2020_2020;

/// The first `PREFIX` bytes, folded, the first in the lowest byte.
#[inline]
pub fn key(bytes: &[u8]) -> u64 {
    first_bytes(word(bytes) | FOLD, PREFIX)
}

/// The first eight bytes, padded with zeros.
#[inline]
pub fn word(bytes: &[u8]) -> u64 {
    match bytes.first_chunk() {
        Some(&chunk) => u64::from_le_bytes(chunk),
        None => bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)),
    }
}

/// `len` is at most seven.
#[inline]
pub fn first_bytes(word: u64, len: usize) -> u64 {
    word & ((1 << (8 * len)) - 1)
}
