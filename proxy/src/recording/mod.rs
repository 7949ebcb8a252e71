//! Masked recordings of each tab that a client is attached to, if `record_sessions` is on.

mod caption;
mod dir;
mod format;
mod masking;
mod recorder;
mod writer;

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::sync::Arc;
use std::time::Duration;

use fillgate_rules::TabId;
use fillgate_vault::Home;
use parking_lot::Mutex;
use tokio::task::{JoinHandle, spawn_blocking};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

pub use dir::{Recording, RecordingDir, Summary};
pub use format::{Id, Span};

use crate::page::Tabs;
use crate::services::config::RecordingSettings;
use crate::services::secrets::Masks;

const TAB_POLL_INTERVAL: Duration = Duration::from_millis(100);
const PRUNE_EVERY: Duration = Duration::from_secs(60);
const MAX_TABS: usize = 32;

/// The folder of recordings, kept within its bounds.
pub struct Store {
    dir: RecordingDir,
    max_bytes: u64,
    max_age: Duration,
    /// This many bytes may still be written before the folder is measured again.
    room: Mutex<u64>,
}

/// The state that the recorders of one browser share.
#[derive(Clone)]
struct Context {
    tabs: Arc<Tabs>,
    masks: Masks,
    store: Arc<Store>,
}

/// A tab's recording task, which is aborted when this is dropped.
struct TabRecorder {
    task: JoinHandle<()>,
    /// The token is cancelled once the tab has no client.
    left: CancellationToken,
}

impl Drop for TabRecorder {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl Store {
    /// Opens the folder and prunes it periodically, even if `record_sessions` is now off.
    pub fn open(home: &Home, settings: &RecordingSettings) -> Arc<Self> {
        let store = Arc::new(Self {
            dir: RecordingDir::of(home),
            max_bytes: settings.max_bytes(),
            max_age: settings.max_age(),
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

/// Records until the browser's link closes.
pub fn start(tabs: Arc<Tabs>, masks: Masks, store: Arc<Store>) {
    let context = Context { tabs, masks, store };
    tokio::spawn(async move {
        tokio::select! {
            () = follow_tabs(&context) => {}
            () = context.tabs.link.closed() => {}
        }
    });
}

/// A recorder that has failed stays in the map, so that its tab is not tried again and again.
async fn follow_tabs(context: &Context) {
    let mut recorders = HashMap::<TabId, TabRecorder>::new();
    loop {
        let tabs = context.tabs.link.clients_tabs();
        recorders.retain(|tab, tab_recorder| match tabs.contains(tab) {
            // A client that comes back gets a new recorder.
            true => !tab_recorder.left.is_cancelled(),
            false => {
                tab_recorder.left.cancel();
                !tab_recorder.task.is_finished()
            }
        });
        for tab in tabs {
            if recorders.len() < MAX_TABS && !recorders.contains_key(&tab) {
                let left = CancellationToken::new();
                let task =
                    tokio::spawn(recorder::record(context.clone(), tab.clone(), left.clone()));
                recorders.insert(tab, TabRecorder { task, left });
            }
        }
        sleep(TAB_POLL_INTERVAL).await;
    }
}

fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
