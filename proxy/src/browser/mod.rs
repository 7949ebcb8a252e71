//! The browser: launched or attached to, and the one link to it.

mod access;
pub mod cdp;
mod closing;
mod debugger;
pub mod find;
mod flags;
mod gate;
mod handshake;
mod heartbeat;
mod init_scripts;
mod launch;
mod lease;
mod link;
mod profile;
mod routes;
mod site_data;
pub mod socket;
#[cfg(test)]
mod tests;
mod transport;
mod upstream;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use fillgate_rules::fill::attendance::is_headless;
use fillgate_rules::{ContextId, TargetId};
use fillgate_vault::BrowserRun;

pub use access::Access;
use cdp::browser::{Close, GetSystemInfo, GetVersion, Version};
use cdp::target::{GetBrowserContexts, GetOwnTargetInfo};
pub use closing::repeat_close;
pub use debugger::Debugger;
pub use gate::Passage;
pub use heartbeat::keep_alive;
pub use init_scripts::MAX_SCRIPT_BYTES;
use launch::Process;
pub use launch::{ClientLaunch, Launch};
pub use lease::Lease;
pub use link::{CALL_TIMEOUT, CallError, Link, result_of};
pub use profile::{
    is_in_use, kept_profile, remove_leftovers, remove_unkept_profiles, without_password_saving,
};
pub use routes::{Delivery, Recipient, SessionInfo, session_not_found};
pub use site_data::SiteData;
use transport::Transport;
pub use upstream::Upstream;

use crate::os::env::ChildEnv;

const START_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub enum Source {
    Launch(Launch),
    Upstream(Upstream),
}

pub struct Browser {
    pub link: Arc<Link>,
    process: Option<Process>,
}

/// The browser's description of itself.
pub struct BrowserInfo {
    pub version: Version,
    /// A browser that does not say counts as headless.
    pub headless: bool,
    command_line: String,
    /// The default context's id differs for each run of a browser.
    default_context: Option<ContextId>,
    /// Each browser-level session is a target. This one lasts as long as the link.
    pub own_target: Option<TargetId>,
    pub upstream: Option<Upstream>,
    /// The browser was launched on a profile that outlives it.
    keeps_profile: bool,
    /// This is set if a client's library launched the browser, which that client may then close.
    pub by_client: Option<Box<ClientLaunch>>,
}

impl BrowserInfo {
    /// Returns what follows a flag's name on the browser's command line, up to the next flag.
    pub fn flag(&self, name: &str) -> Option<&str> {
        let mut rests = self.command_line.rsplit(" --").filter_map(|flag| flag.strip_prefix(name));
        let rest = rests.find(|rest| rest.is_empty() || rest.starts_with(['=', ' ']))?;
        Some(rest.trim_start_matches('='))
    }

    pub fn profile(&self) -> Option<PathBuf> {
        // The command line has lost its quotes, so a start page may follow the last flag.
        let text = self.flag("user-data-dir")?;
        let cuts = text.rmatch_indices(' ').map(|(at, _)| &text[..at]);
        let existing = [text].into_iter().chain(cuts).find(|path| Path::new(path).is_dir());
        Some(existing.unwrap_or(text).into())
    }

    /// Returns the folders on this machine that may be its profile. A person's everyday browser
    /// names none, and so has a usual one.
    pub fn local_profiles(&self) -> Vec<PathBuf> {
        match self.profile() {
            _ if self.is_remote() => Vec::new(),
            Some(profile) => vec![profile],
            None => find::usual_profiles(),
        }
    }

    /// Returns the known debug ports. With port 0, Chrome writes the real one to the profile.
    pub fn debug_ports(&self) -> Vec<u16> {
        let number = |text: &str| {
            text.split_whitespace().next()?.parse::<u16>().ok().filter(|port| *port != 0)
        };
        let asked = self.flag("remote-debugging-port");
        let file = self
            .profile()
            .filter(|_| asked.is_some())
            .map(|profile| profile.join("DevToolsActivePort"));
        let taken = file.and_then(|file| std::fs::read_to_string(file).ok());
        let reached = self.upstream.as_ref().and_then(Upstream::own_port);
        [asked.and_then(number), taken.as_deref().and_then(number), reached]
            .into_iter()
            .flatten()
            .collect()
    }

    /// Identifies what may still hold a secret after fillgate exits: an upstream or a kept profile.
    pub fn persistent_run(&self) -> Option<BrowserRun> {
        self.run().or_else(|| {
            let profile = self.profile().filter(|_| self.keeps_profile)?;
            let profile = match self.by_client.as_ref().and_then(|it| it.site_data.as_ref()) {
                Some(clients) => clients.folder.clone(),
                None => profile.canonicalize().unwrap_or(profile),
            };
            Some(BrowserRun::of_profile(&profile))
        })
    }

    /// Returns whether the browser is on another machine.
    pub fn is_remote(&self) -> bool {
        self.upstream.as_ref().is_some_and(|upstream| !upstream.is_local())
    }

    /// Returns the context that has a kept profile's storage. Its id is new in each run.
    pub fn kept_context(&self) -> Option<&ContextId> {
        self.default_context.as_ref().filter(|_| self.keeps_profile)
    }

    /// Identifies an upstream's run. A launched browser has none, since it ends with fillgate.
    pub fn run(&self) -> Option<BrowserRun> {
        let upstream = self.upstream.as_ref()?;
        Some(BrowserRun {
            id: self
                .default_context
                .as_ref()
                .map_or_else(|| upstream.address(), ContextId::to_string),
            sole_address: upstream.is_sole_browser().then(|| upstream.address()),
        })
    }
}

impl Browser {
    pub async fn start(source: Source, env: &ChildEnv) -> Result<(Self, BrowserInfo)> {
        let (keeps_profile, by_client) = match &source {
            Source::Launch(launch) => (launch.keeps_profile(), launch.by_client.clone()),
            Source::Upstream(_) => (false, None),
        };
        let (transport, process, upstream) = match source {
            Source::Launch(launch) => {
                launch.spawn(env).await.map(|(pipe, child)| (pipe, Some(child), None))?
            }
            Source::Upstream(upstream) => (upstream.connect().await?, None, Some(upstream)),
        };
        let mut browser = Self { link: Link::open(transport), process };
        let about = tokio::time::timeout(START_TIMEOUT, handshake(&browser.link)).await;
        match (about.unwrap_or(Err(CallError::Timeout)), &mut browser.process) {
            (Ok(about), _) => {
                let headless = about.headless || by_client.as_ref().is_some_and(|it| it.is_unseen);
                Ok((browser, BrowserInfo { upstream, keeps_profile, by_client, headless, ..about }))
            }
            (Err(error), Some(process)) => Err(anyhow!(process.explain_failure(error).await)),
            (Err(error), None) => Err(error).context("the upstream is no browser-level endpoint"),
        }
    }

    /// Closes a browser that fillgate launched. An upstream browser keeps running.
    pub async fn stop(mut self) {
        let Some(process) = self.process.take() else { return self.link.stop().await };
        match self.link.has_hung() {
            true => process.kill(),
            false => self.link.notify(self.link.own_session(), Close {}),
        }
        process.stop().await;
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        self.link.close();
    }
}

async fn handshake(link: &Link) -> Result<BrowserInfo, CallError> {
    let session = link.take_own_session().await?;
    let version = link.call_untimed(session, GetVersion {}).await?;
    let system = link.call(session, GetSystemInfo {}).await.ok();
    let command_line = system.map(|system| system.command_line).filter(|line| !line.is_empty());
    let headless = is_headless(&version.product, &version.user_agent, command_line.as_deref());
    let contexts = link.call(session, GetBrowserContexts {}).await.ok();
    let own = link.call(session, GetOwnTargetInfo {}).await.ok();
    Ok(BrowserInfo {
        own_target: own.map(|own| own.target_info.target_id),
        version,
        headless,
        command_line: command_line.unwrap_or_default(),
        default_context: contexts.and_then(|contexts| contexts.default_browser_context_id),
        upstream: None,
        keeps_profile: false,
        by_client: None,
    })
}
