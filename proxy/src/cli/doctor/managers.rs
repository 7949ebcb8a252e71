//! The checks of the managers. One that is off is not run, none is unlocked, and no command is run.

use std::collections::BTreeSet;

use fillgate_vault::Vault;
use fillgate_vault::managers::{
    Commands, Manager, ManagerError, ManagerOverrides, Managers, Source,
};
use futures_util::future::join_all;

use super::{Finding, count, state};
use crate::services::config::Config;
use crate::services::managers;

pub async fn check(vault: &Vault, config: &Config) -> Vec<Finding> {
    let overrides = match ManagerOverrides::load(vault) {
        Ok(overrides) => overrides,
        Err(error) => return vec![state::unreadable(error)],
    };
    if managers::are_off() {
        return vec![Finding::fine("all are off, by FILLGATE_MANAGERS")];
    }
    let mut settings = config.sources.clone();
    settings.op.leaves_no_record = true;
    let managers = managers::installed(&settings, vault.home());
    let checks = managers.shown().into_iter().map(|it| check_one(it, &managers, &overrides));
    let mut findings = join_all(checks).await;
    let commands = managers.get(Source::Command).filter(|it| overrides.is_enabled(it.source()));
    findings.extend(commands.and_then(|it| it.commands()).map(faults).unwrap_or_default());
    findings
}

/// An item's commands share their settings, so a set keeps each fault to one line.
fn faults(commands: &Commands) -> Vec<Finding> {
    let programs =
        BTreeSet::from_iter(commands.missing_programs()).into_iter().map(|(item, name)| {
            Finding::failure(
                format_args!("{item} has no program {name:?}"),
                "install it, or give its whole path; only the system's folders are searched",
            )
        });
    let paths = BTreeSet::from_iter(commands.private_paths().filter(|(_, path)| !path.exists()));
    let paths = paths.into_iter().map(|(item, path)| {
        Finding::failure(
            format_args!("{item} names {}, which is not there", path.display()),
            "correct `stdin` or `private` in config.toml",
        )
    });
    let unset = commands.variables().filter(|(_, name)| std::env::var_os(name).is_none());
    let unset = BTreeSet::from_iter(unset).into_iter().map(|(item, name)| {
        Finding::warning(
            format_args!("{item} gets {name}, which is not set"),
            "set it for the proxy",
        )
    });
    programs.chain(paths).chain(unset).collect()
}

async fn check_one(source: Source, managers: &Managers, overrides: &ManagerOverrides) -> Finding {
    let fine = |state: &str| Finding::fine(format_args!("{source} {state}"));
    let error = match managers.get(source) {
        _ if !overrides.is_enabled(source) => return fine("is off"),
        None => return fine("is not installed"),
        Some(manager) => match manager.list().await {
            Ok(list) => return listed(manager, list.items.len()),
            Err(error) => error,
        },
    };
    let name = source.name();
    let remedy = match error {
        ManagerError::Locked => return fine("is locked; a person is asked when an item is needed"),
        ManagerError::SignedOut if source == Source::Bitwarden => "run `bw login`".into(),
        ManagerError::SignedOut => "run `op account add`".into(),
        ManagerError::UnknownAccount => "take the account's name from `op account list`".into(),
        ManagerError::BadToken => "give it a valid token".into(),
        ManagerError::Throttled(_) | ManagerError::ListedTooOften(_) => "wait".into(),
        ManagerError::Dismissed | ManagerError::Unanswered => "allow it in the app".into(),
        ManagerError::AppUnreachable => "see Settings > Developer in the app".into(),
        ManagerError::ServerUnreachable => "check the network".into(),
        ManagerError::CannotRun(_) => {
            format!("correct `path` under [sources.{name}] in config.toml")
        }
        ManagerError::TimedOut(_) => "raise `timeout` under [sources] in config.toml".into(),
        _ => format!("update `{name}`, and try it by hand"),
    };
    let fix = format!("{remedy}, or turn it off with `fillgate vault sources --disable {name}`");
    match error {
        ManagerError::SignedOut => Finding::warning(format_args!("{source} is not signed in"), fix),
        _ => Finding::failure(format_args!("{source} {error}"), fix),
    }
}

fn listed(manager: &Manager, items: usize) -> Finding {
    let lists = format!("{} lists {}", manager.source(), count(items, "item"));
    match (managers::sync_warning(manager), manager.usage()) {
        (Some(warning), _) => Finding::warning(warning, "run `bw sync` to see why"),
        (None, Some((spent, daily))) => Finding::fine(format_args!(
            "{lists}, and has had {spent} of {daily} requests from fillgate in the last day; `op` \
             does not show \"never fill\", so a login fills on all its URLs"
        )),
        (None, None) => Finding::fine(lists),
    }
}
