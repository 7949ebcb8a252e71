//! A folder of sockets that only its owner can reach.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::PathBuf;

use fillgate_rules::Secret;
use tokio::net::{UnixListener, UnixStream};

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
        let hidden = self.address(&format!(".{name}"));
        let listener = UnixListener::bind(&hidden)?;
        fs::set_permissions(&hidden, Permissions::from_mode(0o600))?;
        fs::rename(hidden, self.address(name)).map(|()| listener)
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
        UnixStream::connect(self.address(name)).await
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

    /// Returns a short path to a socket, since a socket's address holds only about 100 bytes.
    fn address(&self, name: &str) -> PathBuf {
        match cfg!(target_os = "linux") {
            true => format!("/proc/self/fd/{}/{name}", self.handle.as_raw_fd()).into(),
            false => self.path.join(name),
        }
    }
}
