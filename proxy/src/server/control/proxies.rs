//! A command's side of the control socket.

use std::io;
use std::time::Duration;

use fillgate_vault::Home;
use tokio::time::timeout;

use super::channel::{Channel, Disconnected, Hello};
use super::{FOLDER, socket_folder};
use crate::os::unix::SocketFolder;

/// A proxy that is suspended still accepts connections, but never answers.
const LOCATE_TIMEOUT: Duration = Duration::from_secs(5);

/// The proxies that run on one state folder.
pub struct Proxies(SocketFolder);

impl Proxies {
    pub fn of(home: &Home) -> io::Result<Self> {
        socket_folder(home).map(Self)
    }

    /// Returns the endpoint of each running proxy. It makes no folder, and removes no dead socket.
    pub async fn endpoints(home: &Home) -> Vec<String> {
        let folder = home.runtime().map(|runtime| SocketFolder::existing(runtime.path(FOLDER)));
        let Ok(Ok(folder)) = folder else { return Vec::new() };
        let mut endpoints = Vec::new();
        for name in folder.names().unwrap_or_default() {
            let ask = async {
                let pipe = folder.try_connect(&name).await.map_err(|_| Disconnected)?;
                let mut channel = Channel::new(pipe);
                channel.send(&Hello::Locate).await?;
                channel.receive().await
            };
            if let Ok(Ok(endpoint)) = timeout(LOCATE_TIMEOUT, ask).await {
                endpoints.push(endpoint);
            }
        }
        endpoints
    }

    /// Returns the names of the proxies' sockets. Some of those proxies may have died.
    pub fn names(&self) -> io::Result<Vec<String>> {
        self.0.names()
    }

    pub async fn call(&self, name: &str, hello: Hello) -> Result<Channel, Disconnected> {
        let mut channel = Channel::new(self.0.connect(name).await.map_err(|_| Disconnected)?);
        channel.send(&hello).await?;
        Ok(channel)
    }
}
