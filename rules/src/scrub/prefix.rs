//! The first seven bytes of a possible match, packed into a word with the first byte lowest.

/// Wherever seven bytes lie in a text, they cover one of its aligned groups of four.
pub const PREFIX: usize = 7;
pub const GRAM: usize = 4;

/// Setting this bit in every byte folds ASCII case, and keeps keys of different lengths apart.
pub const FOLD: u64 = 0x2020_2020_2020_2020;

/// The eighth byte of a key whose match may have any byte there. Folding never produces it.
pub const ANY_BYTE: u64 = 1 << (8 * PREFIX);

/// Returns the first eight bytes, padded with zeros.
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

/// Emits each way that a prefix can look with the commonest escapes left in it. These are indexed,
/// so that the sweep need not stop at every `\"` and `\n`.
pub fn escaped_forms(prefix: u64, emit: &mut impl FnMut(u64)) {
    escaped_forms_from(0, prefix, emit);
}

fn escaped_forms_from(first: usize, prefix: u64, emit: &mut impl FnMut(u64)) {
    emit(first_bytes(prefix | FOLD, PREFIX));
    for at in first..PREFIX {
        let escape: &[u8] = match (prefix >> (8 * at)) as u8 {
            b'"' => b"\\\"",
            b'\n' => b"\\n",
            b'\r' => b"\\r",
            b'\t' => b"\\t",
            b' ' => b"+",
            _ => continue,
        };
        escaped_forms_from(at + escape.len(), splice(prefix, at, 1, escape), emit);
    }
}

/// Emits each prefix that digits have when `separator` stands between some of them.
pub fn groupings(digits: u64, separator: &[u8], emit: &mut impl FnMut(u64)) {
    groupings_from(1, digits, separator, emit);
}

fn groupings_from(first: usize, prefix: u64, separator: &[u8], emit: &mut impl FnMut(u64)) {
    for at in first..PREFIX {
        let grouped = splice(prefix, at, 0, separator);
        emit(grouped);
        groupings_from(at + separator.len() + 1, grouped, separator, emit);
    }
}

/// Puts `with` in the place of `len` bytes at `at`.
fn splice(prefix: u64, at: usize, len: usize, with: &[u8]) -> u64 {
    let rest = prefix >> (8 * (at + len)) << (8 * with.len()) | word(with);
    first_bytes(prefix, at) | rest << (8 * at)
}
