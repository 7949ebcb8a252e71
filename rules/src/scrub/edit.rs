//! Replacements in a text.

use std::ops::Range;

pub struct Edit {
    pub span: Range<usize>,
    pub with: Vec<u8>,
    /// The edit hides the secrets with these indexes in `Index::masks`.
    pub masks: Vec<usize>,
}

/// Sorts edits and makes them disjoint. Of two with the same span, the earlier in the list stays.
pub fn settle(mut edits: Vec<Edit>) -> Vec<Edit> {
    edits.sort_by_key(|edit| (edit.span.start, std::cmp::Reverse(edit.span.end)));
    let mut settled: Vec<Edit> = Vec::with_capacity(edits.len());
    for mut edit in edits {
        if let Some(last) = settled.last_mut().filter(|last| edit.span.start < last.span.end) {
            if edit.span.end <= last.span.end {
                continue;
            }
            if edit.with == last.with {
                last.span.end = edit.span.end;
                continue;
            }
            edit.span.start = last.span.end;
        }
        settled.push(edit);
    }
    settled
}

/// Returns the part `within` of a text with the edits applied. They must be settled, and lie in it.
pub fn apply(text: &[u8], within: Range<usize>, edits: &[Edit]) -> Vec<u8> {
    let added: usize = edits.iter().map(|edit| edit.with.len()).sum();
    let mut output = Vec::with_capacity(within.len() + added);
    let mut at = within.start;
    for edit in edits {
        output.extend_from_slice(&text[at..edit.span.start.max(at)]);
        output.extend_from_slice(&edit.with);
        at = edit.span.end;
    }
    output.extend_from_slice(&text[at..within.end]);
    output
}

/// A secret in a one-byte charset can match half of a UTF-8 character; the rest becomes U+FFFD.
pub fn apply_to_str(text: &str, edits: &[Edit]) -> String {
    String::from_utf8(apply(text.as_bytes(), 0..text.len(), edits))
        .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
}
