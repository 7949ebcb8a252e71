//! The port at which clients connect. An admitted request reaches a CDP socket or a `/json` route.

mod answer;
mod auth;
mod discovery;
mod sockets;
mod token;

use std::sync::Arc;
use std::sync::atomic::Ordering;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::{Next, from_fn_with_state, map_request, map_response_with_state};
use axum::response::Response;
use fillgate_rules::guard::admission::Token;
use tokio::net::TcpListener;

use answer::Failure;
pub use auth::Authenticator;
pub use token::Tokens;

use super::browsers::{Access, Browsers, Unavailable};
use super::http::{self, Limit, Tls};
use crate::services::Services;

/// This covers the clients, two ports' other connections, and fillgate's own files.
const OPEN_FILES: u64 = 4096;

/// The browsers that a port leads to.
#[derive(Clone)]
pub(super) enum Served {
    All(Arc<Browsers>),
    One(Access),
}

pub async fn serve(
    listener: TcpListener,
    tls: Option<Tls>,
    auth: Arc<Authenticator>,
    browsers: Arc<Browsers>,
) {
    crate::os::unix::allow_open_files(OPEN_FILES);
    let services = browsers.first.connector.services.clone();
    http::serve(listener, tls, Limit::PUBLIC, routes(auth, services, Served::All(browsers))).await;
}

pub(super) fn routes(auth: Arc<Authenticator>, services: Arc<Services>, served: Served) -> Router {
    let sockets = sockets::routes(services.process.metrics.clone());
    let admitted = Router::new()
        .merge(sockets.route_layer(map_request(|request| require_upgrade(true, request))))
        .merge(
            discovery::routes().route_layer(map_request(|request| require_upgrade(false, request))),
        )
        .fallback(async |headers: HeaderMap| not_found(&headers));
    // Admission takes the token out of the path, so it has to wrap the router that reads the path.
    Router::new()
        .fallback_service(admitted)
        .layer(from_fn_with_state((auth, services.clone(), served), admit))
        .layer(map_response_with_state(services, answer::scrub))
}

/// Admits a request, and adds its `Admitted` and the browser as extensions for the handlers.
async fn admit(
    State((auth, own, served)): State<(Arc<Authenticator>, Arc<Services>, Served)>,
    mut request: Request,
    next: Next,
) -> Result<Response, Failure> {
    let services = &own.process;
    let admitted = auth.admit(request.headers(), request.uri())?;
    if let Some(log) = &services.traffic {
        let tokens = auth.current_tokens().unwrap_or_default();
        log.redact(tokens.iter().chain(&admitted.token).map(Token::to_secret));
    }
    if services.draining.load(Ordering::Relaxed) {
        return Err(Failure::new(StatusCode::SERVICE_UNAVAILABLE, "the proxy is stopping"));
    }
    if admitted.agent.is_none() && own.agent.is_revoked() {
        return Err(Unavailable::NoAgent.into());
    }
    let access = match served {
        Served::All(browsers) => browsers.reach(admitted.agent.clone(), admitted.local).await?,
        Served::One(access) => access,
    };
    *request.uri_mut() = admitted.path.parse().map_err(|_| not_found(request.headers()))?;
    request.extensions_mut().insert(admitted);
    request.extensions_mut().insert(access.browser.clone());
    request.extensions_mut().insert(access.clone());
    let mut response = next.run(request).await;
    response.extensions_mut().insert(access.browser.masks().clone());
    Ok(response)
}

/// A path serves either sockets or plain requests, and does not exist for the other kind.
async fn require_upgrade(is_wanted: bool, request: Request) -> Result<Request, Failure> {
    if is_upgrade(request.headers()) != is_wanted {
        return Err(not_found(request.headers()));
    }
    Ok(request)
}

fn not_found(headers: &HeaderMap) -> Failure {
    match is_upgrade(headers) {
        true => Failure::new(StatusCode::NOT_FOUND, "there is no socket at this path"),
        false => Failure::new(StatusCode::NOT_FOUND, "there is no such route"),
    }
}

/// Some clients offer h2c with each request, so only an offer of a WebSocket counts.
fn is_upgrade(headers: &HeaderMap) -> bool {
    let offer = headers.get(header::UPGRADE);
    offer.is_some_and(|offer| offer.as_bytes().eq_ignore_ascii_case(b"websocket"))
}
