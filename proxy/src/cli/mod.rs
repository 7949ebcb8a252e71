//! The command line. The exit status is 0 for success, 1 for failure and 2 for misuse.

mod agents;
mod approve;
pub mod approver;
mod audit;
mod cdp_client;
mod completions;
mod console;
pub mod demo;
pub mod doctor;
pub mod fleet;
mod import;
pub mod key;
pub mod logs;
pub mod mcp;
mod passwords;
mod relay;
mod run;
mod scrub;
mod serve;
mod sources;
mod vault;
mod wizard;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::error::ErrorKind;
use clap::{CommandFactory, Parser, Subcommand};
use fillgate_vault::{Home, Vault};
use tracing::Level;

pub use serve::address;

/// Lets browser agents fill in secrets that they never see.
#[derive(Parser)]
#[command(name = "fillgate", version, after_help = "Example:\n  fillgate demo")]
struct Cli {
    /// Use a separate vault, token and log
    #[arg(long, global = true, value_name = "NAME")]
    profile: Option<String>,
    #[command(flatten)]
    placement: fleet::Placement,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the proxy, and print its endpoint
    #[command(after_help = "Example:\n  fillgate serve --headless -- --lang=de")]
    Serve(serve::Serve),
    /// Run one confined agent, and guard the browsers that it launches or finds at CDP_URL
    #[command(after_help = "Example:\n  fillgate run --headless -- node agent.js")]
    Run(run::Run),
    /// Show a sign-in and two refusals, on a built-in site and a throw-away vault
    #[command(after_help = "Example:\n  fillgate demo")]
    Demo(demo::Demo),
    /// Add, list, edit and remove logins, cards and addresses
    #[command(subcommand, after_help = "Example:\n  fillgate vault add")]
    Vault(vault::Command),
    /// Add, list, edit and remove named agents, each with its own items, token and browser
    #[command(subcommand, after_help = "Example:\n  fillgate agent add invoices --items bank,shop")]
    Agent(agents::Command),
    /// Answer the running proxy's questions on this terminal
    #[command(after_help = "Example:\n  fillgate approve --wait")]
    Approve(approve::Approve),
    /// Open the running proxy's web page: prompts, items, activity and recordings
    #[command(after_help = "Example:\n  fillgate console --wait")]
    Console(console::Open),
    /// List the fills and refusals
    #[command(after_help = "Example:\n  fillgate audit --json")]
    Audit(audit::Show),
    /// Mask the vault's secrets in a log
    #[command(after_help = "Example:\n  fillgate scrub protocol.log > clean.log")]
    Scrub(scrub::Scrub),
    /// Offer the vault to an agent as MCP tools, on stdin and stdout
    #[command(after_help = mcp::HELP)]
    Mcp(mcp::Mcp),
    /// Check the state folder, key, config, port, browser and managers, and change nothing
    #[command(after_help = doctor::HELP)]
    Doctor(serve::Serve),
    /// Print a script that makes a shell complete fillgate's commands
    #[command(after_help = completions::HELP)]
    Completions(completions::Completions),
}

pub fn run() -> Result<ExitCode> {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let copied = || crate::browser::SiteData::copy_if_asked(&arguments).map(Ok);
    if let Some(outcome) = relay::run_if_asked(&arguments).or_else(copied) {
        return outcome;
    }
    crate::os::unix::keep_memory_private().context("can't turn off core dumps and tracing")?;
    let Cli { profile, placement, command } = Cli::parse();
    let prints_own_report = matches!(command, Command::Demo(_) | Command::Doctor(_));
    let level = if prints_own_report { Level::ERROR } else { Level::INFO };
    crate::os::logging::init(level, placement.log_format);
    if matches!(command, Command::Serve(_) | Command::Run(_)) {
        crate::os::stderr::stop_blocking().context("can't prepare stderr")?;
    }
    let mounted_key = std::env::var_os("FILLGATE_KEY_FILE").filter(|path| !path.is_empty());
    // An error here fails only the commands that need a state folder.
    let home = Home::locate(profile.as_deref()).map(|home| placement.apply_to(home));
    if !matches!(command, Command::Mcp(_) | Command::Completions(_)) {
        ensure!(
            !home.as_ref().is_ok_and(|home| crate::os::confine::is_hidden(home.folder())),
            "the state folder is closed, as it is to an agent under `fillgate run`"
        );
    }
    let vault = |home| Vault::new(home).with_mounted_key(mounted_key.map(Into::into));
    let is_listing = matches!(
        command,
        Command::Vault(_)
            | Command::Agent(agents::Command::List(_))
            | Command::Audit(_)
            | Command::Scrub(_)
            | Command::Completions(_)
    );
    let outcome = match command {
        Command::Serve(serve) => block_on(serve.run(key::unlocked(vault(home?))?)),
        Command::Run(run) => run.run(key::unlocked(vault(home?))?),
        Command::Agent(command) => {
            command.run(&key::unlocked(vault(home?))?).map(|()| ExitCode::SUCCESS)
        }
        Command::Demo(demo) => block_on(demo.run()),
        Command::Vault(command) => command.run(vault(home?)).map(|()| ExitCode::SUCCESS),
        Command::Approve(approve) => block_on(approve.run(home?)),
        Command::Console(console) => block_on(console.run(home?)),
        Command::Audit(show) => show.run(home?).map(|()| ExitCode::SUCCESS),
        Command::Scrub(scrub) => scrub.run(&key::unlocked(vault(home?))?),
        Command::Mcp(mcp) => block_on(mcp.run(home, profile.is_some())),
        Command::Doctor(serve) => block_on(doctor::run(serve.into_settings(vault(home?)))),
        Command::Completions(completions) => completions.run().map(|()| ExitCode::SUCCESS),
    };
    // A reader such as `head` may stop early.
    outcome.or_else(|error| match error.downcast_ref::<io::Error>().map(io::Error::kind) {
        Some(io::ErrorKind::BrokenPipe) if is_listing => Ok(ExitCode::SUCCESS),
        _ => Err(error),
    })
}

/// Runs `work` on one thread, so that a message crosses the proxy without waking another thread.
fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(work);
    runtime.block_on(crate::os::threads::finish_writes());
    runtime.shutdown_background();
    outcome
}

/// Ends the process as clap does for a bad argument.
pub fn misuse(message: &str) -> ! {
    Cli::command().error(ErrorKind::ValueValidation, message).exit()
}

/// Prints a line. Unlike `println!`, it does not panic on a closed stdout.
pub fn print_line(line: impl std::fmt::Display) -> io::Result<()> {
    writeln!(io::stdout(), "{line}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_has_an_example() {
        let mut commands = vec![Cli::command()];
        commands[0].clone().debug_assert();
        while let Some(command) = commands.pop() {
            let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
            assert!(help.contains("fillgate "), "{}", command.get_name());
            commands.extend(command.get_subcommands().cloned());
        }
    }
}
