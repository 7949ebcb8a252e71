//! The other paths at which Linux's mounts show a file.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use procfs::process::{MountInfo, Process};

pub fn finder() -> Result<impl Fn(PathBuf) -> Vec<PathBuf>> {
    let mounts = Process::myself()?.mountinfo().context("can't read the list of mounts")?.0;
    Ok(move |real| aliases(real, &mounts))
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
