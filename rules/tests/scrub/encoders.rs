//! What pages, servers and Chrome do to text. These share no code with the scrubber.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

pub type Encoder = fn(&str) -> String;

/// Each encodes character by character, so a part of a text has its own spelling in the whole.
pub const LAYERS: [(&str, Encoder); 13] = [
    ("JSON", json),
    ("ASCII JSON", ascii_json),
    ("HTML-safe JSON", |text| {
        json(text).replace('&', r"\u0026").replace('<', r"\u003C").replace('/', r"\/")
    }),
    ("form", |text| url::form_urlencoded::byte_serialize(text.as_bytes()).collect()),
    ("component", |text| percent(text, |byte| !byte.is_ascii_alphanumeric())),
    ("lower-case percent", |text| {
        each(
            text,
            |c| !c.is_ascii_alphanumeric(),
            |c| c.to_string().bytes().map(|b| format!("%{b:02x}")).collect(),
        )
    }),
    ("query", |text| percent(text, |byte| !byte.is_ascii_graphic() || b"\"#<>'".contains(&byte))),
    ("escape()", escape),
    ("named entities", |text| {
        let named =
            [("&", "&amp;"), ("<", "&lt;"), (">", "&gt;"), ("\"", "&quot;"), ("é", "&eacute;")];
        named.iter().fold(text.to_owned(), |text, (from, to)| text.replace(from, to))
    }),
    ("decimal entities", |text| {
        each(text, |c| !c.is_ascii() || "&<>\"'".contains(c), |c| format!("&#{};", u32::from(c)))
    }),
    ("hex entities", |text| {
        each(
            text,
            |c| !c.is_ascii() || "&<>\"'/=".contains(c),
            |c| format!("&#x{:X};", u32::from(c)),
        )
    }),
    ("JavaScript", |text| each(text, |c| "\\'".contains(c), |c| format!("\\{c}"))),
    ("plain", str::to_owned),
];

pub fn json(text: &str) -> String {
    let quoted = serde_json::to_string(text).unwrap();
    quoted[1..quoted.len() - 1].to_owned()
}

pub fn ascii_json(text: &str) -> String {
    each(&json(text), |c| !c.is_ascii(), |c| units(c, |unit| format!("\\u{unit:04x}")))
}

pub fn chrome_string(text: &str) -> String {
    format!("\"{}\"", ascii_json(text))
}

pub fn percent(text: &str, escapes: fn(u8) -> bool) -> String {
    let spell = |byte| if escapes(byte) { format!("%{byte:02X}") } else { char::from(byte).into() };
    text.bytes().map(spell).collect()
}

fn escape(text: &str) -> String {
    let unit = |unit| if unit < 256 { format!("%{unit:02X}") } else { format!("%u{unit:04X}") };
    each(text, |c| !c.is_ascii_alphanumeric() && !"@*_+-./".contains(c), |c| units(c, unit))
}

/// Encodes with a soft line break after each `width` bytes, wherever that falls.
pub fn quoted_printable(text: &str, width: usize) -> String {
    let spell = |byte| match byte {
        b'=' | 0x7f.. => format!("={byte:02X}"),
        _ => char::from(byte).into(),
    };
    let bytes: Vec<String> = text.bytes().map(spell).collect();
    bytes.chunks(width).map(<[String]>::concat).collect::<Vec<_>>().join("=\r\n")
}

pub fn utf16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

pub fn base64(bytes: impl AsRef<[u8]>) -> String {
    STANDARD.encode(bytes)
}

/// Decodes base64, and is strict about padding and spare bits.
pub fn unbase64(text: impl AsRef<[u8]>) -> Vec<u8> {
    STANDARD.decode(text).unwrap()
}

fn each(text: &str, escapes: fn(char) -> bool, spell: impl Fn(char) -> String) -> String {
    text.chars().map(|c| if escapes(c) { spell(c) } else { c.into() }).collect()
}

fn units(character: char, spell: impl Fn(u16) -> String) -> String {
    character.encode_utf16(&mut [0; 2]).iter().map(|&unit| spell(unit)).collect()
}
