//! `fillgate doctor`, which checks what `serve` needs and writes nothing to the state folder.

mod browser;
mod files;
mod managers;
mod port;
mod runtime;
mod state;

use std::fmt::{self, Display};
use std::process::ExitCode;

use anyhow::Result;

use super::print_line;
use crate::browser::Source;
use crate::os::confine::Mechanism;
use crate::os::terminal;
use crate::os::unix::StopSignals;
use crate::server::Settings;
use crate::services::config::Config;

pub const HELP: &str = "\
Give it the options that you give `serve`. It exits with 1 if a check fails.

Examples:
  fillgate doctor
  fillgate doctor --upstream http://127.0.0.1:9222";

/// The result of a check. Each problem comes with its fix.
enum Finding {
    Fine(String),
    Skipped(String),
    Warning { what: String, fix: String },
    Failure { what: String, fix: String },
}

#[derive(Default)]
struct Report {
    warnings: usize,
    failures: usize,
}

pub async fn run(settings: Settings) -> Result<ExitCode> {
    let mut signals = StopSignals::catch()?;
    let mut report = Report::default();
    tokio::select! {
        outcome = examine(settings, &mut report) => outcome?,
        _ = signals.next() => return Ok(ExitCode::FAILURE),
    }
    print_line(format_args!("\n{report}"))?;
    Ok(if report.failures == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

async fn examine(settings: Settings, report: &mut Report) -> Result<()> {
    let (vault, home) = (&settings.vault, settings.vault.home());
    let is_readable = report.add("folder", state::folder(home))?;
    let (finding, config) = state::config(home);
    report.add("config", finding)?;
    let unread = || Finding::skipped("the state folder comes first");
    let has_key = report.add("key", if is_readable { state::key(vault) } else { unread() })?;
    let locked = || Finding::skipped("it needs the key");
    let is_open = report.add("vault", if has_key { state::vault(vault) } else { locked() })?;
    report.add("agents", if has_key { state::agents(vault) } else { locked() })?;
    if settings.require_token {
        let given = settings.fleet.token_file.as_deref();
        report.add("token", if is_readable { state::token(home, given) } else { unread() })?;
    }
    report.add("audit", state::audit(home))?;
    let is_upstream = matches!(settings.source, Source::Upstream(_));
    let has_runtime = match runtime::folder(home, is_upstream) {
        Some(finding) => report.add("runtime", finding)?,
        None => true,
    };
    if is_upstream {
        let unread = || Finding::skipped("it needs the key and the runtime folder");
        report.add(
            "armed",
            if has_key && has_runtime { runtime::release_log(vault) } else { unread() },
        )?;
    }
    examine_files(&settings, report)?;
    examine_ports(&settings, config.as_ref(), report).await?;
    report.add("confine", confinement().await)?;
    for finding in browser::check(settings.source).await {
        report.add("browser", finding)?;
    }
    let findings = match config.filter(|_| is_open) {
        Some(config) => managers::check(vault, &config).await,
        // Only the config and the vault say whether a manager's program may be run.
        None => vec![Finding::skipped("they need the config and the vault")],
    };
    for finding in findings {
        report.add("managers", finding)?;
    }
    Ok(())
}

/// Only `run` needs a mechanism, so the lack of one is no failure.
async fn confinement() -> Finding {
    match Mechanism::detect().await {
        Ok(Mechanism::Namespace) => Finding::fine("`run` confines its agent in a mount namespace"),
        Ok(Mechanism::Seatbelt) => Finding::fine("`run` confines its agent with sandbox-exec"),
        Ok(Mechanism::Landlock) => Finding::warning(
            "`run` confines its agent with Landlock, so the agent can make no new file directly in \
             a folder above the state folder or fillgate's binary",
            "allow unprivileged user namespaces, or keep both outside the agent's folders",
        ),
        Err(why) => Finding::warning(
            format_args!("`run` can't confine an agent here: {why}"),
            "run the agent as another user beside `serve`, or give `run` --no-confine",
        ),
    }
}

fn examine_files(settings: &Settings, report: &mut Report) -> Result<()> {
    let (home, fleet) = (settings.vault.home(), &settings.fleet);
    if let Some((chain, key)) = fleet.tls.clone() {
        report.add("tls", files::tls(chain, key))?;
    }
    if let Some(path) = &settings.traffic_log {
        let runtime = home.runtime().ok().filter(|runtime| runtime.folder() != home.folder());
        let saves_token =
            settings.require_token && fleet.token_file.is_none() && !home.is_read_only();
        let made = runtime.iter().chain(saves_token.then_some(home));
        let made: Vec<_> = made.map(|home| home.folder().to_owned()).collect();
        report.add("traffic", files::traffic_log(path, &made))?;
    }
    Ok(())
}

async fn examine_ports(
    settings: &Settings,
    config: Option<&Config>,
    report: &mut Report,
) -> Result<()> {
    let mut ports = port::Ports::default();
    report.add("port", ports.endpoint(settings.vault.home(), settings.listen).await)?;
    if let Some(address) = settings.fleet.monitor {
        report.add("monitor", ports.monitor(address).await)?;
    }
    let console = config.map(|config| &config.console).filter(|console| console.enabled);
    if let Some(port) = console.and_then(|console| console.fixed_port()) {
        report.add("console", ports.console(port).await)?;
    }
    Ok(())
}

impl Finding {
    fn fine(what: impl Display) -> Self {
        Self::Fine(what.to_string())
    }

    fn skipped(why: impl Display) -> Self {
        Self::Skipped(why.to_string())
    }

    fn warning(what: impl Display, fix: impl Display) -> Self {
        Self::Warning { what: format!("{what:#}"), fix: fix.to_string() }
    }

    fn failure(what: impl Display, fix: impl Display) -> Self {
        Self::Failure { what: format!("{what:#}"), fix: fix.to_string() }
    }
}

impl Report {
    /// Prints a finding at once, since a later check may be slow. Returns whether the checks that
    /// depend on this one can run.
    fn add(&mut self, check: &str, finding: Finding) -> Result<bool> {
        let (mark, text) = match &finding {
            Finding::Fine(what) => ("ok", what.clone()),
            Finding::Skipped(why) => ("skip", why.clone()),
            Finding::Warning { what, fix } => {
                self.warnings += 1;
                ("warn", format!("{}\nfix: {fix}", what.trim_end()))
            }
            Finding::Failure { what, fix } => {
                self.failures += 1;
                ("FAIL", format!("{}\nfix: {fix}", what.trim_end()))
            }
        };
        let head = format!("{mark:<6}{check:<10}");
        let text = terminal::lines(&text).replace('\n', &format!("\n{}", " ".repeat(head.len())));
        print_line(head + &text)?;
        Ok(matches!(finding, Finding::Fine(_) | Finding::Warning { .. }))
    }
}

impl Display for Report {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (failures, warnings) =
            (count(self.failures, "failure"), count(self.warnings, "warning"));
        write!(formatter, "{failures}, {warnings}.")
    }
}

fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
