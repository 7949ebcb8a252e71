//! The process that confines itself, and then becomes the agent or the browser.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};
use clap::Parser;
use procfs::process::{FDTarget, Process};
use rustix::thread::{self, CapabilitySet};

use super::paths::Plan;
use super::{HELPER, Mechanism, landlock, mounts};
use crate::os::terminal;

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

#[derive(Parser)]
struct Request {
    mechanism: Mechanism,
    #[arg(long)]
    hide: Vec<PathBuf>,
    #[arg(long)]
    open: Option<PathBuf>,
    #[arg(long)]
    read_only: Vec<PathBuf>,
    #[arg(long)]
    writable: Vec<PathBuf>,
    /// Each three paths are a program, its script and its view.
    #[arg(long, num_args = 3)]
    substitute: Vec<PathBuf>,
    /// With no command, the helper only tries the mechanism.
    #[arg(last = true)]
    command: Vec<OsString>,
}

/// Acts as the helper if this process was started as one. It must come before any thread.
pub fn run_if_asked() -> Option<ExitCode> {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    if *arguments.first()? != HELPER {
        return None;
    }
    let request = Request::parse_from(arguments);
    let Err(error) = run(&request) else { return Some(ExitCode::SUCCESS) };
    let lead = if request.command.is_empty() { "" } else { "fillgate: " };
    eprintln!("{lead}{}", terminal::plain(&format!("{error:#}")));
    Some(ExitCode::FAILURE)
}

fn run(request: &Request) -> Result<()> {
    let plan = Plan::new(&request.hide, request.open.as_deref(), &request.read_only)?;
    let writable = request.writable.iter().filter_map(|file| file.canonicalize().ok());
    let plan = Plan { writable: writable.filter(|file| !plan.hides(file)).collect(), ..plan };
    let Some((program, arguments)) = request.command.split_first() else {
        // The trial covers a folder that each system has.
        return confine(request.mechanism, &Plan { hidden: vec!["/etc".into()], ..plan }, &[]);
    };
    close_inherited(&plan)?;
    confine(request.mechanism, &plan, request.substitute.as_chunks().0)
        .context("can't confine the child")?;
    let error = Command::new(program).args(arguments).exec();
    Err(error).with_context(|| format!("can't start {}", program.display()))
}

fn confine(mechanism: Mechanism, plan: &Plan, substitutes: &[[PathBuf; 3]]) -> Result<()> {
    let is_root = crate::os::unix::is_root();
    match mechanism {
        Mechanism::Namespace => {
            mounts::hide(plan, is_root).context("no mount namespace")?;
            mounts::substitute(substitutes)?;
        }
        Mechanism::Landlock => landlock::hide(plan).context("no Landlock")?,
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

/// Closes descriptors that lead to a hidden file, such as the key in `3<vault.key`.
fn close_inherited(plan: &Plan) -> Result<()> {
    let open: Vec<_> = Process::myself()?.fd()?.flatten().collect();
    for descriptor in open.iter().filter(|it| it.fd == 0 || it.fd > 2) {
        if matches!(&descriptor.target, FDTarget::Path(path) if plan.hides(path)) {
            match descriptor.fd {
                0 => rustix::stdio::dup2_stdin(std::fs::File::open("/dev/null")?)?,
                number => nix::unistd::close(number)?,
            }
        }
    }
    Ok(())
}
