//! The helper's steps on macOS.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::os::fd::RawFd;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use super::paths::Plan;
use super::{Mechanism, seatbelt};

pub const MECHANISMS: [Mechanism; 1] = [Mechanism::Seatbelt];

pub fn own_program() -> PathBuf {
    std::env::current_exe().unwrap_or_default()
}

/// The sandbox judges a file by its one real path.
pub fn alias_finder() -> Result<impl Fn(PathBuf) -> Vec<PathBuf>> {
    Ok(|real| vec![real])
}

/// Checks that a profile is accepted, and also that it hides what it should.
pub fn try_out(mechanism: Mechanism, plan: &Plan) -> Result<()> {
    let can_list = |folder: &OsStr| {
        let mut list = enter(mechanism, plan, &[], "/bin/ls".as_ref())?;
        let status = list.arg(folder).stdout(Stdio::null()).stderr(Stdio::null()).status();
        status.map(|it| it.success()).context("sandbox-exec can't be started")
    };
    ensure!(can_list("/bin".as_ref())?, "sandbox-exec starts nothing here, as in another sandbox");
    for folder in &plan.hidden {
        ensure!(!can_list(folder.as_os_str())?, "sandbox-exec hides nothing here");
    }
    Ok(())
}

/// Returns the command that runs `program` confined.
pub fn enter(_: Mechanism, plan: &Plan, _: &[[PathBuf; 3]], program: &OsStr) -> Result<Command> {
    let mut command = Command::new(seatbelt::PROGRAM);
    command.args(seatbelt::arguments(plan)).arg(program);
    Ok(command)
}

pub fn open_files() -> Result<Vec<(RawFd, PathBuf)>> {
    let open = fs::read_dir("/dev/fd")?.flatten().filter_map(|entry| {
        // Opening such an entry duplicates its descriptor.
        let path = rustix::fs::getpath(File::open(entry.path()).ok()?).ok()?;
        let number = entry.file_name().to_str()?.parse().ok()?;
        Some((number, OsString::from_vec(path.into_bytes()).into()))
    });
    Ok(open.collect())
}
