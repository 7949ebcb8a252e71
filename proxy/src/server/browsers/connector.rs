//! Makes a browser ready for one agent's clients.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use fillgate_vault::Home;
use fillgate_vault::managers::Managers;
use parking_lot::Mutex;

use crate::browser::{
    Browser, BrowserInfo, Launch, Source, keep_alive, kept_profile, remove_unkept_profiles,
};
use crate::client::{Acceptor, Backlogs};
use crate::fill::{Filler, Unlocks};
use crate::guard::{Downloads, GuardedBrowser, OffLimits, Provenance};
use crate::hand_over::HandOvers;
use crate::os::env::ChildEnv;
use crate::os::threads::off_thread;
use crate::recording;
use crate::services::agents::Agent;
use crate::services::audit::Audit;
use crate::services::managers::ManagerPool;
use crate::services::reporter::Reporter;
use crate::services::secrets::Secrets;
use crate::services::vault_cache::VaultCache;
use crate::services::{ProcessServices, Services, Vaults};

/// What all browsers of a proxy have in common.
#[derive(Clone)]
pub struct Common {
    pub process: Arc<ProcessServices>,
    pub cache: Arc<VaultCache>,
    pub managers: Managers,
    pub off_limits: OffLimits,
    pub child_env: ChildEnv,
    pub recordings: Arc<recording::Store>,
    pub backlogs: Arc<Backlogs>,
    pub hand_overs: Arc<HandOvers>,
    pub unlocks: Unlocks,
}

/// One agent's view of the vault, and its record of what a browser was given.
pub struct Connector {
    pub common: Common,
    pub services: Arc<Services>,
    pub acceptor: Arc<Acceptor>,
    vaults: Arc<Vaults>,
    /// The key is a browser's run. What clients did to a browser outlives its link, and a reconnect
    /// may reach the same browser again.
    earlier: Mutex<HashMap<String, Arc<Provenance>>>,
}

impl Common {
    pub fn home(&self) -> &Home {
        self.cache.vault.home()
    }

    /// Returns the same for one more browser, which must not reach into `first`.
    pub fn beside(&self, first: &BrowserInfo) -> Self {
        let child_env = ChildEnv { also_hidden: first.local_profiles(), ..self.child_env.clone() };
        Self { off_limits: self.off_limits.clone().and(first), child_env, ..self.clone() }
    }

    /// Returns the launch with a named agent's download folder and kept profile.
    pub fn with_folders_of(&self, agent: &Agent, launch: Launch) -> Result<Launch> {
        let Some(id) = agent.id() else { return Ok(launch) };
        let downloads = Downloads::usual_folder(&agent.name);
        if !agent.permissions().keep_profile {
            return Ok(Launch { downloads, ..launch });
        }
        let folder =
            kept_profile(self.home(), id).context("there is no place to keep a profile")?;
        let kept_profile = Some(std::path::absolute(folder)?);
        Ok(Launch { kept_profile, downloads, ..launch.separate() })
    }
}

impl Connector {
    pub fn new(common: Common, agent: Arc<Agent>) -> Self {
        let Common { process, cache, managers, backlogs, hand_overs, unlocks, .. } = common.clone();
        let pool = ManagerPool::new(cache.vault.clone(), managers.clone(), agent.clone());
        let secrets = Secrets::new(cache, managers, agent.clone());
        let (audit, metrics) = (Audit::new(common.home().clone()), process.metrics.clone());
        let reporter = Reporter::new(agent.name.clone(), audit, secrets.masks(), metrics);
        let services = Arc::new(Services { agent, masks: secrets.masks(), reporter, process });
        let vaults = Arc::new(Vaults { local: secrets, managers: pool });
        let filler = Filler::new(services.clone(), vaults.clone(), unlocks);
        let acceptor = Arc::new(Acceptor::new(services.clone(), filler, hand_overs, backlogs));
        Self { common, services, acceptor, vaults, earlier: Mutex::default() }
    }

    /// A profile can't be removed while it is in use, so this follows the end of a browser.
    pub async fn remove_unkept_profile(&self) {
        if self.services.agent.id().is_some() {
            let vault = self.common.cache.vault.clone();
            let tidy = move || vault.agents().map(|all| remove_unkept_profiles(vault.home(), &all));
            let _ = off_thread(tidy).await;
        }
    }

    /// Keeps what is known of a browser whose link was lost.
    pub fn remember(&self, lost: &GuardedBrowser) {
        let provenance = &lost.interceptor.provenance;
        if let Some(run) = lost.about.run().filter(|_| !provenance.is_empty()) {
            self.earlier.lock().insert(run.id, provenance.clone());
        }
    }

    pub async fn open(&self, source: Source) -> Result<(Browser, Arc<GuardedBrowser>)> {
        let Self { common, services, vaults, earlier, .. } = self;
        let ProcessServices { config, traffic, .. } = &*common.process;
        let (browser, about) = Browser::start(source, &common.child_env).await?;
        if let Some((log, upstream)) = traffic.as_ref().zip(about.upstream.as_ref()) {
            log.redact(upstream.credentials());
        }
        vaults.local.follow_tabs(browser.link.tab_sites());
        // A client can read its own profile, so a replica with no place for the record may skip it.
        let can_skip = about.by_client.is_some() && common.home().runtime().is_err();
        if let Some(run) = about.persistent_run().filter(|_| !can_skip) {
            vaults.local.follow(run, about.kept_context()).await?;
        }
        vaults.local.catch_up().await;
        let known = about.run().and_then(|run| earlier.lock().get(&run.id).cloned());
        let provenance = match known {
            Some(known) => known,
            None => Arc::new(Provenance::of(&about, &common.cache.vault)?),
        };
        let (link, off_limits) = (browser.link.clone(), &common.off_limits);
        let guarded = GuardedBrowser::start(
            link,
            about,
            provenance,
            off_limits,
            services.clone(),
            vaults.clone(),
        );
        let guarded = guarded.await.context("the browser does not let its requests be guarded")?;
        if config.record_sessions {
            recording::start(
                guarded.tabs.clone(),
                services.masks.clone(),
                common.recordings.clone(),
            );
        }
        let is_upstream = guarded.about.upstream.is_some();
        tokio::spawn(keep_alive(guarded.link.clone(), config.ping_interval(), is_upstream));
        let guarded = Arc::new(guarded);
        common.hand_overs.add_browser(&guarded, services, vaults);
        Ok((browser, guarded))
    }
}
