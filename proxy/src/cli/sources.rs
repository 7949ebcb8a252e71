//! `fillgate vault sources`, and the managers' part in the other commands.

use std::io::{self, IsTerminal};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use clap::Args;
use dialoguer::Password;
use fillgate_rules::scrub::MaskRule;
use fillgate_rules::{Item, Secret};
use fillgate_vault::managers::{
    Listing, Manager, ManagerError, ManagerOverrides, Managers, Purpose, Source,
};
use fillgate_vault::{Vault, VaultError};
use futures_util::future::join_all;

use super::{block_on, print_line};
use crate::os::terminal;
use crate::services::config::Config;

/// A listing waits this long for a manager, and then goes on without it.
const TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Args)]
pub struct Sources {
    /// Use this manager again: op, bw or cmd
    #[arg(long, value_name = "NAME", value_parser = source, conflicts_with = "disable")]
    enable: Option<Source>,
    /// Never run this manager's program
    #[arg(long, value_name = "NAME", value_parser = source)]
    disable: Option<Source>,
}

impl Sources {
    pub fn run(self, vault: &Vault) -> Result<()> {
        if let Some(source) = self.enable.or(self.disable) {
            ManagerOverrides::update(vault, |overrides| {
                overrides.set_enabled(source, self.enable.is_some());
                Ok(())
            })?;
            let state = if self.enable.is_some() { "on" } else { "off" };
            return Ok(print_line(format_args!("{source} is {state}."))?);
        }
        let (managers, overrides) = (installed(vault)?, ManagerOverrides::load(vault)?);
        let states =
            managers.shown().into_iter().map(|source| state_of(source, &managers, &overrides));
        let states = block_on(async { Ok(join_all(states).await) })?;
        let rows = managers.shown().into_iter().zip(states);
        let rows = rows.map(|(source, state)| [source.name().into(), source.to_string(), state]);
        Ok(print_line(terminal::table(["NAME", "MANAGER", "STATE"], rows))?)
    }
}

async fn state_of(source: Source, managers: &Managers, overrides: &ManagerOverrides) -> String {
    match managers.get(source) {
        _ if !overrides.is_enabled(source) => "is off".into(),
        None => "is not installed".into(),
        Some(manager) => match manager.list().await {
            Ok(_) if source == Source::Command => "is on, with the items in config.toml".into(),
            Ok(listing) => format!("is unlocked, with {} items", listing.items.len()),
            Err(error) => error.to_string(),
        },
    }
}

/// Returns the items of each manager that answers. The others get a line on stderr.
pub fn items(vault: &Vault, may_unlock: bool) -> Result<Vec<Item>> {
    let overrides = ManagerOverrides::load(vault)?;
    let managers = installed(vault)?.enabled(&overrides);
    block_on(async {
        let lists = managers.iter().map(|manager| manager.list_within(TIMEOUT, Purpose::Use));
        let answers = join_all(lists).await;
        let mut items = Vec::new();
        for (manager, mut answer) in managers.iter().zip(answers) {
            if may_unlock && matches!(answer, Err(ManagerError::Locked)) {
                answer = unlock(manager).await?;
            }
            let source = manager.source();
            match answer {
                Ok(listing) => items.extend(listing.items.iter().map(|i| overrides.applied_to(i))),
                Err(ManagerError::SignedOut) => {}
                Err(ManagerError::Locked) => {
                    eprintln!("{source} is locked; --unlock lists it too.")
                }
                Err(error) => eprintln!("Not listed: {source} {error}"),
            }
        }
        Ok(items)
    })
}

/// Returns one item as its manager lists it, without fillgate's overrides.
pub fn find(vault: &Vault, source: Source, name_or_handle: &str) -> Result<Item> {
    let managers = installed(vault)?;
    let manager = managers.get(source).with_context(|| match source {
        Source::Command => "config.toml has no item under [sources.cmd]".into(),
        _ => format!("{source} is not installed"),
    })?;
    ensure!(
        ManagerOverrides::load(vault)?.is_enabled(source),
        "{source} is off; see `fillgate vault sources`"
    );
    let listing = block_on(async {
        let answer = match manager.list().await {
            Err(ManagerError::Locked) => unlock(manager).await?,
            answer => answer,
        };
        answer.map_err(|error| anyhow!("{source} {error}"))
    })?;
    let listed = listing.items.iter().find(|item| item.answers_to(name_or_handle));
    Ok(listed.ok_or(VaultError::NoSuchItem)?.clone())
}

/// Returns the managers' secrets, to mask in a log. Stderr names each manager whose secrets are
/// unknown.
pub fn masks_for_logs(vault: &Vault) -> Result<Vec<MaskRule>> {
    let (managers, overrides) = (installed(vault)?, ManagerOverrides::load(vault)?);
    let answers = managers.installed().iter().map(async |manager| {
        let source = manager.source();
        let answer = match overrides.is_enabled(source) {
            true if source == Source::Command => {
                Err("runs its commands only for a fill".to_owned())
            }
            true => manager.list_whole().await.map_err(|error| error.to_string()),
            false => Err("is off".to_owned()),
        };
        answer.inspect_err(|why| eprintln!("not masked: the secrets in {source}, which {why}"))
    });
    let listings = block_on(async { Ok(join_all(answers).await) })?;
    Ok(listings.iter().flatten().flat_map(|listing| listing.contents.masks_for_logs()).collect())
}

async fn unlock(manager: &Arc<Manager>) -> Result<Result<Arc<Listing>, ManagerError>> {
    let source = manager.source();
    ensure!(io::stderr().is_terminal(), "{source} is locked, and there is no terminal to ask on");
    let prompt = Password::new().with_prompt(format!("Master password for {source}"));
    Ok(manager.unlock(Secret::new(prompt.interact()?)).await)
}

fn installed(vault: &Vault) -> Result<Managers> {
    Ok(crate::services::managers::installed(&Config::load(vault.home())?.sources, vault.home()))
}

fn source(name: &str) -> Result<Source, &'static str> {
    Source::from_name(name).ok_or("expected op, bw or cmd")
}
