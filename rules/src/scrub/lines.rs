//! Finds where a log that is still being written can be cut without cutting a secret in two.

use zeroize::Zeroizing;

use super::Scrubber;
use super::disguises::{self, ByteOrder};
use super::edit::Edit;
use super::index::Index;

/// The shortest line that MIME, PEM and the like wrap at, and the longest of quoted-printable.
const MIN_WRAP: usize = 60;
const MAX_QUOTED_PRINTABLE: usize = 78;
/// A line that is all base64 may be wrapped at any width from this on.
const MIN_BASE64_LINE: usize = 16;
/// How much of a secret's line is compared with the log's.
const TAIL: usize = 4;
/// A shorter start of a secret would end too many lines by chance.
const MIN_UNFINISHED: usize = 3;

pub struct LineEnds {
    /// These bytes come before the line breaks inside secrets.
    tails: Vec<Zeroizing<Vec<u8>>>,
}

impl LineEnds {
    pub fn new(scrubber: &Scrubber) -> Self {
        let mut tails = Vec::new();
        for needle in scrubber.index.needles.iter().filter(|needle| !needle.utf16) {
            for line in needle.bytes.split_inclusive(|&byte| byte == b'\n') {
                tails.extend(line.strip_suffix(b"\n").map(|line| {
                    let line = line.strip_suffix(b"\r").unwrap_or(line);
                    Zeroizing::new(line[line.len().saturating_sub(TAIL)..].to_vec())
                }));
            }
        }
        Self { tails }
    }

    /// Returns the end of the last line after `from` that can be judged without the next.
    pub(super) fn last(&self, text: &[u8], from: usize, utf16: Option<ByteOrder>) -> Option<usize> {
        let mut ends = memchr::memrchr_iter(b'\n', text).filter_map(|at| {
            // In UTF-16, the same byte is a half of many other characters.
            let is_wide = text[at.saturating_sub(8)..at].contains(&0);
            match utf16.or(is_wide.then_some(ByteOrder::Little)) {
                None => Some(at + 1),
                Some(ByteOrder::Little) => (text.get(at + 1) == Some(&0)).then_some(at + 2),
                Some(ByteOrder::Big) => text[..at].ends_with(&[0]).then_some(at + 1),
            }
        });
        let (mut end, mut start) = (ends.next()?, ends.next().unwrap_or(0));
        while end > from {
            let earlier = ends.next().unwrap_or(0);
            if !self.may_go_on(&plain(&text[earlier..start]), &plain(&text[start..end])) {
                return Some(end);
            }
            (end, start) = (start, earlier);
        }
        None
    }

    fn may_go_on(&self, before: &[u8], line: &[u8]) -> bool {
        let in_base64 = |byte: &&u8| byte.is_ascii_alphanumeric() || b"+/-_".contains(byte);
        let run = &line[line.len() - line.iter().rev().take_while(in_base64).count()..];
        let is_wrapped = (run.len() >= MIN_WRAP || run.len() >= MIN_BASE64_LINE.max(line.len()))
            && run.iter().any(u8::is_ascii_uppercase)
            && run.iter().any(u8::is_ascii_lowercase);
        let is_soft_break =
            line.ends_with(b"=") && (MIN_WRAP..=MAX_QUOTED_PRINTABLE).contains(&line.len());
        // Only the next member, or the one after its name, tells whether this is a cookie's value.
        let member = line.trim_ascii_start();
        let is_value =
            is_member(line, "value") || is_member(before, "value") && is_member(line, "name");
        // Only a closing tag tells whether this is all of an element's text.
        let is_content =
            before.ends_with(b">") && member.len() < line.len() && !line.contains(&b'<');
        let ends_as = |tail: &[u8]| {
            let start = line.len().checked_sub(tail.len());
            (line.is_empty() || !tail.is_empty())
                && start.is_some_and(|start| line[start..].eq_ignore_ascii_case(tail))
        };
        is_wrapped
            || is_soft_break
            || is_value
            || is_content
            || self.tails.iter().any(|tail| ends_as(tail))
    }
}

/// Returns whether a line of JSON or JavaScript is that member of an object, and not its last.
fn is_member(line: &[u8], name: &str) -> bool {
    let key = line.trim_ascii_start();
    let key = key.strip_prefix(b"\"").or(key.strip_prefix(b"'")).unwrap_or(key);
    line.ends_with(b",")
        && matches!(key.strip_prefix(name.as_bytes()), Some([b'"' | b'\'' | b':', ..]))
}

/// Returns a line without its break, its colour codes, and the zeros of UTF-16.
fn plain(line: &[u8]) -> Vec<u8> {
    let narrow: Vec<_> = line.iter().copied().filter(|&byte| byte != 0).collect();
    let mut plain = disguises::without_colour(&narrow);
    while plain.pop_if(|byte| matches!(byte, b'\r' | b'\n')).is_some() {}
    plain
}

/// Masks the start of a secret that the text ends in, though it is too short to be a fragment.
pub fn unfinished_secret(index: &Index, text: &[u8]) -> Option<Edit> {
    let starts = index.needles.iter().filter(|needle| !needle.utf16).filter_map(|needle| {
        let len =
            (MIN_UNFINISHED..needle.bytes.len()).rfind(|&it| text.ends_with(&needle.bytes[..it]));
        Some((len?, needle.mask))
    });
    let (len, mask) = starts.max()?;
    let with = index.masks[mask].placeholder.clone().into_bytes();
    Some(Edit { span: text.len() - len..text.len(), with, masks: vec![mask] })
}
