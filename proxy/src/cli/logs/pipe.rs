//! Input that comes as another program writes it, and that a signal ends without loss.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};
use std::{process, thread};

use crate::os::unix::StopSignals;

const CHUNK: usize = 64 << 10;
const QUEUED_CHUNKS: usize = 16;
/// Input is gathered this long before a pause is reported, so that a fast pipe gets big blocks.
const GATHERING: Duration = Duration::from_millis(20);
/// Ctrl-C also reaches the program that writes, which gets this long for its last lines.
const GRACE: Duration = Duration::from_secs(2);
const STACK: usize = 256 << 10;

/// The exit code for the signal that has come, if any has.
pub type Stop = Arc<OnceLock<u8>>;

enum Event {
    Bytes(Vec<u8>),
    End(io::Result<()>),
    Signal,
}

pub struct Pipe {
    /// This is `None` after the input has ended.
    events: Option<Receiver<Event>>,
    chunk: Cursor<Vec<u8>>,
    stop: Stop,
    reports_pauses: bool,
    pause_at: Option<Instant>,
    end_at: Option<Instant>,
    /// This many chunks are still read after the grace period, since they were already on their
    /// way.
    late_chunks: usize,
}

impl Pipe {
    /// Starts reading. From now on, the first stop signal ends the input, and the second the
    /// process.
    pub fn open(input: File) -> io::Result<Self> {
        let (sender, events) = mpsc::sync_channel(QUEUED_CHUNKS);
        let stop = Stop::default();
        watch_signals(stop.clone(), sender.clone())?;
        thread::Builder::new().stack_size(STACK).spawn(move || {
            let outcome = forward(input, &sender);
            let _ = sender.send(Event::End(outcome));
        })?;
        Ok(Self {
            events: Some(events),
            chunk: Cursor::default(),
            stop,
            reports_pauses: false,
            pause_at: None,
            end_at: None,
            late_chunks: 2 * QUEUED_CHUNKS,
        })
    }

    /// Makes a read fail with `WouldBlock`, once, soon after any new input.
    pub(super) fn report_pauses(&mut self) {
        self.reports_pauses = true;
    }

    pub fn stop(&self) -> Stop {
        self.stop.clone()
    }
}

impl Read for Pipe {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let len = self.chunk.read(buffer)?;
            let Some(events) = self.events.as_ref().filter(|_| len == 0 && !buffer.is_empty())
            else {
                return Ok(len);
            };
            let now = Instant::now();
            let pause_at = self.pause_at.filter(|_| self.reports_pauses);
            if pause_at.is_some_and(|at| at <= now) {
                self.pause_at = None;
                return Err(io::ErrorKind::WouldBlock.into());
            }
            let is_late = self.end_at.is_some_and(|at| at <= now);
            let wake_at = pause_at.into_iter().chain(self.end_at).min();
            match events.recv_timeout(wake_at.map_or(Duration::MAX, |at| at - now)) {
                Ok(Event::Bytes(bytes)) => {
                    self.chunk = Cursor::new(bytes);
                    self.pause_at.get_or_insert_with(|| Instant::now() + GATHERING);
                    self.late_chunks -= usize::from(is_late);
                    self.events.take_if(|_| self.late_chunks == 0);
                }
                Ok(Event::Signal) => self.end_at = Some(Instant::now() + GRACE),
                Ok(Event::End(outcome)) => {
                    self.events = None;
                    outcome?;
                }
                Err(RecvTimeoutError::Timeout) if !is_late => {}
                Err(_) => self.events = None,
            }
        }
    }
}

fn forward(mut input: File, sender: &SyncSender<Event>) -> io::Result<()> {
    let mut buffer = vec![0; CHUNK];
    loop {
        match input.read(&mut buffer) {
            Ok(0) => return Ok(()),
            Ok(len) => {
                sender.send(Event::Bytes(buffer[..len].to_vec())).map_err(io::Error::other)?
            }
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
}

fn watch_signals(stop: Stop, sender: SyncSender<Event>) -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    let mut signals = runtime.block_on(async { StopSignals::catch() })?;
    thread::Builder::new().stack_size(STACK).spawn(move || {
        let mut next = || 128 + runtime.block_on(signals.next()).as_raw() as u8;
        let _ = stop.set(next());
        // The queue is full while the output is stuck, which is when a second signal is needed.
        thread::spawn(move || sender.send(Event::Signal).is_ok());
        process::exit(next().into());
    })?;
    Ok(())
}
