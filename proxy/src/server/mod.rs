//! The startup and shutdown of the whole proxy.

pub mod console;
pub mod control;
pub mod endpoint;
pub mod http;
mod monitor;
mod reconnect;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::{Context, Result};
use fillgate_rules::guard::admission::Endpoint;
use fillgate_vault::{Home, Vault};
use futures_util::future::OptionFuture;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::JoinSet;

use console::Console;
use control::ControlSocket;
use endpoint::{Authenticator, Tokens};
use http::Tls;
use reconnect::{Connector, Reconnector};

use crate::browser::Source;
use crate::client::Acceptor;
use crate::fill::Filler;
use crate::guard::OffLimits;
use crate::os::env::ChildEnv;
use crate::recording;
use crate::services::approval::ApprovalQueue;
use crate::services::audit::Audit;
use crate::services::clients::ClientRegistry;
use crate::services::config::Config;
use crate::services::console_tokens::ConsoleTokens;
use crate::services::managers::{ManagerPool, installed};
use crate::services::metrics::Metrics;
use crate::services::reporter::Reporter;
use crate::services::secrets::Secrets;
use crate::services::traffic::TrafficLog;
use crate::services::{Services, Vaults};

/// Clients get this long to receive their close frame.
const CLOSE_WAIT: Duration = Duration::from_secs(2);
/// The wait for the vault's lock is limited, because it blocks all clients, and a command that
/// waits for a keychain may never release the lock.
const LOCK_WAIT: Duration = Duration::from_secs(3);

pub struct Settings {
    pub vault: Vault,
    pub listen: SocketAddr,
    pub source: Source,
    pub unattended: bool,
    pub require_token: bool,
    pub traffic_log: Option<PathBuf>,
    pub use_managers: bool,
    pub fleet: FleetSettings,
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
    pub services: Arc<Services>,
    /// An agent that is started beside the proxy gets this environment.
    pub child_env: ChildEnv,
    reconnector: Arc<Reconnector>,
    _control: Option<ControlSocket>,
    _console: Option<console::Running>,
    listeners: JoinSet<()>,
}

impl Server {
    /// Starts the proxy. Whatever can fail quickly is tried before a browser is started.
    pub async fn start(settings: Settings) -> Result<Self> {
        let Settings { vault, listen, source, unattended, require_token, traffic_log, .. } =
            settings;
        let Settings { use_managers, fleet, .. } = settings;
        crate::browser::remove_leftovers();
        let vault = vault.with_lock_timeout(LOCK_WAIT);
        let home = vault.home().clone();
        let config = Config::load(&home)?;
        prepare_runtime_folder(&home, &source)?;
        let child_env = ChildEnv { token_variable: config.sources.op.token_variable.clone() };
        let managers = if use_managers { installed(&config.sources) } else { Default::default() };
        let secrets = Arc::new(Secrets::open(vault.clone(), managers.clone())?);
        let pool = ManagerPool::start(vault.clone(), managers.clone())?;
        let tokens = require_token.then(|| Tokens::load(&home, fleet.token_file)).transpose()?;
        let tls = fleet.tls.map(|(chain, key)| Tls::load(chain, key));
        let tls = tls.transpose()?;
        let traffic = traffic_log.map(|path| TrafficLog::open(&path)).transpose()?;
        let listener = bind(listen, "--listen").await?;
        let monitor = OptionFuture::from(fleet.monitor.map(|address| bind(address, "--monitor")));
        let monitor = monitor.await.transpose()?;
        let (address, is_secure) = (listener.local_addr()?, tls.is_some());
        let endpoint = Endpoint { address, is_secure, names: fleet.allowed_hosts };
        let auth = Arc::new(Authenticator { endpoint, tokens });

        let approvals = ApprovalQueue::new();
        let (clients, console_tokens) =
            (Arc::<ClientRegistry>::default(), Arc::<ConsoleTokens>::default());
        let parts = console::Parts {
            vault,
            managers,
            approvals: approvals.clone(),
            clients: clients.clone(),
            console_tokens: console_tokens.clone(),
            listen: address,
            unattended,
            sealed_by_default: config.sealed_by_default(),
            record_sessions: config.record_sessions,
        };
        let running = Console::start(&config.console, parts).await;
        let console = running.as_ref().map(|running| running.console.clone());
        // A fixed port that is taken may be the console of another proxy.
        let console_port = console.as_ref().map(|it| it.port()).or(config.console.fixed_port());
        let control = ControlSocket::open(&home, approvals.clone(), auth.clone(), console)
            .inspect_err(|error| {
                tracing::warn!("`fillgate approve` and `console` can't reach this proxy: {error}")
            });

        let mut own_ports = vec![address.port()];
        own_ports.extend(console_port);
        own_ports
            .extend(monitor.as_ref().map(TcpListener::local_addr).transpose()?.map(|it| it.port()));
        let recordings = recording::Store::open(&home, &config.recordings);
        let off_limits = OffLimits::new(&home, fleet.credential_files, own_ports);
        let metrics = Arc::<Metrics>::default();
        let services = Arc::new(Services {
            config,
            approvals,
            unattended,
            masks: secrets.masks(),
            reporter: Reporter::new(Audit::new(home), secrets.masks(), metrics.clone()),
            clients,
            console_port,
            console_tokens,
            traffic,
            metrics,
            draining: Default::default(),
            stopping: watch::Sender::new(false),
        });
        let vaults = Arc::new(Vaults { local: secrets, managers: pool });
        let acceptor =
            Acceptor::new(services.clone(), Filler::new(services.clone(), vaults.clone()));
        let connector = Connector {
            services: services.clone(),
            vaults,
            off_limits,
            child_env: child_env.clone(),
            recordings,
        };
        let reconnector = Reconnector::start(connector, source).await?;
        let endpoint = auth.url(true);
        let announcement = auth.url(!auth.tokens.as_ref().is_some_and(|it| it.is_given));
        let mut listeners = JoinSet::new();
        if let Some(monitor) = monitor {
            tracing::info!("health and metrics are at http://{}", monitor.local_addr()?);
            listeners.spawn(monitor::serve(monitor, auth.clone(), reconnector.clone()));
        }
        tracing::info!("{} is ready behind {address}", reconnector.latest().about.version.product);
        listeners.spawn(endpoint::serve(listener, tls, auth, reconnector.clone(), acceptor));
        Ok(Self {
            endpoint,
            announcement,
            services,
            child_env,
            reconnector,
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

    /// Waits for a launched browser to end. An upstream one may come back.
    pub async fn browser_gone(&self) {
        let browser = self.reconnector.latest();
        match browser.about.upstream {
            None => browser.link.closed().await,
            Some(_) => std::future::pending().await,
        }
    }

    pub async fn stop(mut self) {
        self.listeners.abort_all();
        self.services.stopping.send_replace(true);
        let _ = tokio::time::timeout(CLOSE_WAIT, self.services.stopping.closed()).await;
        self.reconnector.stop().await;
    }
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
