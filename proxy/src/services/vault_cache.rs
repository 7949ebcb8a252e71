//! The opened vault, which all agents share, and the part of it that exists for one of them.

use std::sync::Arc;

use fillgate_rules::{Item, Scope};
use fillgate_vault::{Contents, Revision, Vault, VaultError, VaultItem};
use parking_lot::Mutex;

pub struct VaultCache {
    pub vault: Vault,
    state: Mutex<State>,
}

struct State {
    revision: Revision,
    /// This is the last that could be read. Its secrets stay masked while the file can't be.
    snapshot: Arc<Snapshot>,
    is_readable: bool,
}

pub(super) struct Snapshot {
    pub contents: Contents,
    items: Vec<Item>,
}

/// The vault at one moment, without the items that are outside an agent's scope.
pub struct ScopedVault {
    snapshot: Arc<Snapshot>,
    scope: Scope,
}

impl VaultCache {
    pub fn open(vault: Vault) -> Result<Arc<Self>, VaultError> {
        let (revision, snapshot) = (vault.revision(), Snapshot::of(vault.load()?));
        let state = Mutex::new(State { revision, snapshot, is_readable: true });
        Ok(Arc::new(Self { vault, state }))
    }

    /// Returns `None` while the vault can't be read.
    pub fn scoped(&self, scope: Scope) -> Option<ScopedVault> {
        let mut state = self.state.lock();
        let retry = !state.is_readable;
        state.refresh(&self.vault, retry);
        state.is_readable.then(|| ScopedVault { snapshot: state.snapshot.clone(), scope })
    }

    /// The result is the same `Arc` until the file changes.
    pub(super) fn last_readable(&self) -> Arc<Snapshot> {
        let mut state = self.state.lock();
        state.refresh(&self.vault, false);
        state.snapshot.clone()
    }
}

impl State {
    fn refresh(&mut self, vault: &Vault, even_if_unchanged: bool) {
        let revision = vault.revision();
        if std::mem::replace(&mut self.revision, revision) == revision && !even_if_unchanged {
            return;
        }
        let loaded = vault.load().inspect_err(|error| tracing::error!("{error}"));
        self.is_readable = loaded.is_ok();
        if let Ok(contents) = loaded {
            self.snapshot = Snapshot::of(contents);
        }
    }
}

impl Snapshot {
    fn of(contents: Contents) -> Arc<Self> {
        Arc::new(Self { items: contents.items(), contents })
    }
}

impl ScopedVault {
    pub fn items(&self) -> impl Iterator<Item = &Item> {
        self.snapshot.items.iter().filter(|item| self.scope.has(&item.handle))
    }

    #[expect(clippy::disallowed_methods, reason = "these contents are as they were loaded")]
    pub fn get(&self, handle: &str) -> Option<VaultItem> {
        self.snapshot.contents.get(handle).filter(|_| self.scope.has(handle))
    }
}
