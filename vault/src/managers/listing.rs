//! A manager's items, as they were when it was last asked.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use fillgate_rules::{Field, Item, Secret, Strength};

use crate::item::Source;
use crate::item::entry::Entry;
use crate::item::external::{ExternalItem, Names};
use crate::store::{Contents, ManagerOverrides, VaultItem};

const PUBLIC_FIELD_TTL: Duration = Duration::from_secs(5 * 60);

/// One item of a manager's output.
pub struct Found {
    pub id: String,
    /// 1Password needs the vault's id to find the item again.
    pub vault: Option<String>,
    pub created: String,
    pub item: ExternalItem,
    /// An item that was listed without its values may turn out to have these fields.
    pub unread: Vec<Field>,
}

/// What a manager's program needs to be told to read an item.
#[derive(Clone)]
pub struct Address {
    pub id: String,
    pub vault: String,
}

pub struct Listing {
    /// These values came with the list. Like the vault's own, they are released only against a
    /// grant.
    pub contents: Contents,
    pub items: Vec<Item>,
    addresses: HashMap<String, Address>,
    taken: Instant,
}

impl Listing {
    /// Judges each password's strength, which is slow for a long list.
    pub(super) fn new(source: Source, mut found: Vec<Found>) -> Self {
        found.retain(|found| is_plain(&found.id) && found.vault.as_deref().is_none_or(is_plain));
        // A new item must not take over the name of an older one that has the same title.
        found.sort_by(|one, other| (&one.created, &one.id).cmp(&(&other.created, &other.id)));
        let mut names = Names::besides(found.iter().map(|found| found.id.as_str()));
        let (mut entries, mut items, mut addresses) = (Vec::new(), Vec::new(), HashMap::new());
        for found in found {
            let name = source.prefixed(&names.claim(&found.item.name_source()));
            let (entry, item) = found.to_entry(source.prefixed(&found.id), name);
            let address = Address { id: found.id, vault: found.vault.unwrap_or_default() };
            addresses.insert(item.handle.clone(), address);
            entries.push(entry);
            items.push(item);
        }
        Self { contents: Contents::of(entries), items, addresses, taken: Instant::now() }
    }

    /// Returns a list of items that no manager's program can read again.
    pub(super) fn of(listed: Vec<(Entry, Item)>) -> Self {
        let (entries, items) = listed.into_iter().unzip();
        Self {
            contents: Contents::of(entries),
            items,
            addresses: HashMap::new(),
            taken: Instant::now(),
        }
    }

    /// Returns this listing with a value that a command printed, or `None` if it has that already.
    pub(super) fn with_value(
        &self,
        (handle, field): (&str, Field),
        value: Secret,
        strength: Strength,
    ) -> Option<Self> {
        let mut entries = self.contents.entries().to_vec();
        let entry = entries.iter_mut().find(|entry| entry.handle == handle)?;
        if entry.values.get(&field) == Some(&value) {
            return None;
        }
        entry.values.insert(field, value);
        entry.strengths.insert(field, strength);
        Some(Self::of(entries.into_iter().zip(self.items.clone()).collect()))
    }

    /// Returns an item as it was listed, with what a person has added to it.
    pub fn get(&self, handle: &str, overrides: &ManagerOverrides) -> Option<VaultItem> {
        let entry = self.contents.entry(handle)?;
        Some(VaultItem::new(entry, overrides.applied_to(self.listed(handle)?)))
    }

    fn listed(&self, handle: &str) -> Option<&Item> {
        self.items.iter().find(|item| item.handle == handle)
    }

    pub(super) fn address(&self, handle: &str) -> Option<&Address> {
        self.addresses.get(handle)
    }

    /// Returns whether a field may be filled with no new read. A secret never may: the read is what
    /// shows that the manager is still unlocked, and that the item still belongs to the site.
    pub fn serves(&self, handle: &str, field: Field) -> bool {
        let mut entries = self.contents.entries().iter();
        !field.is_secret()
            && self.taken.elapsed() < PUBLIC_FIELD_TTL
            && entries.any(|entry| entry.handle == handle && entry.item().fields.contains(&field))
    }

    /// Returns this listing with one item as it was just read, under the same name, or without it
    /// if it is gone. It returns `None` if that changes nothing.
    pub(super) fn updated(&self, handle: &str, fresh: Option<Found>) -> Option<Self> {
        let index = self.items.iter().position(|item| item.handle == handle)?;
        let name = self.items[index].name.clone();
        let (entry, item) = fresh.map(|found| found.to_entry(handle.to_owned(), name)).unzip();
        let values = &self.contents.entries()[index].values;
        if item.as_ref() == Some(&self.items[index])
            && entry.as_ref().map(|e| &e.values) == Some(values)
        {
            return None;
        }
        let (mut entries, mut items) = (self.contents.entries().to_vec(), self.items.clone());
        entries.splice(index..=index, entry);
        items.splice(index..=index, item);
        Some(Self {
            contents: Contents::of(entries),
            items,
            addresses: self.addresses.clone(),
            ..*self
        })
    }
}

impl Found {
    fn to_entry(&self, handle: String, name: String) -> (Entry, Item) {
        let ExternalItem { title, kind, origins, ask, values, .. } = &self.item;
        let label = Some(title.clone()).filter(|title| !title.is_empty());
        let mut entry = Entry {
            name,
            label,
            origins: origins.clone(),
            ask: *ask,
            ..Entry::blank(handle, *kind)
        };
        for (field, value) in values {
            // A value that the vault would refuse is a field that the item does not have.
            let _ = entry.set(*field, value.expose());
        }
        let mut item = entry.item();
        item.fields.extend(&self.unread);
        item.fields.sort();
        item.fields.dedup();
        (entry, item)
    }
}

/// An id becomes an argument and part of a placeholder, so it must not look like a flag.
fn is_plain(id: &str) -> bool {
    id.starts_with(|c: char| c.is_ascii_alphanumeric())
        && id.len() <= 60
        && id.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_')
}
