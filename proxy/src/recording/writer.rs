//! Writes one tab's frames. A long recording is cut into parts, so that its start can be pruned.

use std::collections::HashMap;
use std::fs::OpenOptions;
use std::io::{self, ErrorKind, Write};
use std::sync::Arc;
use std::time::SystemTime;

use fillgate_rules::TabId;

use super::dir::{INDEX, MAX_PICTURE_BYTES, PICTURES};
use super::format::{Frame, Header, Id, Span, VERSION, stamp};
use super::{Store, digest};
use crate::os::unix;

const MAX_PART_BYTES: u64 = 32 << 20;
const MAX_PART_FRAMES: usize = 10_000;

pub struct RecordingWriter {
    store: Arc<Store>,
    tab: TabId,
    /// This holds the time at which recording started, until the first part has begun.
    since: Option<SystemTime>,
    part: Option<Part>,
}

/// A frame to store. Its picture is `None` if no safe one could be taken.
pub struct CapturedFrame {
    pub time: SystemTime,
    pub origin: Option<String>,
    pub title: String,
    pub jpeg: Option<Vec<u8>>,
}

struct Part {
    id: Id,
    frames: usize,
    last: Option<Frame>,
    picture_bytes: u64,
    index_bytes: u64,
    /// The key is the picture's digest, so a blinking caret costs only two pictures.
    pictures: HashMap<u64, Span>,
}

impl RecordingWriter {
    pub fn new(store: Arc<Store>, tab: &TabId) -> Self {
        Self { store, tab: tab.clone(), since: Some(SystemTime::now()), part: None }
    }

    pub fn add(&mut self, captured: &CapturedFrame) -> io::Result<()> {
        let max_bytes = MAX_PART_BYTES.min(self.store.max_bytes / 4);
        let full = self.part.take_if(|part| {
            part.picture_bytes + part.index_bytes >= max_bytes || part.frames >= MAX_PART_FRAMES
        });
        self.end(full, captured.time);
        match self.write(captured) {
            // The part was pruned or deleted, so a new one begins.
            Err(error) if error.kind() == ErrorKind::NotFound => self.write(captured),
            written => written,
        }
    }

    /// A failure ends the part, whose offsets could no longer be trusted.
    fn write(&mut self, captured: &CapturedFrame) -> io::Result<()> {
        let mut part = self.part.take().map_or_else(|| self.begin(captured.time), Ok)?;
        let max_bytes = MAX_PICTURE_BYTES.min(self.store.max_bytes / 2);
        let jpeg = captured.jpeg.as_deref().filter(|jpeg| jpeg.len() as u64 <= max_bytes);
        let picture = jpeg.map(|jpeg| self.keep(&mut part, jpeg)).transpose()?;
        let CapturedFrame { time, origin, title, .. } = captured;
        let (origin, title) = (origin.clone(), title.clone());
        let frame = Frame { time: stamp(*time), origin, title, picture, until: None };
        let line = serde_json::to_string(&frame)? + "\n";
        part.index_bytes += self.append(&part.id, INDEX, line.as_bytes())?;
        part.frames += 1;
        part.last = Some(frame);
        self.part = Some(part);
        Ok(())
    }

    fn keep(&self, part: &mut Part, jpeg: &[u8]) -> io::Result<Span> {
        let digest = digest(jpeg);
        if let Some(known) = part.pictures.get(&digest) {
            return Ok(*known);
        }
        let span =
            Span { offset: part.picture_bytes, length: self.append(&part.id, PICTURES, jpeg)? };
        part.picture_bytes += span.length;
        part.pictures.insert(digest, span);
        Ok(span)
    }

    fn begin(&mut self, time: SystemTime) -> io::Result<Part> {
        let (dir, started) = (&self.store.dir, self.since.take().unwrap_or(time));
        let id = Id::new(started, self.tab.as_str());
        let header = Header { version: VERSION, tab: self.tab.clone(), started: stamp(started) };
        unix::make_private_folder(&dir.folder)?;
        unix::append_privately(&dir.path(&id, PICTURES))?;
        unix::append_privately(&dir.path(&id, INDEX))?;
        let line = serde_json::to_string(&header)? + "\n";
        let index_bytes = self.append(&id, INDEX, line.as_bytes())?;
        Ok(Part {
            id,
            frames: 0,
            last: None,
            picture_bytes: 0,
            index_bytes,
            pictures: HashMap::new(),
        })
    }

    /// Notes when a part ended, so that the tab's later audit rows are not taken for its own.
    fn end(&self, part: Option<Part>, time: SystemTime) {
        let Some(Part { id, last: Some(last), .. }) = part else { return };
        let line = last.closing_line(time).map_err(io::Error::from);
        if let Err(error) = line.and_then(|line| self.append(&id, INDEX, line.as_bytes()))
            && error.kind() != ErrorKind::NotFound
        {
            tracing::warn!("the end of a recording can't be written: {error}");
        }
    }

    /// Opens the file for each write, to notice if it has been deleted.
    fn append(&self, id: &Id, ending: &str, bytes: &[u8]) -> io::Result<u64> {
        self.store.make_room(bytes.len() as u64)?;
        OpenOptions::new().append(true).open(self.store.dir.path(id, ending))?.write_all(bytes)?;
        Ok(bytes.len() as u64)
    }
}

impl Drop for RecordingWriter {
    fn drop(&mut self) {
        let part = self.part.take();
        self.end(part, SystemTime::now());
    }
}
