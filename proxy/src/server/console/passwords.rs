//! The console's calls for a login's pending and earlier passwords. None returns a password.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use fillgate_rules::Item;
use fillgate_vault::{Contents, PasswordHistory, VaultError};
use serde::Deserialize;

use super::call::{Body, ConsoleState, Failure, Outcome, off_thread};
use crate::services::audit::{COMMITTED, FORGOTTEN, ROLLED_BACK};
use crate::services::passwords;

#[derive(Deserialize)]
pub struct Chosen {
    handle: String,
    /// This names an earlier password.
    number: Option<u32>,
}

pub async fn list(
    State(console): ConsoleState,
    Body(chosen): Body<Chosen>,
) -> Outcome<Json<PasswordHistory>> {
    off_thread(move || Ok(console.parts.vault.load()?.password_history(&chosen.handle)?)).await
}

pub async fn commit(console: ConsoleState, Body(chosen): Body<Chosen>) -> Outcome<Json<Item>> {
    step(console, chosen.handle, COMMITTED, Contents::commit_password).await
}

pub async fn roll_back(console: ConsoleState, Body(chosen): Body<Chosen>) -> Outcome<Json<Item>> {
    let Chosen { handle, number } = chosen;
    step(console, handle, ROLLED_BACK, move |all, handle| all.roll_back_password(handle, number))
        .await
}

pub async fn forget(console: ConsoleState, Body(chosen): Body<Chosen>) -> Outcome<Json<Item>> {
    let missing = || Failure::new(StatusCode::BAD_REQUEST, "the password's number is missing");
    let number = chosen.number.ok_or_else(missing)?;
    step(console, chosen.handle, FORGOTTEN, move |all, it| all.forget_password(it, number)).await
}

async fn step(
    State(console): ConsoleState,
    handle: String,
    outcome: &'static str,
    step: impl FnOnce(&mut Contents, &str) -> Result<(), VaultError> + Send + 'static,
) -> Outcome<Json<Item>> {
    let vault = console.parts.vault.clone();
    off_thread(move || Ok(passwords::by_person(&vault, "console", &handle, outcome, step)?.0)).await
}
