//! The clients that are connected, for the console to show.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::SystemTime;

use serde::Serialize;
use tokio::sync::watch;

#[derive(Default)]
pub struct Roster(watch::Sender<Present>);

/// By the order of arrival.
pub type Present = BTreeMap<u64, Member>;

#[derive(Clone, Serialize)]
pub struct Member {
    pub name: String,
    #[serde(with = "humantime_serde")]
    pub since: SystemTime,
    /// Nobody is asked on its behalf, even with the console open.
    pub unattended: bool,
    pub headless_browser: bool,
    pub may_ask_to_pay: bool,
}

/// On the roster until this is dropped.
pub struct Entry(Arc<Roster>, u64);

impl Roster {
    pub fn join(self: &Arc<Self>, member: Member) -> Entry {
        let number = self.0.borrow().last_key_value().map_or(0, |(last, _)| last + 1);
        self.0.send_modify(|present| drop(present.insert(number, member)));
        Entry(self.clone(), number)
    }

    pub fn watch(&self) -> watch::Receiver<Present> {
        self.0.subscribe()
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        let Self(roster, number) = self;
        roster.0.send_modify(|present| drop(present.remove(number)));
    }
}
