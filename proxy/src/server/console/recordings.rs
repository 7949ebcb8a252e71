//! The console's calls that list, play and delete recordings.

use std::io;

use axum::Json;
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use serde::Deserialize;
use serde_json::{Value, json};

use super::call::{Body, ConsoleState, Failure, Outcome, off_thread};
use super::{Console, activity};
use crate::recording::{Id, Recording, RecordingDir, Span, Summary};
use crate::services::audit::Row;

#[derive(Deserialize)]
pub struct Named {
    id: Id,
}

#[derive(Deserialize)]
pub struct Picture {
    id: Id,
    picture: Span,
}

pub async fn list(State(console): ConsoleState) -> Outcome<Json<Vec<Summary>>> {
    off_thread(move || Ok(dir(&console).summaries()?)).await
}

/// Returns the frames, and the tab's audit rows from the time that they cover.
pub async fn show(
    State(console): ConsoleState,
    Body(Named { id }): Body<Named>,
) -> Outcome<Json<Value>> {
    off_thread(move || {
        let Recording { header, frames, until } = dir(&console).read(&id).map_err(failure)?;
        // Times of one format sort as text.
        let is_covered = |row: &Row| {
            row.tab.as_ref() == Some(&header.tab)
                && row.time >= header.started
                && until.as_ref().is_none_or(|until| row.time < *until)
        };
        // The frames can be played without the rows.
        let rows = activity::log(&console).latest(activity::MAX_ROWS, is_covered).ok();
        let rows = rows.map(|latest| latest.rows.into_iter().rev().collect::<Vec<_>>());
        Ok(json!({ "frames": frames, "rows": rows }))
    })
    .await
}

pub async fn frame(
    State(console): ConsoleState,
    Body(wanted): Body<Picture>,
) -> Outcome<impl IntoResponse> {
    let read = move || dir(&console).picture(&wanted.id, wanted.picture).map_err(failure);
    Ok(([(CONTENT_TYPE, "image/jpeg")], off_thread(read).await?.0))
}

pub async fn remove(
    State(console): ConsoleState,
    Body(Named { id }): Body<Named>,
) -> Outcome<Json<()>> {
    off_thread(move || Ok(dir(&console).delete(&id)?)).await
}

fn dir(console: &Console) -> RecordingDir {
    RecordingDir::of(console.parts.vault.home())
}

fn failure(error: io::Error) -> Failure {
    match error.kind() {
        io::ErrorKind::NotFound | io::ErrorKind::UnexpectedEof => Failure::missing("recording"),
        _ => error.into(),
    }
}
