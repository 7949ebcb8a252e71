//! Cuts a read of a page into cells: what fills an element, a box, a line or a place in a list.
//!
//! Each range refers to the frame's own bytes, which still have JSON's escapes.

use std::collections::HashSet;
use std::ops::Range;

use memchr::memmem;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::short::{split_end, split_start};
use super::{escape, json, vocabulary};
use crate::cdp::methods::Payload;

/// A character that is spelled as an entity in JSON in JSON takes fewer bytes than this.
const MAX_CHARACTER_BYTES: usize = 24;
const VALUE_ATTRIBUTE: &[u8] = br#" value=\""#;
const QUOTE: &[u8] = br#"\""#;

pub type Cell = Range<usize>;

/// A frame that holds content which was read from a page.
pub struct Read<'a> {
    pub frame: &'a [u8],
    /// These are the contents of the strings that hold the page's text, in the page's order.
    pub strings: Vec<Range<usize>>,
    /// The strings that the protocol reports as a box's value begin at these offsets.
    box_values: HashSet<usize>,
}

impl<'a> Read<'a> {
    /// Returns `None` for a frame that has no page content.
    pub fn of(frame: &'a str, payload: Payload) -> Option<Self> {
        match payload {
            Payload::Snapshot => Self::of_snapshot(frame),
            Payload::PagePart
            | Payload::FunctionResult
            | Payload::Document
            | Payload::AccessibilityNodes
            | Payload::AccessibilityTree => Some(Self::of_json(frame.as_bytes(), payload)),
            Payload::Other | Payload::Picture | Payload::FramePicture => None,
        }
    }

    /// Returns the cells that hold only digits.
    pub fn numbers(&self) -> Vec<Cell> {
        let mut cells = Vec::new();
        for span in &self.strings {
            let string = &self.frame[span.clone()];
            let runs = digit_runs(string).filter(|run| fills_cell(string, run));
            cells.extend(runs.map(|run| span.start + run.start..span.start + run.end));
        }
        cells
    }

    /// Returns all cells of these strings, without the white space around them.
    pub fn pieces(&self, strings: &[Range<usize>]) -> Vec<Cell> {
        let mut cells = Vec::new();
        for span in strings {
            each_piece(&self.frame[span.clone()], |piece| {
                cells.extend((!piece.is_empty()).then(|| self.span_of(piece)));
            });
        }
        cells
    }

    /// Returns each character that stands alone in one of `pieces`, between spaces or commas.
    pub fn characters(&self, pieces: &[Cell]) -> Vec<(Cell, char)> {
        let in_list = |byte: &u8| matches!(byte, b' ' | b',');
        let words = pieces.iter().flat_map(|piece| self.frame[piece.clone()].split(in_list));
        let alone = words.filter_map(|word| {
            let word = match word {
                [b'[', rest @ ..] if rest.starts_with(QUOTE) => rest,
                [rest @ .., b']'] if rest.ends_with(QUOTE) => rest,
                _ => word,
            };
            let word = unquoted(word);
            only_character(word).map(|character| (self.span_of(word), character))
        });
        alone.filter(|(_, character)| !character.is_whitespace()).collect()
    }

    /// Returns whether a cell is a box's value, as far as the frame shows.
    pub fn is_box_value(&self, cell: &Cell) -> bool {
        let before = &self.frame[cell.start.saturating_sub(512)..cell.start];
        let tag = split_end(before, |byte| *byte != b'<').1;
        let line = memmem::rfind(before, b"- ").map_or(&[][..], |start| &before[start + 2..]);
        self.box_values.contains(&cell.start)
            || (tag.starts_with(b"input") && tag.ends_with(VALUE_ATTRIBUTE))
            || line.starts_with(b"textbox")
            || line.starts_with(b"spinbutton")
    }

    fn span_of(&self, part: &[u8]) -> Cell {
        let start = part.as_ptr().addr() - self.frame.as_ptr().addr();
        start..start + part.len()
    }

    fn of_json(frame: &'a [u8], payload: Payload) -> Self {
        let mut read = Self { frame, strings: Vec::new(), box_values: HashSet::new() };
        let (mut key, mut previous, mut at): (&[u8], &[u8], _) = (b"", b"", 0);
        while let Some(start) = memchr::memchr(b'"', &frame[at..]).map(|quote| at + quote + 1) {
            let Some(end) = json::string_end(frame, start) else { break };
            let string = &frame[start..end];
            at = end + 1;
            if frame.get(at) == Some(&b':') {
                key = string;
                continue;
            }
            // Playwright begins an array with a letter that says what it stands for.
            let is_tag = matches!(string, b"a" | b"o")
                && frame[..start].ends_with(b"[\"")
                && payload == Payload::FunctionResult;
            let is_content = match key {
                _ if string.is_empty() || is_tag => false,
                b"attributes" => previous == b"value",
                b"value" => !matches!(previous, b"role" | b"internalRole" | b"token"),
                b"nodeValue" => true,
                b"type" => false,
                _ => {
                    !key.ends_with(b"Id")
                        && !key.ends_with(b"Ids")
                        && !vocabulary::holds_markup(key)
                }
            };
            if is_content {
                read.strings.push(start..end);
                let is_value =
                    key == b"attributes" || (previous == b"string" && payload.is_accessibility());
                read.box_values.extend(is_value.then_some(start));
            }
            previous = string;
        }
        read
    }

    /// A snapshot keeps each text once, in a table, so only its nodes give the order.
    fn of_snapshot(frame: &'a str) -> Option<Self> {
        #[derive(Deserialize)]
        struct Reply<'a> {
            #[serde(borrow)]
            result: Snapshot<'a>,
        }
        #[derive(Deserialize)]
        struct Snapshot<'a> {
            documents: Vec<Document>,
            #[serde(borrow)]
            strings: Vec<&'a RawValue>,
        }
        #[derive(Deserialize)]
        struct Document {
            nodes: Nodes,
        }
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Nodes {
            node_value: Vec<isize>,
            input_value: Values,
        }
        #[derive(Default, Deserialize)]
        struct Values {
            value: Vec<isize>,
        }

        let Snapshot { documents, strings } = serde_json::from_str::<Reply<'_>>(frame).ok()?.result;
        let mut read =
            Self { frame: frame.as_bytes(), strings: Vec::new(), box_values: HashSet::new() };
        let text_of = |entry: &isize| {
            strings.get(usize::try_from(*entry).ok()?)?.get().strip_prefix('"')?.strip_suffix('"')
        };
        for Document { nodes } in &documents {
            for (entries, are_values) in
                [(&nodes.node_value, false), (&nodes.input_value.value, true)]
            {
                for text in entries.iter().filter_map(text_of) {
                    let span = read.span_of(text.as_bytes());
                    read.box_values.extend(are_values.then_some(span.start));
                    read.strings.push(span);
                }
            }
        }
        Some(read)
    }
}

/// Returns a cell's text with JSON's escapes and HTML's entities decoded.
pub fn decoded(cell: &[u8]) -> impl Iterator<Item = u8> {
    let mut at = 0;
    let readings = std::iter::from_fn(move || {
        let reading = match *cell.get(at)? {
            b'\\' | b'&' => escape::deepest(cell, at)?,
            byte => escape::Reading::byte(byte, at + 1),
        };
        at = reading.end;
        Some(reading)
    });
    readings
        .flat_map(|reading| reading.word().to_le_bytes().into_iter().take(reading.bytes().len()))
}

/// Returns whether a part of a JSON string fills a cell. The string may be markup, lines, a list or
/// more JSON.
pub fn fills_cell(string: &[u8], part: &Range<usize>) -> bool {
    let closes = matches!(
        string[part.end..].trim_ascii_start(),
        [] | [b'<' | b',' | b';' | b'|' | b'\\', ..]
    );
    closes
        && match string[..part.start].trim_ascii_end() {
            [] | [.., b'>' | b',' | b';' | b'|'] | [.., b'\\', b'n' | b't'] => true,
            [before @ .., b'"'] => {
                let before = split_end(before, |byte| *byte == b'\\').0;
                [&b"value="[..], b"[", b",", b": ", b"] "].iter().any(|it| before.ends_with(it))
            }
            _ => false,
        }
}

fn digit_runs(string: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = end + string[end..].iter().position(u8::is_ascii_digit)?;
        end = start + split_start(&string[start..], u8::is_ascii_digit).0.len();
        Some(start..end)
    })
}

/// Visits the text between a string's tags and line breaks, and each `value` attribute.
fn each_piece<'a>(string: &'a [u8], mut visit: impl FnMut(&'a [u8])) {
    let (mut start, mut at) = (0, 0);
    while let Some(found) = memchr::memchr2(b'<', b'\\', &string[at..]).map(|it| at + it) {
        let (end, value) = match string[found..] {
            [b'\\', b'n' | b'r' | b't', ..] => (found + 2, None),
            [b'<', b'a'..=b'z' | b'A'..=b'Z' | b'/' | b'!', ..] => {
                let tag = &string[found..];
                // Not every browser escapes a `>` in a box's value.
                let is_end = |at: &usize| !tag[..*at].ends_with(VALUE_ATTRIBUTE);
                let Some(length) = memchr::memchr_iter(b'>', tag).find(is_end) else { break };
                (found + length + 1, value_of(&tag[..length]))
            }
            [b'\\', _, ..] => {
                at = found + 2;
                continue;
            }
            _ => {
                at = found + 1;
                continue;
            }
        };
        visit(text_of_line(&string[start..found]));
        value.into_iter().for_each(&mut visit);
        (start, at) = (end, end);
    }
    visit(text_of_line(&string[start..]));
}

fn value_of(tag: &[u8]) -> Option<&[u8]> {
    let attributes = tag.strip_prefix(b"<input")?;
    let value = &attributes[memmem::find(attributes, VALUE_ATTRIBUTE)? + VALUE_ATTRIBUTE.len()..];
    Some(&value[..memmem::find(value, QUOTE)?])
}

/// Returns a line's text. An ARIA snapshot has a role before it, as in `- textbox "PIN": "7"` or
/// `- cell "7"`.
fn text_of_line(line: &[u8]) -> &[u8] {
    let line = line.trim_ascii();
    let [b'-', b' ', b'a'..=b'z', b'a'..=b'z', ..] = line else { return line };
    let start = memmem::find(line, b": ").map(|colon| colon + 2).or(memmem::find(line, QUOTE));
    unquoted(&line[start.unwrap_or(line.len())..])
}

fn unquoted(text: &[u8]) -> &[u8] {
    let inside = text.strip_prefix(QUOTE).and_then(|rest| rest.strip_suffix(QUOTE));
    inside.filter(|inside| !inside.is_empty()).unwrap_or(text)
}

fn only_character(word: &[u8]) -> Option<char> {
    match word {
        [byte] => Some(char::from(*byte)),
        [b'\\' | b'&' | 0x80.., ..] if word.len() < MAX_CHARACTER_BYTES => {
            let bytes = zeroize::Zeroizing::new(decoded(word).collect::<Vec<_>>());
            str::from_utf8(&bytes).ok()?.parse().ok()
        }
        _ => None,
    }
}
