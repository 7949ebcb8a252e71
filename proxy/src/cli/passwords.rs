//! The `fillgate vault` commands for a login's pending, earlier and generated passwords.

use std::io::{self, IsTerminal};

use anyhow::{Result, bail, ensure};
use clap::Args;
use fillgate_rules::{Field, Item, PendingPassword};
use fillgate_vault::managers::Source;
use fillgate_vault::{Contents, Fate, PasswordHistory, Revealed, Vault, VaultError};
use serde_json::json;

use super::{block_on, print_line};
use crate::os::terminal::{self, plain};
use crate::server::control::enclosing;
use crate::services::audit::{COMMITTED, FORGOTTEN, REVEALED, ROLLED_BACK};
use crate::services::passwords;

#[derive(Args)]
pub struct List {
    /// Its name or handle [default: each login with a pending password]
    item: Option<String>,
    /// Print {"items":[...]}
    #[arg(long)]
    json: bool,
    /// Remove this earlier password for good
    #[arg(long, value_name = "NUMBER", requires = "item", conflicts_with = "json")]
    forget: Option<u32>,
}

#[derive(Args)]
pub struct Commit {
    /// Its name or handle
    item: String,
}

#[derive(Args)]
pub struct Rollback {
    /// Its name or handle
    item: String,
    /// Put this earlier password in use, by its number in `vault passwords`
    #[arg(long, value_name = "NUMBER")]
    to: Option<u32>,
}

#[derive(Args)]
pub struct Reveal {
    /// Its name or handle
    item: String,
    /// Show the password in use, although one is pending
    #[arg(long, group = "which")]
    in_use: bool,
    /// Show this earlier password, by its number in `vault passwords`
    #[arg(long, value_name = "NUMBER", group = "which")]
    earlier: Option<u32>,
    /// Show what pages got in place of its new passwords, in case the site took one of those
    #[arg(long, group = "which")]
    stand_ins: bool,
}

impl List {
    pub fn run(self, vault: &Vault) -> Result<()> {
        if let (Some(item), Some(number)) = (&self.item, self.forget) {
            let forget = |all: &mut Contents, handle: &str| all.forget_password(handle, number);
            let (item, ()) = step(vault, item, FORGOTTEN, forget)?;
            return say(format!("Removed the earlier password {number} of {}.", item.name));
        }
        let contents = vault.load()?;
        let items = match &self.item {
            Some(item) => vec![contents.find(own(item)?)?],
            None => contents.items().into_iter().filter(|item| item.pending.is_some()).collect(),
        };
        let with_history =
            |item: Item| contents.password_history(&item.handle).map(|it| (item, it));
        let items = items.into_iter().map(with_history).collect::<Result<Vec<_>, _>>()?;
        if self.json {
            let shown = items.iter().map(|(Item { name, handle, .. }, history)| {
                let PasswordHistory { pending, generated, earlier } = history;
                json!({ "name": name, "handle": handle, "pending": pending,
                        "generated": generated, "earlier": earlier })
            });
            return Ok(print_line(terminal::json(&json!({ "items": Vec::from_iter(shown) })))?);
        }
        if items.is_empty() {
            eprintln!("No new password is pending.");
            return Ok(());
        }
        let rows = items.iter().flat_map(|(item, history)| rows_of(item, history));
        let header = ["ITEM", "NUMBER", "STATE", "TIME", "USERNAME", "GENERATED"];
        Ok(print_line(terminal::table(header, rows))?)
    }
}

impl Commit {
    pub fn run(self, vault: &Vault) -> Result<()> {
        let (item, ()) = step(vault, &self.item, COMMITTED, Contents::commit_password)?;
        say(format!("{} now uses its new password.", item.name))
    }
}

impl Rollback {
    pub fn run(self, vault: &Vault) -> Result<()> {
        let (item, was_pending) = step(vault, &self.item, ROLLED_BACK, |all, handle| {
            let was_pending = all.find(handle)?.pending.is_some();
            all.roll_back_password(handle, self.to).map(|()| was_pending)
        })?;
        let now = match item.fields.contains(&Field::Password) {
            true if was_pending && self.to.is_none() => "keeps the password that it had",
            true => "now uses an earlier password",
            false => "now has no password in use",
        };
        say(format!(
            "{} {now}. Nothing changed on the site, and `fillgate vault passwords` lists each \
             password that is kept.",
            item.name
        ))
    }
}

impl Reveal {
    /// This comes before the vault is opened, so that nobody types a passphrase in vain.
    pub fn check_place(&self) -> Result<()> {
        ensure!(
            block_on(async { Ok(enclosing::endpoint().await) })?.is_none(),
            "a password is never shown under `fillgate run`; use a terminal of your own"
        );
        ensure!(
            io::stdin().is_terminal() && io::stdout().is_terminal(),
            "a password is shown only on a terminal, never in a pipe or a file"
        );
        Ok(())
    }

    pub fn run(self, vault: &Vault) -> Result<()> {
        let which = match self.earlier {
            Some(number) => Revealed::Earlier(number),
            None if self.stand_ins => Revealed::StandIns,
            None if self.in_use => Revealed::InUse,
            None => Revealed::Newest,
        };
        #[expect(clippy::disallowed_methods, reason = "this is a person's own terminal")]
        let expose = |all: &mut Contents, handle: &str| all.expose_generated(handle, which);
        let (item, values) = step(vault, &self.item, REVEALED, expose)?;
        let what = match which {
            Revealed::Newest if item.pending.is_some() => "The pending password".into(),
            Revealed::Newest | Revealed::InUse => "The password".into(),
            Revealed::Earlier(number) => format!("The earlier password {number}"),
            Revealed::StandIns => "Newest first, the stand-ins".into(),
        };
        say(format!("{what} of {}:", item.name))?;
        Ok(values.iter().try_for_each(|value| print_line(value.expose()))?)
    }
}

/// Tells a person who lists the vault which items wait for a commit.
pub fn note_pending(items: &[Item]) {
    for item in items.iter().filter(|item| item.pending.is_some()) {
        eprintln!("{} has a pending password; see `fillgate vault passwords`.", plain(&item.name));
    }
}

fn rows_of(item: &Item, history: &PasswordHistory) -> Vec<[String; 6]> {
    let row =
        |number: Option<u32>, state: &str, time: &str, username: &Option<String>, generated| {
            let number = number.map_or("-".into(), |number| number.to_string());
            let username = username.as_deref().unwrap_or("-");
            let generated = if generated { "yes" } else { "no" };
            [item.name.as_str(), &number, state, time, username, generated].map(str::to_owned)
        };
    let pending = history.pending.iter().map(|PendingPassword { since, sent, .. }| {
        let state = if *sent { "pending, sent" } else { "pending, not sent" };
        row(None, state, since, &item.username, true)
    });
    let in_use = history.generated.map(|it| row(None, "in use", "-", &item.username, it));
    let earlier = history.earlier.iter().map(|it| {
        let state = match it.fate {
            Fate::Replaced => "was in use",
            Fate::Retried => "sent, then retried",
            Fate::RolledBack => "rolled back",
        };
        row(Some(it.number), state, &it.until, &it.username, it.generated)
    });
    pending.chain(in_use).chain(earlier).collect()
}

fn step<R>(
    vault: &Vault,
    item: &str,
    outcome: &'static str,
    step: impl FnOnce(&mut Contents, &str) -> Result<R, VaultError>,
) -> Result<(Item, R)> {
    Ok(passwords::by_person(vault, "terminal", own(item)?, outcome, step)?)
}

fn own(item: &str) -> Result<&str> {
    match Source::of_item(item) {
        Some(source) => bail!("fillgate keeps no passwords for the items of {source}"),
        None => Ok(item),
    }
}

fn say(line: String) -> Result<()> {
    Ok(print_line(plain(&line))?)
}
