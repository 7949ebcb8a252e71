//! A needle that is too short for the filters, packed so that thousands are quick to narrow down.

use zeroize::DefaultIsZeroes;

use super::prefix::PREFIX;

/// These sort as their bytes do in lower case.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Short {
    bytes: [u8; PREFIX - 1],
    len: u8,
    pub needle: usize,
}

impl DefaultIsZeroes for Short {}

impl Short {
    /// Returns `None` for a needle that is long enough for the filters.
    pub fn new(needle: usize, text: &[u8]) -> Option<Self> {
        let mut bytes = [0; _];
        bytes.get_mut(..text.len())?.copy_from_slice(text);
        bytes.make_ascii_lowercase();
        Some(Self { bytes, len: text.len() as u8, needle })
    }

    /// Returns the needle in lower case.
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &self.bytes[..usize::from(self.len)]
    }

    /// Returns whether the needle and `text` are the same as far as both go.
    #[inline]
    pub fn agrees_with(&self, text: &[u8]) -> bool {
        self.bytes().iter().zip(text).all(|(own, byte)| *own == byte.to_ascii_lowercase())
    }
}

/// Returns those of the sorted `needles` that have `byte` at `offset`. They agree up to there.
#[inline]
pub fn with_byte(needles: &[Short], offset: usize, byte: u8) -> &[Short] {
    let byte = byte.to_ascii_lowercase();
    let rest = &needles[needles.partition_point(|it| it.bytes().get(offset) < Some(&byte))..];
    &rest[..rest.partition_point(|it| it.bytes().get(offset) == Some(&byte))]
}
