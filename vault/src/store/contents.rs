//! The opened vault.

use std::collections::HashMap;

use fillgate_rules::{Field, Item, Secret};
use serde::{Deserialize, Serialize};

use super::VaultItem;
use crate::error::{Invalid, VaultError};
use crate::item::entry::Entry;
use crate::item::{Draft, Exception};
use crate::key::VAULT_FILE;
use crate::key::cipher::Document;

const MAX_ITEMS: usize = 100_000;

/// The items of a vault, or of a manager's list, with their values.
///
/// It can't be serialized, so no log line or answer can hold a whole vault:
///
/// ```
/// serde_json::to_string(&fillgate_vault::Contents::default().items()).unwrap();
/// ```
///
/// ```compile_fail,E0277
/// serde_json::to_string(&fillgate_vault::Contents::default()).unwrap();
/// ```
#[derive(Default)]
pub struct Contents {
    entries: Vec<Entry>,
}

/// The stored form of [`Contents`].
#[derive(Default, Serialize, Deserialize)]
pub(super) struct VaultFile(#[serde(with = "StoredContents")] pub Contents);

#[derive(Serialize, Deserialize)]
#[serde(remote = "Contents")]
struct StoredContents {
    #[serde(rename = "items")]
    entries: Vec<Entry>,
}

impl Document for VaultFile {
    const FILE: &'static str = VAULT_FILE;
    const VERSION: u32 = 3;
}

impl Contents {
    pub fn items(&self) -> Vec<Item> {
        self.entries.iter().map(Entry::item).collect()
    }

    pub fn find(&self, name_or_handle: &str) -> Result<Item, VaultError> {
        Ok(self.entries[self.position(name_or_handle)?].item())
    }

    pub fn add(&mut self, draft: Draft) -> Result<Item, Invalid> {
        self.insert(Entry::new(draft)?)
    }

    /// Adds many items, in time that grows only with their number. Each draft comes with its line,
    /// which an error names.
    pub fn add_all(
        &mut self,
        drafts: impl IntoIterator<Item = (usize, Draft)>,
    ) -> Result<Vec<Item>, Invalid> {
        let keys = self.entries.iter().map(|entry| Item::name_key(&entry.name));
        let mut names: HashMap<_, _> = keys.zip(0..).collect();
        let mut add = |draft| {
            let entry = Entry::new(draft)?;
            self.check_room(1)?;
            if let Some(other) = names.insert(Item::name_key(&entry.name), self.entries.len()) {
                return Err(name_taken(&self.entries[other]));
            }
            let item = entry.item();
            self.entries.push(entry);
            Ok(item)
        };
        let drafts = drafts.into_iter();
        drafts.map(|(line, it)| add(it).map_err(|e| e.at(format_args!("line {line}")))).collect()
    }

    pub(super) fn insert(&mut self, entry: Entry) -> Result<Item, Invalid> {
        self.check_room(1)?;
        self.check_unique(&entry)?;
        let item = entry.item();
        self.entries.push(entry);
        Ok(item)
    }

    pub(crate) fn of(entries: Vec<Entry>) -> Self {
        Self { entries }
    }

    pub(crate) fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// Adds entries whose names are known to be free.
    pub(crate) fn extend(&mut self, entries: Vec<Entry>) -> Result<(), Invalid> {
        self.check_room(entries.len())?;
        self.entries.extend(entries);
        Ok(())
    }

    pub fn edit(&mut self, name_or_handle: &str, draft: Draft) -> Result<Item, VaultError> {
        let index = self.position(name_or_handle)?;
        let entry = self.entries[index].clone().with(draft)?;
        self.check_unique(&entry)?;
        self.entries[index] = entry;
        Ok(self.entries[index].item())
    }

    pub(crate) fn allow(&mut self, handle: &str, exception: Exception) -> Result<(), VaultError> {
        let entry = self.entry_mut(handle)?;
        entry.sealing.allow(exception)?;
        Ok(entry.sealing.check_kind(entry.kind)?)
    }

    pub fn remove(&mut self, name_or_handle: &str) -> Result<Item, VaultError> {
        let index = self.position(name_or_handle)?;
        let item = self.entries[index].item();
        if item.pending.as_ref().is_some_and(|pending| pending.sent) {
            return Err(VaultError::Invalid(Invalid::new(format!(
                "{:?} has a pending password that the site may have taken, and that is kept nowhere \
                 else; commit it or roll it back first",
                item.name
            ))));
        }
        self.entries.remove(index);
        Ok(item)
    }

    /// Only what a person typed may be compared, since the answer would confirm a guess.
    pub fn has_password(&self, handle: &str, password: &Secret) -> bool {
        self.entry(handle).is_some_and(|it| it.values.get(&Field::Password) == Some(password))
    }

    /// `position` is the item's in [`Self::items`].
    pub fn get(&self, position: usize) -> Option<VaultItem> {
        self.entries.get(position).map(|entry| VaultItem::new(entry, entry.item()))
    }

    pub(crate) fn entry(&self, handle: &str) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.handle == handle)
    }

    pub(super) fn entry_mut(&mut self, handle: &str) -> Result<&mut Entry, VaultError> {
        self.entries.iter_mut().find(|entry| entry.handle == handle).ok_or(VaultError::NoSuchItem)
    }

    fn position(&self, name_or_handle: &str) -> Result<usize, VaultError> {
        let found = self.entries.iter().position(|entry| entry.item().answers_to(name_or_handle));
        found.ok_or(VaultError::NoSuchItem)
    }

    fn check_room(&self, more: usize) -> Result<(), Invalid> {
        if self.entries.len() + more > MAX_ITEMS {
            return Err(Invalid::new(format!("a vault holds at most {MAX_ITEMS} items")));
        }
        Ok(())
    }

    fn check_unique(&self, entry: &Entry) -> Result<(), Invalid> {
        let mut others = self.entries.iter().filter(|other| other.handle != entry.handle);
        match others.find(|other| Item::same_name(&other.name, &entry.name)) {
            Some(other) => Err(name_taken(other)),
            None => Ok(()),
        }
    }
}

fn name_taken(by: &Entry) -> Invalid {
    Invalid::new(format!(
        "an item named {:?} is already there; edit it, or choose another name",
        by.name
    ))
}
