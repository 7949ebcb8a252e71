//! Decodes WebSocket frames into text messages.

use std::io::{self, Cursor};
use std::mem;

use tokio::io::AsyncRead;
use tokio::sync::mpsc;
use tokio_tungstenite::tungstenite::protocol::Role;
use tokio_tungstenite::tungstenite::protocol::frame::FrameHeader;
use tokio_tungstenite::tungstenite::protocol::frame::coding::{CloseCode, Control, Data, OpCode};
use tokio_util::bytes::{Buf, BytesMut};
use tokio_util::codec::{Decoder, FramedRead};

use super::{BATCH_BYTES, Budget, ControlFrame, Share, apply_mask};

const MAX_CONTROL_BYTES: u64 = 125;

pub type Reader<R> = FramedRead<R, Messages>;

/// The reason that no more messages come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    Closed,
    Malformed,
    NotText,
    NotUtf8,
    TooBig,
    OverBudget,
}

impl Fault {
    /// Returns the status that RFC 6455 (section 7.4) has for closing on this fault.
    pub fn close_code(self) -> CloseCode {
        match self {
            Self::Closed => CloseCode::Normal,
            Self::Malformed => CloseCode::Protocol,
            Self::NotText => CloseCode::Unsupported,
            Self::NotUtf8 => CloseCode::Invalid,
            Self::TooBig => CloseCode::Size,
            Self::OverBudget => CloseCode::Again,
        }
    }
}

pub struct Messages {
    role: Role,
    limit: usize,
    control: mpsc::Sender<ControlFrame>,
    /// While a data frame arrives, this holds its header and its start and end in `message`.
    frame: Option<(FrameHeader, usize, usize)>,
    message: Vec<u8>,
    is_continued: bool,
    budget: Option<Budget>,
    share: Option<Share>,
}

pub(super) fn new<R: AsyncRead>(
    stream: R,
    role: Role,
    limit: usize,
    control: mpsc::Sender<ControlFrame>,
) -> Reader<R> {
    let messages = Messages {
        role,
        limit,
        control,
        frame: None,
        message: Vec::new(),
        is_continued: false,
        budget: None,
        share: None,
    };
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
                return text.map(Some).map_err(|_| Fault::NotUtf8);
            }
        }
        // This moves back to the buffer's start, which is still in the CPU's cache.
        input.reserve(BATCH_BYTES - input.len());
        Ok(None)
    }
}

impl Messages {
    /// Makes large messages count against a budget. [`Self::take_share`] must follow each message.
    pub fn draw_on(&mut self, budget: Budget) {
        self.budget = Some(budget);
    }

    /// Returns the share of the message that was just read, if it needed one.
    pub fn take_share(&mut self) -> Option<Share> {
        self.share.take()
    }

    /// Frees an unfinished message, once no more will be decoded.
    pub fn discard(&mut self) {
        (self.frame, self.message, self.share) = (None, Vec::new(), None);
    }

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
                let end = start + length as usize;
                if self.budget.as_ref().is_some_and(|budget| !budget.cover(&mut self.share, end)) {
                    return Err(Fault::OverBudget);
                }
                self.message.try_reserve(length as usize).map_err(|_| Fault::TooBig)?;
                self.frame = Some((header, start, end));
            }
            (OpCode::Data(Data::Binary), _) => return Err(Fault::NotText),
            (OpCode::Control(kind), _) if header.is_final && length <= MAX_CONTROL_BYTES => {
                let Some(payload) = input[taken..].get(..length as usize) else { return Ok(false) };
                taken += payload.len();
                let mut payload = payload.to_vec();
                apply_mask(&mut payload, header.mask.unwrap_or_default());
                match kind {
                    Control::Close => return Err(fault_of_close(&payload)),
                    Control::Ping => _ = self.control.try_send((Control::Pong, payload)),
                    _ => {}
                }
            }
            _ => return Err(Fault::Malformed),
        }
        input.advance(taken);
        Ok(true)
    }
}

/// A Close frame is empty, or has a status that may be sent and then UTF-8 text.
fn fault_of_close(payload: &[u8]) -> Fault {
    match payload.split_first_chunk() {
        None if payload.is_empty() => Fault::Closed,
        Some((code, reason)) if CloseCode::from(u16::from_be_bytes(*code)).is_allowed() => {
            str::from_utf8(reason).map_or(Fault::NotUtf8, |_| Fault::Closed)
        }
        _ => Fault::Malformed,
    }
}

impl From<io::Error> for Fault {
    fn from(_: io::Error) -> Self {
        Self::Closed
    }
}
