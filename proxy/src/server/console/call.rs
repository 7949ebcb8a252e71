//! The request body and the error type of the console's calls. An error quotes no input or path.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use axum::Json;
use axum::extract::rejection::JsonRejection;
use axum::extract::{FromRequest, Request, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use fillgate_vault::{Invalid, VaultError};
use serde::de::DeserializeOwned;
use serde_json::json;

use super::{Console, MAX_BODY_BYTES};
use crate::services::audit;

pub type ConsoleState = State<Arc<Console>>;
pub type Outcome<T> = Result<T, Failure>;

pub struct Body<T>(pub T);

pub struct Failure {
    status: StatusCode,
    reason: String,
}

/// Runs `work` on the blocking pool, since files and locks must not stall the proxy's one thread.
pub async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> Outcome<T> + Send + 'static,
) -> Outcome<Json<T>> {
    tokio::task::spawn_blocking(work).await.map_err(io::Error::other)?.map(Json)
}

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Body<T> {
    type Rejection = Failure;

    async fn from_request(request: Request, state: &S) -> Outcome<Self> {
        Ok(Self(Json::from_request(request, state).await?.0))
    }
}

impl Failure {
    pub fn new(status: StatusCode, reason: impl Into<String>) -> Self {
        Self { status, reason: reason.into() }
    }

    pub fn missing(what: &str) -> Self {
        Self::new(StatusCode::NOT_FOUND, format!("that {what} is no longer there"))
    }

    pub fn of_log(error: io::Error) -> Self {
        Self::of_file(&format!("the audit log, {}, can't be read", audit::FILE), &error)
    }

    fn of_file(what: &str, error: &io::Error) -> Self {
        tracing::error!("console: {what}: {error}");
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, format!("{what}: {error}"))
    }
}

/// Cuts an error's path down to the file's name. Returns `None` if the error has no path.
fn without_folders(mut error: VaultError) -> Option<VaultError> {
    use VaultError::*;
    let (Io { path, .. }
    | LoosePermissions { path, .. }
    | NewerFormat { path, .. }
    | MissingKey(path)
    | BadKey(path)
    | Undecryptable(path)
    | Damaged(path)) = &mut error
    else {
        return None;
    };
    *path = match path.is_dir() && path.extension().is_none() {
        true => "the state folder".into(),
        false => PathBuf::from(path.file_name()?),
    };
    Some(error)
}

impl From<JsonRejection> for Failure {
    fn from(rejection: JsonRejection) -> Self {
        match rejection.status() {
            status @ StatusCode::PAYLOAD_TOO_LARGE => {
                Self::new(status, format!("a body is at most {} KiB", MAX_BODY_BYTES >> 10))
            }
            _ => {
                Self::new(StatusCode::BAD_REQUEST, "the body is not the JSON that this call takes")
            }
        }
    }
}

impl From<Invalid> for Failure {
    fn from(invalid: Invalid) -> Self {
        Self::new(StatusCode::BAD_REQUEST, invalid.to_string())
    }
}

impl From<VaultError> for Failure {
    fn from(error: VaultError) -> Self {
        match error {
            VaultError::Invalid(invalid) => invalid.into(),
            VaultError::ReadOnly => Self::new(StatusCode::CONFLICT, error.to_string()),
            VaultError::NoSuchItem => Self::missing("item"),
            VaultError::NoSuchAgent => Self::missing("agent"),
            error => {
                tracing::error!("console: {error}");
                let why = without_folders(error).map(|error| error.to_string());
                let why = why.as_deref().unwrap_or("fillgate's log says why");
                Self::new(
                    StatusCode::INTERNAL_SERVER_ERROR,
                    format!("the vault can't be used: {why}"),
                )
            }
        }
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::of_file("a file in the state folder can't be used", &error)
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (self.status, Json(json!({ "error": self.reason }))).into_response()
    }
}
