//! Whole messages to and from the browser, over a pipe or a WebSocket.

use std::future::ready;
use std::io;
use std::sync::{Arc, OnceLock};

use fillgate_rules::cdp::abridged;
use futures_util::StreamExt;
use futures_util::stream::{self, BoxStream};
use tokio::io::{
    AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, BufWriter, WriteHalf,
};
use tokio::sync::mpsc;
use tokio_tungstenite::tungstenite::protocol::Role;
use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;

use super::handshake::Stream;
use super::socket::{self, Fault, Writer};
use crate::os::unix::Pipe;

/// The largest message that is taken from the browser. Chrome's own limit is about 256 MiB.
const MAX_MESSAGE_BYTES: usize = 512 << 20;
/// How much of each end of a larger message is kept. Chrome accepts URLs of up to 2 MiB.
const KEPT_BYTES: usize = 4 << 20;

pub struct Transport {
    pub incoming: BoxStream<'static, String>,
    pub outgoing: Outgoing,
}

pub enum Outgoing {
    Pipe(BufWriter<Pipe>),
    /// The fault is set if that is why reading has ended.
    Socket(Writer<WriteHalf<Stream>>, Arc<OnceLock<Fault>>),
}

impl Transport {
    /// On the pipe, each message ends in a NUL.
    pub fn pipe(writer: Pipe, reader: Pipe) -> Self {
        let reader = BufReader::with_capacity(256 << 10, reader);
        let incoming = stream::unfold(reader, |mut reader| async {
            Some((next_message(&mut reader, MAX_MESSAGE_BYTES).await?, reader))
        });
        Self { incoming: incoming.boxed(), outgoing: Outgoing::Pipe(BufWriter::new(writer)) }
    }

    pub fn socket(stream: Stream) -> Self {
        let (reader, writer, _) = socket::split(stream, Role::Client, MAX_MESSAGE_BYTES);
        let fault = Arc::new(OnceLock::new());
        let incoming = reader.scan(fault.clone(), |known, message| {
            ready(message.inspect_err(explain).map_err(|fault| known.set(fault)).ok())
        });
        Self { incoming: incoming.boxed(), outgoing: Outgoing::Socket(writer, fault) }
    }
}

/// Returns the next message, or `None` at the end of the pipe. A page can cause a message of any
/// size, so one over the limit is abridged or dropped and does not close the link.
async fn next_message(reader: &mut (impl AsyncBufRead + Unpin), limit: usize) -> Option<String> {
    let mut read = async |bytes: &mut Vec<u8>, most: usize| {
        let count = (&mut *reader).take(most as u64).read_until(0, bytes).await.ok()?;
        (count > 0).then(|| bytes.pop_if(|last| *last == 0).is_some())
    };
    loop {
        let mut head = Vec::new();
        if read(&mut head, limit).await? {
            return Some(
                String::from_utf8(head)
                    .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned()),
            );
        }
        let mut tail = head[head.len().saturating_sub(KEPT_BYTES)..].to_vec();
        head.truncate(KEPT_BYTES);
        head.shrink_to_fit();
        while !read(&mut tail, KEPT_BYTES).await? {
            tail.drain(..tail.len().saturating_sub(KEPT_BYTES));
        }
        match abridged(&String::from_utf8_lossy(&head), &String::from_utf8_lossy(&tail)) {
            Some(text) => return Some(text),
            None => tracing::warn!("an event of over {} MiB was dropped", limit >> 20),
        }
    }
}

fn explain(fault: &Fault) {
    let what = match fault {
        Fault::Closed => return,
        Fault::Malformed => "a frame that breaks the WebSocket protocol",
        Fault::NotText | Fault::NotUtf8 => "a message that is not UTF-8 text",
        Fault::TooBig | Fault::OverBudget => "a message that is too big",
    };
    tracing::warn!("the upstream sent {what}");
}

impl Outgoing {
    /// Sends an upstream its Close frame, and waits for the answer. Closing on unread input would
    /// reset the connection, and could lose the frame.
    #[expect(clippy::disallowed_methods, reason = "this socket leads to the browser")]
    pub async fn close(&mut self, incoming: &mut BoxStream<'static, String>) -> io::Result<()> {
        let Self::Socket(socket, fault) = self else { return Ok(()) };
        socket.close(fault.get().map_or(CloseCode::Normal, |it| it.close_code()), "").await?;
        while fault.get().is_none() && incoming.next().await.is_some() {}
        socket.shut_down().await
    }

    /// Sends the next queued message, and returns its length. Queued messages share one flush.
    pub async fn send_next(
        &mut self,
        queue: &mut mpsc::UnboundedReceiver<String>,
    ) -> io::Result<usize> {
        match self {
            Self::Pipe(pipe) => {
                let text = queue.recv().await.ok_or(io::ErrorKind::BrokenPipe)?;
                pipe.write_all(text.as_bytes()).await?;
                pipe.write_u8(0).await?;
                if queue.is_empty() {
                    pipe.flush().await?;
                }
                Ok(text.len())
            }
            #[expect(clippy::disallowed_methods, reason = "this socket leads to the browser")]
            Self::Socket(socket, _) => {
                let text = socket.next_of(queue).await?;
                let length = text.len();
                socket.feed_text(text).await.map(|()| length)
            }
        }
    }
}
