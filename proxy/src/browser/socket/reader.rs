//! Decodes WebSocket frames into text messages.

use std::io::{self, Cursor};
use std::mem;

use tokio::io::AsyncRead;
use tokio::sync::mpsc;
use tokio_tungstenite::tungstenite::protocol::Role;
use tokio_tungstenite::tungstenite::protocol::frame::FrameHeader;
use tokio_tungstenite::tungstenite::protocol::frame::coding::{Control, Data, OpCode};
use tokio_util::bytes::{Buf, BytesMut};
use tokio_util::codec::{Decoder, FramedRead};

use super::{BATCH_BYTES, ControlFrame, apply_mask};

const MAX_CONTROL_BYTES: u64 = 125;

pub type Reader<R> = FramedRead<R, Messages>;

/// The reason that no more messages come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    Closed,
    Malformed,
    NotText,
    TooBig,
}

pub struct Messages {
    role: Role,
    limit: usize,
    control: mpsc::Sender<ControlFrame>,
    /// While a data frame arrives, this holds its header and its start and end in `message`.
    frame: Option<(FrameHeader, usize, usize)>,
    message: Vec<u8>,
    is_continued: bool,
}

pub(super) fn new<R: AsyncRead>(
    stream: R,
    role: Role,
    limit: usize,
    control: mpsc::Sender<ControlFrame>,
) -> Reader<R> {
    let messages =
        Messages { role, limit, control, frame: None, message: Vec::new(), is_continued: false };
    FramedRead::with_capacity(stream, messages, BATCH_BYTES)
}

impl Decoder for Messages {
    type Item = String;
    type Error = Fault;

    fn decode(&mut self, input: &mut BytesMut) -> Result<Option<String>, Fault> {
        loop {
            let Some((header, start, end)) = &self.frame else {
                match self.take_header(input)? {
                    true => continue,
                    false => break,
                }
            };
            let arrived = input.len().min(end - self.message.len());
            self.message.extend_from_slice(&input[..arrived]);
            input.advance(arrived);
            if self.message.len() < *end {
                break;
            }
            if let Some(mask) = header.mask {
                apply_mask(&mut self.message[*start..], mask);
            }
            self.is_continued = !header.is_final;
            self.frame = None;
            if !self.is_continued {
                let text = String::from_utf8(mem::take(&mut self.message));
                return text.map(Some).map_err(|_| Fault::NotText);
            }
        }
        // This moves back to the buffer's start, which is still in the CPU's cache.
        input.reserve(BATCH_BYTES - input.len());
        Ok(None)
    }
}

impl Messages {
    /// Consumes a data frame's header or a whole control frame. Returns false if it is incomplete.
    fn take_header(&mut self, input: &mut BytesMut) -> Result<bool, Fault> {
        let mut cursor = Cursor::new(&input[..]);
        let parsed = FrameHeader::parse(&mut cursor).map_err(|_| Fault::Malformed)?;
        let Some((header, length)) = parsed else { return Ok(false) };
        let mut taken = cursor.position() as usize;
        let has_extension = header.rsv1 || header.rsv2 || header.rsv3;
        if has_extension || header.mask.is_some() != (self.role == Role::Server) {
            return Err(Fault::Malformed);
        }
        match (header.opcode, self.is_continued) {
            (OpCode::Data(Data::Text), false) | (OpCode::Data(Data::Continue), true) => {
                let start = self.message.len();
                if length > (self.limit - start) as u64 {
                    return Err(Fault::TooBig);
                }
                self.message.try_reserve(length as usize).map_err(|_| Fault::TooBig)?;
                self.frame = Some((header, start, start + length as usize));
            }
            (OpCode::Data(Data::Binary), _) => return Err(Fault::NotText),
            (OpCode::Control(Control::Close), _) => return Err(Fault::Closed),
            (OpCode::Control(kind), _) if header.is_final && length <= MAX_CONTROL_BYTES => {
                let Some(payload) = input[taken..].get(..length as usize) else { return Ok(false) };
                taken += payload.len();
                if kind == Control::Ping {
                    let mut payload = payload.to_vec();
                    apply_mask(&mut payload, header.mask.unwrap_or_default());
                    let _ = self.control.try_send((Control::Pong, payload));
                }
            }
            _ => return Err(Fault::Malformed),
        }
        input.advance(taken);
        Ok(true)
    }
}

impl From<io::Error> for Fault {
    fn from(_: io::Error) -> Self {
        Self::Closed
    }
}
