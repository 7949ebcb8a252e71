//! The password managers as a running proxy uses them.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use fillgate_rules::{Code, Item, Origin, Refusal, Scope};
use fillgate_vault::managers::{
    Listing, Manager, ManagerError, ManagerOverrides, Managers, Purpose, Settings, Source,
};
use fillgate_vault::{Home, Revision, Vault, VaultError, VaultItem};
use futures_util::future::join_all;
use serde_json::json;
use tokio::task::JoinHandle;

use super::Vaults;
use super::agents::Agent;
use crate::os::threads::off_thread;

/// How long a request waits for each manager when it does not name a particular one.
pub const TIMEOUT: Duration = Duration::from_secs(15);

const SWITCH_POLL_INTERVAL: Duration = Duration::from_millis(500);

/// The managers and items that exist for one agent.
pub struct ManagerPool {
    vault: Vault,
    managers: Managers,
    agent: Arc<Agent>,
}

pub fn are_off() -> bool {
    std::env::var_os("FILLGATE_MANAGERS").is_some_and(|value| value == "off")
}

pub fn installed(settings: &Settings, home: &Home) -> Managers {
    if are_off() { Managers::default() } else { Managers::find(settings, home) }
}

impl ManagerPool {
    pub fn new(vault: Vault, managers: Managers, agent: Arc<Agent>) -> Self {
        Self { vault, managers, agent }
    }

    /// Returns a list's items, with what a person has added to them.
    pub fn items(&self, listing: &Listing, overrides: &ManagerOverrides) -> Vec<Item> {
        let scope = self.agent.scope();
        let in_scope = listing.items.iter().filter(|item| scope.has(&item.handle));
        in_scope.map(|item| overrides.applied_to(item)).collect()
    }

    #[expect(clippy::disallowed_methods, reason = "the scope is checked here")]
    pub fn get(
        &self,
        listing: &Listing,
        handle: &str,
        overrides: &ManagerOverrides,
    ) -> Option<VaultItem> {
        listing.get(handle, overrides).filter(|_| self.agent.scope().has(handle))
    }

    /// Asks for the lists at once, so that their passwords are masked and a first fill is quick.
    pub fn start(vault: &Vault, managers: &Managers) -> Result<(), VaultError> {
        for manager in managers.enabled(&ManagerOverrides::load(vault)?) {
            tokio::spawn(async move {
                match (manager.source(), manager.list_for(Purpose::Ahead).await) {
                    (source, Ok(list)) => tracing::info!("{source} has {} items", list.items.len()),
                    (source, Err(error)) => tracing::info!("{source} {error}"),
                }
            });
        }
        if !managers.installed().is_empty() {
            tokio::spawn(follow_switches(vault.clone(), managers.clone()));
        }
        Ok(())
    }

    /// Returns the enabled managers, and the settings that a person has added to their items.
    pub fn enabled(&self) -> Result<(Vec<Arc<Manager>>, ManagerOverrides), Refusal> {
        if self.managers.installed().is_empty() {
            return Ok(Default::default());
        }
        let overrides = ManagerOverrides::load(&self.vault).map_err(|error| unusable(&error))?;
        let (mut managers, scope) = (self.managers.enabled(&overrides), self.agent.scope());
        managers.retain(|it| it.source().is_in(&scope));
        Ok((managers, overrides))
    }

    pub fn one(&self, source: Source) -> Result<(Arc<Manager>, ManagerOverrides), Refusal> {
        let (managers, overrides) = self.enabled()?;
        match managers.into_iter().find(|manager| manager.source() == source) {
            Some(manager) => Ok((manager, overrides)),
            None if source == Source::Command => Err(Code::UnavailableInThisSession.because(format!(
                "{source} is off, or has no item for this agent; see `fillgate vault sources`"
            ))),
            None => Err(Code::UnavailableInThisSession.because(format!(
                "{source} is not installed, is off, or has no item for this agent; see `fillgate vault sources`"
            ))),
        }
    }

    /// Returns a value that changes whenever the agent's items from the managers may.
    pub fn revision(&self) -> (u64, Revision, Scope) {
        let overrides = ManagerOverrides::revision(self.vault.home());
        (self.managers.revision(), overrides, self.agent.scope())
    }
}

/// Lists a manager that is turned on, and forgets one that is turned off, whichever process did it.
async fn follow_switches(vault: Vault, managers: Managers) {
    let (mut revision, mut overrides) = (None, None);
    let mut listing = HashMap::<Source, JoinHandle<_>>::new();
    loop {
        tokio::time::sleep(SWITCH_POLL_INTERVAL).await;
        let current = Some(ManagerOverrides::revision(vault.home()));
        if std::mem::replace(&mut revision, current) != current {
            // A fill and the console each report settings that can't be read.
            overrides = ManagerOverrides::load(&vault).ok();
        }
        listing.retain(|_, request| !request.is_finished());
        for manager in overrides.iter().flat_map(|overrides| managers.enabled(overrides)) {
            if manager.error() == Some(ManagerError::Slow) {
                let request = listing.entry(manager.source());
                request.or_insert_with(|| {
                    tokio::spawn(async move { drop(manager.list_for(Purpose::Ahead).await) })
                });
            }
        }
    }
}

/// Stores a person's approval of a manager's item for a page.
pub fn bind(
    vault: &Vault,
    handle: &str,
    page: &Origin,
    frames: &[Origin],
) -> Result<(), VaultError> {
    ManagerOverrides::update(vault, |overrides| {
        overrides.bind(handle, page, frames);
        Ok(())
    })
}

/// Returns the result of `Vault.list`, as JSON. `unlisted` names each manager whose items are
/// missing.
pub async fn list(vaults: &Vaults, sealed_by_default: bool) -> Result<String, Refusal> {
    let (managers, overrides) = vaults.managers.enabled()?;
    let lists = managers.iter().map(|manager| manager.list_within(TIMEOUT, Purpose::Browse));
    let answers = join_all(lists).await;
    let (own, mut items, mut unlisted) = (vaults.local.snapshot().await?, Vec::new(), Vec::new());
    for (manager, answer) in managers.iter().zip(answers) {
        manager.touch();
        let source = manager.source();
        match answer.or_else(|error| manager.cached().ok_or(error)) {
            Ok(listing) => items.extend(vaults.managers.items(&listing, &overrides)),
            Err(ManagerError::SignedOut) => {}
            Err(error) => {
                unlisted.push(json!({ "source": source, "reason": format!("{source} {error}") }));
            }
        }
    }
    let print = move || {
        let items: Vec<_> =
            own.items().chain(&items).map(|it| it.listed(sealed_by_default)).collect();
        match unlisted.is_empty() {
            true => json!({ "items": items }).to_string(),
            false => json!({ "items": items, "unlisted": unlisted }).to_string(),
        }
    };
    Ok(off_thread(print).await)
}

/// Says that a manager's items may be out of date, if its last sync failed.
pub fn sync_warning(manager: &Manager) -> Option<String> {
    let (source, error) = (manager.source(), manager.sync_error()?);
    Some(format!("{source}'s items may be out of date: for a sync, it {error}"))
}

pub fn refusal(source: Source, error: ManagerError) -> Refusal {
    match error {
        ManagerError::Locked => Code::UnavailableInThisSession.because(format!(
            "{source} is locked, and nobody can be asked to unlock it; a person can run \
             `fillgate approve` or `fillgate console`, or start fillgate with a session of {source}'s"
        )),
        ManagerError::Dismissed => Code::Declined
            .because(format!("{source} {error}; do not try again unless the person asks")),
        ManagerError::Unanswered => {
            Code::ApprovalTimeout.because(format!("{source} {error}; tell the person"))
        }
        ManagerError::SignedOut | ManagerError::WrongPassword => {
            Code::UnavailableInThisSession.because(format!("{source} {error}"))
        }
        _ => Code::VaultUnavailable.because(format!("{source} {error}")),
    }
}

fn unusable(error: &VaultError) -> Refusal {
    tracing::error!("{error}");
    Code::VaultUnavailable.because("the managers' settings can't be used; fillgate's log says why")
}
