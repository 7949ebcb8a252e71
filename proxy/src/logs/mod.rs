//! Scrubbing of logs and of the zip files that hold them, in constant memory.

mod archive;
mod output;
mod text;

use std::collections::BTreeMap;
use std::io::{Read, Seek};

use anyhow::{Result, bail};
use fillgate_rules::scrub::Scrubber;

pub use self::output::Output;

/// What a scrub did.
#[derive(Default)]
pub struct Report {
    /// How many times each placeholder was put in.
    pub masked: BTreeMap<String, u64>,
    /// How many files of a zip are pictures or are compressed themselves.
    pub unreadable: u64,
}

/// What a file is, by its first bytes.
#[derive(Clone, Copy, PartialEq)]
enum Format {
    Text,
    Zip,
    /// A secret can't be seen in it. The name is for messages.
    Opaque(&'static str),
}

const SIGNATURES: [(&[u8], Format); 9] = [
    (b"PK\x03\x04", Format::Zip),
    (b"\x1f\x8b", Format::Opaque("gzip data")),
    (b"\x28\xb5\x2f\xfd", Format::Opaque("zstd data")),
    (b"\xfd7zXZ\0", Format::Opaque("xz data")),
    (b"BZh91AY&SY", Format::Opaque("bzip2 data")),
    (b"%PDF-", Format::Opaque("a PDF")),
    (b"\x89PNG", Format::Opaque("a picture")),
    (b"\xff\xd8\xff", Format::Opaque("a picture")),
    (b"\x1a\x45\xdf\xa3", Format::Opaque("a video")),
];
const LONGEST_SIGNATURE: u64 = 10;

/// Scrubs a log or a zip. Only a zip is sought in, so a log may come from a pipe.
pub fn scrub(
    scrubber: &Scrubber,
    mut input: impl Read + Seek + Send,
    output: &mut Output,
) -> Result<Report> {
    let (format, start) = Format::read(&mut input)?;
    let mut report = Report::default();
    match format {
        Format::Text => {
            report.add(text::scrub(scrubber, start.as_slice().chain(input), output.writer())?)
        }
        Format::Zip if input.rewind().is_err() => {
            bail!("a zip can't be read from a pipe; name its file")
        }
        Format::Zip if output.is_terminal() => bail!("a zip can't be shown; give --output"),
        Format::Zip => archive::scrub(scrubber, input, output.writer(), &mut report)?,
        Format::Opaque(name) => {
            bail!("the input is {name}, in which no secret can be seen; give a text log or a zip")
        }
    }
    Ok(report)
}

impl Report {
    fn add(&mut self, masked: BTreeMap<String, u64>) {
        for (placeholder, count) in masked {
            *self.masked.entry(placeholder).or_default() += count;
        }
    }
}

impl Format {
    /// Also returns the bytes that it took.
    fn read(input: &mut impl Read) -> std::io::Result<(Self, Vec<u8>)> {
        let mut start = Vec::new();
        input.take(LONGEST_SIGNATURE).read_to_end(&mut start)?;
        let known = SIGNATURES.iter().find(|(signature, _)| start.starts_with(signature));
        Ok((known.map_or(Self::Text, |known| known.1), start))
    }
}
