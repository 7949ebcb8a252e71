//! The process that confines itself, and then becomes the agent or the browser.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Parser;

use super::paths::Plan;
use super::{HELPER, Mechanism, platform};
use crate::os::terminal;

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
        let hidden = vec![Path::new("/etc").canonicalize()?];
        return platform::try_out(request.mechanism, &Plan { hidden, ..plan });
    };
    close_inherited(&plan)?;
    let command =
        platform::enter(request.mechanism, &plan, request.substitute.as_chunks().0, program);
    let error = command.context("can't confine the child")?.args(arguments).exec();
    Err(error).with_context(|| format!("can't start {}", program.display()))
}

/// Closes descriptors that lead to a hidden file, such as the key in `3<vault.key`.
fn close_inherited(plan: &Plan) -> Result<()> {
    for (descriptor, _) in platform::open_files()?.into_iter().filter(|it| plan.hides(&it.1)) {
        match descriptor {
            0 => rustix::stdio::dup2_stdin(std::fs::File::open("/dev/null")?)?,
            1 | 2 => {}
            number => nix::unistd::close(number)?,
        }
    }
    Ok(())
}
