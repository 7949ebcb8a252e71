//! Every way to read the escape that begins at one position.
//!
//! Text doesn't say how often it was escaped: `%2541` is itself, or `%41`, or `A`. So no one
//! decoding is final. Each reading is offered, and the matcher keeps those that fit the secret.

use html_escape::NAMED_ENTITIES;

use super::prefix;

/// How many escapes deep one character may be. A run of backslashes counts once.
const MAX_NESTING: usize = 6;
/// The longest run of backslashes, which is enough for JSON inside JSON six times.
pub const MAX_BACKSLASHES: usize = 64;
const MAX_ENTITY_NAME: usize = 32;

/// What an escape stands for, and where it ends.
#[derive(Clone, Copy)]
pub struct Reading {
    bytes: [u8; 4],
    /// The length is zero for a quoted-printable soft line break.
    len: u8,
    pub end: usize,
}

impl Reading {
    pub fn byte(byte: u8, end: usize) -> Self {
        Self { bytes: [byte, 0, 0, 0], len: 1, end }
    }

    fn character(code: u32, end: usize) -> Option<Self> {
        let mut bytes = [0; 4];
        let len = char::from_u32(code)?.encode_utf8(&mut bytes).len() as u8;
        Some(Self { bytes, len, end })
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes[..usize::from(self.len)]
    }

    /// Returns the bytes as a little-endian word.
    pub fn word(&self) -> u64 {
        u32::from_le_bytes(self.bytes).into()
    }

    pub fn single(&self) -> Option<u8> {
        (self.len == 1).then_some(self.bytes[0])
    }
}

pub const INTRODUCERS: [u8; 5] = *b"\\%&=+";

#[inline]
pub fn is_introducer(byte: u8) -> bool {
    static TABLE: [bool; 256] = {
        let mut table = [false; 256];
        let mut index = 0;
        while index < INTRODUCERS.len() {
            table[INTRODUCERS[index] as usize] = true;
            index += 1;
        }
        table
    };
    TABLE[usize::from(byte)]
}

/// Returns how many of a word's bytes, the lowest first, come before its first introducer.
#[inline]
pub fn literal_len(word: u64) -> usize {
    const ONES: u64 = u64::MAX / 0xff;
    let found = INTRODUCERS.iter().fold(0, |found, &introducer| {
        let difference = word ^ (ONES * u64::from(introducer));
        found | difference.wrapping_sub(ONES) & !difference
    });
    (found & ONES << 7).trailing_zeros() as usize / 8
}

/// Works as [`literal_len`] does on a text's first word, but goes past an `=` that begins no escape.
#[inline]
pub fn literal_len_in(text: &[u8]) -> usize {
    let mut len = 0;
    loop {
        len += literal_len(prefix::word(&text[len..]));
        match text.get(len..) {
            Some([b'=', next, ..]) if len < 8 && !begins_quoted_printable(*next) => len += 1,
            _ => return len.min(8),
        }
    }
}

#[inline]
fn begins_quoted_printable(byte: u8) -> bool {
    matches!(byte, b'0'..=b'9' | b'A'..=b'F' | b'=' | b'\\' | b'\r' | b'\n')
}

/// Offers each reading of the text at `at` other than the literal one, shallowest first.
#[inline]
pub fn readings(text: &[u8], at: usize, mut offer: impl FnMut(Reading)) {
    let Some(&(mut introducer)) = text.get(at) else { return };
    let mut end = at + 1;
    for _ in 0..MAX_NESTING {
        if introducer == b'\\' {
            // Each layer of JSON doubles a backslash, and later layers spell both alike. One that
            // is spelled otherwise belongs to what follows.
            let is_raw = |end: usize| text[end - 1] == b'\\';
            let (first_is_raw, mut alike, mut count) = (is_raw(end), true, 1_usize);
            while count < MAX_BACKSLASHES
                && let Some(next) = expect(text, end, b'\\')
            {
                (count, end) = (count + 1, next);
                alike &= is_raw(end) == first_is_raw;
                if alike && count.is_power_of_two() {
                    offer(Reading::byte(b'\\', end));
                }
            }
        }
        let Some(reading) = step(text, introducer, end) else { return };
        offer(reading);
        match reading.single() {
            Some(byte) if is_introducer(byte) => (introducer, end) = (byte, reading.end),
            _ => return,
        }
    }
}

/// Returns the reading that undoes the most escaping, or the literal byte if there is no other.
pub fn deepest(text: &[u8], at: usize) -> Option<Reading> {
    let mut deepest = Reading::byte(*text.get(at)?, at + 1);
    if is_introducer(deepest.bytes[0]) {
        readings(text, at, |reading| deepest = reading);
    }
    Some(deepest)
}

/// Undoes all escaping. The result suits judging a hit's surroundings, but is too lossy to search.
pub fn unescaped(text: &[u8]) -> Vec<u8> {
    let mut plain = Vec::with_capacity(text.len());
    let mut at = 0;
    loop {
        let literal = text[at..].iter().take_while(|&&byte| !is_introducer(byte)).count();
        plain.extend_from_slice(&text[at..at + literal]);
        at += literal;
        let Some(mut reading) = deepest(text, at) else { return plain };
        // `a=12` is a form's member far more often than it is quoted-printable.
        if text[at] == b'=' && reading.len > 0 && !text[at..].starts_with(b"=3D") {
            reading = Reading::byte(b'=', at + 1);
        } else if text[at] == b'=' && reading.len > 0 {
            reading = Reading::byte(b'=', at + 3);
        }
        plain.extend_from_slice(reading.bytes());
        at = reading.end;
    }
}

/// Returns the end of a line break at `at`, which may be written as `\r\n` at any depth of JSON.
pub fn line_break(text: &[u8], at: usize) -> Option<usize> {
    let control = |at: usize, raw: u8, letter: u8| {
        let rest = text.get(at..)?;
        let slashes = rest.iter().take(MAX_BACKSLASHES).take_while(|&&byte| byte == b'\\').count();
        let wanted = if slashes == 0 { raw } else { letter };
        (rest.get(slashes) == Some(&wanted)).then_some(at + slashes + 1)
    };
    control(control(at, b'\r', b'r').unwrap_or(at), b'\n', b'n')
}

/// Reads the body of one escape, whose introducer ended at `at`.
#[inline]
fn step(text: &[u8], introducer: u8, at: usize) -> Option<Reading> {
    match introducer {
        // These two are most of the escapes in links.
        b'%' if text[at..].starts_with(b"20") => Some(Reading::byte(b' ', at + 2)),
        b'&' if text[at..].starts_with(b"amp;") => Some(Reading::byte(b'&', at + 4)),
        b'\\' => backslash(text, at),
        b'%' => percent(text, at),
        b'&' => entity(text, at),
        b'=' => quoted_printable(text, at),
        b'+' => Some(Reading::byte(b' ', at)),
        _ => None,
    }
}

fn backslash(text: &[u8], at: usize) -> Option<Reading> {
    let (letter, end) = body_byte(text, at)?;
    let byte = match letter {
        b'u' => return utf16(text, end),
        b'x' => return hex(text, end, 2).map(|(code, end)| Reading::byte(code as u8, end)),
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        b'b' => 0x08,
        b'f' => 0x0c,
        b'v' => 0x0b,
        b' ' => b' ',
        _ if letter.is_ascii_punctuation() && letter != b'\\' => letter,
        _ => return None,
    };
    Some(Reading::byte(byte, end))
}

fn percent(text: &[u8], at: usize) -> Option<Reading> {
    match body_byte(text, at)? {
        (b'u', end) => utf16(text, end),
        _ => hex(text, at, 2).map(|(code, end)| Reading::byte(code as u8, end)),
    }
}

fn quoted_printable(text: &[u8], at: usize) -> Option<Reading> {
    if let Some(end) = line_break(text, at) {
        // No encoder writes an empty line, and a run of them would be read again from each.
        let is_repeated = text.get(end) == Some(&b'=') && line_break(text, end + 1).is_some();
        return (!is_repeated).then_some(Reading { bytes: [0; 4], len: 0, end });
    }
    let is_upper_case = !text.get(at..at + 2)?.iter().any(u8::is_ascii_lowercase);
    hex(text, at, 2).filter(|_| is_upper_case).map(|(code, end)| Reading::byte(code as u8, end))
}

/// Reads the four digits after `\u` or `%u`, and the second half of a surrogate pair.
fn utf16(text: &[u8], at: usize) -> Option<Reading> {
    let (high, mut end) = hex(text, at, 4)?;
    if !(0xd800..0xdc00).contains(&high) {
        return Reading::character(high, end);
    }
    for _ in 0..MAX_BACKSLASHES {
        if let Some((b'u', digits)) = body_byte(text, end) {
            let (low, end) = hex(text, digits, 4).filter(|(low, _)| low >> 10 == 0xdc00 >> 10)?;
            return Reading::character(0x10000 + ((high & 0x3ff) << 10 | low & 0x3ff), end);
        }
        end = expect(text, end, b'\\').or_else(|| percent_before_u(text, end))?;
    }
    None
}

fn percent_before_u(text: &[u8], at: usize) -> Option<usize> {
    let (b'%', mut end) = body_byte(text, at)? else { return None };
    for _ in 0..MAX_NESTING {
        let Some((0x25, next)) = hex(text, end, 2) else { break };
        end = next;
    }
    Some(end)
}

fn entity(text: &[u8], at: usize) -> Option<Reading> {
    let (first, _) = body_byte(text, at)?;
    if first.is_ascii_alphabetic() {
        return named_entity(text, at);
    }
    let mut end = punctuation(text, at, b'#')?;
    let mut radix = 10;
    if let (b'x' | b'X', next) = body_byte(text, end)? {
        (radix, end) = (16, next);
    }
    let (digits_start, mut code) = (end, 0);
    for _ in 0..7 {
        let Some((byte, next)) = body_byte(text, end) else { break };
        let Some(digit) = char::from(byte).to_digit(radix) else { break };
        (code, end) = (code * radix + digit, next);
    }
    if end == digits_start {
        return None;
    }
    Reading::character(code, punctuation(text, end, b';').unwrap_or(end))
}

fn named_entity(text: &[u8], mut at: usize) -> Option<Reading> {
    let (mut name, mut len) = ([0; MAX_ENTITY_NAME], 0);
    while let Some((byte, next)) = body_byte(text, at).filter(|(b, _)| b.is_ascii_alphanumeric()) {
        *name.get_mut(len)? = byte;
        (len, at) = (len + 1, next);
    }
    let end = punctuation(text, at, b';')?;
    let character = match &name[..len] {
        b"amp" => '&',
        b"quot" => '"',
        b"lt" => '<',
        b"gt" => '>',
        name => {
            let found = NAMED_ENTITIES.binary_search_by(|entity| entity.0.cmp(name)).ok()?;
            NAMED_ENTITIES[found].1.chars().next()?
        }
    };
    Reading::character(character.into(), end)
}

/// Returns the end of an entity's `#` or `;`, which a later layer may have percent-encoded.
fn punctuation(text: &[u8], at: usize, wanted: u8) -> Option<usize> {
    let (mut byte, mut end) = body_byte(text, at)?;
    for _ in 0..MAX_NESTING {
        if byte != b'%' {
            break;
        }
        let (code, next) = hex(text, end, 2)?;
        (byte, end) = (code as u8, next);
    }
    (byte == wanted).then_some(end)
}

/// Returns the end of `wanted` at `at`, whether it is literal or behind percent and entity escapes.
#[inline]
fn expect(text: &[u8], at: usize, wanted: u8) -> Option<usize> {
    let (mut byte, mut end) = body_byte(text, at)?;
    for _ in 0..MAX_NESTING {
        let reading = match byte {
            _ if byte == wanted => return Some(end),
            b'%' => hex(text, end, 2).map(|(code, end)| Reading::byte(code as u8, end))?,
            b'&' => entity(text, end)?,
            _ => return None,
        };
        (byte, end) = (reading.single()?, reading.end);
    }
    None
}

fn hex(text: &[u8], mut at: usize, digits: usize) -> Option<(u32, usize)> {
    let mut code = 0;
    for _ in 0..digits {
        let (byte, next) = body_byte(text, at)?;
        (code, at) = (code << 4 | char::from(byte).to_digit(16)?, next);
    }
    Some((code, at))
}

/// Returns the next byte inside an escape. MHTML puts its soft line breaks there too.
#[inline]
fn body_byte(text: &[u8], at: usize) -> Option<(u8, usize)> {
    let byte = *text.get(at)?;
    if byte == b'='
        && let Some(end) = line_break(text, at + 1)
    {
        return Some((*text.get(end)?, end + 1));
    }
    Some((byte, at + 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn all(text: &str) -> Vec<(String, usize)> {
        let mut found = Vec::new();
        readings(text.as_bytes(), 0, |reading| {
            found.push((String::from_utf8_lossy(reading.bytes()).into_owned(), reading.end));
        });
        found
    }

    #[test]
    fn each_layer_is_a_reading() {
        assert_eq!(all("%2526amp%3B"), [("%".into(), 3), ("&".into(), 5), ("&".into(), 11)]);
        assert_eq!(all(r#"\\\""#), [("\\".into(), 2), ("\"".into(), 4)]);
    }

    #[test]
    fn the_deepest_reading_undoes_mixed_layers() {
        for (text, plain) in [
            (r"\\ud83d\\ude00", "😀"),
            ("%25uD83D%25uDE00", "😀"),
            ("%5C%22", "\""),
            (r"\u0026quot;", "\""),
            ("%26%231046%3B", "Ж"),
            ("&ea=\\r\\ncute;", "é"),
        ] {
            assert_eq!(unescaped(text.as_bytes()), plain.as_bytes(), "{text}");
        }
    }

    #[test]
    fn broken_escapes_have_no_reading() {
        for text in ["%", "%4", "%zz", "&", "&#;", "&nosuch;", "&#x110000;", r"\ud83d", r"\q", "="]
        {
            assert_eq!(all(text), [], "{text}");
        }
    }
}
