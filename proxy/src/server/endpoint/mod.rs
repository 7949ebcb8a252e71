//! The listener: who is let in, and to what.

mod auth;
mod discovery;
mod token;

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use fillgate_rules::TargetId;
use http_body_util::Full;
use hyper::body::{Bytes, Incoming};
use hyper::{Request, Response, StatusCode, header};
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;
use tokio::sync::{Semaphore, oneshot};
use tokio_tungstenite::tungstenite::handshake::server::create_response_with_body;

pub use super::http::{Tls, accept};
use auth::AdmittedRequest;
pub use auth::Authenticator;
pub use token::Tokens;

use super::reconnect::Reconnector;
use crate::client::Acceptor;
use crate::guard::GuardedBrowser;
use crate::services::Services;
use crate::services::scrubbed::Scrubbed;

const MAX_CLIENTS: usize = 1000;
/// For the clients, both listeners' visitors, and fillgate's own files.
const OPEN_FILES: u64 = 4096;
const ATTACH_TIMEOUT: Duration = Duration::from_secs(60);

/// An HTTP status and its text: JSON if it starts like JSON.
type Answer = (StatusCode, String);

struct Endpoint {
    auth: Arc<Authenticator>,
    reconnector: Arc<Reconnector>,
    acceptor: Arc<Acceptor>,
    services: Arc<Services>,
    seats: Arc<Semaphore>,
}

pub async fn serve(
    listener: TcpListener,
    tls: Option<Tls>,
    auth: Arc<Authenticator>,
    reconnector: Arc<Reconnector>,
    acceptor: Acceptor,
) {
    let (services, acceptor) = (reconnector.connector.services.clone(), Arc::new(acceptor));
    crate::os::unix::allow_open_files(OPEN_FILES);
    let endpoint = Arc::new(Endpoint {
        auth,
        reconnector,
        acceptor,
        services,
        seats: Arc::new(Semaphore::new(MAX_CLIENTS)),
    });
    accept(listener, tls, move |request| {
        let endpoint = endpoint.clone();
        async move { endpoint.respond(request).await }
    })
    .await;
}

impl Endpoint {
    async fn respond(&self, request: Request<Incoming>) -> Response<Full<Bytes>> {
        self.route(request).await.unwrap_or_else(|(status, text)| {
            if !status.is_success() {
                self.services.metrics.count_turned_away(status);
            }
            http_response(status, self.services.masks.live().text_of_all_tabs(text))
        })
    }

    /// All but an upgrade is an `Answer`.
    async fn route(&self, request: Request<Incoming>) -> Result<Response<Full<Bytes>>, Answer> {
        let admitted = self.auth.admit(request.headers(), request.uri())?;
        if let Some(log) = &self.services.traffic {
            log.redact(self.auth.tokens()?.iter().map(token::Token::to_secret));
        }
        if self.services.draining.load(Ordering::Relaxed) {
            return Err(failure(StatusCode::SERVICE_UNAVAILABLE, "the proxy is stopping"));
        }
        let browser = self.reconnector.reach().await.ok_or_else(|| {
            failure(
                StatusCode::BAD_GATEWAY,
                "the browser can't be reached; fillgate's log says why",
            )
        })?;
        // Some clients offer h2c with each request.
        let offer = request.headers().get(header::UPGRADE).map(|offer| offer.as_bytes());
        match offer.is_some_and(|offer| offer.eq_ignore_ascii_case(b"websocket")) {
            true => self.upgrade(browser, request, &admitted).await,
            false => Err(discovery::answer(&browser, request.method(), &admitted).await),
        }
    }

    async fn upgrade(
        &self,
        browser: Arc<GuardedBrowser>,
        request: Request<Incoming>,
        admitted: &AdmittedRequest,
    ) -> Result<Response<Full<Bytes>>, Answer> {
        let page = match admitted.route()[..] {
            [] | ["devtools", "browser", ..] => None,
            ["devtools", "page", target] => Some(target),
            _ => return Err(failure(StatusCode::NOT_FOUND, "there is no socket at this path")),
        };
        let response = create_response_with_body(&request, Full::default)
            .map_err(|_| failure(StatusCode::BAD_REQUEST, "this is no WebSocket handshake"))?;
        let seat = self.seats.clone().try_acquire_owned().map_err(|_| {
            failure(
                StatusCode::SERVICE_UNAVAILABLE,
                &format!("{MAX_CLIENTS} clients are connected"),
            )
        })?;
        let agent = request.headers().get(header::USER_AGENT).and_then(|text| text.to_str().ok());
        let agent = agent.map(str::to_owned);
        let (target, unattended) = (page.map(TargetId::new), admitted.unattended);
        let (acceptor, metrics) = (self.acceptor.clone(), self.services.metrics.clone());
        let (tell, attached) = oneshot::channel();
        // A task of its own, since a session that is asked for must be detached even if the client
        // leaves before the browser answers.
        tokio::spawn(async move {
            let attached = acceptor.attach(browser, target.as_ref(), agent.as_deref(), unattended);
            let Ok(connection) = attached.await else { return };
            let _ = tell.send(());
            if let Ok(socket) = hyper::upgrade::on(request).await {
                metrics.connections.inc();
                metrics.clients.inc();
                connection.serve(TokioIo::new(socket)).await;
                metrics.clients.dec();
            }
            drop(seat);
        });
        match tokio::time::timeout(ATTACH_TIMEOUT, attached).await {
            Ok(Ok(())) => Ok(response),
            Ok(Err(_)) if page.is_some() => {
                Err(failure(StatusCode::NOT_FOUND, "there is no such target"))
            }
            _ => Err(failure(StatusCode::BAD_GATEWAY, "the browser does not answer")),
        }
    }
}

fn failure(status: StatusCode, reason: &str) -> Answer {
    (status, format!("fillgate: {reason}\n"))
}

fn http_response(status: StatusCode, body: Scrubbed) -> Response<Full<Bytes>> {
    let kind = match body.as_str().starts_with(['{', '[']) {
        true => "application/json; charset=UTF-8",
        false => "text/plain; charset=UTF-8",
    };
    Response::builder()
        .status(status)
        .header(header::CONTENT_TYPE, kind)
        .header(header::CACHE_CONTROL, "no-store")
        .header(header::X_CONTENT_TYPE_OPTIONS, "nosniff")
        .body(body.into_string().into())
        .expect("the headers are constant")
}
