//! Unix support: signals, process groups, file modes and inherited sockets.

#[cfg(target_os = "linux")]
pub mod family;
mod paste;
mod sockets;
mod temp;
mod tty;

use std::ffi::OsString;
use std::fs::{File, OpenOptions};
use std::io;
use std::os::fd::AsFd;
pub use std::os::unix::fs::symlink;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use command_fds::{CommandFdExt, FdMapping};
pub use rustix::process::Signal;
use rustix::process::{self, Pid};
pub use tokio::net::{UnixListener as PipeListener, UnixStream as Pipe};
use tokio::process::Command;
use tokio::signal::unix::{self, SignalKind};

pub use paste::read_pasted;
pub use sockets::SocketFolder;
pub use temp::{SNAP_BROWSER, TempFolder, is_own_folder, make_temp_root, temp_root};
pub use tty::Tty;

/// The signals that ask fillgate to stop. They are caught from the moment that this is made.
pub struct StopSignals([unix::Signal; 3]);

impl StopSignals {
    pub fn catch() -> io::Result<Self> {
        let kinds = [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()];
        let [interrupt, terminate, hangup] = kinds.map(unix::signal);
        Ok(Self([interrupt?, terminate?, hangup?]))
    }

    pub async fn next(&mut self) -> Signal {
        let [interrupt, terminate, hangup] = &mut self.0;
        tokio::select! {
            _ = interrupt.recv() => Signal::INT,
            _ = terminate.recv() => Signal::TERM,
            _ = hangup.recv() => Signal::HUP,
        }
    }
}

/// Disables core dumps, here and in child processes. On Linux it also denies `ptrace` and
/// `/proc/PID/mem` to other processes of the same user.
pub fn keep_memory_private() -> io::Result<()> {
    let none = process::Rlimit { current: Some(0), maximum: Some(0) };
    process::setrlimit(process::Resource::Core, none)?;
    #[cfg(target_os = "linux")]
    process::set_dumpable_behavior(process::DumpableBehavior::NotDumpable)?;
    Ok(())
}

/// Raises the soft limit on descriptors, which is often 1,024, as far as is allowed.
pub fn allow_open_files(count: u64) {
    let mut limit = process::getrlimit(process::Resource::Nofile);
    let wanted = limit.maximum.map_or(count, |maximum| maximum.min(count));
    limit.current = limit.current.map(|current| current.max(wanted));
    let _ = process::setrlimit(process::Resource::Nofile, limit);
}

pub fn is_root() -> bool {
    process::geteuid().is_root()
}

/// Returns whether this process's group is in the terminal's foreground, where Ctrl-C reaches it.
pub fn is_in_foreground() -> bool {
    rustix::termios::tcgetpgrp(io::stdin()).is_ok_and(|group| group == process::getpgrp())
}

pub fn signal(child: u32, signal: Signal) {
    if let Some(child) = Pid::from_raw(child as i32) {
        let _ = process::kill_process(child, signal);
    }
}

pub fn kill_group(leader: u32) {
    if let Some(group) = Pid::from_raw(leader as i32) {
        let _ = process::kill_process_group(group, Signal::KILL);
    }
}

/// Returns whether a process is a running Chrome. Where there is no `/proc`, any process counts.
pub fn is_browser(process: u32) -> bool {
    match std::fs::read(format!("/proc/{process}/cmdline")) {
        Ok(line) => String::from_utf8_lossy(&line).contains("chrom"),
        Err(_) => {
            Pid::from_raw(process as i32).is_some_and(|id| process::test_kill_process(id).is_ok())
        }
    }
}

/// Returns the folders in which Chrome on Linux looks for the user's own certificate authorities.
pub fn trust_folders() -> Vec<PathBuf> {
    let Some(home) = std::env::home_dir() else { return Vec::new() };
    let data = std::env::var_os("XDG_DATA_HOME").map_or(home.join(".local/share"), PathBuf::from);
    vec![home.join(".pki"), data.join("pki")]
}

/// Returns the files in those folders that Chrome reads only if it could write them. A download
/// can't replace one, since that takes a new file in the same folder.
pub fn trust_databases() -> Vec<PathBuf> {
    let files = |folder: PathBuf| ["nssdb/cert9.db", "nssdb/key4.db"].map(|it| folder.join(it));
    trust_folders().into_iter().flat_map(files).collect()
}

/// Returns the folders of `PATH` that only root can write to.
pub fn system_path() -> OsString {
    let is_roots = |folder: &PathBuf| {
        folder.is_absolute()
            && folder.metadata().is_ok_and(|it| it.uid() == 0 && it.mode() & 0o002 == 0)
    };
    let all = std::env::var_os("PATH").unwrap_or_default();
    std::env::join_paths(std::env::split_paths(&all).filter(is_roots)).unwrap_or_default()
}

/// Writes a script, and returns whether it can be run, which a `noexec` mount forbids.
pub fn write_script(path: &Path, text: &str) -> io::Result<bool> {
    let mut file = OpenOptions::new().write(true).create_new(true).mode(0o700).open(path)?;
    io::Write::write_all(&mut file, text.as_bytes())?;
    Ok(rustix::fs::access(path, rustix::fs::Access::EXEC_OK).is_ok())
}

/// Returns whether a process was started with this argument, or false where there is no `/proc`.
pub fn has_argument(process: u32, argument: &str) -> bool {
    let line = std::fs::read(format!("/proc/{process}/cmdline")).unwrap_or_default();
    // Chrome rewrites its arguments, with spaces between them.
    let line = format!("{} ", String::from_utf8_lossy(&line).replace('\0', " "));
    line.contains(&format!(" {argument} "))
}

/// Returns an exit status as a shell reports it.
pub fn exit_code(status: ExitStatus) -> u8 {
    status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8
}

/// Returns a standard stream as a file, without the standard library's buffering.
pub fn as_file(stream: impl AsFd) -> io::Result<File> {
    stream.as_fd().try_clone_to_owned().map(File::from)
}

pub fn may_write(path: &Path) -> bool {
    rustix::fs::access(path, rustix::fs::Access::WRITE_OK).is_ok()
}

/// Returns whether any user can read a file.
pub fn is_public(path: &Path) -> bool {
    rustix::fs::stat(path).is_ok_and(|found| found.st_mode & 0o004 != 0)
}

/// Returns whether a browser could open a window.
pub fn has_display() -> bool {
    let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    cfg!(target_os = "macos") || is_set("DISPLAY") || is_set("WAYLAND_DISPLAY")
}

pub fn make_private_folder(path: &Path) -> io::Result<()> {
    std::fs::DirBuilder::new().recursive(true).mode(0o700).create(path)
}

pub fn append_privately(path: &Path) -> io::Result<File> {
    OpenOptions::new().read(true).append(true).create(true).mode(0o600).open(path)
}

/// Gives a browser the descriptors 3 and 4 that `--remote-debugging-pipe` uses, and a process
/// group of its own, so that Ctrl-C reaches fillgate alone. Returns our ends: write, then read.
pub fn wire_browser(command: &mut Command) -> io::Result<(Pipe, Pipe)> {
    let mut mappings = Vec::new();
    let mut connect = |child_fd| {
        let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
        mappings.push(FdMapping { parent_fd: theirs.into(), child_fd });
        ours.set_nonblocking(true)?;
        Pipe::from_std(ours)
    };
    let ends = (connect(3)?, connect(4)?);
    command.process_group(0).fd_mappings(mappings).map_err(io::Error::other)?;
    Ok(ends)
}
