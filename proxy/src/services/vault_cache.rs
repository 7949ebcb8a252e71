//! The opened vault, which all agents share, and the part of it that exists for one of them.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, OnceLock};

use fillgate_rules::{Item, Origin, Placeholder, Scope};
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
    positions: OnceLock<Positions>,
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
        Arc::new(Self { items: contents.items(), contents, positions: OnceLock::new() })
    }

    fn positions(&self) -> &Positions {
        self.positions.get_or_init(|| {
            let mut all = Positions::default();
            for (position, item) in self.items.iter().enumerate() {
                all.by_handle.entry(item.handle.clone()).or_insert(position);
                all.by_name.entry(Item::name_key(&item.name)).or_insert(position);
                for origin in &item.origins {
                    all.by_origin.entry(origin.clone()).or_default().push(position);
                }
            }
            all
        })
    }
}

impl ScopedVault {
    pub fn items(&self) -> impl Iterator<Item = &Item> {
        self.snapshot.items.iter().filter(|item| self.scope.has(&item.handle))
    }

    /// Returns the items that have the placeholder's name or the page's origin, in the vault's
    /// order. The placeholder can mean no other.
    pub fn candidates(&self, wanted: &Placeholder, page: Option<&Origin>) -> Vec<&Item> {
        let Positions { by_handle, by_name, by_origin } = self.snapshot.positions();
        let names = wanted.item.iter();
        let named = names.flat_map(|it| [by_handle.get(it), by_name.get(&Item::name_key(it))]);
        let here = page.and_then(|page| by_origin.get(page)).into_iter().flatten();
        let positions: BTreeSet<_> = named.flatten().chain(here).collect();
        let items = positions.into_iter().map(|&position| &self.snapshot.items[position]);
        items.filter(|item| self.scope.has(&item.handle)).collect()
    }

    #[expect(clippy::disallowed_methods, reason = "these contents are as they were loaded")]
    pub fn get(&self, handle: &str) -> Option<VaultItem> {
        let position = *self.snapshot.positions().by_handle.get(handle)?;
        self.snapshot.contents.get(position).filter(|_| self.scope.has(handle))
    }
}
