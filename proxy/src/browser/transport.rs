//! Whole messages to and from the browser, over a pipe or a WebSocket.

use std::future::ready;
use std::io;

use futures_util::StreamExt;
use futures_util::stream::{self, BoxStream};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, BufWriter, WriteHalf};
use tokio::net::TcpStream;
use tokio::sync::mpsc;
use tokio_tungstenite::MaybeTlsStream;
use tokio_tungstenite::tungstenite::protocol::Role;

use crate::socket::{self, Fault, Writer};
use crate::unix::Pipe;

/// The largest message that is taken from the browser. Chrome's own limit is about 256 MiB.
const MAX_MESSAGE_BYTES: usize = 512 << 20;

pub struct Transport {
    pub incoming: BoxStream<'static, String>,
    pub outgoing: Outgoing,
}

pub enum Outgoing {
    Pipe(BufWriter<Pipe>),
    Socket(Writer<WriteHalf<MaybeTlsStream<TcpStream>>>),
}

impl Transport {
    /// On the pipe, each message ends in a NUL.
    pub fn pipe(writer: Pipe, reader: Pipe) -> Self {
        let reader = BufReader::with_capacity(256 << 10, reader);
        let incoming = stream::unfold(reader, |mut reader| async {
            let mut bytes = Vec::new();
            (&mut reader).take(MAX_MESSAGE_BYTES as u64).read_until(0, &mut bytes).await.ok()?;
            bytes.pop().filter(|last| *last == 0)?;
            let text = String::from_utf8(bytes)
                .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned());
            Some((text, reader))
        });
        Self { incoming: incoming.boxed(), outgoing: Outgoing::Pipe(BufWriter::new(writer)) }
    }

    pub fn socket(stream: MaybeTlsStream<TcpStream>) -> Self {
        let (reader, writer, _) = socket::split(stream, Role::Client, MAX_MESSAGE_BYTES);
        let incoming = reader.scan((), |(), message| ready(message.inspect_err(explain).ok()));
        Self { incoming: incoming.boxed(), outgoing: Outgoing::Socket(writer) }
    }
}

fn explain(fault: &Fault) {
    let what = match fault {
        Fault::Closed => return,
        Fault::Malformed => "a frame that breaks the WebSocket protocol",
        Fault::NotText => "a message that is not UTF-8 text",
        Fault::TooBig => "a message that is too big",
    };
    tracing::warn!("the upstream sent {what}");
}

impl Outgoing {
    /// Sends the next of a queue, and gives its length. Those that wait together go out together.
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
            Self::Socket(socket) => {
                let text = socket.next_of(queue).await?;
                let length = text.len();
                socket.feed_text(text).await.map(|()| length)
            }
        }
    }
}
