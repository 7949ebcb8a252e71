//! The one way to write to a client's WebSocket.

use std::io;
use std::sync::Arc;

use fillgate_rules::ClientId;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::io::AsyncWrite;
use tokio::sync::mpsc;
use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;

use crate::browser::socket;
use crate::os::threads::{SHORT_BYTES, off_thread};
use crate::services::Services;
use crate::services::scrubbed::{LiveScrubber, Scrubbed};
use crate::services::traffic::Direction;

/// What one of the browser's messages becomes.
pub type Frames = [Option<Scrubbed>; 2];

/// The write half of a client's socket. It accepts nothing but [`Scrubbed`].
pub struct ClientSink<W> {
    client: ClientId,
    services: Arc<Services>,
    socket: socket::Writer<W>,
    /// A long message's scan is kept here, so that a cancelled send does not lose the message.
    scan: Option<BoxFuture<'static, Frames>>,
    /// This much has been scanned on the relay's thread since other clients last had a turn.
    scanned_bytes: usize,
}

#[expect(clippy::disallowed_methods, reason = "all that is written here is a `Scrubbed`")]
impl<W: AsyncWrite + Unpin> ClientSink<W> {
    pub fn new(client: ClientId, services: Arc<Services>, socket: socket::Writer<W>) -> Self {
        Self { client, services, socket, scan: None, scanned_bytes: 0 }
    }

    /// Receives the queue's next entry. If it has to wait, it first flushes the socket.
    pub async fn next_of<T>(&mut self, queue: &mut mpsc::UnboundedReceiver<T>) -> io::Result<T> {
        self.socket.next_of(queue).await
    }

    /// Sends the frames that `scrub` makes of a message of `bytes`. `scrub` runs at the time of
    /// sending, so a message that was queued before a fill is searched for that fill's secret too.
    pub async fn send(
        &mut self,
        bytes: usize,
        scrub: impl FnOnce(&LiveScrubber) -> Frames + Send + 'static,
    ) -> io::Result<()> {
        debug_assert!(self.scan.is_none(), "a cancelled send is followed by `finish_scan`");
        if bytes > SHORT_BYTES {
            let (client, services) = (self.client.clone(), self.services.clone());
            self.scan = Some(off_thread(move || logged(&client, &services, scrub)).boxed());
            return self.finish_scan().await;
        }
        self.feed(logged(&self.client, &self.services, scrub)).await?;
        self.scanned_bytes += bytes;
        if self.scanned_bytes > SHORT_BYTES {
            self.scanned_bytes = 0;
            tokio::task::yield_now().await;
        }
        Ok(())
    }

    pub fn is_scanning(&self) -> bool {
        self.scan.is_some()
    }

    /// Sends the long message whose scan has begun, if there is one.
    pub async fn finish_scan(&mut self) -> io::Result<()> {
        let Some(scan) = &mut self.scan else { return Ok(()) };
        let frames = scan.await;
        self.scan = None;
        self.feed(frames).await
    }

    async fn feed(&mut self, frames: Frames) -> io::Result<()> {
        for frame in frames.into_iter().flatten() {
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

fn logged(
    client: &ClientId,
    services: &Services,
    scrub: impl FnOnce(&LiveScrubber) -> Frames,
) -> Frames {
    let frames = scrub(&services.masks.live());
    if let Some(log) = &services.process.traffic {
        frames.iter().flatten().for_each(|frame| log.record(client, Direction::ToClient, frame));
    }
    frames
}
