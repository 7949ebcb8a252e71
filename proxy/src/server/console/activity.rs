//! The audit log, as the page shows it.

use std::collections::{BTreeMap, HashMap};

use axum::Json;
use axum::extract::State;
use fillgate_rules::fill::is_near_miss;
use fillgate_rules::{Code, Item, Origin};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::call::{Body, ConsoleState, Failure, Outcome, off_thread};
use super::search::RowSearch;
use super::{Console, items};
use crate::services::audit::{Audit, FILLED, Latest, Row, SENT, STEPS};

pub const MAX_ROWS: usize = 2000;

#[derive(Deserialize)]
pub struct Wanted {
    limit: usize,
    #[serde(default)]
    only: Option<Only>,
    #[serde(default)]
    search: RowSearch,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Only {
    Fills,
    Refusals,
}

#[derive(Serialize)]
pub struct Use {
    fills: usize,
    last: String,
}

/// The uses of each item, by handle and then by origin.
type Uses = HashMap<String, BTreeMap<String, Use>>;

pub async fn list(
    State(console): ConsoleState,
    Body(wanted): Body<Wanted>,
) -> Outcome<Json<Value>> {
    off_thread(move || {
        let limit = wanted.limit.min(MAX_ROWS);
        let is_wanted = |row: &Row| {
            let is_success = [FILLED, SENT].contains(&row.outcome.as_str());
            let is_step = STEPS.contains(&row.outcome.as_str());
            wanted.only.is_none_or(|only| !is_step && (only == Only::Fills) == is_success)
                && wanted.search.finds(row)
        };
        let Latest { mut rows, damaged } =
            log(&console).latest(limit + 1, is_wanted).map_err(Failure::of_log)?;
        let has_more = rows.len() > limit;
        rows.truncate(limit);
        Ok(json!({ "rows": shown(&console, rows), "has_more": has_more, "damaged": damaged }))
    })
    .await
}

/// Counts each item's fills. A sealed fill counts once, so its `sent` rows are left out.
pub async fn uses(State(console): ConsoleState) -> Outcome<Json<Uses>> {
    off_thread(move || {
        let mut uses = Uses::new();
        let rows = log(&console).rows().map_err(Failure::of_log)?;
        for row in rows.flatten().filter(|row| row.outcome == FILLED) {
            if let Some((handle, origin)) = row.handle.zip(row.origin) {
                let places = uses.entry(handle).or_default();
                let fills = places.get(&origin).map_or(0, |earlier| earlier.fills) + 1;
                places.insert(origin, Use { fills, last: row.time });
            }
        }
        Ok(uses)
    })
    .await
}

pub fn log(console: &Console) -> Audit {
    Audit::new(console.parts.vault.home().clone())
}

/// Returns the rows as JSON. The first row of each near miss gets an offer to add its origin. If
/// the vault can't be read, only the offers are lost.
fn shown(console: &Console, rows: Vec<Row>) -> Value {
    let mismatch = Code::OriginMismatch.to_string();
    let items = match rows.iter().any(|row| row.outcome == mismatch) {
        true => items::all(console).unwrap_or_default(),
        false => Vec::new(),
    };
    let items: HashMap<_, _> = items.iter().map(|item| (&item.handle, item)).collect();
    let mut offered = Vec::new();
    let show = |row: &Row| {
        let item = row.handle.as_ref().filter(|_| row.outcome == mismatch);
        let offer = item.and_then(|handle| near_miss(row, items.get(handle)?));
        let offer = offer.filter(|offer| !offered.contains(offer));
        offered.extend(offer.clone());
        let mut shown = json!(row);
        shown["near_miss"] = offer.into();
        shown
    };
    rows.iter().map(show).collect()
}

/// Returns the offer to add a row's origin to its item. It judges the item as it is now, so that an
/// offer disappears once it is accepted.
fn near_miss(row: &Row, item: &Item) -> Option<Value> {
    let page = Origin::of_url(row.origin.as_ref()?)?;
    let is_frame = item.origins.contains(&page);
    let origin = if is_frame { Origin::of_url(row.frame.as_ref()?)? } else { page };
    let is_known =
        item.origins.contains(&origin) || is_frame && item.frame_origins.contains(&origin);
    (!is_known && is_near_miss(item, &origin)).then(|| {
        json!({
            "handle": item.handle, "name": item.name, "saved": item.origins,
            "origin": origin, "is_frame": is_frame,
        })
    })
}
