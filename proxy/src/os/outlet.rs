//! Lines for a terminal or a pipe, whose reader may stop at any time.
//!
//! A thread does the writing, since making a shared descriptor non-blocking would affect the shell
//! and the agent too. While the reader keeps up, a caller waits for its line, so the line is out
//! before whatever follows it. Otherwise lines are queued up to a limit, and then counted as lost.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

/// A terminal shows no room during any write, so even an ordinary line needs a moment.
const LINE_TIMEOUT: Duration = Duration::from_millis(10);
/// A reader gets this long to take a line that must not be lost.
const READER_TIMEOUT: Duration = Duration::from_secs(1);
/// This ends the wait for a file that claims to have room, as one on a hung disk does.
const WRITE_TIMEOUT: Duration = Duration::from_secs(5);
const ROOM_CHECK: Duration = Duration::from_millis(2);

static LOST: AtomicU64 = AtomicU64::new(0);

pub struct Outlet(Arc<Shared>);

struct Shared {
    file: File,
    max_bytes: usize,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// Lines are numbered from 1.
    queue: VecDeque<(u64, Vec<u8>)>,
    bytes: usize,
    last_queued: u64,
    /// The thread took the line with this number at this time, and is not done with it.
    writing: Option<(u64, Instant)>,
    last_failure: Option<(u64, ErrorKind)>,
    unreported_losses: u64,
}

/// Returns how many lines all outlets have dropped.
pub fn lost_lines() -> u64 {
    LOST.load(Ordering::Relaxed)
}

impl Outlet {
    /// `loss_note` makes the line that says how many were lost, once the reader is back.
    pub fn open(file: File, max_bytes: usize, loss_note: fn(u64) -> String) -> io::Result<Self> {
        let (state, changed) = Default::default();
        let shared = Arc::new(Shared { file, max_bytes, state, changed });
        let writer = shared.clone();
        std::thread::Builder::new().name("outlet".into()).spawn(move || writer.run(loss_note))?;
        Ok(Self(shared))
    }

    /// Writes a line, without waiting for a reader that is behind.
    pub fn send(&self, line: Vec<u8>) {
        let mut state = self.0.state.lock();
        if state.bytes >= self.0.max_bytes {
            state.unreported_losses += 1;
            LOST.fetch_add(1, Ordering::Relaxed);
            return;
        }
        let is_behind = !state.is_idle();
        let number = self.0.push(&mut state, line);
        if !is_behind {
            self.0.wait(&mut state, number, LINE_TIMEOUT);
        }
    }

    /// Succeeds only once the line is out. A line whose write has not begun by then is withdrawn.
    pub fn send_confirmed(&self, line: Vec<u8>) -> io::Result<()> {
        let mut state = self.0.state.lock();
        let number = self.0.push(&mut state, line);
        if !self.0.wait(&mut state, number, READER_TIMEOUT) {
            let place = state.queue.iter().position(|(queued, _)| *queued == number);
            if let Some((_, line)) = place.and_then(|place| state.queue.remove(place)) {
                state.bytes -= line.len();
            }
            return Err(io::Error::new(ErrorKind::TimedOut, "nothing is reading it"));
        }
        match state.last_failure {
            Some((failed, kind)) if failed >= number => Err(kind.into()),
            _ => Ok(()),
        }
    }

    pub fn is_idle(&self) -> bool {
        self.0.state.lock().is_idle()
    }

    pub fn failure(&self) -> Option<io::Error> {
        self.0.state.lock().last_failure.map(|(_, kind)| kind.into())
    }

    /// Waits a limited time for the queued lines. Returns whether they are out.
    pub fn flush(&self) -> bool {
        self.0.wait(&mut self.0.state.lock(), u64::MAX, READER_TIMEOUT)
    }
}

impl State {
    fn is_idle(&self) -> bool {
        !self.has_pending(u64::MAX)
    }

    fn has_pending(&self, up_to: u64) -> bool {
        let oldest = self.writing.map(|it| it.0).or(self.queue.front().map(|it| it.0));
        oldest.is_some_and(|oldest| oldest <= up_to)
    }
}

impl Shared {
    fn push(&self, state: &mut State, line: Vec<u8>) -> u64 {
        state.last_queued += 1;
        state.bytes += line.len();
        state.queue.push_back((state.last_queued, line));
        self.changed.notify_all();
        state.last_queued
    }

    /// Returns whether the thread is done with a line. The time that it has already been stuck
    /// counts, so a stopped reader costs one wait and not one for each line.
    fn wait(&self, state: &mut MutexGuard<'_, State>, number: u64, patience: Duration) -> bool {
        let start = Instant::now();
        while state.has_pending(number) {
            let waited = state.writing.map_or(start, |(_, since)| since.min(start)).elapsed();
            let has_room = || self.has_room(Some(&Timespec::default()));
            if waited >= WRITE_TIMEOUT || waited >= patience && !has_room() {
                return false;
            }
            self.changed.wait_for(state, ROOM_CHECK);
        }
        true
    }

    fn has_room(&self, timeout: Option<&Timespec>) -> bool {
        poll(&mut [PollFd::new(&self.file, PollFlags::OUT)], timeout) != Ok(0)
    }

    fn run(&self, loss_note: fn(u64) -> String) {
        let mut state = self.state.lock();
        loop {
            let Some((number, line)) = state.queue.pop_front() else {
                self.changed.wait(&mut state);
                continue;
            };
            state.writing = Some((number, Instant::now()));
            if let Err(error) = MutexGuard::unlocked(&mut state, || self.write(&line)) {
                state.last_failure = Some((number, error.kind()));
            }
            state.bytes -= line.len();
            if state.unreported_losses > 0 && state.bytes <= self.max_bytes / 2 {
                let count = mem::take(&mut state.unreported_losses);
                let note = MutexGuard::unlocked(&mut state, || loss_note(count));
                self.push(&mut state, note.into_bytes());
            }
            state.writing = None;
            self.changed.notify_all();
        }
    }

    fn write(&self, mut rest: &[u8]) -> io::Result<()> {
        while !rest.is_empty() {
            match (&self.file).write(rest) {
                Ok(0) => return Err(ErrorKind::WriteZero.into()),
                Ok(written) => rest = &rest[written..],
                // Another process that shares the descriptor has made it non-blocking.
                Err(error) if error.kind() == ErrorKind::WouldBlock => _ = self.has_room(None),
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}
