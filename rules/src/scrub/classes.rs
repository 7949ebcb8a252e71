//! The tables in which the prefilter looks up each byte. Each bit of an entry is a separate test.
//!
//! A pattern of three bytes has one bit in each of three tables, and matches where all three are
//! set.

/// A table with one entry for each ASCII byte. All other bytes share the last entry.
pub type Table = [u8; 128];

const BACKSLASH: u8 = 1;
const PERCENT: u8 = 1 << 1;
const ENTITY: u8 = 1 << 2;
const QUOTED_PRINTABLE: u8 = 1 << 3;
/// A line break after `=` or base64, both raw and escaped as in JSON.
const LINE_BREAK: u8 = 1 << 4;
const ESCAPED_LINE_BREAK: u8 = 1 << 5;
/// An escape or a wrapped line of base64, other than what `prefix::escaped_forms` covers.
pub const STOP: u8 =
    BACKSLASH | PERCENT | ENTITY | QUOTED_PRINTABLE | LINE_BREAK | ESCAPED_LINE_BREAK;
/// The start of a short needle.
pub const SHORT: u8 = 1 << 6;
/// Two base64 characters whose byte, as the second of a quad, may be in a needle's spelling.
pub const SECOND_BYTE: u8 = 1 << 7;

/// The bits for the first and the third byte of a quad, in `Classes::pairs`. One character gives
/// six of the byte's bits, and its entry has a bit for each value that the other two may have.
pub const FIRST_BYTE: u8 = 0x0f;
pub const THIRD_BYTE: u8 = 0xf0;

pub struct Classes {
    pub patterns: [Table; 3],
    /// The tables are for the first and the second of two characters. A non-base64 byte has zero.
    pub pairs: [Table; 2],
}

impl Classes {
    /// `spelling` says which bytes a needle can have, however it is escaped.
    pub fn new(spelling: &[bool; 256]) -> Self {
        let mut classes = Self { patterns: [[0; 128]; 3], pairs: [[0; 128]; 2] };
        classes.add_stops();
        for (character, value) in (0..128).filter_map(|it| Some((it, sextet(it as u8)?))) {
            let allowed = |byte: fn(usize, usize) -> usize| {
                (0..4).fold(0, |bits, rest| bits | u8::from(spelling[byte(value, rest)]) << rest)
            };
            classes.pairs[0][character] =
                allowed(|high, low| high << 2 | low) | 0x10 << (value & 3);
            classes.pairs[1][character] =
                allowed(|low, high| high << 6 | low) << 4 | 1 << (value >> 4);
            if spelling[(value & 15) << 4..][..16].contains(&true) {
                classes.patterns[0][character] |= SECOND_BYTE;
            }
            classes.patterns[1][character] |= SECOND_BYTE;
        }
        classes.add(SECOND_BYTE, [&|_| false, &|_| false, &|_| true]);
        classes
    }

    /// Adds the start of a short needle. `sweep` finds it when another escape is in its first two
    /// bytes.
    pub fn add_short(&mut self, needle: &[u8]) {
        let is_spelled_out = |byte: &u8| b"\"\n\r\t ".contains(byte);
        let fits = |at: usize, byte: u8| match needle.get(at) {
            _ if needle.iter().take(at).any(is_spelled_out) => true,
            Some(wanted) => {
                byte.eq_ignore_ascii_case(wanted.min(&127))
                    || (is_spelled_out(wanted) && b"\\+".contains(&byte))
                    || (at == 2 && super::escape::is_introducer(byte))
            }
            None => true,
        };
        self.add(SHORT, [&|byte| fits(0, byte), &|byte| fits(1, byte), &|byte| fits(2, byte)]);
    }

    fn add_stops(&mut self) {
        let is = |wanted: &'static [u8]| move |byte: u8| wanted.contains(&byte);
        // MHTML's soft line breaks fall inside other escapes too.
        let or_break =
            |test: fn(&u8) -> bool| move |byte: u8| test(&byte) || b"=\\\r\n".contains(&byte);
        let is_escaped =
            |it: u8| it != b'"' && (it.is_ascii_punctuation() || b"uxbfv ".contains(&it));
        let begins_entity = |byte: u8| byte.is_ascii_alphabetic() || b"#%=".contains(&byte);
        let is_digit = |byte: u8| matches!(byte, b'0'..=b'9' | b'A'..=b'F');
        let ends_line = |byte: u8| byte == b'=' || sextet(byte).is_some();
        let begins_percent = |byte: u8| byte.is_ascii_hexdigit() || b"u=".contains(&byte);
        self.add(BACKSLASH, [&is(b"\\"), &is_escaped, &|_| true]);
        self.add(PERCENT, [&is(b"%"), &begins_percent, &or_break(u8::is_ascii_hexdigit)]);
        self.add(ENTITY, [&is(b"&"), &begins_entity, &or_break(u8::is_ascii_alphanumeric)]);
        self.add(QUOTED_PRINTABLE, [&is(b"="), &is_digit, &|byte| is_digit(byte) || byte == b'=']);
        self.add(LINE_BREAK, [&ends_line, &is(b"\r\n"), &|_| true]);
        self.add(ESCAPED_LINE_BREAK, [&ends_line, &is(b"\\"), &is(b"rn\\")]);
    }

    fn add(&mut self, pattern: u8, tests: [&dyn Fn(u8) -> bool; 3]) {
        for (table, test) in self.patterns.iter_mut().zip(tests) {
            (0..).zip(table).filter(|it| test(it.0)).for_each(|(_, entry)| *entry |= pattern);
        }
    }
}

/// Returns the value of a character in either base64 alphabet.
fn sextet(character: u8) -> Option<usize> {
    let value = match character {
        b'A'..=b'Z' => character - b'A',
        b'a'..=b'z' => character - b'a' + 26,
        b'0'..=b'9' => character - b'0' + 52,
        b'+' | b'-' => 62,
        b'/' | b'_' => 63,
        _ => return None,
    };
    Some(value.into())
}
