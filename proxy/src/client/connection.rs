//! A client's WebSocket. Only a `Scrubbed` is ever written to it.

use std::future::ready;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use fillgate_rules::guard;
use futures_util::future::OptionFuture;
use futures_util::stream::{SplitSink, SplitStream};
use futures_util::{SinkExt, StreamExt};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::mpsc;
use tokio::time::{Instant, MissedTickBehavior, interval_at};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;
use tokio_tungstenite::tungstenite::protocol::{CloseFrame, Role, WebSocketConfig};
use tokio_tungstenite::tungstenite::{Error, Message as Frame};

use super::commands::Commands;
use super::{Client, outflow};
use crate::audit::Subject;
use crate::browser::{CallError, Delivery, Link};
use crate::traffic::Direction;

/// Up to here, a command that is too big for Chrome still gets an error on its id.
const MAX_FRAME_BYTES: usize = 256 << 20;
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);

pub struct Connection {
    pub(super) client: Arc<Client>,
    pub(super) deliveries: mpsc::UnboundedReceiver<Delivery>,
    pub(super) _lease: Lease,
}

/// A browser-level session. Dropping it disposes of all that the client left in the browser.
pub struct Lease {
    link: Arc<Link>,
    pub session: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Left,
    AskedToClose,
    TargetClosed,
    BrowserGone,
    Stopping,
    NotReading,
    NotText,
    TooBig,
    Idle,
}

trait Socket: AsyncRead + AsyncWrite + Unpin {}
impl<S: AsyncRead + AsyncWrite + Unpin> Socket for S {}

struct Writer<S> {
    client: Arc<Client>,
    sink: SplitSink<WebSocketStream<S>, Frame>,
    deliveries: mpsc::UnboundedReceiver<Delivery>,
}

impl Connection {
    pub async fn serve(self, socket: impl AsyncRead + AsyncWrite + Unpin) {
        let Self { client, deliveries, _lease: lease } = self;
        let limit = Some(MAX_FRAME_BYTES);
        let config = WebSocketConfig::default().max_message_size(limit).max_frame_size(limit);
        let socket = WebSocketStream::from_raw_socket(socket, Role::Server, Some(config)).await;
        let (sink, mut stream) = socket.split();
        let mut writer = Writer { client: client.clone(), sink, deliveries };
        let (mut stopping, mut ending) =
            (client.gate.stopping.subscribe(), client.ending.subscribe());
        tracing::debug!("{} connected", client.name);

        let ending = tokio::select! {
            ending = read(&client, &mut stream) => ending,
            _ = writer.run() => Ending::Left,
            ended = ending.wait_for(Option::is_some) => ended.ok().and_then(|e| *e).unwrap_or(Ending::Left),
            () = client.gate.link.closed() => Ending::BrowserGone,
            _ = stopping.wait_for(|stopping| *stopping) => Ending::Stopping,
        };
        client.end(ending);
        drop(lease);
        match ending {
            Ending::NotReading | Ending::NotText | Ending::TooBig => {
                client.gate.metrics.dropped_clients.inc();
                tracing::warn!("{} was dropped: {}", client.name, ending.farewell().1);
            }
            _ => tracing::debug!("{} disconnected: {ending:?}", client.name),
        }
        let close = async {
            writer.close(ending).await?;
            // Closing on unread input would reset the connection, and lose the last replies.
            while let Some(Ok(_)) = stream.next().await {}
            Ok::<(), Error>(())
        };
        let _ = tokio::time::timeout(CLOSE_TIMEOUT, close).await;
    }
}

async fn read<S: Socket>(
    client: &Arc<Client>,
    stream: &mut SplitStream<WebSocketStream<S>>,
) -> Ending {
    let mut commands = Commands::new(client.clone());
    // An answer to our own ping is no sign that a client is busy.
    let mut stream = stream.filter(|frame| ready(!matches!(frame, Ok(Frame::Pong(_)))));
    loop {
        client.gate.link.has_room().await;
        tokio::select! {
            frame = stream.next() => match frame {
                Some(Ok(Frame::Text(text))) => commands.receive(&text),
                Some(Ok(Frame::Binary(_))) | Some(Err(Error::Utf8(_))) => return Ending::NotText,
                Some(Err(Error::Capacity(_))) => return Ending::TooBig,
                Some(Ok(Frame::Close(_)) | Err(_)) | None => return Ending::Left,
                Some(Ok(_)) => {}
            },
            () = commands.make_progress() => {}
            Some(()) = OptionFuture::from(client.gate.config.idle_timeout.map(tokio::time::sleep)) => {
                let refusal = guard::IDLE.refusal("the connection");
                client.gate.refusals.report(client, None, &refusal, &Subject::default());
                return Ending::Idle;
            }
        }
    }
}

impl<S: Socket> Writer<S> {
    async fn run(&mut self) -> Result<(), Error> {
        // No answer is asked for: a client that is stopped in a debugger gives none.
        let period = self.client.gate.config.ping_interval();
        let mut pings = interval_at(Instant::now() + period, period);
        pings.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                biased;
                Some(delivery) = self.deliveries.recv() => self.feed(delivery).await?,
                _ = pings.tick() => self.sink.feed(Frame::Ping(Default::default())).await?,
            }
            if self.deliveries.is_empty() {
                self.sink.flush().await?;
            }
        }
    }

    async fn close(&mut self, ending: Ending) -> Result<(), Error> {
        if ending == Ending::Left {
            return self.sink.close().await;
        }
        while let Ok(delivery) = self.deliveries.try_recv() {
            self.feed(delivery).await?;
        }
        let (code, reason) = ending.farewell();
        let reason = format!("fillgate: {reason}").into();
        self.sink.send(Frame::Close(Some(CloseFrame { code, reason }))).await
    }

    async fn feed(&mut self, delivery: Delivery) -> Result<(), Error> {
        self.client.unread_bytes.fetch_sub(delivery.text.len(), Ordering::Relaxed);
        for frame in outflow::pass(&self.client, delivery).into_iter().flatten() {
            if let Some(log) = &self.client.gate.traffic {
                log.record(&self.client.name, Direction::ToClient, &frame);
            }
            self.sink.feed(Frame::text(frame.into_string())).await?;
        }
        Ok(())
    }
}

impl Ending {
    fn farewell(self) -> (CloseCode, &'static str) {
        match self {
            Self::Left | Self::AskedToClose => (CloseCode::Normal, "closed as asked"),
            Self::TargetClosed => (CloseCode::Normal, "the target has closed"),
            Self::BrowserGone => (CloseCode::Error, "the browser has gone"),
            Self::Stopping => (CloseCode::Away, "the proxy is stopping"),
            Self::NotReading => (CloseCode::Policy, "too much was left unread"),
            Self::NotText => (CloseCode::Unsupported, "commands must be UTF-8 text frames"),
            Self::Idle => (CloseCode::Policy, "blocked: the client was idle past idle_timeout"),
            Self::TooBig => (CloseCode::Size, "a frame was too big"),
        }
    }
}

impl Lease {
    pub async fn take(link: Arc<Link>) -> Result<Self, CallError> {
        Ok(Self { session: link.attach_to_browser().await?, link })
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.link.detach_from_browser(&self.session);
    }
}
