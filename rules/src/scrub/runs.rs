//! Finds the runs of base64 that hold a secret.
//!
//! Nothing marks where base64 begins (`/path/c2Vj…`, `token_c2Vj…`), so a run of its alphabet is
//! decoded at all four offsets and searched like any other text.

use std::ops::Range;
use std::sync::LazyLock;

use base64::Engine;
use base64::engine::Simd;
use base64::engine::general_purpose::PAD;

use super::escape::{self, Reading};
use super::search::Search;

/// Short runs are decoded together, this many characters at a time.
const BATCH: usize = 16 << 10;
/// A long run is decoded in pieces that fit the cache, each overlapping the next.
const PIECE: usize = 512 << 10;
const OVERLAP: usize = 32 << 10;
/// A line break ends a run unless the line is this long, which ordinary words are not.
const MIN_WRAPPED_LINE: usize = 16;
/// From this length, strict base64 that fills a string is decoded from its start only.
const MIN_BODY: usize = 256;

/// Vector instructions decode a long run about six times as fast as the default engine.
static STANDARD: LazyLock<Simd> = LazyLock::new(|| Simd::standard(PAD));

/// A run that holds a hit when it is decoded from `skip` characters in.
#[derive(Clone, PartialEq)]
pub struct Base64Candidate {
    pub span: Range<usize>,
    pub skip: usize,
}

/// Collects a text's runs, and keeps those that hold a hit.
pub struct Runs<'a> {
    search: &'a Search<'a>,
    text: &'a [u8],
    depth: usize,
    /// The last run ended here.
    pub resume: usize,
    batch: Vec<u8>,
    /// Each batched run has its offset in the batch, and its span in the text.
    members: Vec<(usize, Range<usize>)>,
    decoded: Vec<u8>,
    candidates: Vec<Base64Candidate>,
}

impl<'a> Runs<'a> {
    pub fn new(search: &'a Search<'a>, text: &'a [u8], depth: usize) -> Self {
        let (batch, members, decoded, candidates) = Default::default();
        Self { search, text, depth, resume: 0, batch, members, decoded, candidates }
    }

    /// Takes the run that includes `seed`, or ends there.
    pub fn gather(&mut self, seed: usize) {
        let before = self.text[self.resume..seed].iter().rev();
        let start = seed - before.take_while(|&&byte| is_alphabet(byte)).count();
        if let Some(end) = self.search_body(start) {
            self.resume = end.max(seed + 1);
            return;
        }
        let offset = self.batch.len();
        let end = read_run(self.text, start, |_, piece| self.batch.extend_from_slice(piece));
        self.resume = end.max(seed + 1);
        let len = self.batch.len() - offset;
        if len < self.search.min_run() {
            self.batch.truncate(offset);
        } else {
            self.members.push((offset, start..end));
            // Zero bits between runs end a short value that fills its run.
            self.batch.extend_from_slice(b"AAA");
            if self.batch.len() >= BATCH {
                self.flush();
            }
        }
    }

    pub fn finish(mut self) -> Vec<Base64Candidate> {
        self.flush();
        self.candidates.sort_by_key(|candidate| (candidate.span.start, candidate.skip));
        self.candidates.dedup();
        self.candidates
    }

    /// Searches a body at `start`, which is strict base64 up to the end of its string, and returns
    /// its end. A prefix that is not base64 would nearly always spoil the count of quads.
    fn search_body(&mut self, start: usize) -> Option<usize> {
        let (before, rest) = self.text.split_at(start);
        let opens = before.ends_with(b"\"") || before.ends_with(b";base64,");
        if !opens || alphabet_len(rest.get(..MIN_BODY)?) < MIN_BODY {
            return None;
        }
        let body = &rest[..memchr::memchr3(b'"', b'\\', b',', rest)?];
        let may_be_path = body.starts_with(b"/") && !body.starts_with(b"/9j/");
        if may_be_path || !matches!(rest[body.len()..], [b'"', ..] | [b'\\', b'"', ..]) {
            return None;
        }
        let mut holds_hit = false;
        for piece in (0..body.len()).step_by(PIECE) {
            self.decoded.clear();
            let quads = &body[piece..body.len().min(piece + PIECE + OVERLAP)];
            STANDARD.decode_vec(quads, &mut self.decoded).ok()?;
            holds_hit = holds_hit || !self.search.locate(&self.decoded, self.depth + 1).is_empty();
        }
        let end = start + body.len() - body.iter().rev().take_while(|&&byte| byte == b'=').count();
        self.candidates.extend(holds_hit.then_some(Base64Candidate { span: start..end, skip: 0 }));
        Some(end)
    }

    fn flush(&mut self) {
        for piece in (0..self.batch.len()).step_by(PIECE) {
            for start in piece..self.batch.len().min(piece + 4) {
                for span in self.hits_from(start) {
                    let (from, to) =
                        (start + span.start * 4 / 3, start + (span.end * 4).div_ceil(3));
                    let first = self.members.partition_point(|member| member.0 <= from);
                    let touched = self.members[first.saturating_sub(1)..].iter();
                    for (offset, span) in touched.take_while(|member| member.0 < to) {
                        let skip = (start % 4 + 4 - offset % 4) % 4;
                        let candidate = Base64Candidate { span: span.clone(), skip };
                        if self.candidates.last() != Some(&candidate) {
                            self.candidates.push(candidate);
                        }
                    }
                }
            }
        }
        self.batch.clear();
        self.members.clear();
    }

    /// Returns the hits in one piece of the batch, as offsets in its decoded bytes.
    fn hits_from(&mut self, start: usize) -> Vec<Range<usize>> {
        let end = self.batch.len().min(start + PIECE + OVERLAP);
        self.decoded.clear();
        decode_quads(&mut self.batch[start..end], &mut self.decoded);
        self.search.locate(&self.decoded, self.depth + 1)
    }
}

/// Reads a run through its escapes and line breaks, and returns its end.
#[inline]
pub fn read_run(text: &[u8], mut at: usize, mut take: impl FnMut(Range<usize>, &[u8])) -> usize {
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

/// Returns whether an escape stands for a base64 character or a soft line break. Quoted-printable
/// never escapes the alphabet, so `key=4F…` is a key and a run.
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
    // With no early exit inside a chunk, the compiler tests it as a vector.
    let is_all = |chunk: &&[u8; 32]| chunk.iter().fold(true, |all, &byte| all & is_alphabet(byte));
    let len = text.as_chunks().0.iter().take_while(is_all).count() * 32;
    len + text[len..].iter().take_while(|&&byte| is_alphabet(byte)).count()
}

/// Returns whether a byte is in the standard alphabet or the URL-safe one.
#[inline]
fn is_alphabet(byte: u8) -> bool {
    ((byte | 0x20).wrapping_sub(b'a') < 26)
        | (byte.wrapping_sub(b'/') < 11)
        | (byte == b'+')
        | (byte == b'-')
        | (byte == b'_')
}

/// Decodes the whole quads of `characters`, which it turns into the standard alphabet.
pub fn decode_quads(characters: &mut [u8], decoded: &mut Vec<u8>) {
    if memchr::memchr2(b'-', b'_', characters).is_some() {
        for byte in characters.iter_mut() {
            *byte -=
                u8::from(*byte == b'-') * (b'-' - b'+') + u8::from(*byte == b'_') * (b'_' - b'/');
        }
    }
    STANDARD
        .decode_vec(&characters[..characters.len() / 4 * 4], decoded)
        .expect("whole quads of the standard alphabet always decode");
}
