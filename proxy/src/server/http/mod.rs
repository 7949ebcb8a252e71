//! The accept loop of the endpoint, the monitor and the console.
//!
//! `axum::serve` has no limit on connections or on the time that headers take, so it is not used.

mod tls;

use std::collections::VecDeque;
use std::time::Duration;

use axum::{Extension, Router};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::task::JoinHandle;
use tokio::time::timeout;

pub use tls::Tls;

const MAX_HEADER_BYTES: usize = 64 << 10;
/// The TLS handshake may take this long, and so may each request's headers.
const HEADER_TIMEOUT: Duration = Duration::from_secs(30);

/// The address that a request came from.
#[derive(Clone, Copy)]
pub struct Peer(pub std::net::SocketAddr);

/// A port's limit on connections, and which one it closes past that. A WebSocket does not count.
#[derive(Clone, Copy)]
pub enum Limit {
    CloseOldest(usize),
    CloseNewest(usize),
}

impl Limit {
    /// Silent connections need no token, and must not use up the descriptors or keep a client out.
    pub const PUBLIC: Self = Self::CloseOldest(1000);
}

/// The tasks of a port's connections, oldest first. They end when this is dropped.
#[derive(Default)]
struct Connections(VecDeque<JoinHandle<()>>);

pub async fn serve(listener: TcpListener, mut tls: Option<Tls>, limit: Limit, routes: Router) {
    let mut connections = Connections::default();
    loop {
        let (stream, peer) = match listener.accept().await {
            Ok(accepted) => accepted,
            Err(error) => {
                // The process is most likely out of descriptors, and only waiting helps.
                tracing::warn!("can't accept a connection: {error}");
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            }
        };
        if !connections.make_room(limit).await {
            continue;
        }
        let _ = stream.set_nodelay(true);
        let routes = routes.clone().layer(Extension(Peer(peer)));
        connections.0.push_back(match tls.as_mut().map(Tls::acceptor) {
            None => tokio::spawn(serve_connection(stream, routes)),
            Some(acceptor) => tokio::spawn(async move {
                match timeout(HEADER_TIMEOUT, acceptor.accept(stream)).await {
                    Ok(Ok(stream)) => serve_connection(stream, routes).await,
                    Ok(Err(error)) => tracing::debug!("a TLS handshake failed: {error}"),
                    Err(_) => {}
                }
            }),
        });
    }
}

async fn serve_connection(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    routes: Router,
) {
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(HEADER_TIMEOUT)
        .max_buf_size(MAX_HEADER_BYTES)
        .serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes));
    let _ = connection.with_upgrades().await;
}

impl Connections {
    /// Returns whether there is room for one more.
    async fn make_room(&mut self, limit: Limit) -> bool {
        self.0.retain(|connection| !connection.is_finished());
        match limit {
            Limit::CloseNewest(most) => self.0.len() < most,
            Limit::CloseOldest(most) => {
                if self.0.len() >= most
                    && let Some(oldest) = self.0.pop_front()
                {
                    oldest.abort();
                    // Its descriptor is free only once the task has ended.
                    let _ = oldest.await;
                }
                true
            }
        }
    }
}

impl Drop for Connections {
    fn drop(&mut self) {
        self.0.iter().for_each(JoinHandle::abort);
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::TcpStream;

    use super::*;

    /// Opens three connections, and returns which of them are then answered.
    async fn answered(limit: Limit) -> Vec<bool> {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        tokio::spawn(serve(listener, None, limit, Router::new()));
        let mut streams = Vec::new();
        for _ in 0..3 {
            streams.push(TcpStream::connect(address).await.unwrap());
        }
        // The newest is asked first, since its outcome shows that all three were accepted.
        let mut answered = Vec::new();
        for stream in streams.iter_mut().rev() {
            let _ = stream.write_all(b"GET / HTTP/1.1\r\n\r\n").await;
            answered.insert(0, stream.read_u8().await.is_ok());
        }
        answered
    }

    #[tokio::test]
    async fn past_its_limit_a_port_closes_the_connection_that_the_limit_names() {
        assert_eq!(answered(Limit::CloseOldest(2)).await, [false, true, true]);
        assert_eq!(answered(Limit::CloseNewest(2)).await, [true, true, false]);
    }
}
