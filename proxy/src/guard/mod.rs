//! What clients share: a [`GuardedBrowser`] for each link to a browser, and [`Services`] for the whole process.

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
use provenance::Provenance;
use sealed::Seals;

use crate::browser::{About, Link};
use crate::client::Backlogs;
use crate::page::Tabs;
use crate::recording;
use crate::services::approval::ApprovalQueue;
use crate::services::clients::ClientRegistry;
use crate::services::config::Config;
use crate::services::console_tokens::ConsoleTokens;
use crate::services::managers::Sources;
use crate::services::metrics::Metrics;
use crate::services::reporter::Reporter;
use crate::services::secrets::Secrets;
use crate::services::traffic::TrafficLog;

pub struct GuardedBrowser {
    pub shared: Arc<Services>,
    pub link: Arc<Link>,
    pub browser: About,
    pub guard: Guard,
    pub privileged: Privileged,
    pub provenance: Arc<Provenance>,
    pub seals: Seals,
    pub tabs: Tabs,
}

pub struct Services {
    pub config: Config,
    /// The browser can reach none of them.
    pub own_ports: Vec<u16>,
    /// Nor read these.
    pub credential_files: Vec<PathBuf>,
    pub approvals: Arc<ApprovalQueue>,
    /// No session is ever attended.
    pub unattended: bool,
    pub secrets: Secrets,
    pub sources: Sources,
    pub refusals: Reporter,
    pub clients: Arc<ClientRegistry>,
    pub console_port: Option<u16>,
    pub console_tokens: Arc<ConsoleTokens>,
    pub recordings: Arc<recording::Store>,
    pub traffic: Option<TrafficLog>,
    pub backlogs: Backlogs,
    pub metrics: Metrics,
    /// No new client is admitted.
    pub draining: AtomicBool,
    /// Turns true at shutdown. Each connected client holds a receiver.
    pub stopping: watch::Sender<bool>,
}

impl GuardedBrowser {
    /// Whether any part of the browser has held a secret, be it only in a request.
    pub fn has_had_secret(&self) -> bool {
        self.secrets.has_received_secret(None) || self.seals.raw.has_sent()
    }
}

impl Deref for GuardedBrowser {
    type Target = Services;

    fn deref(&self) -> &Services {
        &self.shared
    }
}
