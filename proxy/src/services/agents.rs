//! Who a client acts for, and what that agent may use right now.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use fillgate_rules::guard::SitePattern;
use fillgate_rules::guard::admission::TokenHash;
use fillgate_rules::{AgentId, Scope};
use fillgate_vault::{
    AgentChanges, AgentList, DEFAULT_AGENT, Revision, StoredAgent, Vault, VaultError,
};
use parking_lot::Mutex;
use tokio::sync::watch;

/// A decision rests on a look at the file that is at most this old. Saving a change takes longer.
const RECHECK: Duration = Duration::from_micros(200);
/// An agent that sends nothing notices a change within this time.
const POLL: Duration = Duration::from_millis(100);

/// The named agents, as `agents.enc` has them now.
pub struct Agents {
    vault: Vault,
    state: Mutex<State>,
}

struct State {
    revision: Revision,
    checked: Instant,
    /// This is `None` while the file can't be read, which admits no named agent.
    list: Option<Arc<AgentList>>,
    active: HashMap<AgentId, (StoredAgent, Weak<Agent>)>,
}

pub struct Agent {
    pub name: String,
    /// Only a named agent has this.
    stored: Option<(AgentId, Arc<Agents>)>,
    permissions: watch::Sender<Arc<Permissions>>,
}

#[derive(Clone)]
pub struct Permissions {
    pub scope: Scope,
    /// `None` allows each site.
    pub sites: Option<Vec<SitePattern>>,
    pub unattended: bool,
    pub keep_profile: bool,
    pub change_passwords: bool,
    /// The agent's clients and its browser must end. It is never set back.
    pub is_revoked: bool,
}

impl Agents {
    pub fn open(vault: Vault) -> Result<Arc<Self>, VaultError> {
        let (revision, list) = (vault.agents_revision(), Some(Arc::new(vault.agents()?)));
        let state = State { revision, checked: Instant::now(), list, active: HashMap::new() };
        Ok(Arc::new(Self { vault, state: Mutex::new(state) }))
    }

    pub fn list(&self) -> Option<Arc<AgentList>> {
        self.refresh();
        self.state.lock().list.clone()
    }

    pub fn with_token(&self, hash: &TokenHash) -> Option<AgentId> {
        let list = self.list()?;
        list.all().iter().find(|agent| agent.token_hash == *hash).map(|agent| agent.id.clone())
    }

    /// Returns the agent, whose permissions follow the file for as long as it is held.
    pub fn get(self: &Arc<Self>, id: &AgentId) -> Option<Arc<Agent>> {
        let stored = self.list()?.by_id(id)?.clone();
        let active = &mut self.state.lock().active;
        if let Some(agent) = active.get(id).and_then(|(_, agent)| agent.upgrade()) {
            return Some(agent);
        }
        let agent = Arc::new(Agent {
            name: stored.name.clone(),
            stored: Some((id.clone(), self.clone())),
            permissions: watch::Sender::new(Permissions::of(&stored)),
        });
        let weak = Arc::downgrade(&agent);
        active.insert(id.clone(), (stored, weak.clone()));
        tokio::spawn(async move {
            while weak.upgrade().is_some_and(|agent| !agent.is_revoked()) {
                tokio::time::sleep(POLL).await;
            }
        });
        Some(agent)
    }

    fn refresh(&self) {
        let mut state = self.state.lock();
        let State { revision, checked, list, active } = &mut *state;
        if checked.elapsed() < RECHECK {
            return;
        }
        *checked = Instant::now();
        let now = self.vault.agents_revision();
        let has_changed = std::mem::replace(revision, now) != now;
        if !has_changed && list.is_some() {
            return;
        }
        let loaded = self.vault.agents();
        if let Some(error) = loaded.as_ref().err().filter(|_| has_changed) {
            tracing::error!("no named agent is admitted: {error}");
        }
        *list = loaded.ok().map(Arc::new);
        active.retain(|id, (known, agent)| {
            let Some(agent) = agent.upgrade() else { return false };
            // The old token's holder must go, and a running browser can't change its profile.
            let stored = list.as_ref().and_then(|list| list.by_id(id)).filter(|stored| {
                stored.token_hash == known.token_hash && stored.keep_profile == known.keep_profile
            });
            let Some(stored) = stored else {
                agent.permissions.send_replace(Permissions::revoked());
                return false;
            };
            if stored != known {
                *known = stored.clone();
                agent.permissions.send_replace(Permissions::of(stored));
            }
            true
        });
    }
}

impl Agent {
    /// Returns the agent that has the proxy's own token.
    pub fn unnamed(scope: Scope) -> Arc<Self> {
        let permissions = watch::Sender::new(Arc::new(Permissions {
            scope,
            sites: None,
            unattended: false,
            keep_profile: false,
            change_passwords: false,
            is_revoked: false,
        }));
        Arc::new(Self { name: DEFAULT_AGENT.into(), stored: None, permissions })
    }

    pub fn id(&self) -> Option<&AgentId> {
        self.stored.as_ref().map(|(id, _)| id)
    }

    /// The result is the same `Arc` until something changes.
    pub fn permissions(&self) -> Arc<Permissions> {
        if let Some((_, agents)) = &self.stored {
            agents.refresh();
        }
        self.permissions.borrow().clone()
    }

    pub fn scope(&self) -> Scope {
        self.permissions().scope.clone()
    }

    pub fn changes(&self) -> watch::Receiver<Arc<Permissions>> {
        self.permissions.subscribe()
    }

    pub fn is_revoked(&self) -> bool {
        self.stored.is_some() && self.permissions().is_revoked
    }

    pub async fn revoked(&self) {
        let _ = self.changes().wait_for(|now| now.is_revoked).await;
    }

    /// Waits until a question for this agent must be withdrawn. `is_needed` says whether a scope
    /// still has what the question is about.
    pub async fn may_no_longer_ask(&self, is_needed: impl Fn(&Scope) -> bool) {
        let _ = self.changes().wait_for(|now| now.unattended || !is_needed(&now.scope)).await;
    }

    /// Adds a login that the person has just saved for this agent to its scope. It may wait for the
    /// vault's lock.
    pub fn add_item(&self, handle: &str) -> Result<(), VaultError> {
        if let Some((id, agents)) = &self.stored {
            return agents.vault.update_agents(|list| {
                let name = list.by_id(id).ok_or(VaultError::NoSuchAgent)?.name.clone();
                list.edit(
                    &name,
                    AgentChanges { add_items: vec![handle.into()], ..Default::default() },
                )
            });
        }
        self.permissions.send_modify(|now| Arc::make_mut(now).scope = now.scope.with(handle));
        Ok(())
    }
}

impl Permissions {
    fn of(stored: &StoredAgent) -> Arc<Self> {
        Arc::new(Self {
            scope: Scope::of(stored.items.iter().cloned()),
            sites: stored.site_patterns(),
            unattended: stored.unattended,
            keep_profile: stored.keep_profile,
            change_passwords: stored.change_passwords,
            is_revoked: false,
        })
    }

    fn revoked() -> Arc<Self> {
        Arc::new(Self {
            scope: Scope::of([]),
            sites: Some(Vec::new()),
            unattended: true,
            keep_profile: false,
            change_passwords: false,
            is_revoked: true,
        })
    }
}
