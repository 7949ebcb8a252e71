//! What the whole process shares, and each browser's view of it.

pub mod agents;
pub mod approval;
pub mod audit;
pub mod clients;
pub mod command_files;
pub mod config;
pub mod console_tokens;
pub mod managers;
pub mod metrics;
pub mod passwords;
mod rate_limiter;
mod recent_refusals;
pub mod reporter;
pub mod scrubbed;
pub mod secrets;
mod stored;
pub mod traffic;
pub mod used_codes;
pub mod vault_cache;
mod vault_changes;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use tokio::sync::watch;

use agents::Agent;
use approval::ApprovalQueue;
use clients::ClientRegistry;
use config::Config;
use console_tokens::ConsoleTokens;
use managers::ManagerPool;
use metrics::Metrics;
use reporter::Reporter;
use secrets::{Masks, Secrets};
use traffic::TrafficLog;

/// What the parts that serve one browser may use. Stored values are only in [`Vaults`].
pub struct Services {
    /// The browser and all of its clients are this agent's.
    pub agent: Arc<Agent>,
    pub masks: Masks,
    pub reporter: Reporter,
    pub process: Arc<ProcessServices>,
}

/// What is the same for all agents. It holds nothing of the vault's.
pub struct ProcessServices {
    pub config: Config,
    pub approvals: Arc<ApprovalQueue>,
    /// No person is ever asked, even if an approver is connected.
    pub unattended: bool,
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
