//! With `record_sessions`, a masked recording of each tab that a client is attached to.

mod caption;
mod dir;
mod format;
mod masking;
mod recorder;
mod writer;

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
use tokio_util::sync::CancellationToken;

pub use dir::{RecordingDir, Summary};
pub use format::{Id, Span};

use crate::guard::GuardedBrowser;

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
    dir: RecordingDir,
    max_bytes: u64,
    max_age: Duration,
    /// What may still be written before the folder is measured again.
    room: Mutex<u64>,
}

/// Records until it is dropped.
struct TabRecorder {
    task: JoinHandle<()>,
    /// Says that the tab has no client any more.
    left: CancellationToken,
}

impl Drop for TabRecorder {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl Store {
    /// Recordings expire even once `record_sessions` is off again.
    pub fn open(home: &Home, settings: &Settings) -> Arc<Self> {
        let mib = settings.max_mib.map_or(MAX_MIB, NonZeroU32::get);
        let store = Arc::new(Self {
            dir: RecordingDir::of(home),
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
            self.dir.prune(self.max_bytes - wanted, self.max_age)?;
            *room = wanted;
        }
        *room -= bytes;
        Ok(())
    }

    async fn expire(self: Arc<Self>) {
        loop {
            let store = self.clone();
            let pruned = spawn_blocking(move || store.dir.prune(store.max_bytes, store.max_age));
            if let Ok(Err(error)) = pruned.await {
                return tracing::warn!("old recordings can't be deleted: {error}");
            }
            sleep(PRUNE_EVERY).await;
        }
    }
}

/// Records until the gate's link closes.
pub fn start(gate: &Arc<GuardedBrowser>) {
    if !gate.config.record_sessions {
        return;
    }
    let gate = gate.clone();
    tokio::spawn(async move {
        tokio::select! {
            () = follow_tabs(&gate) => {}
            () = gate.link.closed() => {}
        }
    });
}

/// A camera that has failed stays in the map, so that its tab is not tried again and again.
async fn follow_tabs(gate: &Arc<GuardedBrowser>) {
    let mut recorders = HashMap::<Arc<str>, TabRecorder>::new();
    loop {
        let tabs = gate.link.clients_tabs();
        recorders.retain(|tab, tab_recorder| match tabs.contains(tab) {
            // A client that comes back gets a new camera.
            true => !tab_recorder.left.is_cancelled(),
            false => {
                tab_recorder.left.cancel();
                !tab_recorder.task.is_finished()
            }
        });
        for tab in tabs {
            if recorders.len() < MAX_TABS && !recorders.contains_key(&tab) {
                let left = CancellationToken::new();
                let task = tokio::spawn(recorder::record(gate.clone(), tab.clone(), left.clone()));
                recorders.insert(tab, TabRecorder { task, left });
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
