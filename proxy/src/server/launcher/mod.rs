//! Gives an agent under `fillgate run` a guarded browser for each `launch()` of its libraries.
//!
//! A library starts a script from `shims` in place of Chrome. That runs a relay, which asks here for
//! a browser and lives as long as it does. The browser's clients connect to its `port`.

mod port;
pub mod protocol;
mod shims;

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use fillgate_rules::ClientId;
use fillgate_rules::guard::Files;
use fillgate_rules::guard::launch::{Flags, harmless_preferences};
use futures_util::future::OptionFuture;
use parking_lot::Mutex;
use serde::de::IgnoredAny;
use subtle::ConstantTimeEq;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use port::{Owner, Port};
use protocol::{Reply, Request, SOCKET, VARIABLES};
use shims::Shims;

use super::Server;
use super::browsers::{Access, Browsers, Connector};
use super::control::Channel;
use crate::browser::cdp::browser::SetDownloadBehavior;
use crate::browser::cdp::target::CreateTarget;
use crate::browser::{ClientLaunch, Launch, SiteData, Source};
use crate::guard::{Downloads, GuardedBrowser};
use crate::os::confine::Substitute;
use crate::os::disk::Disk;
use crate::os::terminal::plain;
use crate::os::unix::{PipeListener, SocketFolder};
use crate::services::audit::Subject;

/// A test runner starts a worker for each core or two.
const MAX_BROWSERS: usize = 64;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
/// A refused launch is logged under this client name.
const CLIENT: &str = "launch";

pub struct Launcher {
    shims: Shims,
    listener: PipeListener,
    shared: Arc<Shared>,
    launches: JoinSet<()>,
}

struct Shared {
    browsers: Arc<Browsers>,
    endpoint: String,
    permits: Semaphore,
    /// A browser holds its client's profile until that is saved, which can outlast a killed relay.
    profiles: Mutex<HashMap<PathBuf, Weak<tokio::sync::Mutex<()>>>>,
    stopping: CancellationToken,
}

impl Launcher {
    pub fn open(server: &Server) -> Result<Self> {
        // An agent that only uses an upstream needs no browser here. A launch then says so.
        let browser = server.browsers.launch.executable().unwrap_or("chromium".into());
        let shims = Shims::create(browser, server.child_env.can_mount())?;
        let listener = SocketFolder::existing(shims.path(""))?.listen_keyless(SOCKET)?;
        let shared = Shared {
            browsers: server.browsers.clone(),
            endpoint: server.endpoint.clone(),
            permits: Semaphore::new(MAX_BROWSERS),
            profiles: Mutex::default(),
            stopping: CancellationToken::new(),
        };
        Ok(Self { shims, listener, shared: Arc::new(shared), launches: JoinSet::new() })
    }

    pub fn folder(&self) -> &Path {
        self.shims.folder()
    }

    pub fn variables(&self) -> Vec<(&'static str, OsString)> {
        self.shims.variables()
    }

    pub fn substitutes(&self) -> Vec<Substitute> {
        self.shims.substitutes.clone()
    }

    /// Takes the next request from a relay of the process `agent`. It is safe to cancel.
    pub async fn accept(&mut self, agent: u32) {
        let Ok((pipe, _)) = self.listener.accept().await else {
            return sleep(Duration::from_millis(100)).await;
        };
        while self.launches.try_join_next().is_some() {}
        self.launches.spawn(self.shared.clone().answer(Channel::new(pipe), agent));
    }

    /// Ends the browsers that the agent has left open, and saves their profiles.
    pub async fn stop(mut self) {
        self.shared.stopping.cancel();
        while self.launches.join_next().await.is_some() {}
    }
}

impl Shared {
    async fn answer(self: Arc<Self>, mut relay: Channel, agent: u32) {
        let request = self.stopping.run_until_cancelled(timeout(REQUEST_TIMEOUT, relay.receive()));
        let Some(Ok(Ok(request))) = request.await else { return };
        let reply = match self.run(&mut relay, request, agent).await {
            Ok(()) => Reply::Ended,
            Err(error) => {
                let masks = &self.browsers.first.connector.services.masks;
                let reason = masks.live().text(format!("{error:#}")).into_string();
                tracing::warn!("a launch failed: {}", plain(reason.lines().next().unwrap_or("")));
                Reply::Failed(reason)
            }
        };
        let _ = relay.send(&reply).await;
    }

    async fn run(&self, relay: &mut Channel, mut request: Request, agent: u32) -> Result<()> {
        let is_own = |url: &String| url.as_bytes().ct_eq(self.endpoint.as_bytes()).into();
        ensure!(request.endpoints.iter().any(is_own), "this process is not the run's agent");
        let _permit = (self.permits.try_acquire().ok())
            .with_context(|| format!("{MAX_BROWSERS} launched browsers are open; close one"))?;
        let first = &self.browsers.first;
        let services = &first.connector.services;
        let flags = Flags::judge(&request.arguments, &self.browsers.launch.arguments);
        let flags = flags.inspect_err(|refusal| {
            services.reporter.report(&ClientId::new(CLIENT), None, refusal, &Subject::default());
        })?;
        let port = Port::bind(flags.port.unwrap_or(0)).await?;
        let mut common = first.beside();
        common.off_limits = common.off_limits.and_port(port.number());
        // The path also names the record of what must stay masked, so it can't be another agent's.
        request.profile = request.profile.map(|folder| Disk.real(&folder));
        let is_closed = |folder: &PathBuf| {
            common.off_limits.secret_paths.iter().any(|it| folder.starts_with(Disk.real(it)))
        };
        ensure!(
            !request.profile.as_ref().is_some_and(is_closed),
            "that profile is closed to the agent"
        );
        let connector = Connector::new(common, services.agent.clone());
        let opening = async {
            let turn =
                OptionFuture::from(request.profile.clone().map(|it| self.turn_for(it))).await;
            let launch = self.launch_for(&request, flags, &connector);
            let (browser, guarded) = connector.open(Source::Launch(launch)).await?;
            apply(&request, &guarded).await?;
            anyhow::Ok((turn, browser, guarded))
        };
        let (_turn, browser, guarded) = tokio::select! {
            opened = opening => opened?,
            () = self.ended(relay) => return Ok(()),
        };
        let _ = relay.send(&Reply::Ready { url: port.url(), port: port.number() }).await;
        let owner = Owner { process: agent, endpoint: self.endpoint.clone() };
        services.process.metrics.browsers.inc();
        tokio::select! {
            () = port.serve(Access::to(guarded, &connector), connector.services.clone(), owner) => {}
            () = browser.link.closed() => {}
            () = self.ended(relay) => {}
        }
        browser.stop().await;
        services.process.metrics.browsers.dec();
        Ok(())
    }

    fn launch_for(&self, request: &Request, mut flags: Flags, connector: &Connector) -> Launch {
        let (common, agent) = (&connector.common, &connector.services.agent);
        let mut variables = request.variables.clone();
        variables.retain(|(name, _)| VARIABLES.contains(&name.as_str()));
        let mut changed = variables
            .iter()
            .filter(|(name, value)| std::env::var(name).ok().as_ref() != Some(value));
        let is_unseen = changed.clone().any(|(name, _)| name.ends_with("DISPLAY"));
        if let Some((name, _)) = changed.find(|(name, _)| name.to_lowercase().ends_with("_proxy")) {
            flags.unsafe_flag.get_or_insert(format!("a --proxy-server in ${name}"));
        }
        // Playwright's plain `launch()` asks for no window, and never uses its profile.
        let is_throwaway = flags.passed.iter().any(|flag| flag == "--no-startup-window");
        let site_data = request.profile.clone().filter(|_| !is_throwaway).map(|folder| {
            let is_returned = !common.process.config.hide_credentials;
            if !is_returned {
                tracing::warn!(
                    "hide_credentials is on, so a launched browser's cookies are not saved"
                );
            }
            SiteData { folder, is_returned, env: common.child_env.clone() }
        });
        if let Some(flag) = &flags.unsafe_flag {
            tracing::warn!("a browser is launched with {}, so it will get no fill", plain(flag));
        }
        let preferences = harmless_preferences(&request.preferences);
        Launch {
            downloads: agent.id().and_then(|_| Downloads::usual_folder(&agent.name)),
            by_client: Some(
                ClientLaunch { flags, preferences, variables, site_data, is_unseen }.into(),
            ),
            ..self.browsers.launch.separate()
        }
    }

    async fn turn_for(&self, profile: PathBuf) -> tokio::sync::OwnedMutexGuard<()> {
        let lock = {
            let mut all = self.profiles.lock();
            all.retain(|_, lock| lock.strong_count() > 0);
            let lock = all.get(&profile).and_then(Weak::upgrade).unwrap_or_default();
            all.insert(profile, Arc::downgrade(&lock));
            lock
        };
        lock.lock_owned().await
    }

    async fn ended(&self, relay: &mut Channel) {
        tokio::select! {
            _ = relay.receive::<IgnoredAny>() => {}
            () = self.browsers.first.connector.services.agent.revoked() => {}
            () = self.stopping.cancelled() => {}
        }
    }
}

/// Carries out the parts of a launch that the guard must see first.
async fn apply(request: &Request, browser: &GuardedBrowser) -> Result<()> {
    if let Some(download_path) = &request.downloads {
        let call = SetDownloadBehavior { behavior: "allow", download_path };
        browser.check_call(&call, CLIENT)?;
        browser.link.call_browser(call).await?;
    }
    for url in browser.about.by_client.iter().flat_map(|it| &it.flags.pages) {
        browser.check_call(&CreateTarget { url }, CLIENT)?;
        browser.link.call_browser(CreateTarget { url }).await?;
    }
    Ok(())
}
