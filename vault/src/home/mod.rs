//! The state folder: owner-only files, replaced atomically under a lock.

pub mod unix;

use std::fs::{self, File, Metadata, TryLockError};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use zeroize::Zeroizing;

use unix::{FILE_MODE, FOLDER_MODE};

use crate::error::VaultError;

/// Kubernetes gives a mounted secret to root and the pod's group, in a folder that is open to all.
const SHARED_FILE_MODE: u32 = 0o640;
const LOCK_RETRY: Duration = Duration::from_millis(2);

#[derive(Clone, Debug)]
pub struct Home {
    folder: PathBuf,
    is_read_only: bool,
    runtime: Option<PathBuf>,
    lock_timeout: Option<Duration>,
}

/// An exclusive lock on the folder, across processes, which is held until it is dropped.
pub struct Lock<'a> {
    home: &'a Home,
    folder: File,
}

impl Home {
    pub fn at(folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into(), is_read_only: false, runtime: None, lock_timeout: None }
    }

    /// Makes a write fail once it has waited this long for another process's.
    pub(crate) fn with_lock_timeout(self, lock_timeout: Duration) -> Self {
        Self { lock_timeout: Some(lock_timeout), ..self }
    }

    /// Configures a folder that replicas share. Each replica's own files go to `runtime`.
    pub fn shared(self, is_read_only: bool, runtime: Option<PathBuf>) -> Self {
        Self { is_read_only, runtime, ..self }
    }

    pub fn is_read_only(&self) -> bool {
        self.is_read_only
    }

    /// Returns the folder in which a running proxy keeps its sockets and its record of releases.
    pub fn runtime(&self) -> Result<Self, VaultError> {
        match &self.runtime {
            Some(folder) => Ok(Self { lock_timeout: self.lock_timeout, ..Self::at(folder) }),
            None if self.is_read_only => Err(VaultError::NoRuntimeFolder),
            None => Ok(self.clone()),
        }
    }

    pub(crate) fn runtime_path(&self, name: &str) -> PathBuf {
        self.runtime.as_ref().unwrap_or(&self.folder).join(name)
    }

    /// Returns `$FILLGATE_HOME` or the platform's data folder, or a profile's own folder below it.
    pub fn locate(profile: Option<&str>) -> Result<Self, VaultError> {
        let root = match std::env::var_os("FILLGATE_HOME").filter(|path| !path.is_empty()) {
            Some(path) => PathBuf::from(path),
            None => Self::usual().ok_or(VaultError::NoHome)?.folder,
        };
        let Some(profile) = profile else { return Ok(Self::at(root)) };
        let is_plain = |c: char| c.is_alphanumeric() || c == '-' || c == '_';
        if !(1..=64).contains(&profile.chars().count()) || !profile.chars().all(is_plain) {
            return Err(VaultError::BadProfile);
        }
        Ok(Self::at(root.join("profiles").join(profile)))
    }

    /// Returns the folder that is used if `$FILLGATE_HOME` is not set.
    pub fn usual() -> Option<Self> {
        directories::BaseDirs::new().map(|dirs| Self::at(dirs.data_dir().join("fillgate")))
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    /// Returns a file's bytes, or `None` if there is no such file.
    pub fn read(&self, name: &str) -> Result<Option<Zeroizing<Vec<u8>>>, VaultError> {
        let Some(mut file) = self.open(name)? else { return Ok(None) };
        let mut bytes = Zeroizing::new(Vec::new());
        file.read_to_end(&mut bytes).map_err(at(&self.path(name)))?;
        Ok(Some(bytes))
    }

    /// Opens a file for reading, unless it or the folder is open to other users.
    pub fn open(&self, name: &str) -> Result<Option<File>, VaultError> {
        let path = self.path(name);
        let file = match File::open(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            opened => opened.map_err(at(&path))?,
        };
        if self.is_read_only {
            require_mode(&path, file.metadata(), SHARED_FILE_MODE)?;
        } else {
            require_mode(&self.folder, fs::metadata(&self.folder), FOLDER_MODE)?;
            require_mode(&path, file.metadata(), FILE_MODE)?;
        }
        Ok(Some(file))
    }

    /// Waits for other writers, and makes the folder if there is none.
    pub fn lock(&self) -> Result<Lock<'_>, VaultError> {
        if self.is_read_only {
            return Err(VaultError::ReadOnly);
        }
        let folder = self.open_folder().map_err(at(&self.folder))?;
        require_mode(&self.folder, folder.metadata(), FOLDER_MODE)?;
        Ok(Lock { home: self, folder })
    }

    fn open_folder(&self) -> io::Result<File> {
        unix::create_private_folder(&self.folder)?;
        let folder = File::open(&self.folder)?;
        self.wait_for(&folder)?;
        // A folder that the user made for fillgate, with no secret in it yet, can be made private.
        let mut names = fs::read_dir(&self.folder)?.flatten().map(|entry| entry.file_name());
        if names.all(|name| name == "profiles" || name == "config.toml") {
            unix::make_folder_private(&folder)?;
        }
        Ok(folder)
    }

    fn wait_for(&self, folder: &File) -> io::Result<()> {
        let Some(lock_timeout) = self.lock_timeout else { return folder.lock() };
        let deadline = Instant::now() + lock_timeout;
        loop {
            match folder.try_lock() {
                Err(TryLockError::WouldBlock) if Instant::now() < deadline => {
                    std::thread::sleep(LOCK_RETRY);
                }
                Err(TryLockError::WouldBlock) => {
                    return Err(io::Error::other(
                        "another fillgate command is still writing there",
                    ));
                }
                locked => return Ok(locked?),
            }
        }
    }
}

impl Lock<'_> {
    /// After a crash at any point, the file is whole: the old one or the new.
    pub fn write(&self, name: &str, bytes: &[u8]) -> Result<(), VaultError> {
        let path = self.home.path(name);
        // The lock makes one fixed name safe, so crashes do not pile up temporary files.
        let draft = self.home.path(&format!("{name}.new"));
        let replace = || {
            let _ = fs::remove_file(&draft);
            let mut file = unix::create_private_file(&draft)?;
            file.write_all(bytes)?;
            file.sync_all()?;
            fs::rename(&draft, &path)?;
            self.folder.sync_all()
        };
        replace().inspect_err(|_| drop(fs::remove_file(&draft))).map_err(at(&path))
    }

    /// Removes a file, if it is there, and any temporary copy that a crash left.
    pub fn remove(&self, name: &str) -> Result<(), VaultError> {
        for path in [self.home.path(&format!("{name}.new")), self.home.path(name)] {
            match fs::remove_file(&path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                removed => removed.and_then(|()| self.folder.sync_all()).map_err(at(&path))?,
            }
        }
        Ok(())
    }
}

fn require_mode(path: &Path, found: io::Result<Metadata>, wanted: u32) -> Result<(), VaultError> {
    if let Some(found) = unix::loose_mode(&found.map_err(at(path))?, wanted) {
        return Err(VaultError::LoosePermissions { path: path.into(), found, wanted });
    }
    Ok(())
}

fn at(path: &Path) -> impl FnOnce(io::Error) -> VaultError {
    move |cause| VaultError::Io { path: path.into(), cause }
}
