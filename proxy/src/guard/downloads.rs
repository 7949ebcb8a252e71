//! Which downloads are another agent's. All browsers share one disk, and any could upload them.

use std::collections::{HashMap, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::time::{Duration, SystemTime};

use fillgate_rules::guard::Files;
use parking_lot::Mutex;

use crate::os::disk::Disk;

const MAX_FOLDERS_PER_AGENT: usize = 64;
/// A file's time comes from a coarser clock.
const CLOCK_SLACK: Duration = Duration::from_millis(20);

/// Each agent's name maps to the folders that its clients have named, and since when.
#[derive(Default)]
pub struct Downloads(Mutex<HashMap<String, VecDeque<(PathBuf, SystemTime)>>>);

/// The disk as the guard sees it for one agent.
pub struct AgentDisk {
    downloads: Arc<Downloads>,
    agent: String,
    /// All folders of one upload share the limit on entries.
    walked: AtomicUsize,
}

impl Downloads {
    /// Returns where a named agent's browser saves unless a client names another folder.
    pub fn usual_folder(agent: &str) -> Option<PathBuf> {
        usual_root().map(|root| root.join(agent))
    }
}

impl AgentDisk {
    pub fn new(downloads: Arc<Downloads>, agent: String) -> Self {
        Self { downloads, agent, walked: AtomicUsize::new(0) }
    }

    pub fn for_one_upload(&self) -> Self {
        Self::new(self.downloads.clone(), self.agent.clone())
    }

    pub fn note_folder(&self, folder: &str) {
        let (mut all, folder) = (self.downloads.0.lock(), self.real(Path::new(folder)));
        let own = all.entry(self.agent.clone()).or_default();
        if own.iter().all(|(known, _)| *known != folder) {
            own.truncate(MAX_FOLDERS_PER_AGENT - 1);
            own.push_front((folder, SystemTime::now() - CLOCK_SLACK));
        }
    }
}

impl Files for AgentDisk {
    fn real(&self, path: &Path) -> PathBuf {
        Disk.real(path)
    }

    fn is_file(&self, path: &Path) -> bool {
        Disk.is_file(path)
    }

    fn linked_from(&self, folder: &Path) -> Option<Vec<PathBuf>> {
        Disk.walk_links(folder, &self.walked)
    }

    /// Only a file that is newer than the choice of its folder counts, so that an agent can't close
    /// another's project by naming it.
    fn of_other_agents(&self) -> Vec<PathBuf> {
        let entries = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten();
        let usual = usual_root().into_iter().flat_map(|root| entries(&self.real(&root)));
        let mut theirs: Vec<_> =
            usual.filter(|it| it.file_name() != *self.agent).map(|it| it.path()).collect();
        // The lock is not held while folders are read, since the relay takes it too.
        let all = self.downloads.0.lock().clone();
        for (folder, since) in all.iter().filter(|it| *it.0 != self.agent).flat_map(|it| it.1) {
            let is_new = |file: fs::Metadata| {
                file.is_file() && file.modified().is_ok_and(|time| time >= *since)
            };
            let new = entries(folder).filter(|entry| entry.metadata().is_ok_and(is_new));
            theirs.extend(new.map(|entry| entry.path()));
        }
        theirs
    }
}

fn usual_root() -> Option<PathBuf> {
    std::env::home_dir().map(|home| home.join("Downloads/fillgate"))
}
