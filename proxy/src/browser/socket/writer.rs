//! Encodes text messages as WebSocket frames. Each method is safe to cancel: a frame is never left
//! half written.

use std::io::{self, Cursor};

use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc;
use tokio_tungstenite::tungstenite::protocol::Role;
use tokio_tungstenite::tungstenite::protocol::frame::FrameHeader;
use tokio_tungstenite::tungstenite::protocol::frame::coding::{CloseCode, Control, Data, OpCode};
use tokio_util::bytes::Buf;

use super::{BATCH_BYTES, ControlFrame, apply_mask};

pub struct Writer<W> {
    stream: W,
    role: Role,
    control_frames: mpsc::Receiver<ControlFrame>,
    batch: Cursor<Vec<u8>>,
    /// A big payload is not copied into the batch. Its header is the last thing in the batch.
    big: Cursor<Vec<u8>>,
}

impl<W: AsyncWrite + Unpin> Writer<W> {
    pub(super) fn new(stream: W, role: Role, control_frames: mpsc::Receiver<ControlFrame>) -> Self {
        Self { stream, role, control_frames, batch: Cursor::default(), big: Cursor::default() }
    }

    /// Receives the next item of a queue. If that means waiting, it first flushes the batch.
    pub async fn next_of<T>(&mut self, queue: &mut mpsc::UnboundedReceiver<T>) -> io::Result<T> {
        loop {
            if queue.is_empty() {
                self.flush().await?;
            }
            tokio::select! {
                biased;
                Some((kind, payload)) = self.control_frames.recv() => {
                    self.feed(OpCode::Control(kind), payload).await?;
                }
                next = queue.recv() => return next.ok_or(io::ErrorKind::BrokenPipe.into()),
            }
        }
    }

    pub async fn feed_text(&mut self, text: String) -> io::Result<()> {
        self.feed(OpCode::Data(Data::Text), text.into_bytes()).await
    }

    pub async fn close(&mut self, code: CloseCode, reason: &str) -> io::Result<()> {
        let payload = [&u16::from(code).to_be_bytes(), reason.as_bytes()].concat();
        self.feed(OpCode::Control(Control::Close), payload).await?;
        self.flush().await
    }

    /// Ends this direction of the connection, after [`Self::close`].
    pub async fn shut_down(&mut self) -> io::Result<()> {
        self.stream.shutdown().await
    }

    async fn feed(&mut self, opcode: OpCode, mut payload: Vec<u8>) -> io::Result<()> {
        if self.big.has_remaining() {
            self.flush().await?;
        }
        let mask = (self.role == Role::Client).then(rand::random);
        if let Some(mask) = mask {
            apply_mask(&mut payload, mask);
        }
        let batch = self.batch.get_mut();
        let header = FrameHeader { opcode, mask, ..FrameHeader::default() };
        header.format(payload.len() as u64, batch).map_err(io::Error::other)?;
        if batch.len() + payload.len() < BATCH_BYTES {
            batch.extend_from_slice(&payload);
            return Ok(());
        }
        self.big = Cursor::new(payload);
        self.flush().await
    }

    async fn flush(&mut self) -> io::Result<()> {
        match self.big.has_remaining() {
            true => self.stream.write_all_buf(&mut (&mut self.batch).chain(&mut self.big)).await?,
            false => self.stream.write_all_buf(&mut self.batch).await?,
        }
        self.batch.get_mut().clear();
        self.batch.set_position(0);
        self.big = Cursor::default();
        self.stream.flush().await
    }
}
