//! The startup and shutdown of the whole proxy.

mod browsers;
pub mod console;
pub mod control;
pub mod endpoint;
pub mod http;
pub mod launcher;
mod monitor;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::{Context, Result};
use fillgate_rules::guard::admission::Endpoint;
use fillgate_rules::{AgentId, Scope};
use fillgate_vault::{Home, Vault, VaultError};
use futures_util::future::OptionFuture;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::JoinSet;

use browsers::{Browsers, Common, Connector, Reconnector};
use console::Console;
use control::ControlSocket;
use endpoint::{Authenticator, Tokens};
use http::Tls;

use crate::browser::{self, Launch, Source};
use crate::client::Backlogs;
use crate::guard::OffLimits;
use crate::os::confine::{Confinement, Mechanism};
use crate::os::env::ChildEnv;
use crate::os::threads::finish_writes;
use crate::os::unix;
use crate::recording;
use crate::services::ProcessServices;
use crate::services::agents::{Agent, Agents};
use crate::services::approval::ApprovalQueue;
use crate::services::command_files::CommandFiles;
use crate::services::config::Config;
use crate::services::managers::{ManagerPool, installed};
use crate::services::traffic::TrafficLog;
use crate::services::vault_cache::VaultCache;

/// Clients get this long to receive their close frame.
const CLOSE_WAIT: Duration = Duration::from_secs(2);
/// The wait for the vault's lock is limited, because a command that waits for a keychain may never
/// release it.
const LOCK_WAIT: Duration = Duration::from_secs(3);

pub struct Settings {
    pub vault: Vault,
    pub listen: SocketAddr,
    pub source: Source,
    /// A browser for a named agent, or for `?local`, is launched like this.
    pub launch: Launch,
    pub audience: Audience,
    /// The agent and each launched browser are confined by this.
    pub confinement: Option<Mechanism>,
    /// A browser of the proxy's own starts only for its first client.
    pub is_lazy: bool,
    pub unattended: bool,
    pub require_token: bool,
    pub traffic_log: Option<PathBuf>,
    pub use_managers: bool,
    pub fleet: FleetSettings,
}

/// Whom a proxy admits.
#[derive(Clone, PartialEq, Eq)]
pub enum Audience {
    /// It admits the default agent and each named one.
    Everyone,
    /// It admits the default agent alone.
    Default,
    /// These two get a token for this run, since the proxy's own would open other proxies too.
    Items(Scope),
    Agent(AgentId),
}

/// The settings for running as one replica of a fleet.
#[derive(Default)]
pub struct FleetSettings {
    /// The first file is the certificate chain, and the second is its key.
    pub tls: Option<(PathBuf, PathBuf)>,
    pub allowed_hosts: Vec<String>,
    pub token_file: Option<PathBuf>,
    pub monitor: Option<SocketAddr>,
    /// The browser must not read these.
    pub credential_files: Vec<PathBuf>,
}

pub struct Server {
    pub endpoint: String,
    /// This form of the endpoint goes to stdout, which may be a log, so it leaves out a token that
    /// the operator supplied.
    pub announcement: String,
    pub services: Arc<ProcessServices>,
    /// An agent that is started beside the proxy gets this environment.
    pub child_env: ChildEnv,
    browsers: Arc<Browsers>,
    admits_agents: bool,
    _control: Option<ControlSocket>,
    _console: Option<console::Running>,
    listeners: JoinSet<()>,
}

impl Server {
    /// Starts the proxy. Whatever can fail quickly is tried before a browser is started.
    pub async fn start(settings: Settings) -> Result<Self> {
        let Settings { vault, listen, source, launch, audience, unattended, fleet, .. } = settings;
        // The browser is chosen now, before an agent can put another where it would be found.
        let launch =
            Launch { executable: launch.executable().ok().or(launch.executable), ..launch };
        browser::remove_leftovers();
        let vault = vault.with_lock_timeout(LOCK_WAIT);
        let home = vault.home().clone();
        let config = Config::load(&home)?;
        prepare_runtime_folder(&home, &source)?;
        let managers = if settings.use_managers {
            installed(&config.sources, &home)
        } else {
            Default::default()
        };
        let (cache, agents) = (VaultCache::open(vault.clone())?, Agents::open(vault.clone())?);
        agents.list().inspect(|list| browser::remove_unkept_profiles(&home, list));
        ManagerPool::start(&vault, &managers)?;
        let (agent, tokens) = match &audience {
            Audience::Everyone | Audience::Default => {
                let tokens = settings.require_token.then(|| Tokens::load(&home, fleet.token_file));
                (Agent::unnamed(Scope::All), tokens.transpose()?)
            }
            Audience::Items(scope) => (Agent::unnamed(scope.clone()), Some(Tokens::for_one_run())),
            Audience::Agent(id) => {
                (agents.get(id).ok_or(VaultError::NoSuchAgent)?, Some(Tokens::for_one_run()))
            }
        };
        let tls = fleet.tls.map(|(chain, key)| Tls::load(chain, key)).transpose()?;
        let traffic = settings.traffic_log.map(|path| TrafficLog::open(&path)).transpose()?;
        let listener = bind(listen, "--listen").await?;
        let monitor = OptionFuture::from(fleet.monitor.map(|address| bind(address, "--monitor")));
        let monitor = monitor.await.transpose()?;
        let (address, is_secure) = (listener.local_addr()?, tls.is_some());
        let endpoint = Endpoint { address, is_secure, names: fleet.allowed_hosts };
        let admits_agents = audience == Audience::Everyone;
        let auth = Arc::new(Authenticator {
            endpoint,
            tokens,
            agents: admits_agents.then(|| agents.clone()),
        });

        let parts = console::Parts {
            vault,
            managers: managers.clone(),
            approvals: ApprovalQueue::new(),
            clients: Arc::default(),
            hand_overs: Arc::default(),
            console_tokens: Arc::default(),
            listen: address,
            agents_endpoint: auth.agents_endpoint(),
            unattended,
            sealed_by_default: config.sealed_by_default(),
            record_sessions: config.record_sessions,
        };
        let (approvals, clients, console_tokens) =
            (parts.approvals.clone(), parts.clients.clone(), parts.console_tokens.clone());
        let hand_overs = parts.hand_overs.clone();
        let running = Console::start(&config.console, parts).await;
        let console = running.as_ref().map(|running| running.console.clone());
        // A fixed port that is taken may be the console of another proxy.
        let console_port = console.as_ref().map(|it| it.port()).or(config.console.fixed_port());
        let control = ControlSocket::open(&home, approvals.clone(), auth.clone(), console)
            .inspect_err(|error| {
                tracing::warn!("`fillgate approve` and `console` can't reach this proxy: {error}")
            });

        let monitor_address = monitor.as_ref().map(TcpListener::local_addr).transpose()?;
        let own_ports = [Some(address.port()), console_port, monitor_address.map(|it| it.port())];
        let off_limits = OffLimits::new(
            &home,
            fleet.credential_files,
            own_ports.into_iter().flatten().collect(),
        );
        let command_files = CommandFiles::of(&config.sources, &home);
        let off_limits = off_limits.and_commands(&command_files);
        let confinement = settings.confinement.map(|it| confine(it, &home, &off_limits, &launch));
        let child_env = ChildEnv {
            withheld: (command_files.variables.into_iter())
                .chain(config.sources.op.token_variable.clone())
                .collect(),
            confinement: confinement.transpose()?,
            ..ChildEnv::default()
        };
        let recordings = recording::Store::open(&home, &config.recordings);
        let services = Arc::new(ProcessServices {
            config,
            approvals,
            unattended,
            clients,
            console_port,
            console_tokens,
            traffic,
            metrics: Arc::default(),
            draining: Default::default(),
            stopping: watch::Sender::new(false),
        });
        let backlogs = Arc::new(Backlogs::new(services.config.max_incoming_bytes()));
        let (process, unlocks) = (services.clone(), Default::default());
        let common = Common {
            process,
            cache,
            managers,
            off_limits,
            child_env,
            recordings,
            backlogs,
            hand_overs,
            unlocks,
        };
        let source = match source {
            Source::Launch(_) => Source::Launch(common.with_folders_of(&agent, launch.clone())?),
            upstream => upstream,
        };
        // The agent starts before a lazy browser, and must be kept from a profile that is named.
        let is_lazy = match &source {
            Source::Launch(it) if settings.is_lazy && !it.is_particular() => {
                it.executable().is_ok()
            }
            _ => false,
        };
        let first = Reconnector::start(Connector::new(common, agent), source, is_lazy).await?;
        let browsers = Browsers::new(first, agents, launch);
        let mut listeners = JoinSet::new();
        if let Some((monitor, address)) = monitor.zip(monitor_address) {
            tracing::info!("health and metrics are at http://{address}");
            listeners.spawn(monitor::serve(monitor, auth.clone(), browsers.first.clone()));
        }
        if let Some(browser) = browsers.first.latest() {
            tracing::info!("{} is ready behind {address}", browser.about.version.product);
        }
        listeners.spawn(endpoint::serve(listener, tls, auth.clone(), browsers.clone()));
        Ok(Self {
            endpoint: auth.url(true),
            announcement: auth.url(!auth.tokens.as_ref().is_some_and(|it| it.is_given)),
            services,
            child_env: browsers.first.beside().child_env,
            browsers,
            admits_agents,
            _control: control.ok(),
            _console: running,
            listeners,
        })
    }

    /// Turns new clients away, and waits up to `time` for the others to leave.
    pub async fn drain(&self, time: Duration) {
        self.services.draining.store(true, Ordering::Relaxed);
        let (clients, most) =
            (self.services.metrics.clients.get(), humantime::format_duration(time));
        tracing::info!("draining: waiting up to {most} for {clients} connected");
        let _ = tokio::time::timeout(time, self.services.stopping.closed()).await;
    }

    /// Waits until the proxy has no browser left to offer. An upstream one may come back, and named
    /// agents have their own.
    pub async fn browser_gone(&self) {
        let Browsers { first, agents, .. } = &*self.browsers;
        if !first.is_upstream() {
            first.lost().await;
            if !self.admits_agents || agents.list().is_some_and(|list| list.all().is_empty()) {
                return;
            }
            tracing::warn!(
                "the default agent's browser has gone; its next client launches another"
            );
            first.may_relaunch.store(true, Ordering::Relaxed);
        }
        std::future::pending().await
    }

    pub async fn stop(mut self) {
        self.listeners.abort_all();
        self.services.stopping.send_replace(true);
        let closed = || tokio::time::timeout(CLOSE_WAIT, self.services.stopping.closed());
        // A hand-over may be waiting to hear whether it must close its tabs.
        if closed().await.is_err() && finish_writes().await {
            let _ = closed().await;
        }
        self.browsers.stop().await;
        self.services.traffic.as_ref().inspect(|log| log.flush());
    }
}

/// Only what exists can be hidden, so the folders that a proxy makes when it needs them are made now.
fn confine(
    mechanism: Mechanism,
    home: &Home,
    closed: &OffLimits,
    launch: &Launch,
) -> Result<Arc<Confinement>> {
    unix::make_temp_root().context("can't make the folder for browser profiles")?;
    if !home.folder().exists() && !home.is_read_only() {
        home.lock()?;
    }
    // With a certificate authority of its own, or its own browser, an agent could read a request.
    let mut read_only = unix::trust_folders();
    read_only.extend(launch.executable.as_deref().and_then(browser::find::downloaded_folder));
    Confinement::new(mechanism, &closed.secret_paths, read_only, closed.read_only_files.clone())
        .map(Arc::new)
}

async fn bind(address: SocketAddr, flag: &str) -> Result<TcpListener> {
    let bound = TcpListener::bind(address).await;
    bound.with_context(|| format!("can't listen on {address}; choose another with {flag}"))
}

/// Checks at startup, rather than at the first fill, that released secrets can be recorded.
fn prepare_runtime_folder(home: &Home, source: &Source) -> Result<()> {
    match home.runtime() {
        Ok(runtime) if runtime.path("") != home.path("") => Ok(runtime.lock().map(drop)?),
        Err(error) if matches!(source, Source::Upstream(_)) => {
            Err(error).context("an upstream browser needs a place for what must stay masked")
        }
        _ => Ok(()),
    }
}
