//! The file system queries that the guard needs.

use std::path::{Component, Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use fillgate_rules::guard::Files;

/// Links under this folder resolve differently for the browser than for fillgate, so they are never
/// followed.
pub const PROCESSES: &str = "/proc";
/// The kernel stops following symbolic links at the same count.
const MAX_LINKS: usize = 40;
const MAX_ENTRIES: usize = 100_000;

pub struct Disk;

impl Files for Disk {
    fn real(&self, path: &Path) -> PathBuf {
        let mut rest = std::path::absolute(path).unwrap_or_else(|_| path.into());
        let (mut real, mut links) = (PathBuf::new(), 0);
        while let Some(step) = rest.components().next().filter(|_| !real.starts_with(PROCESSES)) {
            match step {
                Component::ParentDir => drop(real.pop()),
                Component::CurDir => {}
                other => real.push(other),
            }
            rest = rest.components().skip(1).collect();
            if let Some(target) = real.read_link().ok().filter(|_| links < MAX_LINKS) {
                real.pop();
                (rest, links) = (target.join(rest), links + 1);
            }
        }
        real
    }

    fn is_file(&self, path: &Path) -> bool {
        path.is_file()
    }

    fn linked_from(&self, folder: &Path) -> Option<Vec<PathBuf>> {
        self.walk_links(folder, &AtomicUsize::new(0))
    }
}

impl Disk {
    /// Works as [`Files::linked_from`] does, and adds its entries to those of earlier walks.
    pub fn walk_links(&self, folder: &Path, walked: &AtomicUsize) -> Option<Vec<PathBuf>> {
        let entries = walkdir::WalkDir::new(folder).follow_links(true).into_iter().flatten();
        let mut targets = Vec::new();
        for entry in entries {
            if walked.fetch_add(1, Ordering::Relaxed) >= MAX_ENTRIES {
                return None;
            }
            if entry.path_is_symlink() {
                targets.push(self.real(entry.path()));
            }
        }
        Some(targets)
    }
}
