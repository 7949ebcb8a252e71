//! The checks of 1Password and Bitwarden. A manager that is off is not run, and none is unlocked.

use fillgate_vault::Vault;
use fillgate_vault::managers::{ManagerError, ManagerOverrides, Managers, Source};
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
    let managers = managers::installed(&config.sources);
    join_all(Source::ALL.map(|source| check_one(source, &managers, &overrides))).await
}

async fn check_one(source: Source, managers: &Managers, overrides: &ManagerOverrides) -> Finding {
    let fine = |state: &str| Finding::fine(format_args!("{source} {state}"));
    let error = match managers.get(source) {
        _ if !overrides.is_enabled(source) => return fine("is off"),
        None => return fine("is not installed"),
        Some(manager) => match manager.list().await {
            Ok(list) => return fine(&format!("lists {}", count(list.items.len(), "item"))),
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
        ManagerError::Throttled => "wait".into(),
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
