//! Health, readiness and metrics, on a port of their own that gives no access to the browser.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use http_body_util::Full;
use hyper::body::Bytes;
use hyper::{Response, StatusCode, header};
use tokio::net::TcpListener;

use super::endpoint::{self, Door};
use super::reconnect::Gates;
use crate::services::metrics::Condition;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
/// Within the second that Kubernetes gives a probe. The attempt goes on for the next one.
const RECONNECT_WAIT: Duration = Duration::from_millis(750);

pub async fn serve(listener: TcpListener, door: Arc<Door>, gates: Arc<Gates>) {
    endpoint::accept(listener, None, move |request| {
        let (door, gates) = (door.clone(), gates.clone());
        async move {
            match request.uri().path() {
                "/healthz" => plain(StatusCode::OK, "alive"),
                "/readyz" => match readiness(&door, &gates).await {
                    Ok(()) => plain(StatusCode::OK, "ready"),
                    Err(reason) => plain(StatusCode::SERVICE_UNAVAILABLE, reason),
                },
                "/metrics" => {
                    let text = gates.shared.metrics.encode(condition(&gates));
                    response(StatusCode::OK, OPEN_METRICS, text)
                }
                _ => plain(StatusCode::NOT_FOUND, "try /healthz, /readyz or /metrics"),
            }
        }
    })
    .await;
}

/// A replica that is not ready gets no clients, so the probe reconnects in their place.
async fn readiness(door: &Door, gates: &Arc<Gates>) -> Result<(), &'static str> {
    let now = condition(gates);
    if now.draining {
        return Err("draining");
    }
    if !now.vault_up {
        return Err("the vault can't be read");
    }
    door.tokens().map_err(|_| "the token file can't be used")?;
    let gate = tokio::time::timeout(RECONNECT_WAIT, gates.reach()).await;
    gate.ok().flatten().map(drop).ok_or("the browser can't be reached")
}

fn condition(gates: &Gates) -> Condition {
    let secrets = &gates.shared.secrets;
    // Nobody can add to a read-only vault, so none at all is a wrong mount.
    let is_absent = secrets.vault.home().is_read_only() && !secrets.vault.revision().exists();
    Condition {
        browser_up: gates.latest().link.is_open(),
        vault_up: !is_absent && secrets.snapshot().is_ok(),
        draining: gates.shared.draining.load(Ordering::Relaxed),
    }
}

fn plain(status: StatusCode, text: &str) -> Response<Full<Bytes>> {
    response(status, "text/plain; charset=UTF-8", format!("{text}\n"))
}

fn response(status: StatusCode, kind: &'static str, text: String) -> Response<Full<Bytes>> {
    let response = Response::builder().status(status).header(header::CONTENT_TYPE, kind);
    response.body(text.into()).expect("the headers are constant")
}
