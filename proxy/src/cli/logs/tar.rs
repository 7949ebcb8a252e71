//! A tar of logs.

use std::cell::Cell;
use std::io::{Read, Seek};

use anyhow::{Context, Result, anyhow, ensure};
use tar::{Archive, Builder, Entry, EntryType, Header};
use tempfile::SpooledTempFile;

use super::limits::Limited;
use super::{Job, MAX_IN_MEMORY, Writer};

/// The library holds a file's long name and attributes in memory.
const MAX_BETWEEN_FILES: u64 = 16 << 20;
const TOO_MUCH_BETWEEN: &str = "the tar has over 16 MiB of headers or padding in one place";

/// Writes a new tar with the same files in the same order. Extended attributes are left out.
pub fn scrub(job: Job<'_>, input: &mut dyn Read, output: Writer<'_>) -> Result<()> {
    let left = &Cell::new(MAX_BETWEEN_FILES);
    let mut archive = Archive::new(Limited { input, left, error_message: TOO_MUCH_BETWEEN });
    // Otherwise whatever follows the end mark, such as a second tar, would not be looked at.
    archive.set_ignore_zeros(true);
    let mut builder = Builder::new(output);
    for (number, entry) in (1..).zip(archive.entries()?) {
        // The library's own messages quote the header, and a name may hold a secret.
        let entry = entry.map_err(|error| match error.to_string() {
            cause if cause.contains(" for ") => anyhow!("a header is not valid"),
            _ => error.into(),
        });
        let entry = entry.with_context(|| format!("the tar is damaged at file {number}"))?;
        job.budget.take_files(1)?;
        left.set(u64::MAX);
        scrub_file(job, entry, &mut builder)
            .with_context(|| format!("can't scrub file {number} of the tar"))?;
        left.set(MAX_BETWEEN_FILES);
    }
    Ok(builder.finish()?)
}

fn scrub_file(
    job: Job<'_>,
    mut entry: Entry<'_, impl Read>,
    builder: &mut Builder<Writer<'_>>,
) -> Result<()> {
    let (old, size) = (entry.header().clone(), entry.size());
    job.budget.expect(size)?;
    if old.entry_type().is_pax_global_extensions() {
        return job.scrub(&mut entry, &mut std::io::sink());
    }
    for extension in entry.pax_extensions()?.into_iter().flatten() {
        let extension = extension?;
        let key = extension.key_bytes();
        ensure!(!key.starts_with(b"GNU.sparse."), "it is sparse; pack it without --sparse");
        if key != b"path" && key != b"linkpath" {
            job.label(extension.value_bytes())?;
        }
    }

    let mut header = Header::new_ustar();
    let is_sparse = old.entry_type().is_gnu_sparse();
    header.set_entry_type(if is_sparse { EntryType::Regular } else { old.entry_type() });
    let (from, to) = (old.as_old(), header.as_old_mut());
    (to.mode, to.uid, to.gid, to.mtime) = (from.mode, from.uid, from.gid, from.mtime);
    let mut long = Vec::new();
    let mut put = |key, text: &[u8], field: &mut [u8]| {
        let text = job.label(text)?;
        let len = text.len().min(field.len());
        field[..len].copy_from_slice(&text[..len]);
        long.extend((len < text.len()).then_some((key, text)));
        anyhow::Ok(())
    };
    let new = header.as_ustar_mut().context("a new header is of the ustar kind")?;
    put("path", &entry.path_bytes(), &mut new.name)?;
    put("linkpath", &entry.link_name_bytes().unwrap_or_default(), &mut new.linkname)?;
    put("uname", old.username_bytes().unwrap_or_default(), &mut new.uname)?;
    put("gname", old.groupname_bytes().unwrap_or_default(), &mut new.gname)?;
    new.set_device_major(old.device_major().ok().flatten().unwrap_or(0));
    new.set_device_minor(old.device_minor().ok().flatten().unwrap_or(0));

    // The content is buffered, because the header needs its size, and masking changes that size.
    let mut content = SpooledTempFile::new(MAX_IN_MEMORY);
    let mut original = entry.take(size);
    if is_sparse {
        job.scrub(&mut job.budget.unpacking(&mut original), &mut content)?;
    } else {
        job.scrub(&mut original, &mut content)?;
    }
    ensure!(original.limit() == 0, "it is cut short");
    header.set_size(content.stream_position()?);
    header.set_cksum();
    content.rewind()?;
    builder.append_pax_extensions(long.iter().map(|(key, text)| (*key, text.as_slice())))?;
    Ok(builder.append(&header, content)?)
}
