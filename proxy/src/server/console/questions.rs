//! The console's calls about an open question.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use serde::Deserialize;

use super::call::{Body, ConsoleState, Failure, Outcome};
use crate::services::approval::{Rejection, Reply};

#[derive(Deserialize)]
pub struct Named {
    id: u32,
}

/// Succeeds only once the answer has been carried out. A conflict means that the question has ended.
pub async fn answer(State(console): ConsoleState, Body(reply): Body<Reply>) -> Outcome<Json<()>> {
    console.parts.approvals.answer(reply).await.map(Json).map_err(|rejection| match rejection {
        Rejection::Invalid(why) => Failure::new(StatusCode::UNPROCESSABLE_ENTITY, why),
        Rejection::Failed(why) => Failure::new(StatusCode::SERVICE_UNAVAILABLE, why),
        Rejection::Ended(why) => Failure::new(StatusCode::CONFLICT, why),
    })
}

/// Takes a new picture of the question's page. It is stored nowhere.
pub async fn picture(
    State(console): ConsoleState,
    Body(Named { id }): Body<Named>,
) -> Outcome<impl IntoResponse> {
    let taken = console.parts.approvals.picture(id).await;
    let taken = taken.ok_or_else(|| Failure::missing("question"))?;
    let jpeg = taken.map_err(|why| Failure::new(StatusCode::SERVICE_UNAVAILABLE, why))?;
    Ok(([(CONTENT_TYPE, "image/jpeg")], jpeg))
}
