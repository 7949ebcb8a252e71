//! WebSocket messages on a connection that tungstenite has upgraded.
//!
//! tungstenite parses and writes the frame headers, but its stream is not used: that permanently
//! keeps two buffers as big as the largest message, clears one before each read, and shifts the
//! other after each partial write. Here a message owns its memory, and a big one is written without
//! a copy. tokio-websockets 0.13 and fastwebsockets 0.10 also keep a read buffer of that size.

mod budget;
mod reader;
#[cfg(test)]
mod tests;
mod writer;

use tokio::io::{AsyncRead, AsyncWrite, ReadHalf, WriteHalf};
use tokio::sync::mpsc;
use tokio_tungstenite::tungstenite::protocol::Role;
use tokio_tungstenite::tungstenite::protocol::frame::coding::Control;

pub use budget::{Budget, Share};
pub use reader::{Fault, Reader};
pub use writer::Writer;

/// Small messages are read and written in batches of up to this size.
const BATCH_BYTES: usize = 64 << 10;
/// While this many control frames wait for the writer, a further ping gets no pong.
const MAX_QUEUED_CONTROL_FRAMES: usize = 16;

/// A ping or a pong on its way to the writer.
type ControlFrame = (Control, Vec<u8>);

pub struct Pinger(mpsc::Sender<ControlFrame>);

impl Pinger {
    pub fn ping(&self) {
        let _ = self.0.try_send((Control::Ping, Vec::new()));
    }
}

pub fn split<S: AsyncRead + AsyncWrite>(
    stream: S,
    role: Role,
    max_message_bytes: usize,
) -> (Reader<ReadHalf<S>>, Writer<WriteHalf<S>>, Pinger) {
    let (read, write) = tokio::io::split(stream);
    let (control, control_frames) = mpsc::channel(MAX_QUEUED_CONTROL_FRAMES);
    let reader = reader::new(read, role, max_message_bytes, control.clone());
    (reader, Writer::new(write, role, control_frames), Pinger(control))
}

fn apply_mask(payload: &mut [u8], mask: [u8; 4]) {
    let (words, rest) = payload.as_chunks_mut();
    for word in words {
        *word = (u32::from_ne_bytes(*word) ^ u32::from_ne_bytes(mask)).to_ne_bytes();
    }
    rest.iter_mut().zip(mask).for_each(|(byte, key)| *byte ^= key);
}
