//! Starts and stops the whole proxy.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use fillgate_rules::guard::{Files, Guard};
use fillgate_vault::{Home, Vault};
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::JoinHandle;

use crate::approval::Desk;
use crate::audit::Audit;
use crate::browser::{About, Source};
use crate::cli::environment;
use crate::config::Config;
use crate::control::ControlSocket;
use crate::disk::{self, Disk};
use crate::front::{self, Door, Token};
use crate::gate::Shared;
use crate::gates::Gates;
use crate::refusals::Refusals;
use crate::secrets::Secrets;
use crate::sources::{Sources, installed};
use crate::traffic::TrafficLog;

/// How long clients get to take their closing frame.
const FAREWELL: Duration = Duration::from_secs(2);
/// Variables that name a file with a credential in it.
const SECRET_FILES: [&str; 2] = ["FILLGATE_KEY_FILE", "FILLGATE_PASSPHRASE_FILE"];

pub struct Settings {
    pub home: Home,
    pub listen: SocketAddr,
    pub source: Source,
    pub unattended: bool,
    pub require_token: bool,
    pub traffic_log: Option<PathBuf>,
    pub use_managers: bool,
}

pub struct Server {
    pub endpoint: String,
    pub shared: Arc<Shared>,
    pub gates: Arc<Gates>,
    _control: Option<ControlSocket>,
    listener: JoinHandle<()>,
}

impl Server {
    /// Whatever can fail quickly is tried before a browser is started.
    pub async fn start(settings: Settings) -> Result<Self> {
        let Settings { home, listen, source, unattended, require_token, traffic_log, use_managers } =
            settings;
        let config = Config::load(&home)?;
        environment::withhold(config.sources.op.token_variable.clone());
        let managers = if use_managers { installed(&config.sources) } else { Default::default() };
        let secrets = Secrets::open(Vault::new(home.clone()), managers.clone())?;
        let sources = Sources::start(home.clone(), managers)?;
        let token = require_token.then(|| Token::load(&home)).transpose()?;
        let mut credentials = source.credentials();
        credentials.extend(token.iter().map(Token::to_secret));
        let traffic = traffic_log.map(|path| TrafficLog::open(&path, credentials)).transpose()?;
        let listener = TcpListener::bind(listen)
            .await
            .with_context(|| format!("can't listen on {listen}; choose another with --listen"))?;
        let door = Door::new(listener.local_addr()?, token);

        let desk = Desk::new();
        let control = ControlSocket::open(&home, desk.clone()).inspect_err(|error| {
            tracing::warn!("`fillgate approve` can't reach this proxy: {error}")
        });

        let own_ports = vec![listener.local_addr()?.port()];
        let shared = Arc::new(Shared {
            config,
            own_ports,
            desk,
            unattended,
            secrets,
            sources,
            refusals: Refusals::new(Audit::new(home)),
            traffic,
            stopping: watch::Sender::new(false),
        });
        let gates = Gates::start(shared.clone(), source).await?;
        let endpoint = door.endpoint();
        let product = &gates.latest().browser.product;
        tracing::info!("{product} is ready behind {}", listener.local_addr()?);
        let listener = tokio::spawn(front::serve(listener, door, gates.clone()));
        Ok(Self { endpoint, shared, gates, _control: control.ok(), listener })
    }

    /// Waits for a launched browser to end. An upstream one may come back.
    pub async fn browser_gone(&self) {
        let gate = self.gates.latest();
        match gate.browser.upstream {
            None => gate.link.closed().await,
            Some(_) => std::future::pending().await,
        }
    }

    pub async fn stop(self) {
        self.listener.abort();
        self.shared.stopping.send_replace(true);
        let _ = tokio::time::timeout(FAREWELL, self.shared.stopping.closed()).await;
        self.gates.stop().await;
    }
}

pub fn guard(shared: &Shared, browser: &About) -> Guard {
    let Shared { config, own_ports, .. } = shared;
    let home = shared.secrets.vault.home();
    let all_profiles = Home::locate(None).ok().map(|root| root.path(""));
    let state = [home.path(""), home.path("vault.key"), disk::PROCESSES.into()]
        .into_iter()
        .chain(all_profiles)
        .chain(
            SECRET_FILES
                .into_iter()
                .filter_map(std::env::var_os)
                .filter(|path| !path.is_empty())
                .map(PathBuf::from),
        );
    let upstream = browser.upstream.as_ref();
    Guard {
        policy: config.policy(upstream.is_some_and(|upstream| !upstream.is_local())),
        closed_paths: state.chain(browser.profile()).map(|path| Disk.real(&path)).collect(),
        closed_ports: [own_ports.clone(), browser.debug_ports()].concat(),
        upstream_host: upstream.map(|upstream| upstream.host().to_owned()),
    }
}
