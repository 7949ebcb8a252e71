//! `fillgate run`: the proxy for the life of one agent.

use std::ffi::OsString;
use std::process::{ExitCode, ExitStatus};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use clap::Args;
use fillgate_rules::Scope;
use fillgate_vault::Vault;
use futures_util::future::OptionFuture;
use tokio::time::timeout;

use super::serve::Options;
use super::{agents, block_on};
use crate::os::confine::Mechanism;
use crate::os::env::ChildEnv;
use crate::os::unix::{self, Signal, StopSignals};
use crate::server::control::enclosing;
use crate::server::launcher::Launcher;
use crate::server::{Audience, Server, Settings};

/// An agent gets this long to exit after SIGTERM or SIGHUP.
const GRACE: Duration = Duration::from_secs(10);
/// An agent with a scope gets a token for its run, and must have no way in with any other.
const OWN_TOKENS: [&str; 2] = ["no_token", "token_file"];

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    options: Options,
    /// Give the agent only these items, by name or handle, separated by commas [default: all]
    #[arg(long, value_name = "ITEMS", value_delimiter = ',', conflicts_with_all = OWN_TOKENS)]
    items: Option<Vec<String>>,
    /// Run as this named agent, with its items, sites and profile
    #[arg(long, value_name = "NAME", conflicts_with = "items", conflicts_with_all = OWN_TOKENS)]
    agent: Option<String>,
    /// Let the agent reach fillgate's files, and so the vault's key
    #[arg(long)]
    no_confine: bool,
    /// Let the agent launch browsers that fillgate does not see; it then guards only CDP_URL's
    #[arg(long)]
    no_launch_guard: bool,
    /// A flag for each browser that is launched; may be repeated
    #[arg(long = "browser-arg", value_name = "FLAG", allow_hyphen_values = true)]
    browser_arguments: Vec<String>,
    /// The agent and its arguments
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

impl Run {
    pub fn run(self, vault: Vault) -> Result<ExitCode> {
        let audience = match (&self.items, &self.agent) {
            (Some(items), _) => Audience::Items(Scope::of(agents::handles_of(&vault, items)?)),
            (_, Some(name)) => Audience::Agent(vault.agents()?.find(name)?.id.clone()),
            (None, None) => Audience::Default,
        };
        block_on(self.run_for(vault, audience))
    }

    async fn run_for(self, vault: Vault, audience: Audience) -> Result<ExitCode> {
        let settings = self.options.into_settings(vault, 0, self.browser_arguments);
        let confinement = OptionFuture::from((!self.no_confine).then(Mechanism::detect)).await;
        let confinement = confinement.transpose().map_err(|why| {
            anyhow!(
                "the agent can't be kept from fillgate's files on this system ({why}); run it as \
                 another user beside `fillgate serve`, or accept that with --no-confine"
            )
        })?;
        let settings = Settings { audience, confinement, is_lazy: true, ..settings };
        let mut signals = StopSignals::catch()?;
        let server = tokio::select! {
            server = Server::start(settings) => server?,
            _ = signals.next() => return Ok(ExitCode::FAILURE),
        };
        let launcher = (!self.no_launch_guard).then(|| Launcher::open(&server));
        let mut launcher = launcher.transpose().context("can't prepare for launch()")?;
        let status = tokio::select! {
            biased;
            never = enclosing::offer(&server.endpoint) => match never {},
            status = supervise(&self.command, &server, &mut launcher, &mut signals) => status,
        };
        tokio::join!(server.stop(), OptionFuture::from(launcher.map(Launcher::stop)));
        Ok(unix::exit_code(status?).into())
    }
}

async fn supervise(
    words: &[OsString],
    server: &Server,
    launcher: &mut Option<Launcher>,
    signals: &mut StopSignals,
) -> Result<ExitStatus> {
    let substitutes = launcher.iter().flat_map(Launcher::substitutes).collect();
    let env = ChildEnv { substitutes, ..server.child_env.clone() };
    let mut command = env.command(&words[0], launcher.as_ref().map(Launcher::folder));
    command.envs(launcher.iter().flat_map(Launcher::variables));
    let replaced = server.child_env.confinement.as_ref().map(|it| it.replaced());
    let mut replaced = std::pin::pin!(OptionFuture::from(replaced));
    command.args(&words[1..]).env("CDP_URL", &server.endpoint).kill_on_drop(true);
    let mut agent =
        command.spawn().with_context(|| format!("can't start {}", words[0].display()))?;
    let (id, mut has_browser) = (agent.id().unwrap_or_default(), true);
    loop {
        let signal = tokio::select! {
            status = agent.wait() => return Ok(status?),
            Some(()) = OptionFuture::from(launcher.as_mut().map(|it| it.accept(id))) => continue,
            () = server.browser_gone(), if has_browser => {
                tracing::error!("the browser has gone");
                has_browser = false;
                continue;
            }
            Some(path) = &mut replaced, if server.child_env.confinement.is_some() => {
                agent.kill().await?;
                bail!("{} was replaced, and the new one is not hidden, so the agent was stopped", path.display());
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
