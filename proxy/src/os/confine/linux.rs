//! The helper's steps on Linux.

use std::ffi::OsStr;
use std::os::fd::RawFd;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, bail};
use procfs::process::{FDTarget, Process};
use rustix::thread::{self, CapabilitySet};

pub use super::aliases::finder as alias_finder;
use super::paths::Plan;
use super::{Mechanism, landlock, mounts};

/// The best comes first.
pub const MECHANISMS: [Mechanism; 2] = [Mechanism::Namespace, Mechanism::Landlock];

/// Root keeps its power over files, users and ports. Each other capability could undo the
/// confinement or go round it, by a mount, a device, a file handle or another process's memory.
const KEPT: CapabilitySet = CapabilitySet::CHOWN
    .union(CapabilitySet::DAC_OVERRIDE)
    .union(CapabilitySet::FOWNER)
    .union(CapabilitySet::FSETID)
    .union(CapabilitySet::KILL)
    .union(CapabilitySet::SETGID)
    .union(CapabilitySet::SETUID)
    .union(CapabilitySet::SETPCAP)
    .union(CapabilitySet::SETFCAP)
    .union(CapabilitySet::NET_BIND_SERVICE)
    .union(CapabilitySet::NET_RAW)
    .union(CapabilitySet::SYS_CHROOT)
    .union(CapabilitySet::AUDIT_WRITE);

/// The link still leads to this program if its file has been replaced.
pub fn own_program() -> PathBuf {
    "/proc/self/exe".into()
}

pub fn try_out(mechanism: Mechanism, plan: &Plan) -> Result<()> {
    confine(mechanism, plan, &[])
}

/// Confines this process, and returns the command for `program`.
pub fn enter(
    mechanism: Mechanism,
    plan: &Plan,
    substitutes: &[[PathBuf; 3]],
    program: &OsStr,
) -> Result<Command> {
    confine(mechanism, plan, substitutes).map(|()| Command::new(program))
}

pub fn open_files() -> Result<Vec<(RawFd, PathBuf)>> {
    let open = Process::myself()?.fd()?.flatten().filter_map(|it| match it.target {
        FDTarget::Path(path) => Some((it.fd, path)),
        _ => None,
    });
    Ok(open.collect())
}

fn confine(mechanism: Mechanism, plan: &Plan, substitutes: &[[PathBuf; 3]]) -> Result<()> {
    let is_root = crate::os::unix::is_root();
    match mechanism {
        Mechanism::Namespace => {
            mounts::hide(plan, is_root).context("no mount namespace")?;
            mounts::substitute(substitutes)?;
        }
        Mechanism::Landlock => landlock::hide(plan).context("no Landlock")?,
        Mechanism::Seatbelt => bail!("this is not macOS"),
    }
    // A user namespace keeps its members out of `/proc/PID/root` of those outside. Root has none.
    if mechanism == Mechanism::Namespace && is_root {
        landlock::separate_processes()?;
    }
    let mut sets = thread::capabilities(None)?;
    for set in [&mut sets.effective, &mut sets.permitted, &mut sets.inheritable] {
        *set &= KEPT;
    }
    thread::set_capabilities(None, sets)?;
    // Without this, root would get each capability back with the next program.
    Ok(thread::set_no_new_privs(true)?)
}
