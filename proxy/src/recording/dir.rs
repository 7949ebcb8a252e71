//! The folder of recordings, which all proxies of one state folder share.

use std::collections::BTreeMap;
use std::fs::{self, File, OpenOptions};
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::PathBuf;
use std::time::Duration;

use fillgate_rules::TabId;
use fillgate_vault::Home;
use serde::Serialize;

use super::format::{Frame, Header, Id, Span, VERSION, stamp};

const FOLDER: &str = "recordings";
pub const INDEX: &str = "jsonl";
pub const PICTURES: &str = "mjpeg";
const MAX_RECORDINGS: usize = 1000;
pub const MAX_PICTURE_BYTES: u64 = 4 << 20;
/// A size that exceeds any one line of an index.
const TAIL_BYTES: u64 = 16 << 10;

#[derive(Clone)]
pub struct RecordingDir {
    pub(super) folder: PathBuf,
}

#[derive(Serialize)]
pub struct Summary {
    id: Id,
    tab: TabId,
    started: String,
    bytes: u64,
    last: Frame,
}

pub struct Recording {
    pub header: Header,
    pub frames: Vec<Frame>,
    /// It covers the tab up to this time, unless it may still be growing.
    pub until: Option<String>,
}

impl RecordingDir {
    pub fn of(home: &Home) -> Self {
        Self { folder: home.runtime().as_ref().unwrap_or(home).path(FOLDER) }
    }

    /// Lists the recordings, newest first, without those that are damaged or of a newer format.
    pub fn summaries(&self) -> io::Result<Vec<Summary>> {
        let summary = |(id, bytes): (Id, u64)| {
            let (Header { tab, started, .. }, mut index) = self.open(&id).ok()?;
            let size = index.get_ref().metadata().ok()?.len();
            index.seek(SeekFrom::Start(size.saturating_sub(TAIL_BYTES))).ok()?;
            Some(Summary { id, tab, started, bytes, last: frames(index).last()? })
        };
        Ok(self.sizes()?.into_iter().rev().filter_map(summary).collect())
    }

    pub fn read(&self, id: &Id) -> io::Result<Recording> {
        let (header, index) = self.open(id)?;
        let (frames, ends): (_, Vec<_>) = frames(index).partition(|frame| frame.until.is_none());
        // A proxy that was killed wrote no end.
        let next = self.sizes()?.into_keys().find(|other| other > id && other.tab() == id.tab());
        let ends = ends.into_iter().filter_map(|end| end.until);
        let until = ends.chain(next.map(|next| stamp(next.started()))).min();
        Ok(Recording { header, frames, until })
    }

    pub fn picture(&self, id: &Id, Span { offset, length }: Span) -> io::Result<Vec<u8>> {
        let mut file = File::open(self.path(id, PICTURES))?;
        let mut picture = vec![0; length.min(MAX_PICTURE_BYTES) as usize];
        file.seek(SeekFrom::Start(offset.min(file.metadata()?.len())))?;
        file.read_exact(&mut picture).map(|()| picture)
    }

    /// Deletes a recording. If only its start showed where the tab's previous one ends, that one is
    /// given an end first.
    pub fn delete(&self, id: &Id) -> io::Result<()> {
        let previous =
            self.sizes()?.into_keys().rfind(|other| other < id && other.tab() == id.tab());
        if let Some(previous) = previous
            && let Ok((_, index)) = self.open(&previous)
            && let Some(last) = frames(index).last().filter(|last| last.until.is_none())
        {
            let mut index =
                OpenOptions::new().read(true).append(true).open(self.path(&previous, INDEX))?;
            let mut ending = [0];
            index.seek(SeekFrom::End(-1))?;
            index.read_exact(&mut ending)?;
            let start = if ending == [b'\n'] { "" } else { "\n" };
            index.write_all(format!("{start}{}", last.closing_line(id.started())?).as_bytes())?;
        }
        self.remove(id)
    }

    fn remove(&self, id: &Id) -> io::Result<()> {
        [PICTURES, INDEX].into_iter().try_for_each(|ending| {
            match fs::remove_file(self.path(id, ending)) {
                Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
                removed => removed,
            }
        })
    }

    /// Deletes the oldest recordings until the rest are within the limits.
    pub fn prune(&self, max_bytes: u64, max_age: Duration) -> io::Result<()> {
        let mut total = 0;
        for (newer, (id, bytes)) in self.sizes()?.into_iter().rev().enumerate() {
            total += bytes;
            let is_old = id.started().elapsed().is_ok_and(|age| age > max_age);
            if is_old || total > max_bytes || newer >= MAX_RECORDINGS {
                self.remove(&id)?;
            }
        }
        Ok(())
    }

    pub(super) fn path(&self, id: &Id, ending: &str) -> PathBuf {
        self.folder.join(format!("{}.{ending}", id.as_str()))
    }

    fn open(&self, id: &Id) -> io::Result<(Header, BufReader<File>)> {
        let (mut index, mut line) = (BufReader::new(File::open(self.path(id, INDEX))?), Vec::new());
        index.read_until(b'\n', &mut line)?;
        match serde_json::from_slice::<Header>(&line) {
            Ok(header) if header.version == VERSION => Ok((header, index)),
            _ => Err(io::Error::other("a recording is damaged, or needs a newer fillgate")),
        }
    }

    fn sizes(&self) -> io::Result<BTreeMap<Id, u64>> {
        let mut sizes = BTreeMap::new();
        let entries = match fs::read_dir(&self.folder) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(sizes),
            entries => entries?,
        };
        for entry in entries.flatten() {
            if let Some((stem, INDEX | PICTURES)) =
                entry.file_name().to_string_lossy().split_once('.')
                && let Ok(id) = Id::try_from(stem.to_owned())
            {
                *sizes.entry(id).or_default() += entry.metadata().map_or(0, |file| file.len());
            }
        }
        Ok(sizes)
    }
}

/// Parses an index's frames, skipping a line that a crash left incomplete.
fn frames(index: impl BufRead) -> impl Iterator<Item = Frame> {
    index.split(b'\n').map_while(Result::ok).filter_map(|line| serde_json::from_slice(&line).ok())
}
