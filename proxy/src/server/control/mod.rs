//! The owner-only socket of a running proxy, by which other `fillgate` commands reach it.
//!
//! It speaks JSON Lines. The caller says [`Hello`]. An approver then gets the open prompts each
//! time that they change, and sends replies.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use fillgate_vault::Home;
use futures_util::{SinkExt, StreamExt};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::task::{JoinHandle, JoinSet};
use tokio_util::codec::{Framed, LinesCodec};
use zeroize::Zeroizing;

use super::console::{Console, invitation};
use super::endpoint::Authenticator;
use crate::os::unix::{Pipe, SocketFolder};
use crate::services::approval::ApprovalQueue;

const FOLDER: &str = "run";
const MAX_LINE_BYTES: usize = 1 << 20;
/// A proxy that is suspended still takes calls, and never answers.
const LOCATE_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Hello {
    Approve,
    /// See [`invitation`].
    Console,
    /// Asks for the endpoint, and gets no say in any prompt.
    Locate,
}

pub struct Channel(Framed<Pipe, LinesCodec>);

/// Listens until it is dropped.
pub struct ControlSocket {
    folder: SocketFolder,
    name: String,
    task: JoinHandle<()>,
}

/// The proxies that run on one state folder.
pub struct Proxies(SocketFolder);

impl ControlSocket {
    pub fn open(
        home: &Home,
        approvals: Arc<ApprovalQueue>,
        auth: Arc<Authenticator>,
        console: Option<Arc<Console>>,
    ) -> io::Result<Self> {
        let folder = socket_folder(home)?;
        let name = format!("{}-{:08x}.sock", std::process::id(), rand::random::<u32>());
        let listener = folder.listen(&name)?;
        tokio::spawn(socket_folder(home)?.remove_dead());
        let task = tokio::spawn(async move {
            let mut callers = JoinSet::new();
            loop {
                let Ok((pipe, _)) = listener.accept().await else {
                    // Out of descriptors, for now. The approvers who are here must stay.
                    tokio::time::sleep(std::time::Duration::from_millis(100)).await;
                    continue;
                };
                while callers.try_join_next().is_some() {}
                callers.spawn(serve(
                    Channel::new(pipe),
                    approvals.clone(),
                    auth.clone(),
                    console.clone(),
                ));
            }
        });
        Ok(Self { folder, name, task })
    }
}

impl Drop for ControlSocket {
    fn drop(&mut self) {
        self.task.abort();
        self.folder.remove(&self.name);
    }
}

fn socket_folder(home: &Home) -> io::Result<SocketFolder> {
    SocketFolder::open(home.runtime().map_err(io::Error::other)?.path(FOLDER))
}

async fn serve(
    mut channel: Channel,
    approvals: Arc<ApprovalQueue>,
    auth: Arc<Authenticator>,
    console: Option<Arc<Console>>,
) -> Option<()> {
    match channel.receive().await? {
        Hello::Approve => {}
        Hello::Console => return invitation::extend(channel, console.as_deref()).await,
        Hello::Locate => return channel.send(&auth.endpoint(true)).await,
    }
    let approver = approvals.attend();
    let mut prompts = approver.prompts();
    loop {
        let open = prompts.borrow_and_update().clone();
        channel.send(&open).await?;
        tokio::select! {
            changed = prompts.changed() => changed.ok()?,
            reply = channel.receive() => {
                approver.answer(reply?);
            }
        }
    }
}

impl Proxies {
    pub fn of(home: &Home) -> io::Result<Self> {
        socket_folder(home).map(Self)
    }

    /// Where each living proxy takes clients. It makes no folder, and tidies none.
    pub async fn endpoints(home: &Home) -> Vec<String> {
        let folder = home.runtime().map(|runtime| SocketFolder::existing(runtime.path(FOLDER)));
        let Ok(Ok(folder)) = folder else { return Vec::new() };
        let mut endpoints = Vec::new();
        for name in folder.names().unwrap_or_default() {
            let ask = async {
                let mut channel = Channel::new(folder.try_connect(&name).await.ok()?);
                channel.send(&Hello::Locate).await?;
                channel.receive::<String>().await
            };
            endpoints.extend(tokio::time::timeout(LOCATE_TIMEOUT, ask).await.ok().flatten());
        }
        endpoints
    }

    /// Some may have died.
    pub fn names(&self) -> io::Result<Vec<String>> {
        self.0.names()
    }

    pub async fn call(&self, name: &str, hello: Hello) -> Option<Channel> {
        let mut channel = Channel::new(self.0.connect(name).await.ok()?);
        channel.send(&hello).await.map(|()| channel)
    }
}

impl Channel {
    fn new(pipe: Pipe) -> Self {
        Self(Framed::new(pipe, LinesCodec::new_with_max_length(MAX_LINE_BYTES)))
    }

    /// `None` once the other side has gone.
    pub async fn send(&mut self, message: &impl Serialize) -> Option<()> {
        let line = Zeroizing::new(serde_json::to_string(message).ok()?);
        self.0.send(line.as_str()).await.ok()
    }

    /// `None` once the other side has gone, or has sent something else. Safe to cancel.
    pub async fn receive<T: DeserializeOwned>(&mut self) -> Option<T> {
        serde_json::from_str(&Zeroizing::new(self.0.next().await?.ok()?)).ok()
    }
}
