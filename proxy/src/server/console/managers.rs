//! The console's calls that enable, refresh and unlock the password managers.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use fillgate_rules::Secret;
use fillgate_vault::VaultError;
use fillgate_vault::managers::{Manager, ManagerError, ManagerOverrides, Source};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Console;
use super::call::{Body, ConsoleState, Failure, Outcome, off_thread};
use crate::services::managers::{are_off, sync_warning};

#[derive(Deserialize)]
pub struct Switch {
    source: Source,
    enabled: bool,
}

#[derive(Deserialize)]
pub struct Named {
    source: Source,
}

#[derive(Deserialize)]
pub struct Unlock {
    source: Source,
    password: Secret,
}

/// Locks a manager again if its unlock is abandoned, which may happen once it has a session.
struct LockUnlessDone<'a>(Option<&'a Manager>);

pub fn states(console: &Console) -> Result<Value, VaultError> {
    let overrides = ManagerOverrides::load(&console.parts.vault)?;
    let state_of = |source: Source| {
        let (manager, enabled) = (console.parts.managers.get(source), overrides.is_enabled(source));
        let (state, error) = match manager.map(|manager| manager.error()) {
            None if are_off() => ("unused", None),
            None => ("missing", None),
            Some(_) if !enabled => ("off", None),
            Some(None) => ("unlocked", manager.and_then(|manager| sync_warning(manager))),
            Some(Some(ManagerError::Slow)) => ("listing", None),
            Some(Some(ManagerError::Locked)) => ("locked", None),
            Some(Some(ManagerError::SignedOut)) => ("signed_out", None),
            Some(Some(error)) => ("trouble", Some(format!("{source} {error}"))),
        };
        json!({ "source": source, "enabled": enabled, "state": state, "trouble": error })
    };
    Ok(console.parts.managers.shown().into_iter().map(state_of).collect())
}

pub async fn switch(State(console): ConsoleState, Body(switch): Body<Switch>) -> Outcome<Json<()>> {
    let Switch { source, enabled } = switch;
    let vault = console.parts.vault.clone();
    let set = move |overrides: &mut ManagerOverrides| {
        overrides.set_enabled(source, enabled);
        Ok(())
    };
    let done = off_thread(move || Ok(ManagerOverrides::update(&vault, set)?)).await?;
    match console.parts.managers.get(source).cloned() {
        Some(manager) if enabled => drop(tokio::spawn(async move { manager.list().await })),
        Some(manager) => manager.lock(),
        None => {}
    }
    Ok(done)
}

/// Returns how many items the manager has now.
pub async fn refresh(
    State(console): ConsoleState,
    Body(named): Body<Named>,
) -> Outcome<Json<usize>> {
    let listed = in_use(&console, named.source)?.refresh().await;
    listed.map(|listing| Json(listing.items.len())).map_err(|error| failure(named.source, error))
}

/// The page cancels this by closing its connection, which drops the call and kills the program.
pub async fn unlock(State(console): ConsoleState, Body(unlock): Body<Unlock>) -> Outcome<Json<()>> {
    let Unlock { source, password } = unlock;
    let manager = in_use(&console, source)?;
    let mut guard = LockUnlessDone(Some(&manager));
    let unlocked = manager.unlock(password).await;
    guard.0.take();
    unlocked.map(|_| Json(())).map_err(|error| failure(source, error))
}

impl Drop for LockUnlessDone<'_> {
    fn drop(&mut self) {
        if let Some(manager) = self.0 {
            manager.lock();
        }
    }
}

fn in_use(console: &Console, source: Source) -> Outcome<Arc<Manager>> {
    let managers = console.parts.managers.enabled(&ManagerOverrides::load(&console.parts.vault)?);
    managers.into_iter().find(|manager| manager.source() == source).ok_or_else(|| {
        Failure::new(StatusCode::CONFLICT, format!("{source} is not installed, or is off"))
    })
}

fn failure(source: Source, error: ManagerError) -> Failure {
    Failure::new(StatusCode::CONFLICT, format!("{source} {error}"))
}
