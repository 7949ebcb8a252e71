//! `fillgate run`: the proxy for the life of one agent.

use std::ffi::OsString;
use std::process::{ExitCode, ExitStatus};
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Args;
use fillgate_vault::Vault;
use tokio::process::Command;
use tokio::time::timeout;

use super::serve::Options;
use crate::os::unix::{self, Signal, StopSignals};
use crate::server::Server;

/// An agent gets this long to exit after SIGTERM or SIGHUP.
const GRACE: Duration = Duration::from_secs(10);

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    options: Options,
    /// A flag for the browser that is launched; may be repeated
    #[arg(long = "browser-arg", value_name = "FLAG", allow_hyphen_values = true)]
    browser_arguments: Vec<String>,
    /// The agent and its arguments
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

impl Run {
    pub async fn run(self, vault: Vault) -> Result<ExitCode> {
        let settings = self.options.into_settings(vault, 0, self.browser_arguments);
        let mut signals = StopSignals::catch()?;
        let server = tokio::select! {
            server = Server::start(settings) => server?,
            _ = signals.next() => return Ok(ExitCode::FAILURE),
        };
        let status = supervise(&self.command, &server, &mut signals).await;
        server.stop().await;
        Ok(unix::exit_code(status?).into())
    }
}

async fn supervise(
    words: &[OsString],
    server: &Server,
    signals: &mut StopSignals,
) -> Result<ExitStatus> {
    let mut command = Command::new(&words[0]);
    server.child_env.apply_to(&mut command);
    command.args(&words[1..]).env("CDP_URL", &server.endpoint).kill_on_drop(true);
    let mut agent =
        command.spawn().with_context(|| format!("can't start {}", words[0].display()))?;
    let mut has_browser = true;
    loop {
        let signal = tokio::select! {
            status = agent.wait() => return Ok(status?),
            () = server.browser_gone(), if has_browser => {
                tracing::error!("the browser has gone");
                has_browser = false;
                continue;
            }
            signal = signals.next() => signal,
        };
        // The terminal has sent Ctrl-C to the agent too, and an agent may choose to carry on.
        if let Some(id) = agent.id().filter(|_| signal != Signal::INT || !unix::is_in_foreground())
        {
            unix::signal(id, signal);
        }
        if signal != Signal::INT && timeout(GRACE, agent.wait()).await.is_err() {
            agent.kill().await?;
        }
    }
}
