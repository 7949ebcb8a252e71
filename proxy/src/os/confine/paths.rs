//! Every path that leads to a closed file, and every name on the way that must stay as it is.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use procfs::process::{MountInfo, Process};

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
        let mounts = Process::myself()?.mountinfo().context("can't read the list of mounts")?.0;
        let all_paths = |path: &Path| {
            let real = path.canonicalize().ok().filter(|real| real.is_dir() || real.is_file());
            real.map(|real| aliases(real, &mounts)).unwrap_or_default()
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

/// Returns a real path, and each other place at which a mount shows it or a part of it.
fn aliases(real: PathBuf, mounts: &[MountInfo]) -> Vec<PathBuf> {
    let point = |mount: &MountInfo| unescaped(&mount.mount_point.to_string_lossy());
    let holders = mounts.iter().filter(|mount| real.starts_with(point(mount)));
    let Some(own) = holders.max_by_key(|mount| point(mount).components().count()) else {
        return vec![real];
    };
    let on_disk = unescaped(&own.root).join(real.strip_prefix(point(own)).unwrap_or(&real));
    let identity = |path: &Path| path.metadata().ok().map(|found| (found.dev(), found.ino()));
    let others = mounts.iter().filter(|mount| mount.majmin == own.majmin).filter_map(|mount| {
        let root = unescaped(&mount.root);
        let (alias, original) = match on_disk.strip_prefix(&root) {
            Ok(below) => (point(mount).join(below), real.clone()),
            Err(_) => (point(mount), real.join(root.strip_prefix(&on_disk).ok()?)),
        };
        let alias: PathBuf = alias.components().collect();
        (identity(&alias)? == identity(&original.components().collect::<PathBuf>())?)
            .then_some(alias)
    });
    others.chain([real.clone()]).collect()
}

/// The kernel writes these four characters of a mount's path in octal.
fn unescaped(path: &str) -> PathBuf {
    let escapes = [(r"\040", " "), (r"\011", "\t"), (r"\012", "\n"), (r"\134", r"\")];
    escapes.iter().fold(path.to_owned(), |path, (from, to)| path.replace(from, to)).into()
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
