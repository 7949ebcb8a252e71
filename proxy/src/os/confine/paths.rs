//! Every path that leads to a closed file, and every name on the way that must stay as it is.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::platform;

/// The kernel stops following symbolic links at the same count.
const MAX_LINKS: usize = 40;

/// All of these paths are absolute, with no symbolic link before their last name.
pub struct Plan {
    /// None of these is inside another.
    pub hidden: Vec<PathBuf>,
    pub opened: Option<PathBuf>,
    pub read_only: Vec<PathBuf>,
    /// These files are exceptions in a read-only folder.
    pub writable: Vec<PathBuf>,
    /// Whoever could point one of these links elsewhere could give fillgate another vault.
    pub links: BTreeSet<PathBuf>,
}

impl Plan {
    pub fn new(hide: &[PathBuf], open: Option<&Path>, read_only: &[PathBuf]) -> Result<Self> {
        let aliases = platform::alias_finder()?;
        let all_paths = |path: &Path| {
            let real = path.canonicalize().ok().filter(|real| real.is_dir() || real.is_file());
            real.map(&aliases).unwrap_or_default()
        };
        let mut hidden: Vec<_> = hide.iter().flat_map(|path| all_paths(path)).collect();
        hidden.sort();
        hidden.dedup_by(|inner, outer| inner.starts_with(outer));
        let mut plan = Self {
            hidden,
            opened: open.map(Path::canonicalize).transpose()?,
            read_only: Vec::new(),
            writable: Vec::new(),
            links: hide.iter().chain(read_only).flat_map(|path| links_to(path)).collect(),
        };
        plan.read_only =
            read_only.iter().flat_map(|it| all_paths(it)).filter(|it| !plan.hides(it)).collect();
        plan.links = plan.links.iter().filter(|link| !plan.hides(link)).cloned().collect();
        Ok(plan)
    }

    pub fn hides(&self, path: &Path) -> bool {
        self.hidden.iter().any(|hidden| path.starts_with(hidden))
    }

    /// Returns each folder above a closed file. To rename one would move that file.
    pub fn folders_above(&self) -> BTreeSet<&Path> {
        let closed = self.hidden.iter().chain(&self.read_only).chain(&self.links);
        closed.flat_map(|path| path.ancestors().skip(1)).collect()
    }
}

/// Returns each symbolic link that is followed on the way to a path, if this user could replace it.
fn links_to(path: &Path) -> Vec<PathBuf> {
    let (mut links, mut rest) = (Vec::new(), std::path::absolute(path).unwrap_or_default());
    for _ in 0..MAX_LINKS {
        let steps: Vec<_> = rest.ancestors().collect();
        let Some(link) = steps.into_iter().rev().find(|step| step.is_symlink()) else { break };
        let folder = link.parent().and_then(|it| it.canonicalize().ok());
        let folder = folder.filter(|it| !it.starts_with("/dev") && !it.starts_with("/proc"));
        let (Some(folder), Ok(target)) = (folder, link.read_link()) else { break };
        if crate::os::unix::may_write(&folder) {
            links.push(folder.join(link.file_name().unwrap_or_default()));
        }
        rest = folder
            .join(target)
            .join(rest.strip_prefix(link).unwrap_or(link))
            .components()
            .collect();
    }
    links
}
