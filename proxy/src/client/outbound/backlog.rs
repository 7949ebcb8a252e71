//! One memory budget for all messages that clients have not yet read. When it is exceeded, the
//! client with the largest backlog is dropped, so that stalled clients can neither hold up the
//! others nor exhaust the memory.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use crate::browser::Delivery;
use crate::browser::socket::Budget;
use crate::client::Client;
use crate::client::connection::Ending;

/// The budget is checked when one client's share passes a multiple of this, and so never for a
/// client that keeps up with ordinary traffic.
const STEP: usize = 256 << 10;
/// A message takes this much memory besides its text, which is most of a small message's cost.
const OVERHEAD: usize = 128;

pub struct Backlogs {
    clients: Mutex<Vec<Weak<Client>>>,
    /// This is the budget for the other direction: commands that have not yet been passed on.
    pub(in crate::client) incoming: Budget,
}

impl Backlogs {
    pub fn new(max_incoming_bytes: usize) -> Self {
        Self { clients: Mutex::default(), incoming: Budget::new(max_incoming_bytes) }
    }

    pub(in crate::client) fn add(&self, client: &Arc<Client>) {
        let mut all = self.clients.lock();
        all.retain(|other| other.strong_count() > 0);
        all.push(Arc::downgrade(client));
    }

    fn enforce(&self, budget: usize) {
        let mut all: Vec<_> = self.clients.lock().iter().filter_map(Weak::upgrade).collect();
        all.retain(|client| client.ending.borrow().is_none());
        let unread = |client: &Arc<Client>| client.unread_bytes.load(Ordering::Relaxed);
        if all.iter().map(unread).sum::<usize>() > budget {
            all.into_iter().max_by_key(unread).inspect(|it| it.end(Ending::NotReading));
        }
    }
}

impl Client {
    /// Adds a message to the backlog. The budget is checked first, so a message of any size can
    /// pass. Returns false once the client is being dropped, since more messages may come before
    /// its connection notices.
    pub fn note_unread(&self, delivery: &Delivery) -> bool {
        let size = delivery.text.len() + OVERHEAD;
        let before = self.unread_bytes.load(Ordering::Relaxed);
        if before / STEP != (before + size) / STEP {
            self.backlogs.enforce(self.services.process.config.max_unread_bytes());
        }
        self.unread_bytes.fetch_add(size, Ordering::Relaxed);
        before < STEP || *self.ending.borrow() != Some(Ending::NotReading)
    }

    pub fn note_read(&self, delivery: &Delivery) {
        self.unread_bytes.fetch_sub(delivery.text.len() + OVERHEAD, Ordering::Relaxed);
    }
}
