//! The agents' tabs, and the live view of those that the person has taken.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use fillgate_rules::{Origin, TabId};
use serde::Deserialize;
use serde_json::{Value, json};
use std::sync::Arc;

use super::Console;
use super::call::{Body, ConsoleState, Failure, Outcome};
use super::live::place;
use crate::hand_over::{Ending, HandOver, Input, Listed, View};

#[derive(Deserialize)]
pub struct Tab {
    tab: TabId,
}

#[derive(Deserialize)]
pub struct Watch {
    id: u32,
    /// The page has the view with this serial number.
    seen: u64,
}

#[derive(Deserialize)]
pub struct Inputs {
    id: u32,
    tab: TabId,
    origin: Option<Origin>,
    inputs: Vec<Input>,
}

#[derive(Deserialize)]
pub struct Order {
    id: u32,
    #[serde(flatten)]
    what: What,
}

#[derive(Deserialize)]
#[serde(tag = "order", rename_all = "snake_case")]
enum What {
    Show { tab: TabId },
    Back { tab: TabId },
    Afresh,
    GiveBack { is_done: bool },
}

pub async fn list(State(console): ConsoleState) -> Json<Value> {
    let shown = |Listed { agent, target }: Listed| {
        let page = Origin::of_url(&target.url);
        json!({ "tab": target.target_id, "agent": agent, "title": target.title, "page": page.as_ref().map(place) })
    };
    Json(console.parts.hand_overs.tabs().await.into_iter().map(shown).collect())
}

pub async fn take(
    State(console): ConsoleState,
    Body(Tab { tab }): Body<Tab>,
) -> Outcome<Json<TabId>> {
    let taken = console.parts.hand_overs.take_unasked(&tab).await;
    Ok(Json(
        taken.map_err(|refusal| Failure::new(StatusCode::CONFLICT, refusal.detail))?.tab.clone(),
    ))
}

/// Answers once there is something new to see.
pub async fn view(State(console): ConsoleState, Body(watch): Body<Watch>) -> Outcome<Json<Value>> {
    let view = find(&console, watch.id)?.next_view(watch.seen).await;
    let View { serial, pages, shown, frame, .. } = view.ok_or_else(|| Failure::missing("tab"))?;
    let pages = pages.iter().map(|page| {
        json!({
            "tab": page.tab,
            "page": page.origin.as_ref().map(place),
            "focus": page.focus.as_ref().map(place),
            "warning": page.warning,
            "dialog": page.dialog,
        })
    });
    let pages: Value = pages.collect();
    Ok(Json(json!({ "serial": serial, "pages": pages, "shown": shown, "frame": frame.as_deref() })))
}

/// Answers false if the page left its origin before it had all the text.
pub async fn input(State(console): ConsoleState, Body(sent): Body<Inputs>) -> Outcome<Json<bool>> {
    let Inputs { id, tab, origin, inputs } = sent;
    Ok(Json(find(&console, id)?.send(&tab, origin.as_ref(), inputs).await))
}

pub async fn order(State(console): ConsoleState, Body(order): Body<Order>) -> Outcome<Json<()>> {
    let hand_over = find(&console, order.id)?;
    let outcome = match order.what {
        What::Show { tab } => {
            hand_over.show(&tab);
            Ok(())
        }
        What::Back { tab } => hand_over.go_back(&tab).await,
        // A page that goes away must not leave the load half done.
        What::Afresh => tokio::spawn(async move { hand_over.load_afresh().await })
            .await
            .map_err(std::io::Error::other)?,
        What::GiveBack { is_done } => {
            hand_over.end(if is_done { Ending::GivenBack } else { Ending::Declined });
            hand_over.ended().await;
            Ok(())
        }
    };
    let failed =
        |_| Failure::new(StatusCode::CONFLICT, "the page did not answer, so that was not done");
    outcome.map(Json).map_err(failed)
}

/// Returns a hand-over as the page's state lists it.
pub fn shown(it: &Arc<HandOver>) -> Value {
    json!({ "id": it.id, "tab": it.tab, "agent": it.agent(), "client": it.client, "reason": it.reason })
}

fn find(console: &Console, id: u32) -> Outcome<Arc<HandOver>> {
    console.parts.hand_overs.find(id).ok_or_else(|| Failure::missing("tab"))
}
