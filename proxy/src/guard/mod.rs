//! A browser whose requests are intercepted, and whose clients' commands are checked.

mod downloads;
mod eviction;
mod intercept;
mod literals;
mod off_limits;
mod privileged;
mod provenance;
pub mod sealed;
mod websockets;

use std::sync::Arc;

use fillgate_rules::cdp::Command;
use fillgate_rules::cdp::methods::{Check, Redirect};
use fillgate_rules::{ClientId, Code, Refusal, TargetId, guard};
use serde_json::json;
use tokio::sync::Semaphore;

pub use downloads::Downloads;
pub use intercept::Interceptor;
pub use literals::Literals;
pub use off_limits::OffLimits;
pub use provenance::Provenance;

use crate::browser::cdp::Call;
use crate::browser::{BrowserInfo, CallError, Link, SessionInfo};
use crate::page::Tabs;
use crate::services::audit::Subject;
use crate::services::secrets::Masks;
use crate::services::{Services, Vaults};

/// This many of a browser's uploads are checked at once, each on a thread.
const MAX_UPLOAD_CHECKS: usize = 4;

/// One link to a browser. Only [`Self::start`] makes one, so no client gets an unguarded browser.
pub struct GuardedBrowser {
    pub link: Arc<Link>,
    pub about: BrowserInfo,
    pub tabs: Arc<Tabs>,
    pub interceptor: Arc<Interceptor>,
    services: Arc<Services>,
    upload_checks: Arc<Semaphore>,
}

impl GuardedBrowser {
    pub fn masks(&self) -> &Masks {
        &self.services.masks
    }

    pub async fn start(
        link: Arc<Link>,
        about: BrowserInfo,
        provenance: Arc<Provenance>,
        off_limits: &OffLimits,
        services: Arc<Services>,
        vaults: Arc<Vaults>,
    ) -> Result<Self, CallError> {
        let guard = off_limits.guard(&services.process.config, &about);
        let interceptor = Interceptor::new(
            link.clone(),
            guard,
            off_limits.downloads.clone(),
            provenance,
            services.clone(),
            vaults,
        );
        let is_upstream = about.upstream.is_some();
        intercept::start(&interceptor, is_upstream).await?;
        provenance::watch_certificates(&interceptor).await;
        if let Some(port) = services.process.console_port.filter(|_| is_upstream) {
            eviction::evict_console(&link, port, &services.process.console_tokens).await;
        }
        let tabs = Arc::new(Tabs::new(link.clone()));
        let upload_checks = Arc::new(Semaphore::new(MAX_UPLOAD_CHECKS));
        Ok(Self { link, about, tabs, interceptor, services, upload_checks })
    }

    /// Checks that a client may send a command. There is no session for a `/json` route. A
    /// command with files to upload must also pass [`Self::check_uploads`].
    pub fn check(&self, command: &Command, session: Option<&SessionInfo>) -> Result<(), Refusal> {
        let is_privileged = session.is_some_and(|it| self.interceptor.privileged.has(&it.target));
        let is_redirected = session.is_some_and(|it| self.redirects(command, it));
        if is_privileged && !is_redirected && !guard::is_setup_command(command) {
            return Err(guard::PRIVILEGED.refusal(&command.method));
        }
        self.interceptor.guard().check_except_uploads(command, &self.interceptor.disk)?;
        if command.policy.check == Check::Downloads
            && let Some(folder) = command.params().text("downloadPath")
        {
            self.interceptor.disk.note_folder(&folder);
        }
        Ok(())
    }

    /// Checks the files that a command uploads. That walks folders, so it runs on another thread.
    pub async fn check_uploads(&self, command: Command) -> Result<(), Refusal> {
        let turn = self.upload_checks.clone().acquire_owned().await;
        let (guard, disk) = (self.interceptor.guard(), self.interceptor.disk.for_one_upload());
        let checked = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            guard.check(&command, &disk)
        });
        checked.await.unwrap_or_else(|_| Err(Code::Blocked.because("the upload can't be checked")))
    }

    pub fn is_privileged(&self, target: &TargetId) -> bool {
        self.interceptor.privileged.has(target)
    }

    /// Returns whether a command is a script or a query for the PDF viewer's frame. It must then be
    /// carried out in the PDF's own frame.
    pub fn redirects(&self, command: &Command, session: &SessionInfo) -> bool {
        self.interceptor.privileged.is_pdf_viewer(&session.target)
            && command.policy.redirect != Redirect::Never
    }

    /// Checks a call that fillgate makes for a client, as if the client had sent it.
    pub fn check_call<C: Call>(&self, call: &C, client: &str) -> Result<(), Refusal> {
        let command =
            Command::parse(&Command::encode(0, C::METHOD, &json!(call).to_string(), None));
        let command = command.map_err(|bad| Code::LimitExceeded.because(bad.message))?;
        self.check(&command, None).inspect_err(|refusal| {
            self.interceptor.report(&ClientId::new(client), None, refusal, &Subject::default());
        })
    }

    /// Returns whether any part of the browser has held a secret, even if only in a request.
    pub fn has_had_secret(&self) -> bool {
        self.services.masks.has_received_secret(None) || self.interceptor.seals.raw.has_sent()
    }
}
