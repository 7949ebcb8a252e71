//! What all clients of one running proxy share.

use std::sync::Arc;

use fillgate_rules::guard::Guard;
use tokio::sync::watch;

use crate::approval::Desk;
use crate::browser::{About, Link};
use crate::config::Config;
use crate::console::Passes;
use crate::network::Seals;
use crate::page::Tabs;
use crate::privileged::Privileged;
use crate::recording;
use crate::refusals::Refusals;
use crate::roster::Roster;
use crate::secrets::Secrets;
use crate::sources::Sources;
use crate::traffic::TrafficLog;
use crate::trust::Trust;

pub struct Gate {
    pub link: Arc<Link>,
    pub browser: About,
    pub config: Config,
    pub guard: Guard,
    pub privileged: Privileged,
    pub trust: Trust,
    pub seals: Seals,
    pub desk: Arc<Desk>,
    /// No session is ever attended.
    pub unattended: bool,
    pub secrets: Secrets,
    pub sources: Sources,
    pub refusals: Refusals,
    pub tabs: Tabs,
    pub roster: Arc<Roster>,
    pub passes: Arc<Passes>,
    pub recordings: Arc<recording::Store>,
    pub traffic: Option<TrafficLog>,
    /// Turns true at shutdown. Each connected client holds a receiver.
    pub stopping: watch::Sender<bool>,
}
