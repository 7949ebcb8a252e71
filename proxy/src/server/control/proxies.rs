//! A command's side of the control socket.

use std::io;
use std::time::Duration;

use fillgate_rules::guard::admission::Endpoint;
use fillgate_vault::Home;
use serde::de::DeserializeOwned;
use tokio::time::timeout;

use super::channel::{Channel, Disconnected, Hello};
use super::{FOLDER, socket_folder};
use crate::os::unix::{Pipe, SocketFolder};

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
        Self::ask_each(home, || Hello::Locate).await
    }

    /// Returns where named agents connect to a running proxy, or else to a `serve` with no options.
    pub async fn endpoint_for_agents(home: &Home) -> Endpoint {
        let running = Self::ask_each::<Option<_>>(home, || Hello::LocateForAgents).await;
        running.into_iter().flatten().next().unwrap_or_default()
    }

    async fn ask_each<T: DeserializeOwned>(home: &Home, hello: fn() -> Hello) -> Vec<T> {
        let folder = home.runtime().map(|runtime| SocketFolder::existing(runtime.path(FOLDER)));
        let Ok(Ok(folder)) = folder else { return Vec::new() };
        let mut endpoints = Vec::new();
        for name in folder.names().unwrap_or_default() {
            let ask = async {
                let pipe = folder.try_connect(&name).await.map_err(|_| Disconnected)?;
                introduce(&folder, &name, pipe, hello()).await?.receive().await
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
        let pipe = self.0.connect(name).await.map_err(|_| Disconnected)?;
        introduce(&self.0, name, pipe, hello).await
    }
}

async fn introduce(
    folder: &SocketFolder,
    name: &str,
    pipe: Pipe,
    hello: Hello,
) -> Result<Channel, Disconnected> {
    let (mut channel, key) = (Channel::new(pipe), folder.key(name).map_err(|_| Disconnected)?);
    channel.send(&key.expose()).await?;
    channel.send(&hello).await?;
    Ok(channel)
}
