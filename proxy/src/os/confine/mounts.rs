//! Confinement by a mount namespace, in which each closed path has something mounted over it.

use std::ffi::CStr;
use std::fs;
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use nix::sched::{CloneFlags, unshare};
use rustix::fs::CWD;
use rustix::mount::{
    MountFlags, MountPropagationFlags, MoveMountFlags, OpenTreeFlags, mount, mount_bind,
    mount_change, mount_remount, move_mount, open_tree,
};
use rustix::process::{getegid, geteuid};

use super::paths::Plan;

const READ_ONLY: MountFlags = MountFlags::RDONLY.union(MountFlags::NOSUID).union(MountFlags::NODEV);

pub fn hide(plan: &Plan, is_root: bool) -> Result<()> {
    enter_namespace(is_root)?;
    let opened = plan.opened.as_deref().filter(|folder| plan.hides(folder));
    let mut opened = opened.map(|folder| copy_of(folder).map(|tree| (folder, tree))).transpose()?;
    let mut is_pinned = false;
    for path in &plan.hidden {
        let context = || format!("can't cover {}", path.display());
        if !path.is_dir() {
            // A device on a mount that forbids devices can't be opened, even by root.
            bind_read_only("/dev/null".as_ref(), path, MountFlags::NOEXEC).with_context(context)?;
            continue;
        }
        if !std::mem::replace(&mut is_pinned, true) {
            pin_folders(plan, path).context("can't protect the folders above")?;
        }
        cover(path, opened.take_if(|(folder, _)| folder.starts_with(path)))
            .with_context(context)?;
    }
    let writable = plan.writable.iter().map(|file| copy_of(file)).collect::<Result<Vec<_>>>()?;
    for path in &plan.read_only {
        bind_read_only(path, path, MountFlags::empty())
            .with_context(|| format!("can't protect {}", path.display()))?;
    }
    for (view, file) in writable.into_iter().zip(&plan.writable) {
        attach(view, file).with_context(|| format!("can't open {}", file.display()))?;
    }
    for link in &plan.links {
        attach(copy_of(link)?, link)
            .with_context(|| format!("can't protect {}", link.display()))?;
    }
    Ok(())
}

/// Puts a script in the place of each program. It must follow [`hide`], so that the views of the
/// programs' folders hide the same.
pub fn substitute(all: &[[PathBuf; 3]]) -> Result<()> {
    let present = || all.iter().filter(|[program, ..]| program.is_file());
    let context = |program: &Path| format!("can't guard launches of {}", program.display());
    for [program, _, view] in present() {
        let folder = program.parent().unwrap_or(program);
        copy_of(folder).and_then(|tree| attach(tree, view)).with_context(|| context(program))?;
        // Whoever empties the temporary folder must not empty the program's.
        mount_remount(view, MountFlags::BIND | READ_ONLY, c"").with_context(|| context(program))?;
    }
    for [program, script, _] in present() {
        mount_bind(script, program).with_context(|| context(program))?;
    }
    Ok(())
}

/// Root needs no user namespace, and in one it would lose its power over other users' files.
fn enter_namespace(is_root: bool) -> Result<()> {
    if !is_root {
        let (user, group) = (geteuid().as_raw(), getegid().as_raw());
        unshare(CloneFlags::CLONE_NEWUSER)?;
        fs::write("/proc/self/setgroups", "deny")?;
        fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
        fs::write("/proc/self/gid_map", format!("{group} {group} 1"))?;
    }
    unshare(CloneFlags::CLONE_NEWNS)?;
    // A disk that is mounted later still shows here, and nothing that is mounted here shows outside.
    Ok(mount_change("/", MountPropagationFlags::DOWNSTREAM | MountPropagationFlags::REC)?)
}

/// Makes each folder above a closed file a mount point, which can't be renamed or removed.
///
/// A mount on the folder itself would make each rename into it fail as one across disks. The kernel
/// also protects a folder that is a mount point in another view of it, so those views are made
/// under `scratch`, which is covered afterwards.
fn pin_folders(plan: &Plan, scratch: &Path) -> Result<()> {
    let is_movable = |folder: &&Path| folder.parent().is_some_and(crate::os::unix::may_write);
    let folders = plan.folders_above().into_iter().filter(is_movable);
    let views = folders.map(copy_of).collect::<Result<Vec<_>>>()?;
    mount_tmpfs(scratch, c"mode=700")?;
    for (number, view) in views.into_iter().enumerate() {
        let place = scratch.join(number.to_string());
        fs::create_dir(&place)?;
        attach(view, &place)?;
        mount_tmpfs(&place, c"mode=0")?;
    }
    Ok(())
}

/// Mounts an empty folder over `folder`, with only the way to `opened` in it.
fn cover(folder: &Path, opened: Option<(&Path, OwnedFd)>) -> Result<()> {
    mount_tmpfs(folder, if opened.is_some() { c"mode=111" } else { c"mode=0" })?;
    if let Some((place, _)) = &opened {
        fs::create_dir_all(place)?;
    }
    mount_remount(folder, MountFlags::BIND | READ_ONLY, c"")?;
    opened.map_or(Ok(()), |(place, tree)| attach(tree, place))
}

fn mount_tmpfs(place: &Path, options: &CStr) -> Result<()> {
    Ok(mount("fillgate", place, "tmpfs", MountFlags::empty(), options)?)
}

fn bind_read_only(from: &Path, place: &Path, more: MountFlags) -> Result<()> {
    mount_bind(from, place)?;
    Ok(mount_remount(place, MountFlags::BIND | READ_ONLY | more, c"")?)
}

/// Returns a view of a folder with all that is mounted in it, or of a link itself.
fn copy_of(path: &Path) -> Result<OwnedFd> {
    let flags = OpenTreeFlags::OPEN_TREE_CLONE
        | OpenTreeFlags::OPEN_TREE_CLOEXEC
        | OpenTreeFlags::AT_RECURSIVE
        | OpenTreeFlags::AT_SYMLINK_NOFOLLOW;
    Ok(open_tree(CWD, path, flags)?)
}

fn attach(view: OwnedFd, place: &Path) -> Result<()> {
    Ok(move_mount(view.as_fd(), "", CWD, place, MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH)?)
}
