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
use crate::browser::{About, Browser, Source};
use crate::cli::environment;
use crate::config::Config;
use crate::control::ControlSocket;
use crate::disk::{self, Disk};
use crate::front::{self, Door, Token};
use crate::gate::Gate;
use crate::network::{self, Seals};
use crate::page::Tabs;
use crate::refusals::Refusals;
use crate::secrets::Secrets;
use crate::sources::{Sources, installed};
use crate::traffic::TrafficLog;
use crate::trust::Trust;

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
    pub gate: Arc<Gate>,
    _control: Option<ControlSocket>,
    browser: Browser,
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
        let control =
            ControlSocket::open(&home, desk.clone(), door.endpoint()).inspect_err(|error| {
                tracing::warn!("`fillgate approve` can't reach this proxy: {error}")
            });

        let (browser, about) = Browser::start(source).await?;
        about.run().map(|run| secrets.follow(run)).transpose()?;
        let own_ports = vec![listener.local_addr()?.port()];
        let guard = guard(&config, &home, &about, own_ports);
        let gate = Arc::new(Gate {
            guard,
            privileged: Default::default(),
            trust: Trust::default(),
            seals: Seals::default(),
            link: browser.link.clone(),
            browser: about,
            config,
            desk,
            unattended,
            secrets,
            sources,
            refusals: Refusals::new(Audit::new(home)),
            tabs: Tabs::default(),
            traffic,
            stopping: watch::Sender::new(false),
        });
        network::start(&gate).await.context("the browser does not let its requests be guarded")?;
        let endpoint = door.endpoint();
        tracing::info!("{} is ready behind {}", gate.browser.product, listener.local_addr()?);
        let listener = tokio::spawn(front::serve(listener, door, gate.clone()));
        Ok(Self { endpoint, gate, _control: control.ok(), browser, listener })
    }

    pub async fn browser_gone(&self) {
        self.gate.link.closed().await;
    }

    pub async fn stop(self) {
        self.listener.abort();
        self.gate.stopping.send_replace(true);
        let _ = tokio::time::timeout(FAREWELL, self.gate.stopping.closed()).await;
        self.browser.stop().await;
    }
}

/// The browser can reach none of `own_ports`.
fn guard(config: &Config, home: &Home, browser: &About, own_ports: Vec<u16>) -> Guard {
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
        closed_ports: [own_ports, browser.debug_ports()].concat(),
        upstream_host: upstream.map(|upstream| upstream.host().to_owned()),
    }
}
