//! The clients that are connected, for the console to show.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::SystemTime;

use serde::Serialize;
use tokio::sync::watch;

#[derive(Default)]
pub struct ClientRegistry(watch::Sender<Connected>);

/// The connected clients, keyed by their order of arrival.
pub type Connected = BTreeMap<u64, ClientInfo>;

#[derive(Clone, Serialize)]
pub struct ClientInfo {
    pub name: String,
    pub agent: String,
    #[serde(with = "humantime_serde")]
    pub since: SystemTime,
    /// No person is asked on this client's behalf, even with the console open.
    pub unattended: bool,
    pub headless_browser: bool,
    pub may_ask_to_pay: bool,
}

/// A client's registration, which ends when this is dropped.
pub struct Entry(Arc<ClientRegistry>, u64);

impl ClientRegistry {
    pub fn join(self: &Arc<Self>, info: ClientInfo) -> Entry {
        let number = self.0.borrow().last_key_value().map_or(0, |(last, _)| last + 1);
        self.0.send_modify(|connected| drop(connected.insert(number, info)));
        Entry(self.clone(), number)
    }

    pub fn watch(&self) -> watch::Receiver<Connected> {
        self.0.subscribe()
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        let Self(clients, number) = self;
        clients.0.send_modify(|connected| drop(connected.remove(number)));
    }
}
