//! The proxy's side of the control socket.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use fillgate_rules::Secret;
use fillgate_vault::Home;
use subtle::ConstantTimeEq;
use tokio::task::{JoinHandle, JoinSet};

use super::channel::{Channel, Disconnected, Hello, Update};
use super::socket_folder;
use crate::os::unix::SocketFolder;
use crate::server::console::{Console, invitation};
use crate::server::endpoint::Authenticator;
use crate::services::approval::ApprovalQueue;

/// The control socket, which listens until it is dropped.
pub struct ControlSocket {
    folder: SocketFolder,
    name: String,
    task: JoinHandle<()>,
}

struct Handler {
    key: Secret,
    approvals: Arc<ApprovalQueue>,
    auth: Arc<Authenticator>,
    console: Option<Arc<Console>>,
}

impl ControlSocket {
    pub fn open(
        home: &Home,
        approvals: Arc<ApprovalQueue>,
        auth: Arc<Authenticator>,
        console: Option<Arc<Console>>,
    ) -> io::Result<Self> {
        let folder = socket_folder(home)?;
        let name = format!("{}-{:08x}.sock", std::process::id(), rand::random::<u32>());
        let key = Secret::new(hex::encode(rand::random::<[u8; 24]>()));
        let listener = folder.listen(&name, &key)?;
        tokio::spawn(socket_folder(home)?.remove_dead());
        let handler = Arc::new(Handler { key, approvals, auth, console });
        let task = tokio::spawn(async move {
            let mut callers = JoinSet::new();
            loop {
                let Ok((pipe, _)) = listener.accept().await else {
                    // The process is out of descriptors for now, and its approvers must stay
                    // connected.
                    tokio::time::sleep(Duration::from_millis(100)).await;
                    continue;
                };
                while callers.try_join_next().is_some() {}
                callers.spawn(handler.clone().serve(Channel::new(pipe)));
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

impl Handler {
    async fn serve(self: Arc<Self>, mut channel: Channel) -> Result<(), Disconnected> {
        let offered: Secret = channel.receive().await?;
        if !bool::from(offered.expose().as_bytes().ct_eq(self.key.expose().as_bytes())) {
            return Err(Disconnected);
        }
        match channel.receive().await? {
            Hello::Approve => self.serve_approver(channel).await,
            Hello::Console => invitation::serve(channel, self.console.as_deref()).await,
            Hello::LocateForAgents => channel.send(&self.auth.agents_endpoint()).await,
            Hello::Locate => channel.send(&self.auth.url(true)).await,
        }
    }

    async fn serve_approver(&self, mut channel: Channel) -> Result<(), Disconnected> {
        let approver = self.approvals.attend();
        let mut prompts = approver.prompts();
        loop {
            let open = prompts.borrow_and_update().clone();
            channel.send(&Update::Prompts(open)).await?;
            tokio::select! {
                changed = prompts.changed() => changed.map_err(|_| Disconnected)?,
                reply = channel.receive() => {
                    channel.send(&Update::Outcome(approver.answer(reply?).await)).await?;
                }
            }
        }
    }
}
