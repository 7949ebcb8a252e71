//! Items as other programs keep them: what an import and a password manager have in common.

pub mod bitwarden;
mod names;
mod saved_url;
mod unused;

use std::collections::{BTreeMap, BTreeSet};

use fillgate_rules::{Ask, ExtraName, Field, Kind, Origin, Secret};

use super::entry::MAX_EXTRA_FIELDS;
pub use names::Names;
pub use saved_url::origin_of;
pub use unused::{Unused, key};

/// An item from another program. It has no notes, because agents can read an item's note, and
/// people keep recovery codes in theirs. Of the custom fields, it has those that are hidden.
pub struct ExternalItem {
    pub title: String,
    pub kind: Kind,
    pub origins: Vec<Origin>,
    pub ask: Ask,
    pub values: BTreeMap<Field, Secret>,
    /// The export may or may not have meant these sites, so the item is not bound to them.
    pub doubtful: Vec<Origin>,
    pub unused: BTreeSet<Unused>,
}

impl ExternalItem {
    pub fn new(kind: Kind, title: &str) -> Self {
        let title = title.trim().to_owned();
        let (origins, values, doubtful, unused) = Default::default();
        Self { title, kind, origins, ask: Ask::Never, values, doubtful, unused }
    }

    pub fn set(&mut self, field: Field, value: Option<&str>) {
        if let Some(value) = value.filter(|value| !value.is_empty()) {
            self.values.insert(field, Secret::new(value));
        }
    }

    /// Makes a hidden custom field one of a login's extra fields, or records that it is unused.
    pub fn add_hidden(&mut self, label: &str, value: &str) {
        let count = self.values.keys().filter(|field| field.is_extra()).count();
        let name = ExtraName::from_label(label, |it| self.values.contains_key(&Field::Extra(it)));
        match name.filter(|_| self.kind == Kind::Login && count < MAX_EXTRA_FIELDS) {
            _ if self.has(value) => {}
            Some(name) => self.set(Field::Extra(name), Some(value)),
            None => self.mark_unused(Unused::custom_field()),
        }
    }

    /// Binds the item to the origin of a saved URL, if that has one.
    pub fn bind(&mut self, url: &str) {
        match origin_of(url) {
            Some(origin) if !self.origins.contains(&origin) => self.origins.push(origin),
            None if !url.trim().is_empty() => self.mark_unused(Unused::url()),
            _ => {}
        }
    }

    /// Records a part of the original that is not imported.
    pub fn mark_unused(&mut self, part: Unused) {
        self.unused.insert(part);
    }

    pub fn value(&self, field: Field) -> Option<&str> {
        self.values.get(&field).map(Secret::expose)
    }

    /// Returns whether a further field adds nothing to the item's username and password.
    pub fn has(&self, value: &str) -> bool {
        let fields = [Field::Username, Field::Password];
        value.trim().is_empty() || fields.into_iter().any(|field| self.value(field) == Some(value))
    }

    /// Returns the text that a name is made from: the title, else the first site, else the kind.
    pub fn name_source(&self) -> String {
        if self.title.contains(char::is_alphanumeric) {
            return self.title.clone();
        }
        let site = self.origins.first().map(Origin::to_string);
        let host = site.as_deref().and_then(|site| site.split_once("://")).map(|(_, host)| host);
        host.unwrap_or(self.kind.name()).to_owned()
    }
}
