//! A folder of sockets that only its owner can reach.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use fillgate_rules::Secret;
use tempfile::TempDir;
use tokio::net::{UnixListener, UnixStream};

/// This is the limit on macOS.
const MAX_ADDRESS_BYTES: usize = 103;

pub struct SocketFolder {
    path: PathBuf,
    handle: File,
}

impl SocketFolder {
    pub fn open(path: PathBuf) -> io::Result<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(&path)?;
        fs::set_permissions(&path, Permissions::from_mode(0o700))?;
        Self::existing(path)
    }

    pub fn existing(path: PathBuf) -> io::Result<Self> {
        Ok(Self { handle: File::open(&path)?, path })
    }

    pub fn listen(&self, name: &str, key: &Secret) -> io::Result<UnixListener> {
        let mut key_file = super::append_privately(&self.key_path(name))?;
        key_file.write_all(key.expose().as_bytes())?;
        self.listen_keyless(name)
    }

    /// Binds under a hidden name and renames the socket once it listens, so that no other process
    /// removes it as abandoned.
    pub fn listen_keyless(&self, name: &str) -> io::Result<UnixListener> {
        let hidden = format!(".{name}");
        let listener = UnixListener::bind(&self.address(&hidden)?.path)?;
        let hidden = self.path.join(hidden);
        fs::set_permissions(&hidden, Permissions::from_mode(0o600))?;
        fs::rename(hidden, self.path.join(name)).map(|()| listener)
    }

    /// Returns what a caller must say first. Landlock stops a confined agent from reading this file,
    /// but not from connecting to the socket.
    pub fn key(&self, name: &str) -> io::Result<Secret> {
        fs::read_to_string(self.key_path(name)).map(Secret::new)
    }

    fn key_path(&self, name: &str) -> PathBuf {
        self.path.join(format!(".{name}.key"))
    }

    pub fn names(&self) -> io::Result<Vec<String>> {
        let names = fs::read_dir(&self.path)?.flatten().flat_map(|e| e.file_name().into_string());
        Ok(names.filter(|name| !name.starts_with('.')).collect())
    }

    pub async fn try_connect(&self, name: &str) -> io::Result<UnixStream> {
        UnixStream::connect(&self.address(name)?.path).await
    }

    /// Connects to a socket, and removes it if its process has died.
    pub async fn connect(&self, name: &str) -> io::Result<UnixStream> {
        self.try_connect(name).await.inspect_err(|error| {
            if error.kind() == io::ErrorKind::ConnectionRefused {
                self.remove(name);
            }
        })
    }

    pub async fn remove_dead(self) {
        for name in self.names().unwrap_or_default() {
            let _ = self.connect(&name).await;
        }
    }

    pub fn remove(&self, name: &str) {
        let _ = fs::remove_file(self.path.join(name));
        let _ = fs::remove_file(self.key_path(name));
    }

    fn address(&self, name: &str) -> io::Result<Address> {
        if !cfg!(target_os = "linux") {
            return Address::by_link(&self.path, name);
        }
        let path = format!("/proc/self/fd/{}/{name}", self.handle.as_raw_fd()).into();
        Ok(Address { path, _link: None })
    }
}

/// A path to a socket that is short enough to be its address, for as long as this exists.
struct Address {
    path: PathBuf,
    _link: Option<TempDir>,
}

impl Address {
    fn by_link(folder: &Path, name: &str) -> io::Result<Self> {
        let path = folder.join(name);
        if path.as_os_str().len() <= MAX_ADDRESS_BYTES {
            return Ok(Self { path, _link: None });
        }
        // The temporary folder of macOS has a long path itself.
        let private = Permissions::from_mode(0o700);
        let holder = tempfile::Builder::new().permissions(private).tempdir_in("/tmp")?;
        let link = holder.path().join("to");
        super::symlink(std::path::absolute(folder)?, &link)?;
        Ok(Self { path: link.join(name), _link: Some(holder) })
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::net::{UnixListener, UnixStream};

    use super::*;

    #[test]
    fn a_socket_in_a_folder_with_a_long_path_is_reached_by_a_link() {
        let above = tempfile::tempdir().unwrap();
        let folder = above.path().join("Application Support ".repeat(6));
        fs::create_dir(&folder).unwrap();
        assert!(UnixListener::bind(folder.join("a.sock")).is_err());
        let address = || Address::by_link(&folder, "a.sock").unwrap();
        let _listener = UnixListener::bind(&address().path).unwrap();
        UnixStream::connect(&address().path).unwrap();
        let used = address().path;
        assert!(folder.join("a.sock").exists() && !used.exists());
    }
}
