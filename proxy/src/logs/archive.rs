//! A zip of logs, such as a Playwright trace.

use std::io::{Read, Seek, Write};

use anyhow::{Context, Result, ensure};
use fillgate_rules::scrub::Scrubber;
use zip::{ZipArchive, ZipWriter};

use super::{Format, Report, text};

const MAX_FILES: usize = 1_000_000;
const MAX_UNPACKED_GIB: u128 = 64;

/// Writes a new zip with the same files in the same order. Comments and extra fields are left out.
pub fn scrub(
    scrubber: &Scrubber,
    input: impl Read + Seek + Send,
    output: &mut (dyn Write + Send),
    report: &mut Report,
) -> Result<()> {
    let mut archive = ZipArchive::new(input).context("the zip is damaged")?;
    ensure!(archive.len() <= MAX_FILES, "the zip has over {MAX_FILES} files");
    let mut unpacked = 0;
    for number in 0..archive.len() {
        unpacked += u128::from(archive.by_index_raw(number).context("the zip is damaged")?.size());
    }
    ensure!(unpacked <= MAX_UNPACKED_GIB << 30, "the zip unpacks to over {MAX_UNPACKED_GIB} GiB");

    let mut writer = ZipWriter::new_stream(output);
    for number in 0..archive.len() {
        // By number, because a name may hold a secret.
        let failure = || format!("can't scrub file {} of the zip", number + 1);
        scrub_file(scrubber, &mut archive, number, &mut writer, report).with_context(failure)?;
    }
    writer.finish()?;
    Ok(())
}

fn scrub_file(
    scrubber: &Scrubber,
    archive: &mut ZipArchive<impl Read + Seek + Send>,
    number: usize,
    writer: &mut ZipWriter<impl Write + Seek + Send>,
    report: &mut Report,
) -> Result<()> {
    let mut file = archive.by_index(number)?;
    let mut name = Vec::new();
    report.add(text::scrub(scrubber, file.name()?.as_bytes(), &mut name)?);
    let name = String::from_utf8_lossy(&name);
    // A placeholder may be longer than its secret, so a file may grow past what 32 bits hold.
    let options = file.options().large_file(file.size() > u64::from(u32::MAX) / 256);
    if file.is_dir() {
        return Ok(writer.add_directory(name, options)?);
    }
    writer.start_file(name, options)?;

    // The limit on the whole rests on sizes that the zip declares.
    let size = file.size();
    let mut content = (&mut file).take(size);
    let (format, start) = Format::read(&mut content)?;
    report.unreadable += u64::from(format != Format::Text);
    report.add(text::scrub(scrubber, start.as_slice().chain(content), writer)?);
    // Reading to the end also checks the CRC.
    ensure!(file.read(&mut [0])? == 0, "it is longer than the zip says");
    Ok(())
}
