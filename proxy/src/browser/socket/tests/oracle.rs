//! Checks the reader against tungstenite's. The fuzzer shares this file.

use std::io::{self, Read, Write};
use std::pin::Pin;
use std::task::{Context, Poll};

use futures_util::{FutureExt, StreamExt};
use tokio::io::{AsyncRead, ReadBuf};
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};
use tokio_tungstenite::tungstenite::{Message, WebSocket};

use super::split;

pub const MAX_MESSAGE_BYTES: usize = 300;

/// Asserts that both readers return the same texts before they stop, and returns how many.
pub fn check_reader(frames: &[u8], role: Role, read_size: usize) -> usize {
    let peer = || Peer { unread: frames, read_size };
    let (mut reader, _, _) =
        split(tokio::io::join(peer(), tokio::io::sink()), role, MAX_MESSAGE_BYTES);
    let ours: Vec<_> = std::iter::from_fn(|| reader.next().now_or_never()??.ok()).collect();

    let limit = Some(MAX_MESSAGE_BYTES);
    let config = WebSocketConfig::default().max_message_size(limit).max_frame_size(limit);
    let mut reference =
        WebSocket::from_raw_socket(peer(), role, Some(config.read_buffer_size(512)));
    let mut theirs = Vec::new();
    loop {
        match reference.read() {
            Ok(Message::Text(text)) => theirs.push(text.to_string()),
            Ok(Message::Ping(_) | Message::Pong(_)) => {}
            _ => break,
        }
    }
    assert_eq!(ours, theirs, "in {frames:02x?}");
    ours.len()
}

/// A peer that sends its bytes a few at a time, and ignores what it is sent.
struct Peer<'a> {
    unread: &'a [u8],
    read_size: usize,
}

impl Read for Peer<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let size = buffer.len().min(self.read_size);
        self.unread.read(&mut buffer[..size])
    }
}

impl Write for Peer<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl AsyncRead for Peer<'_> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let size = buffer.remaining().min(self.read_size).min(self.unread.len());
        let (read, unread) = self.unread.split_at(size);
        buffer.put_slice(read);
        self.unread = unread;
        Poll::Ready(Ok(()))
    }
}
