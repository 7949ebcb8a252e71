//! A client's WebSocket, from its first frame to its close.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use fillgate_rules::guard;
use futures_util::StreamExt;
use futures_util::future::OptionFuture;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::mpsc;
use tokio::time::sleep;
use tokio_tungstenite::tungstenite::protocol::Role;
use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;

use super::Client;
use super::inbound::commands::Commands;
use super::outbound::scrub::scrub_outbound;
use super::outbound::shown;
use super::sink::ClientSink;
use crate::browser::socket::{self, Fault, Pinger, Reader};
use crate::browser::{Delivery, Lease};
use crate::services::audit::Subject;
use crate::services::scrubbed::Scrubbed;

/// Up to this size, a command that is too big for Chrome still gets an error on its id.
const MAX_FRAME_BYTES: usize = 256 << 20;
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);
/// A client may read nothing until it has sent the rest of a large frame that was refused, and the
/// browser's last replies may be long.
const LARGE_CLOSE_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Connection {
    pub(super) client: Arc<Client>,
    pub(super) deliveries: mpsc::UnboundedReceiver<Delivery>,
    pub(super) _lease: Lease,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Left,
    AskedToClose,
    TargetClosed,
    BrowserGone,
    Stopping,
    Revoked,
    NotReading,
    Unanswered,
    /// A frame was refused, so nothing after it can be decoded.
    Refused(Fault),
    Idle,
    /// Work on one of the client's commands panicked, so the commands behind it would never be
    /// answered.
    Failed,
}

struct Writer<W> {
    client: Arc<Client>,
    sink: ClientSink<W>,
    deliveries: mpsc::UnboundedReceiver<Delivery>,
}

impl Connection {
    pub async fn serve(self, stream: impl AsyncRead + AsyncWrite) {
        let Self { client, deliveries, _lease: lease } = self;
        let (mut reader, socket, pinger) = socket::split(stream, Role::Server, MAX_FRAME_BYTES);
        reader.decoder_mut().draw_on(client.backlogs.incoming.clone());
        let sink = ClientSink::new(client.caller.id.clone(), client.services.clone(), socket);
        let mut writer = Writer { client: client.clone(), sink, deliveries };
        // The proxy's stop waits until this is dropped.
        let _stopping = client.services.process.stopping.subscribe();
        tracing::debug!("{} connected", client.caller.id);
        let _entry = client.services.process.clients.join(client.info());

        // The supervisor has its own task, so that its futures are not polled for each message.
        let supervisor = tokio::spawn(supervise(client.clone(), pinger));
        let ending = tokio::select! {
            biased;
            ending = supervisor => ending.unwrap_or(Ending::Left),
            _ = writer.run() => Ending::Left,
            ending = read(&client, &mut reader) => ending,
        };
        client.end(ending);
        drop(lease);
        match ending {
            Ending::NotReading | Ending::Unanswered | Ending::Refused(_) | Ending::Failed => {
                client.services.process.metrics.dropped_clients.inc();
                tracing::warn!("{} was dropped: {}", client.caller.id, ending.close_reason().1);
            }
            _ => tracing::debug!("{} disconnected: {ending:?}", client.caller.id),
        }
        if matches!(ending, Ending::Refused(_) | Ending::Left) {
            reader.decoder_mut().discard();
        }
        let has_backlog = writer.sink.is_scanning() || !writer.deliveries.is_empty();
        let close = async {
            writer.close(ending).await?;
            // Closing on unread input would reset the connection, and lose the last replies.
            match ending {
                Ending::Left => {}
                Ending::Refused(_) => {
                    writer.sink.shut_down().await?;
                    tokio::io::copy(reader.get_mut(), &mut tokio::io::sink()).await?;
                }
                _ => {
                    while let Some(Ok(_)) = reader.next().await {
                        reader.decoder_mut().take_share();
                    }
                }
            }
            io::Result::Ok(())
        };
        let limit = match ending {
            Ending::Refused(Fault::TooBig | Fault::OverBudget) => LARGE_CLOSE_TIMEOUT,
            Ending::BrowserGone | Ending::TargetClosed if has_backlog => LARGE_CLOSE_TIMEOUT,
            _ => CLOSE_TIMEOUT,
        };
        let _ = tokio::time::timeout(limit, close).await;
    }
}

async fn supervise(client: Arc<Client>, pinger: Pinger) -> Ending {
    let (mut stopping, mut ending) =
        (client.services.process.stopping.subscribe(), client.ending.subscribe());
    loop {
        tokio::select! {
            biased;
            () = client.services.agent.revoked() => return Ending::Revoked,
            () = client.browser.link.closed() => return Ending::BrowserGone,
            ended = ending.wait_for(Option::is_some) => {
                return ended.ok().and_then(|ended| *ended).unwrap_or(Ending::Left);
            }
            _ = stopping.wait_for(|stopping| *stopping) => return Ending::Stopping,
            // No pong is required, since a client that is paused in a debugger sends none.
            () = sleep(client.services.process.config.ping_interval()) => pinger.ping(),
        }
    }
}

async fn read(client: &Arc<Client>, reader: &mut Reader<impl AsyncRead + Unpin>) -> Ending {
    let mut commands = Commands::new(client.clone());
    loop {
        // One read can hold thousands of frames, and a flood must not monopolize the thread.
        tokio::task::consume_budget().await;
        client.browser.link.has_room().await;
        tokio::select! {
            message = reader.next() => match message {
                Some(Ok(_)) if client.services.agent.is_revoked() => return Ending::Revoked,
                Some(Ok(text)) => {
                    let share = reader.decoder_mut().take_share();
                    // Other clients may have filled the link while a large message arrived.
                    if share.is_some() {
                        client.browser.link.has_room().await;
                    }
                    commands.receive(&text, share);
                }
                Some(Err(Fault::Closed)) | None => return Ending::Left,
                Some(Err(fault)) => return Ending::Refused(fault),
            },
            () = commands.make_progress() => {}
            Some(()) = OptionFuture::from(client.services.process.config.idle_timeout.map(sleep)) => {
                let refusal = guard::IDLE.refusal("the connection");
                client.caller.report( None, &refusal, &Subject::default());
                return Ending::Idle;
            }
        }
    }
}

impl<W: AsyncWrite + Unpin> Writer<W> {
    async fn run(&mut self) -> io::Result<()> {
        loop {
            let delivery = self.sink.next_of(&mut self.deliveries).await?;
            self.feed(delivery).await?;
        }
    }

    async fn close(&mut self, ending: Ending) -> io::Result<()> {
        // The client's unread messages no longer count toward the budget, so they are freed at
        // once.
        while ending == Ending::NotReading && self.deliveries.try_recv().is_ok() {}
        if ending != Ending::Left {
            self.sink.finish_scan().await?;
            while let Ok(delivery) = self.deliveries.try_recv() {
                self.feed(delivery).await?;
            }
        }
        let (code, reason) = ending.close_reason();
        self.sink.close(code, Scrubbed::literal(reason)).await
    }

    async fn feed(&mut self, delivery: Delivery) -> io::Result<()> {
        self.client.note_read(&delivery);
        let client = self.client.clone();
        let delivery = shown::masked(&client, delivery).await;
        let bytes = delivery.text.len();
        self.sink.send(bytes, move |scrubber| scrub_outbound(&client, scrubber, delivery)).await
    }
}

impl Ending {
    fn close_reason(self) -> (CloseCode, &'static str) {
        match self {
            Self::Left | Self::AskedToClose => (CloseCode::Normal, "closed as asked"),
            Self::TargetClosed => (CloseCode::Normal, "the target has closed"),
            Self::BrowserGone => (CloseCode::Error, "the browser has gone"),
            Self::Stopping => (CloseCode::Away, "the proxy is stopping"),
            Self::Revoked => {
                (CloseCode::Policy, "the agent was removed, or its token or profile changed")
            }
            Self::NotReading => (CloseCode::Policy, "too much was left unread"),
            Self::Unanswered => (CloseCode::Policy, "too many commands were unanswered"),
            Self::Refused(fault) => (fault.close_code(), reason_for(fault)),
            Self::Idle => (CloseCode::Policy, "blocked: the client was idle past idle_timeout"),
            Self::Failed => (CloseCode::Error, "a command ended in an internal error"),
        }
    }
}

fn reason_for(fault: Fault) -> &'static str {
    match fault {
        Fault::Closed => "closed as asked",
        Fault::Malformed => "a frame broke the WebSocket protocol",
        Fault::NotText | Fault::NotUtf8 => "commands must be UTF-8 text frames",
        Fault::TooBig => "a frame was too big",
        Fault::OverBudget => {
            "limit_exceeded: clients' large commands are over max_incoming_mib; try again later"
        }
    }
}
