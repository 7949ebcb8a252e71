//! A browser whose requests are intercepted, and whose clients' commands are checked.

mod eviction;
mod intercept;
mod off_limits;
mod privileged;
mod provenance;
pub mod sealed;

use std::sync::Arc;

use fillgate_rules::cdp::Command;
use fillgate_rules::{Refusal, guard};

pub use intercept::Interceptor;
pub use off_limits::OffLimits;
pub use provenance::Provenance;

use crate::browser::{BrowserInfo, CallError, Link, SessionInfo};
use crate::os::disk::Disk;
use crate::page::Tabs;
use crate::services::{Services, Vaults};

/// One link to a browser. Only [`Self::start`] makes one, so no client gets an unguarded browser.
pub struct GuardedBrowser {
    pub link: Arc<Link>,
    pub about: BrowserInfo,
    pub tabs: Arc<Tabs>,
    pub interceptor: Arc<Interceptor>,
    services: Arc<Services>,
}

impl GuardedBrowser {
    pub async fn start(
        link: Arc<Link>,
        about: BrowserInfo,
        provenance: Arc<Provenance>,
        off_limits: &OffLimits,
        services: Arc<Services>,
        vaults: Arc<Vaults>,
    ) -> Result<Self, CallError> {
        let guard = off_limits.guard(&services.config, &about);
        let interceptor =
            Interceptor::new(link.clone(), guard, provenance, services.clone(), vaults);
        let is_upstream = about.upstream.is_some();
        intercept::start(&interceptor, is_upstream).await?;
        provenance::watch_certificates(&interceptor).await;
        if let Some(port) = services.console_port.filter(|_| is_upstream) {
            eviction::evict_console(&link, port, &services.console_tokens).await;
        }
        let tabs = Arc::new(Tabs::new(link.clone()));
        Ok(Self { link, about, tabs, interceptor, services })
    }

    /// Checks that a client may send a command. There is no session for a `/json` route.
    pub fn check(&self, command: &Command, session: Option<&SessionInfo>) -> Result<(), Refusal> {
        let is_privileged = session.is_some_and(|it| self.interceptor.privileged.has(&it.target));
        if is_privileged && !guard::is_setup_command(command) {
            return Err(guard::PRIVILEGED.refusal(&command.method));
        }
        self.interceptor.guard.check(command, &Disk)
    }

    /// Returns whether any part of the browser has held a secret, even if only in a request.
    pub fn has_had_secret(&self) -> bool {
        self.services.masks.has_received_secret(None) || self.interceptor.seals.raw.has_sent()
    }
}
