//! What clients share: a [`Gate`] for each link to a browser, and [`Shared`] for the whole process.

pub mod eviction;
pub mod intercept;
pub mod privileged;
pub mod provenance;
pub mod sealed;

use std::ops::Deref;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use fillgate_rules::guard::Guard;
use tokio::sync::watch;

use privileged::Privileged;
use provenance::Trust;
use sealed::Seals;

use crate::browser::{About, Link};
use crate::client::Readers;
use crate::page::Tabs;
use crate::recording;
use crate::services::approval::Desk;
use crate::services::clients::Roster;
use crate::services::config::Config;
use crate::services::console_tokens::Passes;
use crate::services::managers::Sources;
use crate::services::metrics::Metrics;
use crate::services::reporter::Refusals;
use crate::services::secrets::Secrets;
use crate::services::traffic::TrafficLog;

pub struct Gate {
    pub shared: Arc<Shared>,
    pub link: Arc<Link>,
    pub browser: About,
    pub guard: Guard,
    pub privileged: Privileged,
    pub trust: Arc<Trust>,
    pub seals: Seals,
    pub tabs: Tabs,
}

pub struct Shared {
    pub config: Config,
    /// The browser can reach none of them.
    pub own_ports: Vec<u16>,
    /// Nor read these.
    pub credential_files: Vec<PathBuf>,
    pub desk: Arc<Desk>,
    /// No session is ever attended.
    pub unattended: bool,
    pub secrets: Secrets,
    pub sources: Sources,
    pub refusals: Refusals,
    pub roster: Arc<Roster>,
    pub console_port: Option<u16>,
    pub passes: Arc<Passes>,
    pub recordings: Arc<recording::Store>,
    pub traffic: Option<TrafficLog>,
    pub readers: Readers,
    pub metrics: Metrics,
    /// No new client is admitted.
    pub draining: AtomicBool,
    /// Turns true at shutdown. Each connected client holds a receiver.
    pub stopping: watch::Sender<bool>,
}

impl Gate {
    /// Whether any part of the browser has held a secret, be it only in a request.
    pub fn has_had_secret(&self) -> bool {
        self.secrets.reached(None) || self.seals.raw.has_sent()
    }
}

impl Deref for Gate {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.shared
    }
}
