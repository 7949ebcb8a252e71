//! The routes that become a client's CDP socket, to the browser or to one page.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::{Path, Request, State};
use axum::http::{StatusCode, header};
use axum::response::Response;
use axum::routing::any;
use axum::{Extension, Router};
use fillgate_rules::TargetId;
use fillgate_rules::guard::admission::Admitted;
use hyper_util::rt::TokioIo;
use serde::Deserialize;
use tokio::sync::{Semaphore, oneshot};
use tokio_tungstenite::tungstenite::handshake::server::create_response_with_body;

use super::answer::Failure;
use crate::server::browsers::Access;
use crate::services::metrics::Metrics;

const MAX_CLIENTS: usize = 1000;
const ATTACH_TIMEOUT: Duration = Duration::from_secs(60);

struct Sockets {
    metrics: Arc<Metrics>,
    permits: Arc<Semaphore>,
}

#[derive(Deserialize)]
struct Target {
    page: Option<TargetId>,
}

pub fn routes(metrics: Arc<Metrics>) -> Router {
    let permits = Arc::new(Semaphore::new(MAX_CLIENTS));
    Router::new()
        .route("/", any(upgrade))
        .route("/devtools/browser", any(upgrade))
        .route("/devtools/browser/{*ignored}", any(upgrade))
        .route("/devtools/page/{page}", any(upgrade))
        .with_state(Arc::new(Sockets { metrics, permits }))
}

async fn upgrade(
    State(sockets): State<Arc<Sockets>>,
    Extension(access): Extension<Access>,
    Extension(Admitted { unattended, .. }): Extension<Admitted>,
    Path(Target { page }): Path<Target>,
    request: Request,
) -> Result<Response, Failure> {
    let response = create_response_with_body(&request, Body::empty)
        .map_err(|_| Failure::new(StatusCode::BAD_REQUEST, "this is no WebSocket handshake"))?;
    let permit = sockets.permits.clone().try_acquire_owned().map_err(|_| {
        let reason = format!("{MAX_CLIENTS} clients are connected");
        Failure::new(StatusCode::SERVICE_UNAVAILABLE, reason)
    })?;
    let agent = request.headers().get(header::USER_AGENT).and_then(|text| text.to_str().ok());
    let (agent, is_page) = (agent.map(str::to_owned), page.is_some());
    let (notify_attached, attached) = oneshot::channel();
    // This needs a task of its own: a session that was asked for must be detached, even if the
    // client leaves before the browser answers.
    tokio::spawn(async move {
        let (metrics, browser) = (&sockets.metrics, access.browser.clone());
        let attached = access.acceptor.attach(browser, page.as_ref(), agent.as_deref(), unattended);
        let Ok(connection) = attached.await else { return };
        let _ = notify_attached.send(());
        if let Ok(socket) = hyper::upgrade::on(request).await {
            metrics.connections.inc();
            metrics.clients.inc();
            connection.serve(TokioIo::new(socket)).await;
            metrics.clients.dec();
        }
        drop((permit, access));
    });
    match tokio::time::timeout(ATTACH_TIMEOUT, attached).await {
        Ok(Ok(())) => Ok(response),
        Ok(Err(_)) if is_page => Err(Failure::no_such_target()),
        _ => Err(Failure::new(StatusCode::BAD_GATEWAY, "the browser does not answer")),
    }
}
