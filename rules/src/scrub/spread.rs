//! A card number or a code that a page has spread over elements or boxes, a digit or a few in each.
//!
//! No digit is a secret alone. They are masked where one read has them in their order.

use std::ops::Range;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::edit::{self, Edit};
use super::json;
use super::needle::{MIN_FRAGMENT, SHOWN_DIGITS};
use super::search::Search;
use super::short::{split_end, split_start};
use crate::model::Field;

/// Fewer digits are in their order by chance, as in a list of pages.
pub const MIN_DIGITS: usize = 6;

/// The domains that read what is in a page.
const READERS: [&str; 4] = ["Runtime.", "DOM.", "DOMSnapshot.", "Accessibility."];

/// Digits that fill an element, a box or a place in a list.
type Cell = Range<usize>;

/// The frame with each such digit masked, or `None` if it has none.
pub fn mask(search: &Search<'_>, frame: &str, method: &str) -> Option<String> {
    let index = search.index;
    let mut needles =
        index.spread.iter().filter(|&&it| search.reaches(index.mask_of(it))).peekable();
    needles.peek()?;
    let cells = match method {
        "DOMSnapshot.captureSnapshot" => cells_of_snapshot(frame)?,
        _ if READERS.iter().any(|it| method.starts_with(it)) => cells_of(frame.as_bytes()),
        _ => return None,
    };
    let mut edits = Vec::new();
    for needle in needles.map(|&needle| &index.needles[needle]) {
        let mask = &index.masks[needle.mask];
        let shown = if mask.field == Field::Number { SHOWN_DIGITS } else { 0 };
        edits.extend(spelling(frame.as_bytes(), &cells, &needle.bytes, shown).map(|span| Edit {
            span,
            with: mask.placeholder.clone().into(),
            masks: vec![needle.mask],
        }));
    }
    (!edits.is_empty()).then(|| edit::apply_to_str(frame, &edit::settle(edits)))
}

/// The cells that spell `digits`, without those that hold only the last `shown`.
fn spelling(
    text: &[u8],
    cells: &[Cell],
    digits: &[u8],
    shown: usize,
) -> impl Iterator<Item = Cell> {
    let cell = move |at: usize| &text[cells[at].clone()];
    // An accessibility tree says each text several times.
    let repeats = move |at: usize| at > 0 && cell(at) == cell(at - 1);
    (0..cells.len()).filter(move |&start| !repeats(start)).flat_map(move |start| {
        let (mut reached, mut end, mut is_hidden) = (0, start, false);
        for at in start..cells.len() {
            if digits[reached..].starts_with(cell(at)) {
                is_hidden = reached + shown < digits.len();
                reached += cell(at).len();
            } else if at == start || !repeats(at) {
                break;
            }
            end = if is_hidden { at + 1 } else { end };
        }
        let is_enough = reached >= digits.len().min(MIN_FRAGMENT) && cell(start).len() < reached;
        cells[start..if is_enough { end } else { start }].iter().cloned()
    })
}

fn cells_of(text: &[u8]) -> Vec<Cell> {
    let (mut cells, mut at) = (Vec::new(), 0);
    let (mut key, mut previous): (&[u8], &[u8]) = (b"", b"");
    while let Some(start) = memchr::memchr(b'"', &text[at..]).map(|quote| at + quote + 1) {
        let Some(end) = json::string_end(text, start) else { break };
        let string = &text[start..end];
        at = end + 1;
        if text.get(at) == Some(&b':') {
            key = string;
            continue;
        }
        let is_content = match key {
            b"attributes" => previous == b"value",
            b"id" | b"name" => false,
            _ => !key.ends_with(b"Id") && !key.ends_with(b"Ids"),
        };
        if is_content {
            cells.extend(cells_in(string).map(|cell| start + cell.start..start + cell.end));
        }
        previous = string;
    }
    cells
}

/// The cells of one JSON string, which may be markup, lines, a list or more JSON.
fn cells_in(string: &[u8]) -> impl Iterator<Item = Cell> {
    let mut end = 0;
    let runs = std::iter::from_fn(move || {
        let start = end + string[end..].iter().position(u8::is_ascii_digit)?;
        end = start + split_start(&string[start..], u8::is_ascii_digit).0.len();
        Some(start..end)
    });
    runs.filter(|run| {
        let closes = matches!(
            string[run.end..].trim_ascii_start(),
            [] | [b'<' | b',' | b';' | b'|' | b'\\', ..]
        );
        closes
            && match string[..run.start].trim_ascii_end() {
                [] | [.., b'>' | b',' | b';' | b'|'] | [.., b'\\', b'n' | b't'] => true,
                [before @ .., b'"'] => {
                    let before = split_end(before, |byte| *byte == b'\\').0;
                    [&b"value="[..], b"[", b",", b": ", b"] "].iter().any(|it| before.ends_with(it))
                }
                _ => false,
            }
    })
}

/// A snapshot keeps each text once, in a table, so only its nodes give the order.
fn cells_of_snapshot(frame: &str) -> Option<Vec<Cell>> {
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
    let entries = documents
        .iter()
        .flat_map(|it| it.nodes.node_value.iter().chain(&it.nodes.input_value.value));
    let texts = entries.filter_map(|&entry| {
        strings.get(usize::try_from(entry).ok()?)?.get().strip_prefix('"')?.strip_suffix('"')
    });
    let cells = texts.flat_map(|text| {
        let start = text.as_ptr().addr() - frame.as_ptr().addr();
        cells_in(text.as_bytes()).map(move |cell| start + cell.start..start + cell.end)
    });
    Some(cells.collect())
}
