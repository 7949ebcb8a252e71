//! The calls for named agents. A token is in the answer that makes it, and in no other.

use axum::Json;
use axum::extract::State;
use fillgate_rules::guard::admission::Token;
use fillgate_vault::{AgentChanges, AgentList, StoredAgent, VaultError};
use serde::Deserialize;
use serde_json::{Value, json};

use super::call::{Body, ConsoleState, Outcome, off_thread};
use super::{Console, items};
use crate::browser::remove_unkept_profiles;

#[derive(Deserialize)]
pub struct Edit {
    name: String,
    #[serde(default)]
    changes: AgentChanges,
}

pub async fn list(State(console): ConsoleState) -> Outcome<Json<Value>> {
    off_thread(move || {
        let shown =
            |StoredAgent {
                 name, items, sites, unattended, keep_profile, change_passwords, ..
             }: &_| {
                json!({
                    "name": name,
                    "items": items,
                    "sites": sites,
                    "unattended": unattended,
                    "keep_profile": keep_profile,
                    "change_passwords": change_passwords,
                })
            };
        let agents: Value = console.parts.vault.agents()?.all().iter().map(shown).collect();
        Ok(json!({ "agents": agents, "items": items::shown(&console)? }))
    })
    .await
}

pub async fn add(State(console): ConsoleState, Body(edit): Body<Edit>) -> Outcome<Json<Value>> {
    off_thread(move || {
        check_items(&console, &edit.changes)?;
        let token = change(&console, |agents| agents.add(&edit.name, edit.changes))?;
        Ok(endpoint(&console, &token))
    })
    .await
}

pub async fn edit(State(console): ConsoleState, Body(edit): Body<Edit>) -> Outcome<Json<()>> {
    off_thread(move || {
        check_items(&console, &edit.changes)?;
        Ok(change(&console, |agents| agents.edit(&edit.name, edit.changes))?)
    })
    .await
}

pub async fn replace_token(
    State(console): ConsoleState,
    Body(Edit { name, .. }): Body<Edit>,
) -> Outcome<Json<Value>> {
    off_thread(move || Ok(endpoint(&console, &change(&console, |all| all.replace_token(&name))?)))
        .await
}

pub async fn remove(
    State(console): ConsoleState,
    Body(Edit { name, .. }): Body<Edit>,
) -> Outcome<Json<()>> {
    off_thread(move || Ok(change(&console, |agents| agents.remove(&name).map(drop))?)).await
}

fn change<R>(
    console: &Console,
    change: impl FnOnce(&mut AgentList) -> Result<R, VaultError>,
) -> Result<R, VaultError> {
    let vault = &console.parts.vault;
    let outcome = vault.update_agents(change)?;
    remove_unkept_profiles(vault.home(), &vault.agents()?);
    Ok(outcome)
}

fn check_items(console: &Console, changes: &AgentChanges) -> Result<(), VaultError> {
    let known: std::collections::HashSet<_> =
        items::all(console)?.into_iter().map(|item| item.handle).collect();
    let are_known = changes.add_items.iter().all(|handle| known.contains(handle));
    if are_known { Ok(()) } else { Err(VaultError::NoSuchItem) }
}

fn endpoint(console: &Console, token: &Token) -> Value {
    let endpoint = console.parts.agents_endpoint.clone().unwrap_or_default();
    json!({ "endpoint": endpoint.url(Some(token)) })
}
