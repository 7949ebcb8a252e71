//! With `record_sessions`, a masked recording of each tab that a client is attached to.

mod camera;
mod caption;
mod format;
mod masking;
mod reel;
mod shelf;

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use fillgate_vault::Home;
use parking_lot::Mutex;
use serde::Deserialize;
use tokio::task::{JoinHandle, spawn_blocking};
use tokio::time::sleep;

pub use format::{Id, Span};
pub use shelf::{Shelf, Summary};

use crate::gate::Gate;

const LOOK_FOR_TABS: Duration = Duration::from_millis(100);
const PRUNE_EVERY: Duration = Duration::from_secs(60);
const MAX_TABS: usize = 32;
const MAX_MIB: u32 = 512;
const MAX_AGE: Duration = Duration::from_secs(7 * 24 * 3600);

/// `[recordings]` in the config.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    max_mib: Option<NonZeroU32>,
    #[serde(with = "humantime_serde")]
    max_age: Option<Duration>,
}

/// The shelf, kept within its bounds.
pub struct Store {
    shelf: Shelf,
    max_bytes: u64,
    max_age: Duration,
    /// What may still be written before the folder is measured again.
    room: Mutex<u64>,
}

impl Store {
    /// Recordings expire even once `record_sessions` is off again.
    pub fn open(home: &Home, settings: &Settings) -> Arc<Self> {
        let mib = settings.max_mib.map_or(MAX_MIB, NonZeroU32::get);
        let store = Arc::new(Self {
            shelf: Shelf::of(home),
            max_bytes: u64::from(mib) << 20,
            max_age: settings.max_age.unwrap_or(MAX_AGE),
            room: Mutex::new(0),
        });
        tokio::spawn(store.clone().expire());
        store
    }

    fn make_room(&self, bytes: u64) -> io::Result<()> {
        let mut room = self.room.lock();
        if *room < bytes {
            let wanted = bytes.max(self.max_bytes / 16);
            self.shelf.prune(self.max_bytes - wanted, self.max_age)?;
            *room = wanted;
        }
        *room -= bytes;
        Ok(())
    }

    async fn expire(self: Arc<Self>) {
        loop {
            let store = self.clone();
            let pruned = spawn_blocking(move || store.shelf.prune(store.max_bytes, store.max_age));
            if let Ok(Err(error)) = pruned.await {
                return tracing::warn!("old recordings can't be deleted: {error}");
            }
            sleep(PRUNE_EVERY).await;
        }
    }
}

/// Records until the gate's link closes.
pub fn start(gate: &Arc<Gate>) {
    if !gate.config.record_sessions {
        return;
    }
    let gate = gate.clone();
    tokio::spawn(async move {
        let mut cameras = HashMap::new();
        tokio::select! {
            () = follow_tabs(&gate, &mut cameras) => {}
            () = gate.link.closed() => {}
        }
        cameras.values().for_each(JoinHandle::abort);
    });
}

/// A camera that has failed stays in the map, so that its tab is not tried again and again.
async fn follow_tabs(gate: &Arc<Gate>, cameras: &mut HashMap<Arc<str>, JoinHandle<()>>) {
    loop {
        let tabs = gate.link.clients_tabs();
        cameras.extract_if(|tab, _| !tabs.contains(tab)).for_each(|(_, camera)| camera.abort());
        for tab in tabs {
            if cameras.len() < MAX_TABS && !cameras.contains_key(&tab) {
                cameras.insert(tab.clone(), tokio::spawn(camera::record(gate.clone(), tab)));
            }
        }
        sleep(LOOK_FOR_TABS).await;
    }
}

fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
