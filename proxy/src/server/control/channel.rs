//! The control socket's protocol, which is JSON Lines.
//!
//! The caller first sends the socket's key. It then sends [`Hello`]. An approver then gets each
//! [`Update`], and sends replies.

use futures_util::{SinkExt, StreamExt};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio_util::codec::{Framed, LinesCodec};
use zeroize::Zeroizing;

use crate::os::unix::Pipe;
use crate::services::approval::{Prompt, Rejection};

const MAX_LINE_BYTES: usize = 1 << 20;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Hello {
    Approve,
    /// The caller wants a link to the console. `console::invitation` has the rest of the exchange.
    Console,
    /// The caller wants the endpoint's URL, and can't answer any prompt.
    Locate,
    /// The caller wants to know where named agents connect, if they do.
    LocateForAgents,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Update {
    /// The open prompts have changed.
    Prompts(Vec<Prompt>),
    /// Each reply gets one of these, in order.
    Outcome(Result<(), Rejection>),
}

pub struct Channel(Framed<Pipe, LinesCodec>);

/// The error for a peer that has gone or broken the protocol. It keeps no cause, since that could
/// quote a secret.
#[derive(Debug)]
pub struct Disconnected;

impl Channel {
    pub fn new(pipe: Pipe) -> Self {
        Self(Framed::new(pipe, LinesCodec::new_with_max_length(MAX_LINE_BYTES)))
    }

    pub async fn send(&mut self, message: &impl Serialize) -> Result<(), Disconnected> {
        let line = Zeroizing::new(serde_json::to_string(message).map_err(|_| Disconnected)?);
        self.0.send(line.as_str()).await.map_err(|_| Disconnected)
    }

    /// This is safe to cancel.
    pub async fn receive<T: DeserializeOwned>(&mut self) -> Result<T, Disconnected> {
        let Some(Ok(line)) = self.0.next().await else { return Err(Disconnected) };
        serde_json::from_str(&Zeroizing::new(line)).map_err(|_| Disconnected)
    }
}
