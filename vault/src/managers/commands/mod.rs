//! Items whose secrets a program prints. The config holds all else, so listing them runs nothing.

mod config;
mod output;
mod run;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use fillgate_rules::fill::Grant;
use fillgate_rules::{Field, Item, Secret};
use tokio::time::{sleep, timeout};

pub use config::{ItemName, ItemSettings};
pub use run::CommandError;
use run::Invocation;

use super::Listing;
use crate::home::Home;
use crate::item::Source;
use crate::item::entry::Entry;

/// A message can take a while to arrive, so a code gets longer than a stored value does.
const CODE_TIMEOUT: Duration = Duration::from_secs(120);
const CODE_RETRY: Duration = Duration::from_secs(2);

/// The items by their handles.
pub struct Commands(BTreeMap<String, CommandItem>);

struct CommandItem {
    /// This has the public values only.
    entry: Entry,
    commands: BTreeMap<Field, (Invocation, Duration)>,
    private: Vec<PathBuf>,
    /// An item runs one program at a time, so that an agent can't start them without end.
    turn: tokio::sync::Mutex<()>,
}

impl Commands {
    /// Finds each program now, before an agent can put another where it would be found.
    pub(super) fn new(
        settings: &BTreeMap<ItemName, ItemSettings>,
        time_limit: Duration,
        home: &Home,
    ) -> Self {
        let item = |(name, settings): (&ItemName, &ItemSettings)| {
            let handle = Source::Command.prefixed(&name.0);
            let command = |(field, words): (&Field, &Vec<String>)| {
                let usual = if *field == Field::Otp { CODE_TIMEOUT } else { time_limit };
                let invocation = Invocation::new(words, settings, home.folder());
                (*field, (invocation, settings.timeout.unwrap_or(usual)))
            };
            let item = CommandItem {
                entry: Entry {
                    handle: handle.clone(),
                    name: handle.clone(),
                    ..settings.entry.clone()
                },
                commands: settings.commands.iter().map(command).collect(),
                private: settings.private.iter().map(|it| run::place(it, home.folder())).collect(),
                turn: Default::default(),
            };
            (handle, item)
        };
        Self(settings.iter().map(item).collect())
    }

    pub(super) fn listing(&self) -> Listing {
        let listed = |it: &CommandItem| {
            let mut item: Item = it.entry.item();
            item.fields.extend(it.commands.keys());
            item.fields.sort();
            (it.entry.clone(), item)
        };
        Listing::of(self.0.values().map(listed).collect())
    }

    /// Returns the programs that were found.
    pub fn programs(&self) -> impl Iterator<Item = &Path> {
        self.invocations().filter_map(|(_, it)| it.program.as_deref())
    }

    /// Returns each argument as the path that it would be.
    pub fn arguments(&self) -> impl Iterator<Item = PathBuf> {
        self.invocations().flat_map(|(_, it)| it.arguments.iter().map(|word| it.folder.join(word)))
    }

    /// Returns the paths that the config names as holding secrets, each with its item.
    pub fn private_paths(&self) -> impl Iterator<Item = (&str, &Path)> {
        let inputs = self.invocations().filter_map(|(name, it)| Some((name, it.stdin.as_deref()?)));
        let named = self.0.iter().flat_map(|(name, item)| {
            item.private.iter().map(|path| (name.as_str(), path.as_path()))
        });
        inputs.chain(named)
    }

    /// Returns the variables that the config passes on, each with its item.
    pub fn variables(&self) -> impl Iterator<Item = (&str, &str)> {
        self.invocations()
            .flat_map(|(item, it)| it.variables.iter().map(move |v| (item, v.as_str())))
    }

    /// Returns each item that has a program that was not found, with the config's word for that.
    pub fn missing_programs(&self) -> impl Iterator<Item = (&str, &str)> {
        let missing = self.invocations().filter(|(_, it)| it.program.is_none());
        missing.map(|(item, it)| (item, it.name.as_str()))
    }

    /// Runs the command of the field that `grant` is for. A code's command runs until it prints one
    /// that `take_code` accepts.
    pub(super) async fn run(
        &self,
        grant: Grant,
        take_code: impl Fn(&Secret) -> bool,
    ) -> Result<Secret, CommandError> {
        let (item, field) = (self.0.get(&grant.item().handle), grant.field());
        let item = item.ok_or(CommandError::NoCommand)?;
        let (invocation, limit) = item.commands.get(&field).ok_or(CommandError::NoCommand)?;
        let mut too_late = CommandError::TimedOut(limit.as_secs());
        let work = async {
            loop {
                let printed = {
                    let _turn = item.turn.lock().await;
                    invocation.run().await?
                };
                if field != Field::Otp {
                    return output::value(field, &printed);
                }
                match output::code(&printed)? {
                    Some(code) if take_code(&code) => return Ok(code),
                    Some(_) => too_late = CommandError::UsedCode(limit.as_secs()),
                    None => too_late = CommandError::NoCode(limit.as_secs()),
                }
                sleep(CODE_RETRY).await;
            }
        };
        let outcome = timeout(*limit, work).await;
        outcome.unwrap_or(Err(too_late))
    }

    fn invocations(&self) -> impl Iterator<Item = (&str, &Invocation)> {
        self.0.iter().flat_map(|(name, item)| {
            item.commands.values().map(|(invocation, _)| (name.as_str(), invocation))
        })
    }
}
