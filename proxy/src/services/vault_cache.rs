//! The opened vault, which all agents share, and the part of it that exists for one of them.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use fillgate_rules::{Item, Origin, Placeholder, Scope, Secret};
use fillgate_vault::{Contents, Revision, Vault, VaultError, VaultItem};
use parking_lot::Mutex;

use crate::os::threads::{off_thread, start_write};

pub struct VaultCache {
    pub vault: Vault,
    state: Mutex<State>,
    /// This is held while the file is read, so that it is read once for all agents.
    reading: Mutex<()>,
    writing: Arc<tokio::sync::Mutex<()>>,
}

#[derive(Clone)]
pub(super) struct State {
    revision: Revision,
    /// This is the last that could be read. Its secrets stay masked while the file can't be.
    pub snapshot: Arc<Snapshot>,
    pub is_readable: bool,
}

pub(super) struct Snapshot {
    pub contents: Contents,
    pub items: Vec<Item>,
    positions: Positions,
}

/// Where each item is in a snapshot, so that a fill need not look at them all.
#[derive(Default)]
struct Positions {
    by_handle: HashMap<String, usize>,
    by_name: HashMap<String, usize>,
    by_origin: HashMap<Origin, Vec<usize>>,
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
        Ok(Arc::new(Self { vault, state, reading: Mutex::default(), writing: Arc::default() }))
    }

    pub async fn is_readable(self: &Arc<Self>) -> bool {
        let cache = self.clone();
        off_thread(move || cache.read().is_readable).await
    }

    /// Runs `work` on another thread, since it may wait for the lock and the disk. No other write of
    /// this process comes between its steps.
    pub async fn write<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Vault) -> T + Send + 'static,
    ) -> T {
        let (vault, writing) = (self.vault.clone(), self.writing.clone());
        let write = async move {
            let _turn = writing.lock().await;
            off_thread(move || work(&vault)).await
        };
        start_write(write).await
    }

    pub(super) fn last_read(&self) -> State {
        self.state.lock().clone()
    }

    /// Reads the file if it has changed or could not be read. That takes long for a large vault.
    pub(super) fn read(&self) -> State {
        let _reading = self.reading.lock();
        let (revision, last) = (self.vault.revision(), self.last_read());
        if last.revision == revision && last.is_readable {
            return last;
        }
        let loaded = self.vault.load().inspect_err(|error| tracing::error!("{error}"));
        let is_readable = loaded.is_ok();
        let snapshot = loaded.map_or_else(|_| last.snapshot.clone(), Snapshot::of);
        let state = State { revision, snapshot, is_readable };
        *self.state.lock() = state.clone();
        state
    }
}

impl State {
    /// Returns `None` if the vault could not be read.
    pub fn scoped(&self, scope: Scope) -> Option<ScopedVault> {
        self.is_readable.then(|| ScopedVault { snapshot: self.snapshot.clone(), scope })
    }
}

impl Snapshot {
    fn of(contents: Contents) -> Arc<Self> {
        let (items, mut positions) = (contents.items(), Positions::default());
        for (position, item) in items.iter().enumerate() {
            positions.by_handle.entry(item.handle.clone()).or_insert(position);
            positions.by_name.entry(Item::name_key(&item.name)).or_insert(position);
            for origin in &item.origins {
                positions.by_origin.entry(origin.clone()).or_default().push(position);
            }
        }
        Arc::new(Self { contents, items, positions })
    }
}

impl ScopedVault {
    pub fn items(&self) -> impl Iterator<Item = &Item> {
        self.snapshot.items.iter().filter(|item| self.scope.has(&item.handle))
    }

    /// Returns the items that have the placeholder's name or the page's origin, in the vault's
    /// order. The placeholder can mean no other.
    pub fn candidates(&self, wanted: &Placeholder, page: Option<&Origin>) -> Vec<&Item> {
        let Positions { by_handle, by_name, by_origin } = &self.snapshot.positions;
        let names = wanted.item.iter();
        let named = names.flat_map(|it| [by_handle.get(it), by_name.get(&Item::name_key(it))]);
        let here = page.and_then(|page| by_origin.get(page)).into_iter().flatten();
        let positions: BTreeSet<_> = named.flatten().chain(here).collect();
        let items = positions.into_iter().map(|&position| &self.snapshot.items[position]);
        items.filter(|item| self.scope.has(&item.handle)).collect()
    }

    /// Only what a person typed may be compared, since the answer would confirm a guess.
    pub fn has_password(&self, handle: &str, password: &Secret) -> bool {
        self.snapshot.contents.has_password(handle, password)
    }

    #[expect(clippy::disallowed_methods, reason = "these contents are as they were loaded")]
    pub fn get(&self, handle: &str) -> Option<VaultItem> {
        let position = *self.snapshot.positions.by_handle.get(handle)?;
        self.snapshot.contents.get(position).filter(|_| self.scope.has(handle))
    }
}
