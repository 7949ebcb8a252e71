//! The checks of 1Password and Bitwarden. A manager that is off is not run, and none is unlocked.

use fillgate_vault::Vault;
use fillgate_vault::managers::{Manager, ManagerError, ManagerOverrides, Managers, Source};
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
    let managers = managers::installed(&config.sources, vault.home());
    join_all(Source::ALL.map(|source| check_one(source, &managers, &overrides))).await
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
