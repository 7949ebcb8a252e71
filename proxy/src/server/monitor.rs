//! Health, readiness and metrics, on a port of their own that gives no access to the browser.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use http_body_util::Full;
use hyper::body::Bytes;
use hyper::{Response, StatusCode, header};
use tokio::net::TcpListener;

use super::endpoint::{self, Authenticator};
use super::reconnect::Reconnector;
use crate::services::metrics::Condition;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
/// Within the second that Kubernetes gives a probe. The attempt goes on for the next one.
const RECONNECT_WAIT: Duration = Duration::from_millis(750);

pub async fn serve(listener: TcpListener, auth: Arc<Authenticator>, reconnector: Arc<Reconnector>) {
    endpoint::accept(listener, None, move |request| {
        let (auth, reconnector) = (auth.clone(), reconnector.clone());
        async move {
            match request.uri().path() {
                "/healthz" => plain(StatusCode::OK, "alive"),
                "/readyz" => match readiness(&auth, &reconnector).await {
                    Ok(()) => plain(StatusCode::OK, "ready"),
                    Err(reason) => plain(StatusCode::SERVICE_UNAVAILABLE, reason),
                },
                "/metrics" => {
                    let text =
                        reconnector.connector.services.metrics.encode(condition(&reconnector));
                    response(StatusCode::OK, OPEN_METRICS, text)
                }
                _ => plain(StatusCode::NOT_FOUND, "try /healthz, /readyz or /metrics"),
            }
        }
    })
    .await;
}

/// A replica that is not ready gets no clients, so the probe reconnects in their place.
async fn readiness(
    auth: &Authenticator,
    reconnector: &Arc<Reconnector>,
) -> Result<(), &'static str> {
    let now = condition(reconnector);
    if now.draining {
        return Err("draining");
    }
    if !now.vault_up {
        return Err("the vault can't be read");
    }
    auth.tokens().map_err(|_| "the token file can't be used")?;
    let browser = tokio::time::timeout(RECONNECT_WAIT, reconnector.reach()).await;
    browser.ok().flatten().map(drop).ok_or("the browser can't be reached")
}

fn condition(reconnector: &Reconnector) -> Condition {
    let secrets = &reconnector.connector.vaults.local;
    // Nobody can add to a read-only vault, so none at all is a wrong mount.
    let is_absent = secrets.vault.home().is_read_only() && !secrets.vault.revision().exists();
    Condition {
        browser_up: reconnector.latest().link.is_open(),
        vault_up: !is_absent && secrets.snapshot().is_ok(),
        draining: reconnector.connector.services.draining.load(Ordering::Relaxed),
    }
}

fn plain(status: StatusCode, text: &str) -> Response<Full<Bytes>> {
    response(status, "text/plain; charset=UTF-8", format!("{text}\n"))
}

fn response(status: StatusCode, kind: &'static str, text: String) -> Response<Full<Bytes>> {
    let response = Response::builder().status(status).header(header::CONTENT_TYPE, kind);
    response.body(text.into()).expect("the headers are constant")
}
