//! The stored items as one agent last read them, together with the masks of their secrets.
//!
//! The two are replaced together, so a fill never sees an item whose secrets are not yet masked.

use std::sync::Arc;
use std::time::Instant;

use fillgate_rules::Scope;
use fillgate_rules::scrub::StoredMasks;
use fillgate_vault::Revision;
use fillgate_vault::managers::Managers;

use super::agents::Agent;
use super::vault_cache::{self, VaultCache};

/// Up to these sizes, reading and indexing take a few milliseconds.
const FEW_ITEMS: usize = 500;
const SMALL_FILE_BYTES: u64 = 128 << 10;

pub struct Stores {
    pub cache: Arc<VaultCache>,
    pub managers: Managers,
    pub agent: Arc<Agent>,
}

/// A value that changes whenever an agent's items or their masks may.
#[derive(PartialEq)]
pub struct Version {
    vault: Revision,
    managers: u64,
    pub scope: Scope,
}

pub struct Stored {
    /// This is `None` if the stores must be read again in any case.
    pub version: Option<Version>,
    /// The reading began at this time.
    pub as_of: Instant,
    pub vault: vault_cache::State,
    pub masks: StoredMasks,
}

impl Stores {
    pub fn version(&self) -> Version {
        let (vault, managers) = (self.cache.vault.revision(), self.managers.revision());
        Version { vault, managers, scope: self.agent.scope() }
    }

    /// Returns whether [`Self::read`] is quick enough for the relay's thread.
    pub fn are_small(&self, version: &Version) -> bool {
        let listings = self.managers.installed().iter().filter_map(|manager| manager.cached());
        let managed: usize = listings.map(|listing| listing.items.len()).sum();
        version.vault.file_bytes() <= SMALL_FILE_BYTES
            && self.cache.last_read().snapshot.items.len() + managed <= FEW_ITEMS
    }

    pub fn read(&self) -> Stored {
        let (as_of, version) = (Instant::now(), self.version());
        let vault = self.cache.read();
        let own = vault.snapshot.contents.masks_from_start(&version.scope);
        let managed = self.managers.masks_from_start(&version.scope);
        let masks = StoredMasks::new(own.iter().chain(&managed));
        Stored { version: Some(version), as_of, vault, masks }
    }

    /// Returns what stands in until the first reading has ended. It gives no item to a fill.
    pub fn unread(&self) -> Stored {
        let mut vault = self.cache.last_read();
        vault.is_readable = false;
        Stored { version: None, as_of: Instant::now(), vault, masks: StoredMasks::new([]) }
    }
}
