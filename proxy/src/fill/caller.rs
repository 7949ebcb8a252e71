//! The client that a fill is made for.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use fillgate_rules::fill::attendance::Attendance;
use fillgate_rules::fill::{Consents, Presence, Repeats};
use fillgate_rules::{ClientId, Field, Placeholder, Refusal, TabId};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::Library;
use super::form_view::Identity;
use super::prompts::Prompts;
use super::unlock::Unlocks;
use crate::guard::GuardedBrowser;
use crate::guard::sealed::Requester;
use crate::services::audit::Subject;
use crate::services::{ProcessServices, Services, Vaults, managers, passwords};

/// What the fills in one browser share. It keeps the vaults from the layers that hold it.
pub struct Filler {
    services: Arc<Services>,
    vaults: Arc<Vaults>,
    unlocks: Unlocks,
}

/// A fill's view of one client: what a person has approved for it, and whether one can be asked.
pub struct Caller {
    pub id: ClientId,
    pub library: Library,
    /// The client cancels this when it leaves.
    pub gone: CancellationToken,
    pub(super) browser: Arc<GuardedBrowser>,
    pub(super) services: Arc<Services>,
    pub(super) vaults: Arc<Vaults>,
    pub(super) unlocks: Unlocks,
    pub(super) consents: Mutex<Consents>,
    pub(super) prompts: Mutex<Prompts>,
    pub(super) repeats: Mutex<Repeats>,
    /// The client's last fill put this in this box.
    pub(super) last_typed: Mutex<Option<(Identity, Placeholder)>>,
    /// The client connected with `?unattended`.
    unattended: bool,
}

impl Filler {
    pub fn new(services: Arc<Services>, vaults: Arc<Vaults>, unlocks: Unlocks) -> Self {
        Self { services, vaults, unlocks }
    }

    pub fn caller(
        &self,
        browser: Arc<GuardedBrowser>,
        user_agent: Option<&str>,
        unattended: bool,
    ) -> Arc<Caller> {
        Arc::new(Caller {
            id: ClientId::new(name(user_agent)),
            library: Library::of(user_agent),
            gone: CancellationToken::new(),
            browser,
            services: self.services.clone(),
            vaults: self.vaults.clone(),
            unlocks: self.unlocks.clone(),
            consents: Mutex::default(),
            prompts: Mutex::default(),
            repeats: Mutex::default(),
            last_typed: Mutex::default(),
            unattended,
        })
    }
}

impl Caller {
    pub fn attendance(&self) -> Attendance {
        let ProcessServices { approvals, config, unattended, .. } = &*self.services.process;
        Attendance {
            has_approver: approvals.is_attended(),
            proxy_unattended: *unattended || self.services.agent.permissions().unattended,
            client_unattended: self.unattended,
            headless_browser: self.browser.about.headless,
            allow_headless_browser: config.cards.allow_headless_browser,
        }
    }

    pub fn browser(&self) -> &Arc<GuardedBrowser> {
        &self.browser
    }

    pub fn presence(&self) -> Presence {
        self.attendance().presence()
    }

    /// Logs a refusal of one of this client's commands.
    pub fn report(&self, tab: Option<&TabId>, refusal: &Refusal, subject: &Subject) {
        if let Some(tab) = tab {
            self.repeats.lock().note_refusal(tab, refusal, std::time::Instant::now());
        }
        self.browser.interceptor.report(&self.id, tab, refusal, subject);
    }

    /// Returns the result of `Vault.list`, as JSON.
    pub async fn list_items(&self) -> Result<String, Refusal> {
        managers::list(&self.vaults, self.services.process.config.sealed_by_default()).await
    }

    /// Carries out `Vault.commit`, and reports a refusal.
    pub async fn commit(
        &self,
        tab: Option<&TabId>,
        item: Option<String>,
        username: Option<String>,
    ) -> Result<Value, Refusal> {
        let (services, id, name) = (self.services.clone(), self.id.clone(), item.clone());
        let outcome = self.vaults.local.write(move |vault| {
            passwords::commit(vault, &services, &id, name.as_deref(), username)
        });
        let subject = Subject { item, field: Some(Field::NewPassword), ..Subject::default() };
        let item = outcome.await.inspect_err(|refusal| self.report(tab, refusal, &subject))?;
        Ok(json!({ "item": item.name, "handle": item.handle, "username": item.username }))
    }

    pub(super) fn requester(&self, silent_retries: u32) -> Requester<'_> {
        // Each question about sealing saves its answer.
        let is_attended = self.presence().attended && !self.vaults.is_read_only();
        Requester { client: &self.id, is_attended, silent_retries }
    }
}

/// Names a client by a serial number and the product that its `User-Agent` claims.
fn name(user_agent: Option<&str>) -> String {
    static COUNT: AtomicU64 = AtomicU64::new(1);
    let number = COUNT.fetch_add(1, Ordering::Relaxed);
    let claim = user_agent.unwrap_or_default().chars();
    let product: String =
        claim.take_while(|c| c.is_ascii_alphanumeric() || *c == '-').take(24).collect();
    match product.is_empty() {
        true => format!("client {number}"),
        false => format!("client {number} ({product})"),
    }
}
