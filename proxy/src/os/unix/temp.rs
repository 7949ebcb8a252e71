//! Temporary folders that a later process can remove if their owner is killed.
//!
//! The owner holds a lock on a file in its folder. The kernel releases it however the owner ends.

use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::fs::{Mode, OFlags};

/// A snap sees only its own `/tmp`.
pub const SNAP_BROWSER: &str = "/snap/bin/chromium";
/// A browser's helpers may go on writing for a moment after they are killed.
const REMOVAL_TRIES: usize = 50;
const REMOVAL_PAUSE: Duration = Duration::from_millis(20);

/// An owner-only folder, which is removed when this is dropped.
pub struct TempFolder {
    path: PathBuf,
    lock: File,
}

impl TempFolder {
    pub fn new(purpose: &str) -> io::Result<Self> {
        let folder = tempfile::Builder::new()
            .prefix(&format!("{purpose}-"))
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in(make_temp_root()?)?;
        // The file gets its name only once it is locked, so that the folder never looks abandoned.
        let lock = tempfile::NamedTempFile::new_in(&folder)?;
        lock.as_file().lock()?;
        let lock = lock.persist(lock_path(folder.path()))?;
        Ok(Self { path: folder.keep(), lock })
    }

    /// Takes over each of this user's folders whose owner has died.
    pub fn abandoned() -> impl Iterator<Item = Self> {
        let root = Some(temp_root()).filter(|root| is_own_folder(root));
        let entries = root.and_then(|root| fs::read_dir(root).ok()).into_iter().flatten().flatten();
        entries.filter_map(|entry| Self::take_over(entry.path()))
    }

    fn take_over(path: PathBuf) -> Option<Self> {
        if !is_own_folder(&path) {
            return None;
        }
        let flags = OFlags::RDWR | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let lock = File::from(rustix::fs::open(lock_path(&path), flags, Mode::empty()).ok()?);
        lock.metadata().ok().filter(|file| file.is_file() && is_own(file))?;
        lock.try_lock().ok()?;
        Some(Self { path, lock })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Records the id of the process that uses the folder, for whoever takes the folder over.
    pub fn note_process(&self, id: u32) -> io::Result<()> {
        (&self.lock).write_all(id.to_string().as_bytes())
    }

    /// Returns the id that the dead owner recorded. It may belong to another process by now.
    pub fn noted_process(&self) -> Option<u32> {
        io::read_to_string((&self.lock).take(16)).ok()?.parse().ok()
    }

    /// Removes the lock file last, so that the next start finishes a removal that was cut short.
    fn remove(&self) -> io::Result<()> {
        let lock = lock_path(&self.path);
        for entry in fs::read_dir(&self.path)? {
            let entry = entry?;
            if entry.file_type()?.is_dir() {
                fs::remove_dir_all(entry.path())?;
            } else if entry.path() != lock {
                fs::remove_file(entry.path())?;
            }
        }
        fs::remove_dir_all(&self.path)
    }
}

impl Drop for TempFolder {
    fn drop(&mut self) {
        for tries_left in (0..REMOVAL_TRIES).rev() {
            match self.remove() {
                Err(_) if !self.path.exists() => return,
                Err(_) if tries_left > 0 => std::thread::sleep(REMOVAL_PAUSE),
                Err(error) => tracing::warn!("can't remove {}: {error}", self.path.display()),
                Ok(()) => return,
            }
        }
    }
}

/// Returns the one folder that holds all of this user's temporary folders, so that hiding it also
/// hides those that come later. It is not in `/tmp` if that can be helped, since Landlock closes
/// the folder above a hidden one to new files.
pub fn temp_root() -> PathBuf {
    let lasting = Path::new("/var/tmp");
    let is_free = std::env::var_os("TMPDIR").is_none() && !Path::new(SNAP_BROWSER).exists();
    let base =
        if is_free && super::may_write(lasting) { lasting.into() } else { std::env::temp_dir() };
    let root = base.join(format!("fillgate-{}", rustix::process::geteuid().as_raw()));
    std::path::absolute(&root).unwrap_or(root)
}

/// The root is never removed, since a new one would not be hidden from a running agent.
pub fn make_temp_root() -> io::Result<PathBuf> {
    let root = temp_root();
    super::make_private_folder(&root)?;
    if !is_own_folder(&root) {
        let root = root.display();
        return Err(io::Error::other(format!("{root} is not this user's own; set TMPDIR")));
    }
    Ok(root)
}

/// Returns whether the path is a folder, not a link to one, that only this user can write to.
pub fn is_own_folder(path: &Path) -> bool {
    let found = fs::symlink_metadata(path);
    found.is_ok_and(|found| found.is_dir() && is_own(&found) && found.mode() & 0o022 == 0)
}

fn is_own(found: &Metadata) -> bool {
    found.uid() == rustix::process::geteuid().as_raw()
}

/// Returns the lock file's path. It repeats the folder's name, so that a copy of the folder under
/// another name never looks abandoned.
fn lock_path(folder: &Path) -> PathBuf {
    let mut name = folder.file_name().unwrap_or_default().to_owned();
    name.push(".lock");
    folder.join(name)
}
