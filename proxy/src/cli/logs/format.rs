//! The detection of a file's format, and of content that can't be searched for secrets.

use std::io::{self, Read};
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};
use fillgate_rules::scrub::Block;

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Text,
    Packed(Packing),
    /// The format can't be searched. Its name is used in messages.
    Opaque(&'static str, Unsearchable),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Packing {
    Gzip,
    Tar,
    Zip,
}

/// The most serious thing in a file that can't be searched.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unsearchable {
    #[default]
    Nothing,
    /// The file is or holds a picture, a video or a font.
    Media,
    Other,
}

const TAR_HEADER: usize = 512;
/// Bytes are judged to be text or binary in samples of this size.
const SAMPLE: usize = 64;

/// The base64 prefixes of some formats, as a HAR file or a protocol log holds them.
const IN_BASE64: [(&str, Unsearchable); 10] = [
    ("H4sI", Unsearchable::Other),
    ("UEsDB", Unsearchable::Other),
    ("KLUv/", Unsearchable::Other),
    ("JVBERi0", Unsearchable::Other),
    ("iVBORw0KGg", Unsearchable::Media),
    ("/9j/", Unsearchable::Media),
    ("R0lGOD", Unsearchable::Media),
    ("UklGR", Unsearchable::Media),
    ("d09GM", Unsearchable::Media),
    ("d09GR", Unsearchable::Media),
];
/// This many characters of base64 distinguish a file from a word with the same prefix.
const MIN_BASE64: usize = 24;

static BASE64_FINDER: LazyLock<AhoCorasick> = LazyLock::new(|| {
    let starts = IN_BASE64.map(|it| it.0);
    let finder = AhoCorasick::builder().match_kind(MatchKind::LeftmostFirst).build(starts);
    finder.expect("a few short words are within every limit")
});

impl Format {
    /// Detects the format, and returns it with the bytes that were read. It waits for no more than
    /// one line of a live log.
    pub fn read(input: &mut dyn Read) -> io::Result<(Self, Vec<u8>)> {
        let (mut start, mut len) = (vec![0; TAR_HEADER], 0);
        while len < TAR_HEADER && !start[..len].contains(&b'\n') {
            match input.read(&mut start[len..]) {
                Ok(0) => break,
                Ok(more) => len += more,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        start.truncate(len);
        Ok((Self::of(&start), start))
    }

    fn of(start: &[u8]) -> Self {
        let is = |signature: &[u8]| start.starts_with(signature);
        let has = |at: usize, word: &[u8]| start.get(at..).is_some_and(|it| it.starts_with(word));
        let other = |name| Self::Opaque(name, Unsearchable::Other);
        let media = |name| Self::Opaque(name, Unsearchable::Media);
        match () {
            () if is_tar(start) => Self::Packed(Packing::Tar),
            () if is(b"PK\x03\x04") => Self::Packed(Packing::Zip),
            () if is(b"\x1f\x8b") => Self::Packed(Packing::Gzip),
            () if is(b"\x28\xb5\x2f\xfd") => other("zstd data"),
            () if is(b"\xfd7zXZ\0") => other("xz data"),
            () if is(b"BZh") && has(4, b"1AY&SY") => other("bzip2 data"),
            () if is(b"\x04\x22\x4d\x18") => other("lz4 data"),
            () if is(b"7z\xbc\xaf") || is(b"Rar!\x1a") => other("a 7z or rar archive"),
            () if is(b"\xff\xfe\0\0") || is(b"\0\0\xfe\xff") => other("UTF-32"),
            () if is(b"%PDF-") => other("a PDF"),
            () if is(b"\x89PNG") || is(b"\xff\xd8\xff") || is(b"\0\0\x01\0") => media("a picture"),
            () if is(b"GIF87a") || is(b"GIF89a") || has(8, b"WEBPVP8") => media("a picture"),
            () if is(b"\x1a\x45\xdf\xa3") || (is(b"\0") && has(4, b"ftyp")) => media("a video"),
            () if is(b"wOFF") || is(b"wOF2") || is(b"OTTO\0") || is(b"\0\x01\0\0\0") => {
                media("a font")
            }
            () => Self::Text,
        }
    }
}

/// The oldest kind of tar has no signature, but each has a checksum.
fn is_tar(start: &[u8]) -> bool {
    start.len() == TAR_HEADER && start.contains(&0) && {
        let header = tar::Header::from_byte_slice(start);
        let mut right = header.clone();
        right.set_cksum();
        start[257..].starts_with(b"ustar\0")
            || start[257..].starts_with(b"ustar  \0")
            || header.cksum().ok() == right.cksum().ok()
    }
}

impl Unsearchable {
    /// Classifies a block of a file that began as text, since anything may have been appended to it
    /// or encoded in it.
    pub fn in_block(block: &Block) -> Self {
        let bytes = block.bytes(SAMPLE);
        if !block.is_utf16() && !bytes.is_ascii() && bytes.chunks(SAMPLE).any(is_binary) {
            return Self::Other;
        }
        let in_base64 = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/-_".contains(byte);
        let files = BASE64_FINDER.find_iter(bytes).filter(|found| {
            let (before, own) = bytes.split_at(found.start());
            // A match at the very start was judged by the previous block, which saw the bytes
            // before it.
            let begins = match before.last() {
                Some(byte) => !(in_base64(byte) || *byte == b'\n' && ends_wrapped(before)),
                None => bytes.len() == block.bytes(0).len(),
            };
            begins && own.get(..MIN_BASE64).is_some_and(|own| own.iter().all(in_base64))
        });
        files.map(|found| IN_BASE64[found.pattern().as_usize()].1).max().unwrap_or_default()
    }
}

/// Returns whether the last line is a full one of wrapped base64.
fn ends_wrapped(text: &[u8]) -> bool {
    let tail = text.trim_ascii_end().last_chunk::<MIN_BASE64>();
    tail.is_some_and(|it| {
        it.iter().all(|byte| byte.is_ascii_alphanumeric() || b"+/".contains(byte))
    })
}

/// Compressed and encrypted data have both control bytes and broken UTF-8. Text in an old charset
/// has only the second, and a terminal's output only the first.
fn is_binary(sample: &[u8]) -> bool {
    let is_control = |byte: &u8| matches!(byte, 0..=0x06 | 0x0e..=0x1a | 0x1c..=0x1f);
    !sample.is_ascii()
        && sample.iter().any(is_control)
        && sample.utf8_chunks().filter(|chunk| !chunk.invalid().is_empty()).count() >= 4
}
