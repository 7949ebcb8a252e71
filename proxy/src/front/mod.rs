//! The listener: who is let in, and to what.

mod discovery;
mod door;
mod token;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use fillgate_rules::scrub::Scrubbed;
use http_body_util::Full;
use hyper::body::{Bytes, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response, StatusCode, header};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio_tungstenite::tungstenite::handshake::server::create_response_with_body;

pub use door::Door;
use door::Visit;
pub use token::Token;

use crate::client::Client;
use crate::gate::Gate;
use crate::gates::Gates;

const MAX_CLIENTS: usize = 1000;
const MAX_HEADER_BYTES: usize = 64 << 10;
const HEADER_TIMEOUT: Duration = Duration::from_secs(30);

/// An HTTP status and its text: JSON if it starts like JSON.
type Answer = (StatusCode, String);

struct Front {
    door: Door,
    gates: Arc<Gates>,
    seats: Arc<Semaphore>,
}

pub async fn serve(listener: TcpListener, door: Door, gates: Arc<Gates>) {
    let front = Arc::new(Front { door, gates, seats: Arc::new(Semaphore::new(MAX_CLIENTS)) });
    loop {
        let stream = match listener.accept().await {
            Ok((stream, _)) => stream,
            Err(error) => {
                // Most likely out of descriptors, which only waiting can mend.
                tracing::warn!("can't accept a connection: {error}");
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            }
        };
        let _ = stream.set_nodelay(true);
        let front = front.clone();
        let service = service_fn(move |request| {
            let front = front.clone();
            async move { Ok::<_, Infallible>(front.respond(request).await) }
        });
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(HEADER_TIMEOUT)
            .max_buf_size(MAX_HEADER_BYTES)
            .serve_connection(TokioIo::new(stream), service);
        tokio::spawn(connection.with_upgrades());
    }
}

impl Front {
    async fn respond(&self, request: Request<Incoming>) -> Response<Full<Bytes>> {
        self.route(request).await.unwrap_or_else(|(status, text)| {
            http_response(status, self.gates.shared.secrets.scrubber().text(text))
        })
    }

    /// All but an upgrade is an `Answer`.
    async fn route(&self, request: Request<Incoming>) -> Result<Response<Full<Bytes>>, Answer> {
        let visit = self.door.admit(request.headers(), request.uri())?;
        let gate = self.gates.reach().await.ok_or_else(|| {
            failure(
                StatusCode::BAD_GATEWAY,
                "the browser can't be reached; fillgate's log says why",
            )
        })?;
        match request.headers().contains_key(header::UPGRADE) {
            true => self.upgrade(gate, request, &visit).await,
            false => Err(discovery::answer(&gate, request.method(), &visit).await),
        }
    }

    async fn upgrade(
        &self,
        gate: Arc<Gate>,
        request: Request<Incoming>,
        visit: &Visit,
    ) -> Result<Response<Full<Bytes>>, Answer> {
        let page = match visit.route()[..] {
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
        let attached = Client::attach(gate, page, agent, visit.unattended).await;
        let connection = attached.map_err(|_| match page {
            Some(_) => failure(StatusCode::NOT_FOUND, "there is no such target"),
            None => failure(StatusCode::BAD_GATEWAY, "the browser does not answer"),
        })?;
        tokio::spawn(async move {
            if let Ok(socket) = hyper::upgrade::on(request).await {
                connection.serve(TokioIo::new(socket)).await;
            }
            drop(seat);
        });
        Ok(response)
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
