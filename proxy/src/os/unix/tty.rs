//! A terminal whose reads can be cancelled, which no prompt library offers.

use std::io::{self, IsTerminal, Write};
use std::os::fd::OwnedFd;
use std::time::Duration;

use fillgate_rules::Secret;
use rustix::fs::{Mode, OFlags};
use rustix::termios::{self, LocalModes, OptionalActions, QueueSelector};
use tokio::net::unix::pipe::Receiver;
use zeroize::Zeroizing;

use crate::os::stderr::{self, Stderr};

/// The kernel's limit on a line that is being edited.
const MAX_LINE_BYTES: usize = 4096;
const SHOWN_CHECK: Duration = Duration::from_millis(20);

/// A person does not notice this delay after a line.
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// macOS can't watch `/dev/tty`. There is then no watch, and the terminal is polled.
pub struct Tty(OwnedFd, Option<Receiver>);

impl Tty {
    /// Returns `None` unless both stdin and stderr are a terminal.
    pub fn open() -> Option<Self> {
        let name = termios::ttyname(io::stdin(), Vec::new())
            .ok()
            .filter(|_| io::stderr().is_terminal())?;
        // The device is reopened, since making stdin non-blocking would affect the shell too.
        let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
        let open = |path| rustix::fs::open(path, flags, Mode::empty());
        // After `sudo -u` the device is another user's, and only this alias opens it.
        let file = open(&*name).or_else(|_| open(c"/dev/tty")).ok()?;
        let watch = Receiver::from_owned_fd_unchecked(file.try_clone().ok()?);
        Some(Self(file, watch.ok()))
    }

    pub fn say(&self, text: &str) -> io::Result<()> {
        Stderr.write_all(text.as_bytes())
    }

    /// Waits until a stopped terminal has shown all that was said. Returns whether it had to wait.
    pub async fn until_shown(&self) -> bool {
        let was_behind = stderr::is_behind();
        while stderr::is_behind() {
            tokio::time::sleep(SHOWN_CHECK).await;
        }
        was_behind
    }

    /// Discards what was typed before a question appeared, since that can't be its answer. Returns
    /// whether the input ended in the middle of a line, in which case more may be coming.
    pub fn discard_input(&self) -> io::Result<bool> {
        if !super::is_in_foreground() {
            return Ok(termios::tcflush(&self.0, QueueSelector::IFlush).map(|()| false)?);
        }
        // An unfinished line can be read only while the terminal's line editing is off.
        let modes = termios::tcgetattr(&self.0)?;
        let mut unedited = modes.clone();
        unedited.local_modes.remove(LocalModes::ICANON);
        termios::tcsetattr(&self.0, OptionalActions::Now, &unedited)?;
        let mut bytes = Zeroizing::new([0; MAX_LINE_BYTES]);
        let length = rustix::io::read(&self.0, &mut bytes[..]).unwrap_or(0);
        termios::tcsetattr(&self.0, OptionalActions::Now, &modes)?;
        termios::tcflush(&self.0, QueueSelector::IFlush)?;
        Ok(bytes[..length].last().is_some_and(|last| *last != b'\n'))
    }

    /// Turns the echo off until the next [`Self::line`].
    pub fn hide_input(&self) -> io::Result<()> {
        self.set_echo(false)
    }

    pub async fn line(&self, prompt: &str) -> io::Result<Secret> {
        self.set_echo(true)?;
        self.say(prompt)?;
        self.read_line().await
    }

    /// Reads a line without echo. If the read is cancelled the echo stays off, since the rest of a
    /// password may still be coming.
    pub async fn hidden_line(&self, prompt: &str) -> io::Result<Secret> {
        let line = self.ignored_line(prompt).await;
        self.set_echo(true).and(line)
    }

    /// Reads a line without echo and leaves the echo off, since the next may be a password too.
    pub async fn ignored_line(&self, prompt: &str) -> io::Result<Secret> {
        self.set_echo(false)?;
        self.say(prompt)?;
        let line = self.read_line().await;
        self.say("\n").and(line)
    }

    async fn read_line(&self) -> io::Result<Secret> {
        let mut bytes = Zeroizing::new([0; MAX_LINE_BYTES]);
        let length = loop {
            let read = match &self.1 {
                Some(watch) => watch.readable().await.and_then(|()| watch.try_read(&mut *bytes)),
                None => self.poll(&mut *bytes).await,
            };
            match read {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                read => break read?,
            }
        };
        let line = bytes[..length].strip_suffix(b"\n").ok_or(io::ErrorKind::UnexpectedEof)?;
        Ok(Secret::new(String::from_utf8_lossy(line)))
    }

    async fn poll(&self, bytes: &mut [u8]) -> io::Result<usize> {
        tokio::time::sleep(POLL_INTERVAL).await;
        // A read in the background would stop the process.
        match super::is_in_foreground() {
            true => Ok(rustix::io::read(&self.0, bytes)?),
            false => Err(io::ErrorKind::WouldBlock.into()),
        }
    }

    fn set_echo(&self, echo: bool) -> io::Result<()> {
        let mut modes = termios::tcgetattr(&self.0)?;
        if modes.local_modes.contains(LocalModes::ECHO) != echo && super::is_in_foreground() {
            modes.local_modes.set(LocalModes::ECHO, echo);
            // `OptionalActions::Flush` would wait for the output of a stopped terminal.
            termios::tcsetattr(&self.0, OptionalActions::Now, &modes)?;
            termios::tcflush(&self.0, QueueSelector::IFlush)?;
        }
        Ok(())
    }
}

impl Drop for Tty {
    fn drop(&mut self) {
        let _ = self.set_echo(true);
    }
}
