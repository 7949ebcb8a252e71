//! The console's admission checks, which require the right host, the console's own page and a key.
//! No body is read before they pass.

use axum::Json;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::Response;
use fillgate_rules::guard::admission::{self, Denial};
use serde_json::{Value, json};

use super::call::{ConsoleState, Failure, Outcome};

const HEADERS: [(&str, &str); 7] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
         connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
         require-trusted-types-for 'script'; trusted-types 'none'",
    ),
    ("x-frame-options", "DENY"),
    ("x-content-type-options", "nosniff"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("cache-control", "no-store"),
];

pub async fn harden(mut response: Response) -> Response {
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

pub async fn require_own_host(
    State(console): ConsoleState,
    request: Request,
    next: Next,
) -> Outcome<Response> {
    admission::check_console_host(request.headers(), console.port()).map_err(denied)?;
    Ok(next.run(request).await)
}

pub async fn require_own_page(request: Request, next: Next) -> Outcome<Response> {
    admission::check_console_call(request.headers()).map_err(denied)?;
    Ok(next.run(request).await)
}

pub async fn require_key(
    State(console): ConsoleState,
    mut request: Request,
    next: Next,
) -> Outcome<Response> {
    let proof = console
        .parts
        .console_tokens
        .admit(bearer(request.headers()))
        .ok_or_else(|| Failure::new(StatusCode::UNAUTHORIZED, "this page has no valid key"))?;
    request.extensions_mut().insert(proof);
    Ok(next.run(request).await)
}

/// Exchanges a login link's ticket for a session key.
pub async fn enter(State(console): ConsoleState, headers: HeaderMap) -> Outcome<Json<Value>> {
    let (key, proof) = console
        .parts
        .console_tokens
        .redeem(bearer(&headers), std::time::Instant::now())
        .ok_or_else(|| {
            Failure::new(StatusCode::UNAUTHORIZED, "this link was used already, or is too old")
        })?;
    Ok(Json(json!({ "key": key.expose(), "proof": proof })))
}

fn denied(denial: Denial) -> Failure {
    Failure::new(denial.status(), denial.to_string())
}

fn bearer(headers: &HeaderMap) -> &str {
    let value = headers.get("authorization").and_then(|value| value.to_str().ok());
    value.and_then(|value| value.strip_prefix("Bearer ")).unwrap_or_default()
}
