//! Decides which rows of an export are new to the vault.

use std::collections::{BTreeSet, HashMap};

use fillgate_rules::{Field, Kind, Origin};

use super::{Export, Row, mangled};
use crate::error::VaultError;
use crate::item::entry::Entry;
use crate::item::external::{ExternalItem, Names, Unused};
use crate::item::{Draft, check_value, is_required};
use crate::store::{Contents, Vault};

/// An export whose rows have been checked. That is the slow part, so it takes no lock.
pub struct Import {
    rows: Vec<Checked>,
}

/// What became of one row. It holds no value.
pub struct Outcome {
    pub place: String,
    pub title: String,
    pub verdict: Verdict,
    /// Each entry says why an optional value was left out of the item.
    pub left_out: Vec<String>,
    pub unused: BTreeSet<Unused>,
}

pub enum Verdict {
    /// `rival` is an item from the same export that has this account with another password.
    Added {
        name: String,
        origins: Vec<Origin>,
        rival: Option<String>,
    },
    AlreadyThere {
        name: String,
    },
    Skipped {
        reason: String,
    },
}

struct Checked {
    place: String,
    title: String,
    candidate: Result<Candidate, String>,
}

struct Candidate {
    entry: Entry,
    name_source: String,
    left_out: Vec<String>,
    unused: BTreeSet<Unused>,
}

impl Import {
    /// Cards and addresses that name no site get `origins`, and secrets `secret_origins`.
    /// `progress` is called after each row.
    pub fn check(
        export: Export,
        origins: &[Origin],
        secret_origins: &[Origin],
        progress: impl Fn(),
    ) -> Self {
        let rows = export.rows.into_iter().map(|Row { place, title, item }| {
            let candidate = item.map_err(String::from).and_then(|item| {
                // The shop that a card is for is no place for an API key.
                let origins = if item.kind == Kind::Secret { secret_origins } else { origins };
                Candidate::of(item, origins)
            });
            progress();
            Checked { place, title, candidate }
        });
        Self { rows: rows.collect() }
    }

    pub fn preview(&self, vault: &Vault) -> Result<Vec<Outcome>, VaultError> {
        self.merge_into(&mut vault.load()?)
    }

    /// Writes the vault once, or not at all if nothing is new.
    pub fn apply(&self, vault: &Vault) -> Result<Vec<Outcome>, VaultError> {
        let preview = self.preview(vault)?;
        if !preview.iter().any(|outcome| matches!(outcome.verdict, Verdict::Added { .. })) {
            return Ok(preview);
        }
        vault.update(|contents| self.merge_into(contents))
    }

    fn merge_into(&self, contents: &mut Contents) -> Result<Vec<Outcome>, VaultError> {
        let mut merge = Merge::new(contents.entries());
        let outcomes = self.rows.iter().map(|Checked { place, title, candidate }| {
            let verdict = match candidate {
                Ok(candidate) => merge.offer(candidate),
                Err(reason) => Verdict::Skipped { reason: reason.clone() },
            };
            let taken = candidate.as_ref().ok().filter(|_| !verdict.is_skipped());
            let (left_out, unused) =
                taken.map(|it| (it.left_out.clone(), it.unused.clone())).unwrap_or_default();
            Outcome { place: place.clone(), title: title.clone(), verdict, left_out, unused }
        });
        let outcomes = outcomes.collect();
        let added = merge.added;
        contents.extend(added)?;
        Ok(outcomes)
    }
}

impl Verdict {
    pub fn is_skipped(&self) -> bool {
        matches!(self, Self::Skipped { .. })
    }
}

impl Candidate {
    fn of(mut item: ExternalItem, origins: &[Origin]) -> Result<Self, String> {
        // A KeePass placeholder survives a move from KeePass to another program.
        if item.values.values().any(|value| mangled::is_reference(value.expose())) {
            return Err("it has a KeePass placeholder in place of a value; add it by hand".into());
        }
        let doubt = |origin| {
            format!(
                "{origin}, which the export may not mean as a site of this login; \
                 if it is one, add it with `fillgate vault edit --add-origin`"
            )
        };
        let mut left_out: Vec<_> = item.doubtful.iter().map(doubt).collect();
        item.values.retain(|field, value| {
            let fault = check_value(*field, value).err().filter(|_| !is_required(*field));
            left_out.extend(fault.as_ref().map(ToString::to_string));
            fault.is_none()
        });
        let name_source = item.name_source();
        if item.origins.is_empty() {
            if item.kind == Kind::Login {
                return Err("it has no http or https address".into());
            }
            if origins.is_empty() && item.kind == Kind::Secret {
                return Err("it names no site; give secrets one with --secret-origin".into());
            }
            if origins.is_empty() {
                return Err("it names no site; give cards and addresses one with --origin".into());
            }
            item.origins = origins.to_vec();
        }
        let draft = Draft {
            kind: Some(item.kind),
            // The real name depends on what the vault holds when it is locked.
            name: Some(item.kind.name().into()),
            label: Some(item.title),
            origins: Some(item.origins),
            ask: Some(item.ask),
            values: item.values,
            ..Draft::default()
        };
        let entry = Entry::new(draft).map_err(|invalid| invalid.to_string())?;
        Ok(Self { entry, name_source, left_out, unused: item.unused })
    }
}

struct Merge<'a> {
    names: Names,
    /// Each entry is listed under each of its origins, together with its account.
    known: HashMap<(&'a Origin, &'a str), Vec<Known<'a>>>,
    added: Vec<Entry>,
}

struct Known<'a> {
    entry: &'a Entry,
    name: String,
    is_from_export: bool,
}

impl<'a> Merge<'a> {
    fn new(entries: &'a [Entry]) -> Self {
        let names = Names::besides(entries.iter().map(|entry| entry.name.as_str()));
        let mut merge = Self { names, known: HashMap::new(), added: Vec::new() };
        entries.iter().for_each(|entry| merge.remember(entry, &entry.name, false));
        merge
    }

    fn offer(&mut self, Candidate { entry, name_source, .. }: &'a Candidate) -> Verdict {
        let same_account = || {
            let lists = entry.origins.iter().filter_map(|at| self.known.get(&(at, account(entry))));
            lists.flatten().filter(|known| known.entry.kind == entry.kind)
        };
        if let Some(known) = same_account().find(|known| lacks(known.entry, entry).next().is_none())
        {
            return Verdict::AlreadyThere { name: known.name.clone() };
        }
        // Nothing says which of the two is newer, and keeping both would make the site ambiguous.
        if let Some(known) = same_account().find(|known| !known.is_from_export) {
            let parts = lacks(known.entry, entry).collect::<Vec<_>>().join(", ");
            let advice = match known.entry.passwords.is_empty() {
                true => "edit it, or remove it and import again",
                false => "fillgate has made a password for it, which may be the newer, so keep it",
            };
            let reason =
                format!("{:?} is that account, and differs in: {parts}; {advice}", known.name);
            return Verdict::Skipped { reason };
        }
        let password = Field::Password;
        let rival = same_account()
            .find(|known| known.entry.values.get(&password) != entry.values.get(&password))
            .map(|known| known.name.clone());
        let name = self.names.claim(name_source);
        self.remember(entry, &name, true);
        self.added.push(Entry { name: name.clone(), ..entry.clone() });
        Verdict::Added { name, origins: entry.origins.clone(), rival }
    }

    fn remember(&mut self, entry: &'a Entry, name: &str, is_from_export: bool) {
        for origin in &entry.origins {
            let known = Known { entry, name: name.to_owned(), is_from_export };
            self.known.entry((origin, account(entry))).or_default().push(known);
        }
    }
}

/// Returns the value that tells two items of one site apart.
fn account(entry: &Entry) -> &str {
    let field = match entry.kind {
        Kind::Login => Field::Username,
        Kind::Payment => Field::Number,
        Kind::Address => Field::Line1,
        Kind::Secret => Field::Value,
    };
    entry.values.get(&field).map_or("", |value| value.expose())
}

/// Returns the names of the parts of `row` that `entry` does not have.
fn lacks<'a>(entry: &'a Entry, row: &'a Entry) -> impl Iterator<Item = &'a str> {
    let values = row.values.iter().filter(|(field, value)| entry.values.get(field) != Some(value));
    let origins = row.origins.iter().any(|origin| !entry.origins.contains(origin));
    values.map(|(field, _)| field.name()).chain(origins.then_some("origins"))
}
