//! Health, readiness and metrics, on a port of their own that gives no access to the browser.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::any;
use tokio::net::TcpListener;

use super::browsers::Reconnector;
use super::endpoint::Authenticator;
use super::http::{self, Limit};
use crate::services::metrics::Health;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
/// This fits in the second that Kubernetes gives a probe. A longer attempt continues, and serves
/// the next probe.
const RECONNECT_WAIT: Duration = Duration::from_millis(750);

struct Monitor {
    auth: Arc<Authenticator>,
    reconnector: Arc<Reconnector>,
}

pub async fn serve(listener: TcpListener, auth: Arc<Authenticator>, reconnector: Arc<Reconnector>) {
    let routes = Router::new()
        .route("/healthz", any("alive\n"))
        .route("/readyz", any(ready))
        .route("/metrics", any(metrics))
        .fallback((StatusCode::NOT_FOUND, "try /healthz, /readyz or /metrics\n"))
        .with_state(Arc::new(Monitor { auth, reconnector }));
    http::serve(listener, None, Limit::PUBLIC, routes).await;
}

async fn ready(monitor: State<Arc<Monitor>>) -> Result<&'static str, (StatusCode, String)> {
    match readiness(&monitor.auth, &monitor.reconnector).await {
        Ok(()) => Ok("ready\n"),
        Err(reason) => Err((StatusCode::SERVICE_UNAVAILABLE, format!("{reason}\n"))),
    }
}

async fn metrics(monitor: State<Arc<Monitor>>) -> impl IntoResponse {
    let reconnector = &monitor.reconnector;
    let text = reconnector.connector.common.process.metrics.encode(health(reconnector).await);
    ([(header::CONTENT_TYPE, OPEN_METRICS)], text)
}

/// A replica that is not ready gets no clients, so the probe reconnects in their place.
async fn readiness(
    auth: &Authenticator,
    reconnector: &Arc<Reconnector>,
) -> Result<(), &'static str> {
    let now = health(reconnector).await;
    if now.draining {
        return Err("draining");
    }
    if !now.vault_up {
        return Err("the vault can't be read");
    }
    auth.current_tokens().ok_or("the token file can't be used")?;
    let browser = tokio::time::timeout(RECONNECT_WAIT, reconnector.reach()).await;
    browser.ok().flatten().map(drop).ok_or("the browser can't be reached")
}

async fn health(reconnector: &Reconnector) -> Health {
    let cache = &reconnector.connector.common.cache;
    // Nobody can add to a read-only vault, so none at all is a wrong mount.
    let is_absent = cache.vault.home().is_read_only() && !cache.vault.revision().exists();
    Health {
        browser_up: reconnector.latest().is_some_and(|it| it.link.is_open()),
        vault_up: !is_absent && cache.is_readable().await,
        draining: reconnector.connector.common.process.draining.load(Ordering::Relaxed),
    }
}
