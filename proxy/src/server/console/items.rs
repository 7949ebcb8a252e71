//! The console's calls for items. A value can be set, but no call returns one.

use std::collections::HashSet;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use fillgate_rules::{Field, Item, Origin};
use fillgate_vault::managers::{ManagerOverrides, Source};
use fillgate_vault::{Draft, VaultError};
use serde::Deserialize;
use serde_json::{Value, json};

use super::call::{Body, ConsoleState, Failure, Outcome, off_thread};
use super::search::in_unicode;
use super::{Console, managers};

#[derive(Deserialize)]
pub struct Named {
    handle: String,
}

#[derive(Deserialize)]
pub struct Edit {
    handle: String,
    /// This object has the keys of `vault add --stdin`.
    changes: Value,
    #[serde(default)]
    shown: Shown,
}

/// The lists as they were when the form opened. Only the person's changes to them are applied.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Shown {
    origins: Vec<Origin>,
    frame_origins: Vec<Origin>,
    direct: Vec<Field>,
    sealed_members: Vec<String>,
    boxes: Vec<String>,
}

#[derive(Deserialize)]
pub struct NewOrigin {
    handle: String,
    origin: Origin,
    is_frame: bool,
}

pub async fn list(State(console): ConsoleState) -> Outcome<Json<Value>> {
    off_thread(move || {
        Ok(json!({
            "items": shown(&console)?,
            "managers": managers::states(&console)?,
            "sealed_by_default": console.parts.sealed_by_default,
        }))
    })
    .await
}

pub async fn add(State(console): ConsoleState, Body(item): Body<Value>) -> Outcome<Json<Item>> {
    let draft = Draft::from_json(item)?;
    off_thread(move || Ok(console.parts.vault.update(|contents| Ok(contents.add(draft)?))?)).await
}

pub async fn edit(State(console): ConsoleState, Body(edit): Body<Edit>) -> Outcome<Json<Item>> {
    let Edit { handle, changes, shown } = edit;
    let mut draft = Draft::from_json(changes)?;
    let draft = move |now: Item| {
        draft.origins = draft.origins.map(|typed| merged(&shown.origins, typed, now.origins));
        draft.frame_origins =
            draft.frame_origins.map(|typed| merged(&shown.frame_origins, typed, now.frame_origins));
        draft.direct = draft.direct.map(|kept| merged(&shown.direct, kept, now.direct));
        draft.boxes = draft.boxes.map(|kept| merged(&shown.boxes, kept, now.boxes));
        draft.sealed_members = draft
            .sealed_members
            .map(|kept| merged(&shown.sealed_members, kept, now.sealed_members));
        draft
    };
    off_thread(move || Ok(change(&console, &handle, draft)?)).await
}

/// Returns `now` with the person's additions to and removals from `shown`, in the person's order.
fn merged<T: Clone + PartialEq>(shown: &[T], mut typed: Vec<T>, mut now: Vec<T>) -> Vec<T> {
    typed.retain(|entry| now.contains(entry) || !shown.contains(entry));
    now.retain(|entry| !shown.contains(entry) && !typed.contains(entry));
    [typed, now].concat()
}

pub async fn add_origin(
    State(console): ConsoleState,
    Body(new): Body<NewOrigin>,
) -> Outcome<Json<Item>> {
    let NewOrigin { handle, origin, is_frame } = new;
    let with_it = move |origins| Some([origins, vec![origin]].concat());
    let draft = move |item: Item| match is_frame {
        true => Draft { frame_origins: with_it(item.frame_origins), ..Draft::default() },
        false => Draft { origins: with_it(item.origins), ..Draft::default() },
    };
    off_thread(move || Ok(change(&console, &handle, draft)?)).await
}

pub async fn remove(State(console): ConsoleState, Body(named): Body<Named>) -> Outcome<Json<Item>> {
    if let Some(source) = Source::of_item(&named.handle) {
        let reason =
            format!("fillgate changes nothing in {}; remove the item there", source.place());
        return Err(Failure::new(StatusCode::BAD_REQUEST, reason));
    }
    off_thread(move || Ok(console.parts.vault.update(|all| all.remove(&named.handle))?)).await
}

/// Returns all items as the page takes them.
pub fn shown(console: &Console) -> Result<Value, VaultError> {
    let items = all(console)?;
    // 1Password's list does not say which fields an item has, so `fields` has all that it may have.
    let listings = console.parts.managers.installed().iter().filter_map(|it| it.cached());
    let read = listings.flat_map(|listing| listing.contents.items());
    let keyless: HashSet<_> =
        read.filter(|item| !item.fields.contains(&Field::Otp)).map(|item| item.handle).collect();
    let show = |item: &Item| {
        let mut shown = json!(item.listed(console.parts.sealed_by_default));
        let origins = item.origins.iter().chain(&item.frame_origins);
        shown["unicode_origins"] = origins.filter_map(|it| in_unicode(&it.to_string())).collect();
        shown["has_key"] =
            (item.fields.contains(&Field::Otp) && !keyless.contains(&item.handle)).into();
        shown
    };
    Ok(items.iter().map(show).collect())
}

/// Returns the vault's items, and those that the managers last listed. It runs no manager's
/// program.
pub fn all(console: &Console) -> Result<Vec<Item>, VaultError> {
    let mut items = console.parts.vault.load()?.items();
    let overrides = ManagerOverrides::load(&console.parts.vault)?;
    for listing in console.parts.managers.enabled(&overrides).iter().filter_map(|it| it.cached()) {
        items.extend(listing.items.iter().map(|item| overrides.applied_to(item)));
    }
    Ok(items)
}

/// Edits an item. `draft` gets it as it is under the lock, so that no concurrent edit is lost.
fn change(
    console: &Console,
    handle: &str,
    draft: impl FnOnce(Item) -> Draft,
) -> Result<Item, VaultError> {
    let vault = &console.parts.vault;
    let Some(source) = Source::of_item(handle) else {
        return vault.update(|contents| contents.edit(handle, draft(contents.find(handle)?)));
    };
    let listing = console.parts.managers.get(source).and_then(|manager| manager.cached());
    let mut listed = listing.iter().flat_map(|listing| &listing.items);
    let listed = listed.find(|item| item.handle == handle).ok_or(VaultError::NoSuchItem)?;
    ManagerOverrides::update(vault, |overrides| {
        overrides.edit(listed, draft(overrides.applied_to(listed)))?;
        Ok(overrides.applied_to(listed))
    })
}
