//! Scrubbing of logs, and of the gzip, tar and zip files that hold them, in constant memory.

mod format;
mod limits;
mod output;
mod pipe;
mod renames;
mod tar;
mod text;
mod zip;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io::{self, Read, Seek, Write};

use anyhow::{Context, Result, bail, ensure};
use fillgate_rules::scrub::Scrubber;
use flate2::Compression;
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;
use tempfile::SpooledTempFile;

use self::format::{Format, Packing, Unsearchable};
use self::limits::{Budget, MAX_DEPTH};
pub use self::output::Output;
pub use self::pipe::Pipe;
use self::pipe::Stop;
use self::renames::Renames;

/// A file in an archive that must be held whole goes to an unnamed temporary file past this size.
const MAX_IN_MEMORY: usize = 4 << 20;

type Writer<'a> = &'a mut (dyn Write + Send);

/// The counts of what a scrub masked and what it could not search.
#[derive(Default)]
pub struct Report {
    /// This counts how many times each placeholder was inserted.
    pub masked: BTreeMap<String, u64>,
    /// This many files are, or hold, pictures, videos or fonts.
    pub media: u64,
    /// This many files are, or hold, other data that can't be searched.
    pub unreadable: u64,
}

/// The scrubbing of one file, which may be inside others.
#[derive(Clone, Copy)]
struct Job<'a> {
    scrubber: &'a Scrubber,
    report: &'a RefCell<Report>,
    budget: &'a Budget,
    stop: &'a Stop,
    /// The file is nested in this many archives.
    depth: usize,
    renames: Option<&'a Renames>,
}

pub fn scrub_file(
    scrubber: &Scrubber,
    mut input: impl Read + Seek,
    output: &mut Output,
) -> Result<Report> {
    let (format, start) = Format::read(&mut input)?;
    run(scrubber, &Stop::default(), format, output, |job, output| {
        if format == Format::Packed(Packing::Zip) {
            input.rewind()?;
            return zip::scrub(job.inside()?, input, output);
        }
        job.scrub_as(format, &mut start.as_slice().chain(input), output)
    })
}

/// Scrubs a live pipe. Text is written a line at a time.
pub fn scrub_pipe(scrubber: &Scrubber, input: &mut Pipe, output: &mut Output) -> Result<Report> {
    let (format, start) = Format::read(input)?;
    if format == Format::Text {
        input.report_pauses();
    }
    let stop = input.stop();
    run(scrubber, &stop, format, output, |job, output| {
        let outcome = job.scrub_as(format, &mut start.as_slice().chain(input), output);
        ensure!(format == Format::Text || stop.get().is_none(), "stopped before the archive's end");
        outcome
    })
}

fn run(
    scrubber: &Scrubber,
    stop: &Stop,
    format: Format,
    output: &mut Output,
    work: impl FnOnce(Job<'_>, Writer<'_>) -> Result<()>,
) -> Result<Report> {
    match format {
        Format::Opaque(name, _) => bail!(
            "the input is {name}, in which no secret can be seen; give text, gzip, tar or zip"
        ),
        Format::Packed(_) if output.is_terminal() => {
            bail!("an archive can't be shown; give --output")
        }
        _ => {}
    }
    let (report, budget) = (&RefCell::default(), &Budget::default());
    work(Job { scrubber, report, budget, stop, depth: 0, renames: None }, output.writer())?;
    Ok(report.take())
}

impl Job<'_> {
    fn scrub(self, input: &mut dyn Read, output: Writer<'_>) -> Result<()> {
        let (format, start) = Format::read(input)?;
        self.scrub_as(format, &mut start.as_slice().chain(input), output)
    }

    fn scrub_as(self, format: Format, input: &mut dyn Read, output: Writer<'_>) -> Result<()> {
        let mut unsearchable = match format {
            Format::Packed(Packing::Gzip) => return self.inside()?.gzip(input, output),
            Format::Packed(Packing::Tar) => return tar::scrub(self.inside()?, input, output),
            Format::Packed(Packing::Zip) => {
                let mut whole = SpooledTempFile::new(MAX_IN_MEMORY);
                io::copy(input, &mut whole)?;
                return zip::scrub(self.inside()?, whole, output);
            }
            Format::Text | Format::Opaque(..) => self.text(input, output)?,
        };
        if let Format::Opaque(_, known) = format {
            unsearchable = known;
        }
        let mut report = self.report.borrow_mut();
        report.media += u64::from(unsearchable == Unsearchable::Media);
        report.unreadable += u64::from(unsearchable == Unsearchable::Other);
        Ok(())
    }

    /// Scrubs gzip data. The new header has no name, time or comment.
    fn gzip(self, input: &mut dyn Read, output: Writer<'_>) -> Result<()> {
        let mut unpacked = MultiGzDecoder::new(input);
        let mut packed = GzEncoder::new(output, Compression::default());
        (self.scrub(&mut self.budget.unpacking(&mut unpacked), &mut packed))
            .context("can't scrub the gzip data")?;
        let header = unpacked.header();
        for note in header.iter().flat_map(|it| [it.filename(), it.comment(), it.extra()]) {
            self.label(note.unwrap_or_default())?;
        }
        packed.finish()?;
        Ok(())
    }

    fn text(self, input: &mut dyn Read, output: Writer<'_>) -> io::Result<Unsearchable> {
        let found = match self.renames {
            Some(renames) => {
                let mut output = renames.applied_to(output);
                let found = text::scrub(self.scrubber, self.stop, input, &mut output)?;
                output.finish()?;
                found
            }
            None => text::scrub(self.scrubber, self.stop, input, output)?,
        };
        let masked = &mut self.report.borrow_mut().masked;
        for (placeholder, count) in found.merger.masked {
            *masked.entry(placeholder).or_default() += count;
        }
        Ok(found.unsearchable)
    }

    /// Scrubs a name or a comment. One that is left out of the output still counts for `--check`.
    fn label(self, mut label: &[u8]) -> io::Result<Vec<u8>> {
        let mut scrubbed = Vec::new();
        if !label.is_empty() {
            self.text(&mut label, &mut scrubbed)?;
        }
        Ok(scrubbed)
    }

    fn inside(self) -> Result<Self> {
        ensure!(self.depth < MAX_DEPTH, "archives are nested over {MAX_DEPTH} deep");
        Ok(Self { depth: self.depth + 1, ..self })
    }
}
