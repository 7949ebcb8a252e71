//! The endpoint's HTTP answers. A handler's text becomes a body only by passing the scrubber.

use std::fmt::Display;
use std::sync::Arc;

use axum::Extension;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use fillgate_rules::Refusal;
use fillgate_rules::guard::admission::Denial;

use crate::server::browsers::Unavailable;
use crate::services::Services;
use crate::services::scrubbed::Scrubbed;

const JSON: &str = "application/json; charset=UTF-8";
const TEXT: &str = "text/plain; charset=UTF-8";

/// An answer that has not been scrubbed. It travels beside the response until [`scrub`] takes it.
#[derive(Clone)]
pub struct Answer {
    status: StatusCode,
    content_type: &'static str,
    text: String,
}

/// An answer with an error status.
pub struct Failure(Answer);

impl Answer {
    pub fn json(text: String) -> Self {
        Self { status: StatusCode::OK, content_type: JSON, text }
    }

    pub fn text(text: impl Into<String>) -> Self {
        Self { status: StatusCode::OK, content_type: TEXT, text: text.into() }
    }
}

impl Failure {
    pub fn new(status: StatusCode, reason: impl Display) -> Self {
        Self(Answer { status, ..Answer::text(format!("fillgate: {reason}\n")) })
    }

    pub fn no_such_target() -> Self {
        Self::new(StatusCode::NOT_FOUND, "there is no such target")
    }
}

impl From<Denial> for Failure {
    fn from(denial: Denial) -> Self {
        Self::new(denial.status(), denial)
    }
}

impl From<Unavailable> for Failure {
    fn from(why: Unavailable) -> Self {
        let status = match why {
            Unavailable::Unreachable => StatusCode::BAD_GATEWAY,
            Unavailable::NoAgent => StatusCode::UNAUTHORIZED,
            Unavailable::TooManyBrowsers(_) | Unavailable::TooManyClients => {
                StatusCode::SERVICE_UNAVAILABLE
            }
        };
        Self::new(status, why)
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Self(Answer { status: StatusCode::FORBIDDEN, ..Answer::text(format!("{refusal}\n")) })
    }
}

impl IntoResponse for Answer {
    fn into_response(self) -> Response {
        Extension(self).into_response()
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        self.0.into_response()
    }
}

/// This is the outermost layer. It keeps nothing else of a response, unless that opens a socket.
pub async fn scrub(State(services): State<Arc<Services>>, mut response: Response) -> Response {
    let status = response.status();
    if status == StatusCode::SWITCHING_PROTOCOLS {
        return response;
    }
    // A response with no answer is axum's own, for a path that it can't decode.
    let answer = response.extensions_mut().remove();
    let Answer { status, content_type, text } =
        answer.unwrap_or_else(|| Failure::new(status, "the request can't be read").0);
    if !status.is_success() {
        services.process.metrics.count_rejected(status);
    }
    // An answer that comes from a browser brings that browser's masks.
    let masks = response.extensions().get().unwrap_or(&services.masks);
    respond(status, content_type, masks.live().text_of_all_tabs(text))
}

fn respond(status: StatusCode, content_type: &'static str, body: Scrubbed) -> Response {
    let headers = [
        (header::CONTENT_TYPE, content_type),
        (header::CACHE_CONTROL, "no-store"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    (status, headers, body.into_string()).into_response()
}
