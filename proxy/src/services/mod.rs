//! The services that the whole process shares.

pub mod approval;
pub mod audit;
pub mod clients;
pub mod config;
pub mod console_tokens;
pub mod managers;
pub mod metrics;
mod rate_limiter;
mod recent_refusals;
pub mod reporter;
pub mod scrubbed;
pub mod secrets;
pub mod traffic;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use tokio::sync::watch;

use approval::ApprovalQueue;
use clients::ClientRegistry;
use config::Config;
use console_tokens::ConsoleTokens;
use managers::ManagerPool;
use metrics::Metrics;
use reporter::Reporter;
use secrets::{Masks, Secrets};
use traffic::TrafficLog;

/// The services that any part of the proxy may use. Stored values are only in [`Vaults`].
pub struct Services {
    pub config: Config,
    pub approvals: Arc<ApprovalQueue>,
    /// No person is ever asked, even if an approver is connected.
    pub unattended: bool,
    pub masks: Masks,
    pub reporter: Reporter,
    pub clients: Arc<ClientRegistry>,
    pub console_port: Option<u16>,
    pub console_tokens: Arc<ConsoleTokens>,
    pub traffic: Option<TrafficLog>,
    pub metrics: Arc<Metrics>,
    /// While this is set, no new client is admitted.
    pub draining: AtomicBool,
    /// This turns true at shutdown. Each connected client holds a receiver.
    pub stopping: watch::Sender<bool>,
}

/// The sources of stored values. Only a fill, the interceptor and the server hold this.
pub struct Vaults {
    pub local: Arc<Secrets>,
    pub managers: ManagerPool,
}
