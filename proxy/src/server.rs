//! Starts and stops the whole proxy.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use fillgate_vault::{Home, Vault};
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::JoinHandle;

use crate::approval::Desk;
use crate::audit::Audit;
use crate::browser::{Browser, Source};
use crate::cli::environment;
use crate::config::Config;
use crate::control::ControlSocket;
use crate::front::{self, Door, Token};
use crate::gate::Gate;
use crate::page::Tabs;
use crate::refusals::Refusals;
use crate::secrets::Secrets;
use crate::sources::{Sources, installed};
use crate::traffic::TrafficLog;

/// How long clients get to take their closing frame.
const FAREWELL: Duration = Duration::from_secs(2);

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
        let control = ControlSocket::open(&home, desk.clone()).inspect_err(|error| {
            tracing::warn!("`fillgate approve` can't reach this proxy: {error}")
        });

        let (browser, about) = Browser::start(source).await?;
        about.run().map(|run| secrets.follow(run)).transpose()?;
        let gate = Arc::new(Gate {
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
