//! Sets of printable ASCII characters.

use std::ops::{BitAnd, BitOr};

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub struct Characters(u128);

pub const LOWER: Characters = Characters::of("abcdefghijklmnopqrstuvwxyz");
pub const UPPER: Characters = Characters::of("ABCDEFGHIJKLMNOPQRSTUVWXYZ");
pub const DIGITS: Characters = Characters::of("0123456789");
/// Nearly each site that asks for a symbol counts these.
pub const USUAL_SYMBOLS: Characters = Characters::of("!@$*");
/// None of these needs an escape in markup, a script or a URL.
pub const PLAIN_SYMBOLS: Characters = Characters::of("!@$*-_.");
/// A stand-in is put into a site's answers as it is, so quotes and angle brackets are never used.
/// Nor are braces, which mark a placeholder.
pub const SYMBOLS: Characters = Characters::of("!@$*-_.#%&()+,/:;=?[]^|~");
pub const ALL: Characters = Characters(LOWER.0 | UPPER.0 | DIGITS.0 | SYMBOLS.0);

impl Characters {
    pub const fn of(text: &str) -> Self {
        let (mut set, mut rest) = (0, text.as_bytes());
        while let [byte, tail @ ..] = rest {
            if byte.is_ascii_graphic() {
                set |= 1 << *byte;
            }
            rest = tail;
        }
        Self(set)
    }

    pub fn len(self) -> usize {
        self.0.count_ones() as usize
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    /// Returns a set for each character.
    pub fn each(self) -> impl Iterator<Item = Self> {
        self.bytes().map(|byte| Self(1 << byte))
    }

    pub fn pick(self, random: &mut impl FnMut(usize) -> usize) -> char {
        let mut rest = self.0;
        for _ in 0..random(self.len()) {
            rest &= rest - 1;
        }
        char::from(rest.trailing_zeros() as u8)
    }

    fn bytes(self) -> impl Iterator<Item = u8> {
        (0..128).filter(move |byte| self.0 & (1 << byte) != 0)
    }
}

impl BitOr for Characters {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitAnd for Characters {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl From<String> for Characters {
    fn from(text: String) -> Self {
        Self::of(&text)
    }
}

impl From<Characters> for String {
    fn from(set: Characters) -> Self {
        set.bytes().map(char::from).collect()
    }
}
