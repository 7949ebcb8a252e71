//! The one way to write to a client's WebSocket.

use std::io;
use std::sync::Arc;

use fillgate_rules::ClientId;
use tokio::io::AsyncWrite;
use tokio::sync::mpsc;
use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;

use crate::browser::socket;
use crate::services::Services;
use crate::services::scrubbed::{LiveScrubber, Scrubbed};
use crate::services::traffic::Direction;

/// The write half of a client's socket. It accepts nothing but [`Scrubbed`].
pub struct ClientSink<W> {
    client: ClientId,
    services: Arc<Services>,
    socket: socket::Writer<W>,
}

#[expect(clippy::disallowed_methods, reason = "all that is written here is a `Scrubbed`")]
impl<W: AsyncWrite + Unpin> ClientSink<W> {
    pub fn new(client: ClientId, services: Arc<Services>, socket: socket::Writer<W>) -> Self {
        Self { client, services, socket }
    }

    /// Receives the queue's next entry. If it has to wait, it first flushes the socket.
    pub async fn next_of<T>(&mut self, queue: &mut mpsc::UnboundedReceiver<T>) -> io::Result<T> {
        self.socket.next_of(queue).await
    }

    /// Sends the frames that `scrub` makes. `scrub` runs at the time of sending, so a message that
    /// was queued before a fill is searched for that fill's secret too.
    pub async fn send<Frames: IntoIterator<Item = Scrubbed>>(
        &mut self,
        scrub: impl FnOnce(&LiveScrubber) -> Frames,
    ) -> io::Result<()> {
        let frames = scrub(&self.services.masks.live());
        for frame in frames {
            if let Some(log) = &self.services.process.traffic {
                log.record(&self.client, Direction::ToClient, &frame);
            }
            self.socket.feed_text(frame.into_string()).await?;
        }
        Ok(())
    }

    pub async fn shut_down(&mut self) -> io::Result<()> {
        self.socket.shut_down().await
    }

    pub async fn close(&mut self, code: CloseCode, reason: Scrubbed) -> io::Result<()> {
        self.socket.close(code, &format!("fillgate: {}", reason.as_str())).await
    }
}
