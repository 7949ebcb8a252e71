//! What a person has told fillgate about the managers and their items.

mod v1;

use std::collections::{BTreeMap, BTreeSet};

use fillgate_rules::{Ask, Item, Origin};
use serde::{Deserialize, Serialize};

use super::{Revision, Vault};
use crate::error::{Invalid, VaultError};
use crate::home::Home;
use crate::item::sealing::Sealing;
use crate::item::{Draft, Exception, Source};
use crate::key::cipher::{self, Document};

#[derive(Default, Serialize, Deserialize)]
pub struct ManagerOverrides {
    disabled: BTreeSet<Source>,
    /// The key is the item's handle.
    items: BTreeMap<String, Additions>,
}

/// The parts of an item that a manager has no place for.
#[derive(Default, Serialize, Deserialize)]
struct Additions {
    origins: Vec<Origin>,
    frame_origins: Vec<Origin>,
    ask: Ask,
    #[serde(flatten)]
    sealing: Sealing,
    no_codes: bool,
}

impl Document for ManagerOverrides {
    const FILE: &'static str = "sources.enc";
    const VERSION: u32 = 3;

    fn upgrade(json: &[u8], version: u32) -> serde_json::Result<Self> {
        match version {
            ..=1 => serde_json::from_slice(json).map(v1::ManagerOverrides::upgraded),
            _ => serde_json::from_slice(json),
        }
    }
}

impl ManagerOverrides {
    pub fn load(vault: &Vault) -> Result<Self, VaultError> {
        cipher::load(&vault.keys)
    }

    pub fn update<R>(
        vault: &Vault,
        change: impl FnOnce(&mut Self) -> Result<R, VaultError>,
    ) -> Result<R, VaultError> {
        cipher::update(&vault.keys, change)
    }

    pub fn revision(home: &Home) -> Revision {
        Revision::of(&home.path(Self::FILE))
    }

    pub fn is_enabled(&self, source: Source) -> bool {
        !self.disabled.contains(&source)
    }

    pub fn set_enabled(&mut self, source: Source, is_enabled: bool) {
        self.disabled.retain(|other| *other != source);
        self.disabled.extend((!is_enabled).then_some(source));
    }

    /// Returns an item as its manager listed it, with what a person has added. The additions never
    /// loosen its ask rule.
    pub fn applied_to(&self, listed: &Item) -> Item {
        let mut item = listed.clone();
        if let Some(added) = self.items.get(&item.handle) {
            item.origins.extend(beyond(&listed.origins, added.origins.clone()));
            item.frame_origins = added.frame_origins.clone();
            item = added.sealing.applied_to(item);
            item.codes = !added.no_codes;
            if listed.ask != Ask::Always {
                item.ask = added.ask;
            }
        }
        item
    }

    pub fn bind(&mut self, handle: &str, page: &Origin, frames: &[Origin]) {
        let Additions { origins, frame_origins, .. } = self.items.entry(handle.into()).or_default();
        origins.extend(beyond(origins, vec![page.clone()]));
        frame_origins.extend(beyond(frame_origins, frames.to_vec()));
    }

    pub(crate) fn allow(&mut self, handle: &str, exception: Exception) -> Result<(), Invalid> {
        self.items.entry(handle.into()).or_default().sealing.allow(exception)
    }

    /// Applies `draft`, and refuses a change to what the item's manager owns.
    pub fn edit(&mut self, listed: &Item, draft: Draft) -> Result<(), Invalid> {
        let keeps_own =
            |origins: &Vec<Origin>| listed.origins.iter().all(|own| origins.contains(own));
        if draft.name.is_some()
            || draft.label.is_some()
            || draft.note.is_some()
            || !draft.values.is_empty()
        {
            return Err(Invalid::new("an item's name, label, note and values are its manager's"));
        }
        if !draft.origins.as_ref().is_none_or(keeps_own) {
            return Err(Invalid::new(
                "that origin is one of the item's URLs; remove it in its manager",
            ));
        }
        if listed.ask == Ask::Always && draft.ask.is_some_and(|ask| ask != Ask::Always) {
            return Err(Invalid::new("its manager has it set to ask again, so it always asks"));
        }
        let additions = self.items.entry(listed.handle.clone()).or_default();
        additions.sealing = additions.sealing.clone().with(&draft, listed.kind)?;
        if let Some(origins) = draft.origins {
            additions.origins = beyond(&listed.origins, origins);
        }
        if let Some(origins) = draft.frame_origins {
            additions.frame_origins = beyond(&[], origins);
        }
        additions.ask = draft.ask.unwrap_or(additions.ask);
        additions.no_codes = draft.codes.map_or(additions.no_codes, |codes| !codes);
        Ok(())
    }
}

/// Returns each of `origins` that is not `known`, once.
fn beyond(known: &[Origin], mut origins: Vec<Origin>) -> Vec<Origin> {
    let mut seen: std::collections::HashSet<_> = known.iter().cloned().collect();
    origins.retain(|origin| seen.insert(origin.clone()));
    origins
}
