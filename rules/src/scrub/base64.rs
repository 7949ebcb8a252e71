//! Rewrites a run of base64 that holds a secret, so that it still decodes.

use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD, URL_SAFE, URL_SAFE_NO_PAD};

use super::context::{self, Place};
use super::edit::{self, Edit};
use super::escape;
use super::runs::{Base64Candidate, decode_quads, read_run};
use super::search::Search;

/// The line lengths at which MIME, PEM and similar formats wrap, with room for the `n` of a `\n`.
const WRAP_WIDTHS: Range<usize> = 60..78;

/// Returns the edits for one candidate run. `alone` says that nothing else in the run is rewritten.
pub fn edits(
    search: &Search<'_>,
    text: &[u8],
    candidate: &Base64Candidate,
    place: Place,
    alone: bool,
) -> Vec<Edit> {
    let run = Run::read(text, candidate);
    let padding = padding_end(text, candidate.span.end);
    let in_view = !place.open_ended || padding + escape::MAX_BACKSLASHES < text.len();
    let inside = Place {
        open_ended: !in_view,
        depth: place.depth + 1,
        in_json_string: false,
        from: 0,
        picture: place.picture || context::is_picture(&run.decoded),
        // A few characters decode to something at any offset.
        doubtful: place.doubtful || (candidate.skip > 0 && run.decoded.len() < 12),
        ..place
    };
    let mut inner = search.edits(&run.decoded, inside);
    inner.retain(|edit| run.position((edit.span.end * 4).div_ceil(3)) > place.from);
    let (Some(first), Some(last)) = (inner.first(), inner.last()) else { return Vec::new() };
    if let Some(lines) = run.separate_lines(text, &inner) {
        return lines.iter().flat_map(|line| edits(search, text, line, place, alone)).collect();
    }

    // A placeholder of another length shifts all that follows it, so the rest of the run is encoded
    // again. That is right only if the rest is this same base64, and all of it is in view.
    let is_whole_string = candidate.skip == 0
        && text[..candidate.span.start].last().is_none_or(|byte| b"\",".contains(byte));
    let is_one_value = padding > candidate.span.end
        || (!run.wrapped && is_whole_string)
        || context::is_text(&run.decoded[last.span.end..]);
    if alone && is_one_value && in_view {
        let start = first.span.start / 3 * 3;
        let bytes = edit::apply(&run.decoded, start..run.decoded.len(), &inner);
        let padded = padding > candidate.span.end
            || (run.decoded.len().is_multiple_of(3)
                && !run.url_safe
                && !is_dotted(text, candidate));
        let span = run.position(start / 3 * 4)..padding;
        return vec![run.edit(span, &bytes, padded, &inner)];
    }

    // Otherwise spaces after the placeholder keep the rest of the run where it is.
    let groups = inner.chunk_by(|a, b| a.span.end.div_ceil(3) > b.span.start / 3);
    groups
        .map(|group| {
            let (start, own_end) = (group[0].span.start / 3 * 3, group[group.len() - 1].span.end);
            let end = own_end.next_multiple_of(3).min(run.decoded.len());
            let mut bytes = edit::apply(&run.decoded, start..own_end, group);
            while (bytes.len() + end - own_end) % 3 != (end - start) % 3 {
                bytes.push(b' ');
            }
            bytes.extend_from_slice(&run.decoded[own_end..end]);
            let span = run.position(start / 3 * 4)..run.position((end * 4).div_ceil(3));
            run.edit(span, &bytes, false, group)
        })
        .collect()
}

/// One run, decoded.
struct Run {
    decoded: Vec<u8>,
    /// Each unbroken piece has its offset among the characters, and its span in the text.
    pieces: Vec<(usize, Range<usize>)>,
    len: usize,
    skip: usize,
    end: usize,
    url_safe: bool,
    percent_encoded: bool,
    wrapped: bool,
}

impl Run {
    fn read(text: &[u8], candidate: &Base64Candidate) -> Self {
        let (mut characters, mut pieces) = (Vec::new(), Vec::<(usize, Range<usize>)>::new());
        let end = read_run(&text[..candidate.span.end], candidate.span.start, |span, piece| {
            pieces.push((characters.len(), span));
            characters.extend_from_slice(piece);
        });
        let own = characters.get(candidate.skip..).unwrap_or_default();
        let url_safe = memchr::memchr2(b'-', b'_', own).is_some()
            && memchr::memchr2(b'+', b'/', own).is_none();
        let (len, decoded_len) = (characters.len(), own.len() * 3 / 4);
        characters.extend_from_slice(b"AAA");
        let mut decoded = Vec::new();
        decode_quads(&mut characters[candidate.skip..], &mut decoded);
        decoded.truncate(decoded_len);
        let percent_encoded = text[candidate.span.clone()].contains(&b'%')
            || text[end..].starts_with(b"%3")
            || (text[..candidate.span.start].ends_with(b"=") && padding_end(text, end) == end);
        let wrapped = pieces.windows(2).any(|pair| pair[0].1.end != pair[1].1.start);
        Self { decoded, pieces, len, skip: candidate.skip, end, url_safe, percent_encoded, wrapped }
    }

    /// Returns the lines that hold an edit, unless the run looks like one wrapped value. A line of
    /// a log that ends in base64 must not be merged with the next.
    fn separate_lines(&self, text: &[u8], inner: &[Edit]) -> Option<Vec<Base64Candidate>> {
        let lines = self.pieces.chunk_by(|a, b| a.1.end == b.1.start || text[a.1.end] == b'=');
        let mut lines: Vec<_> =
            lines.map(|it| (it[0].0, it[0].1.start..it[it.len() - 1].1.end)).collect();
        if lines.windows(2).all(|pair| WRAP_WIDTHS.contains(&(pair[1].0 - pair[0].0))) {
            return None;
        }
        let line_of =
            |character: usize| lines.partition_point(|it| it.0 <= character + self.skip) - 1;
        let mut edited = vec![false; lines.len()];
        for edit in inner {
            let line = line_of(edit.span.start * 4 / 3);
            if line != line_of((edit.span.end * 4).div_ceil(3) - 1) {
                return None;
            }
            edited[line] = true;
        }
        let mut edited = edited.into_iter();
        lines.retain(|_| edited.next() == Some(true));
        let candidate = |(offset, span): (usize, _)| Base64Candidate {
            span,
            skip: (self.skip + 4 - offset % 4) % 4,
        };
        Some(lines.into_iter().map(candidate).collect())
    }

    /// Returns where the nth decoded character begins in the text.
    fn position(&self, character: usize) -> usize {
        let character = character + self.skip;
        if character >= self.len {
            return self.end;
        }
        let (offset, span) = &self.pieces[self.pieces.partition_point(|p| p.0 <= character) - 1];
        span.start + (character - offset)
    }

    fn edit(&self, span: Range<usize>, bytes: &[u8], padded: bool, inner: &[Edit]) -> Edit {
        let alphabet = match (self.url_safe, padded) {
            (true, true) => URL_SAFE,
            (true, false) => URL_SAFE_NO_PAD,
            (false, true) => STANDARD,
            (false, false) => STANDARD_NO_PAD,
        };
        let mut with = alphabet.encode(bytes);
        if self.percent_encoded {
            with = with.replace('+', "%2B");
        }
        let masks = inner.iter().flat_map(|edit| &edit.masks).copied().collect();
        Edit { span, with: with.into_bytes(), masks }
    }
}

/// Returns whether the run is a segment of a JWT, which has no padding.
fn is_dotted(text: &[u8], candidate: &Base64Candidate) -> bool {
    text[..candidate.span.start].ends_with(b".") || text[candidate.span.end..].starts_with(b".")
}

fn padding_end(text: &[u8], mut at: usize) -> usize {
    for _ in 0..2 {
        let mut end = (text.get(at) == Some(&b'=')).then_some(at + 1);
        if end.is_none() {
            escape::readings(text, at, |reading| {
                end = end.or((reading.single() == Some(b'=')).then_some(reading.end));
            });
        }
        at = end.unwrap_or(at);
    }
    at
}
