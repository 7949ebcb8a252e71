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
use axum::middleware::{map_request, map_request_with_state, map_response_with_state};
use fillgate_rules::guard::admission::{Denial, Token};
use tokio::net::TcpListener;

use answer::Failure;
pub use auth::Authenticator;
pub use token::Tokens;

use super::http::{self, Limit, Tls};
use super::reconnect::Reconnector;
use crate::client::Acceptor;

/// This covers the clients, two ports' other connections, and fillgate's own files.
const OPEN_FILES: u64 = 4096;

pub async fn serve(
    listener: TcpListener,
    tls: Option<Tls>,
    auth: Arc<Authenticator>,
    reconnector: Arc<Reconnector>,
    acceptor: Acceptor,
) {
    crate::os::unix::allow_open_files(OPEN_FILES);
    let services = reconnector.connector.services.clone();
    let sockets = sockets::routes(acceptor, services.metrics.clone());
    let admitted = Router::new()
        .merge(sockets.route_layer(map_request(|request| require_upgrade(true, request))))
        .merge(
            discovery::routes().route_layer(map_request(|request| require_upgrade(false, request))),
        )
        .fallback(async |headers: HeaderMap| not_found(&headers));
    // Admission takes the token out of the path, so it has to wrap the router that reads the path.
    let routes = Router::new()
        .fallback_service(admitted)
        .layer(map_request_with_state((auth, reconnector), admit))
        .layer(map_response_with_state(services, answer::scrub));
    http::serve(listener, tls, Limit::PUBLIC, routes).await;
}

/// Admits a request, and adds its `Admitted` and the browser as extensions for the handlers.
async fn admit(
    State((auth, reconnector)): State<(Arc<Authenticator>, Arc<Reconnector>)>,
    mut request: Request,
) -> Result<Request, Failure> {
    let services = &reconnector.connector.services;
    let admitted = auth.admit(request.headers(), request.uri())?;
    if let Some(log) = &services.traffic {
        let tokens = auth.current_tokens().ok_or(Denial::TokensUnreadable)?;
        log.redact(tokens.iter().map(Token::to_secret));
    }
    if services.draining.load(Ordering::Relaxed) {
        return Err(Failure::new(StatusCode::SERVICE_UNAVAILABLE, "the proxy is stopping"));
    }
    let browser = reconnector.reach().await.ok_or_else(|| {
        let reason = "the browser can't be reached; fillgate's log says why";
        Failure::new(StatusCode::BAD_GATEWAY, reason)
    })?;
    *request.uri_mut() = admitted.path.parse().map_err(|_| not_found(request.headers()))?;
    request.extensions_mut().insert(admitted);
    request.extensions_mut().insert(browser);
    Ok(request)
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
