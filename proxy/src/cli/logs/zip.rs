//! A zip of logs, such as a Playwright trace.

use std::cell::RefCell;
use std::collections::HashSet;
use std::io::{self, Read, Seek, SeekFrom, Write};

use anyhow::{Context, Result, ensure};
use zip::{ZipArchive, ZipWriter};

use super::renames::{self, Hashing, Renames};
use super::{Job, Report, Writer};

const DAMAGED: &str = "the zip is damaged";
/// The size of the record that ends a zip, without its comment.
const END_RECORD: i64 = 22;

/// Writes a new zip with the same files in the same order. Comments and extra fields are left out.
pub fn scrub(job: Job<'_>, mut input: impl Read + Seek, output: Writer<'_>) -> Result<()> {
    let mut archive = open(&mut input)?;
    job.budget.take_files(archive.len() as u64)?;
    job.label(archive.comment())?;
    let (mut names, mut unpacked) = (Vec::new(), 0_u64);
    for number in 0..archive.len() {
        let file = archive.by_index_raw(number).context(DAMAGED)?;
        unpacked = unpacked.saturating_add(file.size());
        names.push(file.name().context(DAMAGED)?.to_string());
    }
    job.budget.expect(unpacked)?;

    // An error names a file by its number, because a name may hold a secret.
    let failure = |number: usize| format!("can't scrub file {} of the zip", number + 1);
    let mut pairs = Vec::new();
    for (number, hash) in resources(&names) {
        let new = new_hash(job, &mut archive, number, hash).with_context(|| failure(number))?;
        pairs.extend(new.map(|new| (hash.to_owned(), new)));
    }
    let renames = Renames::new(pairs)?;
    let job = Job { renames: renames.as_ref().or(job.renames), ..job };

    let (mut writer, mut written) = (ZipWriter::new_stream(output), HashSet::new());
    for number in 0..archive.len() {
        scrub_file(job, &mut archive, number, &mut writer, &mut written)
            .with_context(|| failure(number))?;
    }
    writer.finish()?;
    Ok(())
}

/// Opens a zip, and rejects data before or after it, which the library would skip unchecked.
fn open<R: Read + Seek>(input: &mut R) -> Result<ZipArchive<&mut R>> {
    let archive = ZipArchive::new(&mut *input).context(DAMAGED)?;
    let (offset, comment) = (archive.offset(), archive.comment().len() as i64);
    drop(archive);
    let mut signature = [0; 4];
    input.seek(SeekFrom::End(-END_RECORD - comment)).context(DAMAGED)?;
    input.read_exact(&mut signature)?;
    ensure!(
        offset == 0 && signature == *b"PK\x05\x06",
        "the zip has other data before or after it"
    );
    ZipArchive::new(input).context(DAMAGED)
}

/// Returns the files that are named by a hash, and lie beside a trace or a HAR file or one folder
/// down.
fn resources(names: &[String]) -> impl Iterator<Item = (usize, &str)> {
    fn folder(path: &str) -> &str {
        path.rsplit_once('/').map_or("", |it| it.0)
    }
    let is_index = |name: &&String| {
        (name.ends_with(".trace") || name.ends_with(".har")) && renames::hash_in(name).is_none()
    };
    let homes: HashSet<_> = names.iter().filter(is_index).map(|name| folder(name)).collect();
    (names.iter().enumerate())
        .filter(move |(_, it)| homes.contains(folder(it)) || homes.contains(folder(folder(it))))
        .filter_map(|(number, name)| Some((number, renames::hash_in(name)?)))
}

/// Returns the hash of a file once it is scrubbed, if it has a secret and `old` is the hash of its
/// content. A trace's source files are named by the hash of their paths, and must keep it.
fn new_hash(
    job: Job<'_>,
    archive: &mut ZipArchive<impl Read + Seek>,
    number: usize,
    old: &str,
) -> Result<Option<String>> {
    let report = &RefCell::<Report>::default();
    let mut before = Hashing::new(job.budget.unpacking(archive.by_index(number)?));
    let mut after = Hashing::new(io::sink());
    Job { report, ..job }.scrub(&mut before, &mut after)?;
    let has_changed = !report.borrow().masked.is_empty();
    Ok((has_changed && before.hash() == old).then(|| after.hash()))
}

fn scrub_file(
    job: Job<'_>,
    archive: &mut ZipArchive<impl Read + Seek>,
    number: usize,
    writer: &mut ZipWriter<impl Write + Seek + Send>,
    written: &mut HashSet<String>,
) -> Result<()> {
    let mut file = archive.by_index(number)?;
    job.label(file.comment().as_bytes())?;
    let name = String::from_utf8_lossy(&job.label(file.name()?.as_bytes())?).into_owned();
    // A placeholder may be longer than its secret, so a file may grow past what 32 bits hold.
    let options = file.options().large_file(file.size() > u64::from(u32::MAX) / 256);
    if file.is_dir() {
        return Ok(writer.add_directory(name, options)?);
    }
    // Reading to the end also checks the CRC.
    let mut content = job.budget.unpacking(&mut file);
    // Resources that differed only in a secret are now one.
    if renames::hash_in(&name).is_some() && !written.insert(name.clone()) {
        return job.scrub(&mut content, &mut io::sink());
    }
    writer.start_file(name, options)?;
    job.scrub(&mut content, writer)
}
