//! Turns a listener's connections into HTTP requests.

mod tls;

use std::collections::VecDeque;
use std::convert::Infallible;
use std::time::Duration;

use http_body_util::Full;
use hyper::body::{Bytes, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::task::JoinHandle;
use tokio::time::timeout;

pub use tls::Tls;

/// Connections that are no WebSocket yet. Past this the oldest goes, so that silent ones, which
/// need no token, can't use up the descriptors or keep a real client out.
const MAX_VISITORS: usize = 1000;
const MAX_HEADER_BYTES: usize = 64 << 10;
/// For the TLS handshake, and again for each request's headers.
const HEADER_TIMEOUT: Duration = Duration::from_secs(30);

pub async fn accept<F: Future<Output = Response<Full<Bytes>>> + Send + 'static>(
    listener: TcpListener,
    mut tls: Option<Tls>,
    respond: impl Fn(Request<Incoming>) -> F + Clone + Send + 'static,
) {
    let mut visitors = VecDeque::<JoinHandle<()>>::new();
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
        visitors.retain(|visitor| !visitor.is_finished());
        if visitors.len() == MAX_VISITORS
            && let Some(oldest) = visitors.pop_front()
        {
            oldest.abort();
            // Its descriptor is free only once the task has gone.
            let _ = oldest.await;
        }
        let respond = respond.clone();
        visitors.push_back(match tls.as_mut().map(Tls::acceptor) {
            None => tokio::spawn(converse(stream, respond)),
            Some(acceptor) => tokio::spawn(async move {
                match timeout(HEADER_TIMEOUT, acceptor.accept(stream)).await {
                    Ok(Ok(stream)) => converse(stream, respond).await,
                    Ok(Err(error)) => tracing::debug!("a TLS handshake failed: {error}"),
                    Err(_) => {}
                }
            }),
        });
    }
}

async fn converse<F: Future<Output = Response<Full<Bytes>>>>(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    respond: impl Fn(Request<Incoming>) -> F,
) {
    let service = service_fn(move |request| {
        let response = respond(request);
        async { Ok::<_, Infallible>(response.await) }
    });
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(HEADER_TIMEOUT)
        .max_buf_size(MAX_HEADER_BYTES)
        .serve_connection(TokioIo::new(stream), service);
    let _ = connection.with_upgrades().await;
}
