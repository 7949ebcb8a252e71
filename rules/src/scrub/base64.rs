//! Secrets inside base64: finding the runs that hold one, and rewriting them so that they decode.
//!
//! Nothing marks where base64 begins (`/path/c2Vj…`, `token_c2Vj…`), so every long enough run of
//! its alphabet is decoded at all four offsets and searched like any other text.

use std::ops::Range;

use base64_simd::{STANDARD, STANDARD_NO_PAD, URL_SAFE, URL_SAFE_NO_PAD};
use wide::u8x16;

use super::context::{self, Place};
use super::edit::{self, Edit};
use super::escape::{self, Reading};
use super::search::Search;

/// Short runs are decoded together, this many characters at a time.
const BATCH: usize = 16 << 10;
/// A long run is decoded in pieces that fit the cache, each overlapping the next.
const PIECE: usize = 512 << 10;
const OVERLAP: usize = 32 << 10;
/// A line break ends a run unless the line is this long, which ordinary words are not.
pub const MIN_WRAPPED_LINE: usize = 16;

/// A run that holds a hit when it is decoded from `skip` characters in.
#[derive(Clone, PartialEq)]
pub struct Suspect {
    pub span: Range<usize>,
    skip: usize,
}

/// Collects a text's runs, and keeps those that hold a hit.
pub struct Runs<'a> {
    search: &'a Search<'a>,
    text: &'a [u8],
    depth: usize,
    /// Where the last run ended.
    pub resume: usize,
    batch: Vec<u8>,
    /// Each batched run: its offset in the batch, and its span in the text.
    members: Vec<(usize, Range<usize>)>,
    decoded: Vec<u8>,
    suspects: Vec<Suspect>,
}

impl<'a> Runs<'a> {
    pub fn new(search: &'a Search<'a>, text: &'a [u8], depth: usize) -> Self {
        let (batch, members, decoded, suspects) = Default::default();
        Self { search, text, depth, resume: 0, batch, members, decoded, suspects }
    }

    /// Takes the run that reaches back to `start` at least, and includes `seed`.
    pub fn gather(&mut self, start: usize, seed: usize) {
        let mut start = start.max(self.resume);
        while start > self.resume && is_alphabet(self.text[start - 1]) {
            start -= 1;
        }
        let offset = self.batch.len();
        let end = read_run(self.text, start, |_, piece| self.batch.extend_from_slice(piece));
        self.resume = end.max(seed + 1);
        if self.batch.len() - offset < self.search.min_run {
            self.batch.truncate(offset);
            return;
        }
        self.members.push((offset, start..end));
        // Zero bits between runs end a short value that fills its run.
        if !self.search.short.is_empty() {
            self.batch.extend_from_slice(b"AAA");
        }
        if self.batch.len() >= BATCH {
            self.flush();
        }
    }

    pub fn finish(mut self) -> Vec<Suspect> {
        self.flush();
        self.suspects.sort_by_key(|suspect| (suspect.span.start, suspect.skip));
        self.suspects.dedup();
        self.suspects
    }

    fn flush(&mut self) {
        if self.members.is_empty() {
            return;
        }
        self.batch.extend_from_slice(b"AAA");
        to_standard(&mut self.batch);
        for piece in (0..self.batch.len()).step_by(PIECE) {
            for start in piece..self.batch.len().min(piece + 4) {
                let characters = &self.batch[start..self.batch.len().min(start + PIECE + OVERLAP)];
                self.decoded.clear();
                decode_quads(characters, &mut self.decoded);
                for span in self.search.locate(&self.decoded, self.depth + 1) {
                    let (from, to) =
                        (start + span.start * 4 / 3, start + (span.end * 4).div_ceil(3));
                    let first = self.members.partition_point(|member| member.0 <= from);
                    let touched = self.members[first.saturating_sub(1)..].iter();
                    for (offset, span) in touched.take_while(|member| member.0 < to) {
                        let skip = (start % 4 + 4 - offset % 4) % 4;
                        let suspect = Suspect { span: span.clone(), skip };
                        if self.suspects.last() != Some(&suspect) {
                            self.suspects.push(suspect);
                        }
                    }
                }
            }
        }
        self.batch.clear();
        self.members.clear();
    }
}

/// The edits of one suspect run. `alone` says that nothing else in the run is rewritten.
pub fn edits(
    search: &Search<'_>,
    text: &[u8],
    suspect: &Suspect,
    place: Place,
    alone: bool,
) -> Vec<Edit> {
    let run = Run::read(text, suspect);
    let inside = Place {
        depth: place.depth + 1,
        in_json_string: false,
        from: 0,
        picture: place.picture || context::is_picture(&run.decoded),
        // A few characters decode to something at any offset.
        doubtful: place.doubtful || (suspect.skip > 0 && run.decoded.len() < 12),
        ..place
    };
    let mut inner = search.edits(&run.decoded, inside);
    inner.retain(|edit| run.position((edit.span.end * 4).div_ceil(3)) > place.from);
    let (Some(first), Some(last)) = (inner.first(), inner.last()) else { return Vec::new() };

    // A placeholder of another length shifts all that follows it, so the rest of the run is encoded
    // again. That is right only if the rest is this same base64, and all of it is in view.
    let padding = padding_end(text, suspect.span.end);
    let is_whole_string = suspect.skip == 0
        && text[..suspect.span.start].last().is_none_or(|byte| b"\",".contains(byte));
    let is_one_value = padding > suspect.span.end
        || (!run.wrapped && is_whole_string)
        || context::is_text(&run.decoded[last.span.end..]);
    let in_view = !place.open_ended || padding + escape::MAX_BACKSLASHES < text.len();
    if alone && is_one_value && in_view {
        let start = first.span.start / 3 * 3;
        let bytes = edit::apply(&run.decoded, start..run.decoded.len(), &inner);
        let padded = padding > suspect.span.end
            || (run.decoded.len().is_multiple_of(3) && !run.url_safe && !is_dotted(text, suspect));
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
    /// Each unbroken piece: its offset among the characters, and its span in the text.
    pieces: Vec<(usize, Range<usize>)>,
    len: usize,
    skip: usize,
    end: usize,
    url_safe: bool,
    percent_encoded: bool,
    wrapped: bool,
}

impl Run {
    fn read(text: &[u8], suspect: &Suspect) -> Self {
        let (mut characters, mut pieces) = (Vec::new(), Vec::<(usize, Range<usize>)>::new());
        let end = read_run(text, suspect.span.start, |span, piece| {
            pieces.push((characters.len(), span));
            characters.extend_from_slice(piece);
        });
        let own = characters.get(suspect.skip..).unwrap_or_default();
        let url_safe = memchr::memchr2(b'-', b'_', own).is_some()
            && memchr::memchr2(b'+', b'/', own).is_none();
        let (len, decoded_len) = (characters.len(), own.len() * 3 / 4);
        characters.extend_from_slice(b"AAA");
        to_standard(&mut characters);
        let mut decoded = Vec::new();
        decode_quads(&characters[suspect.skip..], &mut decoded);
        decoded.truncate(decoded_len);
        let percent_encoded = text[suspect.span.clone()].contains(&b'%')
            || text[end..].starts_with(b"%3")
            || (text[..suspect.span.start].ends_with(b"=") && padding_end(text, end) == end);
        let wrapped = pieces.windows(2).any(|pair| pair[0].1.end != pair[1].1.start);
        Self { decoded, pieces, len, skip: suspect.skip, end, url_safe, percent_encoded, wrapped }
    }

    /// Where the nth decoded character begins in the text.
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
        let mut with = alphabet.encode_to_string(bytes);
        if self.percent_encoded {
            with = with.replace('+', "%2B");
        }
        let masks = inner.iter().flat_map(|edit| &edit.masks).copied().collect();
        Edit { span, with: with.into_bytes(), masks }
    }
}

/// Whether the run is a segment of a JWT, which has no padding.
fn is_dotted(text: &[u8], suspect: &Suspect) -> bool {
    text[..suspect.span.start].ends_with(b".") || text[suspect.span.end..].starts_with(b".")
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

/// Reads a run through its escapes and line breaks, and returns its end.
#[inline]
fn read_run(text: &[u8], mut at: usize, mut take: impl FnMut(Range<usize>, &[u8])) -> usize {
    let (mut end, mut line) = (at, 0);
    loop {
        let len = alphabet_len(&text[at..]);
        if len > 0 {
            take(at..at + len, &text[at..at + len]);
            (at, end, line) = (at + len, at + len, line + len);
        }
        let Some(&next) = text.get(at) else { return end };
        if !escape::is_introducer(next) && next != b'\r' && next != b'\n' {
            return end;
        }
        let mut joined = None;
        escape::readings(text, at, |reading| {
            joined = joined.or(continues_run(next, reading).then_some(reading));
        });
        if let Some(reading) = joined {
            if reading.single().is_some() {
                take(at..reading.end, reading.bytes());
                (end, line) = (reading.end, line + 1);
            }
            at = reading.end;
        } else if line >= MIN_WRAPPED_LINE
            && let Some(next_line) = escape::line_break(text, at)
        {
            (at, line) = (next_line, 0);
        } else {
            return end;
        }
    }
}

/// Whether an escape stands for a base64 character or a soft line break. Quoted-printable never
/// escapes the alphabet, so `key=4F…` is a key and a run.
#[inline]
pub fn continues_run(introducer: u8, reading: Reading) -> bool {
    match reading.bytes() {
        [] => true,
        &[byte] => introducer != b'=' && is_alphabet(byte),
        _ => false,
    }
}

#[inline]
fn alphabet_len(text: &[u8]) -> usize {
    let (chunks, tail) = text.as_chunks::<16>();
    for (number, &chunk) in chunks.iter().enumerate() {
        let len = alphabet_lanes(chunk.into()).to_bitmask().trailing_ones() as usize;
        if len < 16 {
            return number * 16 + len;
        }
    }
    chunks.len() * 16 + tail.iter().take_while(|&&byte| is_alphabet(byte)).count()
}

/// Both alphabets at once: the standard one and the URL-safe one.
#[inline]
fn is_alphabet(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'-' | b'_')
}

#[inline]
pub fn alphabet_lanes(lane: u8x16) -> u8x16 {
    let within = |lane: u8x16, first: u8, last: u8| {
        let distance = lane - u8x16::splat(first);
        distance.min(u8x16::splat(last - first)).simd_eq(distance)
    };
    let is = |byte| lane.simd_eq(u8x16::splat(byte));
    within(lane | u8x16::splat(0x20), b'a', b'z')
        | within(lane, b'/', b'9')
        | is(b'+')
        | is(b'-')
        | is(b'_')
}

fn to_standard(characters: &mut [u8]) {
    for byte in characters {
        *byte -= u8::from(*byte == b'-') * (b'-' - b'+') + u8::from(*byte == b'_') * (b'_' - b'/');
    }
}

fn decode_quads(characters: &[u8], decoded: &mut Vec<u8>) {
    STANDARD
        .decode_append(&characters[..characters.len() / 4 * 4], decoded)
        .expect("whole quads of the standard alphabet always decode");
}
