//! Tells a process's descendants from other processes, at an abstract socket or a TCP port.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::io;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{self, SocketAddr};

use procfs::process::{FDTarget, Process};
use tokio::net::{UnixListener, UnixStream};

pub struct Listener(UnixListener);

impl Listener {
    pub fn bind() -> io::Result<Self> {
        let listener = net::UnixListener::bind_addr(&address(std::process::id() as i32)?)?;
        listener.set_nonblocking(true)?;
        UnixListener::from_std(listener).map(Self)
    }

    /// Anyone can connect to an abstract socket, so a caller that is no descendant is dropped.
    pub async fn accept(&self) -> io::Result<UnixStream> {
        loop {
            let (stream, _) = self.0.accept().await?;
            let own = std::process::id() as i32;
            if peer(&stream).is_some_and(|caller| ancestors(caller).any(|id| id == own)) {
                return Ok(stream);
            }
        }
    }
}

/// Connects to the nearest ancestor that listens.
pub fn connect() -> Option<UnixStream> {
    ancestors(std::process::id() as i32).find_map(|id| {
        let stream = net::UnixStream::connect_addr(&address(id).ok()?).ok()?;
        stream.set_nonblocking(true).ok()?;
        // Anyone can take an abstract name too.
        UnixStream::from_std(stream).ok().filter(|stream| peer(stream) == Some(id))
    })
}

/// Returns whether the TCP connection from `peer` to `port` belongs to `root` or a descendant. A
/// daemon has left its ancestors, and counts if it has inherited the variable `mark`.
pub fn has_connection(
    root: u32,
    mark: (&str, &str),
    peer: std::net::SocketAddr,
    port: u16,
) -> bool {
    let sockets = [procfs::net::tcp(), procfs::net::tcp6()].into_iter().flatten().flatten();
    let mut own = sockets.filter(|socket| {
        let local = socket.local_address;
        (local.ip().to_canonical(), local.port()) == (peer.ip(), peer.port())
            && socket.remote_address.port() == port
    });
    let Some(socket) = own.find(|it| it.inode != 0).map(|it| FDTarget::Socket(it.inode)) else {
        return false;
    };
    let is_family = |process: &Process| {
        let has_mark = |all: HashMap<OsString, OsString>| {
            all.get(OsStr::new(mark.0)).is_some_and(|value| value == mark.1)
        };
        [process.pid].into_iter().chain(ancestors(process.pid)).any(|id| id == root as i32)
            || process.environ().is_ok_and(has_mark)
    };
    let mut family =
        procfs::process::all_processes().into_iter().flatten().flatten().filter(is_family);
    family.any(|process| process.fd().into_iter().flatten().flatten().any(|it| it.target == socket))
}

fn address(process: i32) -> io::Result<SocketAddr> {
    SocketAddr::from_abstract_name(format!("fillgate-run-{process}"))
}

fn peer(stream: &UnixStream) -> Option<i32> {
    stream.peer_cred().ok()?.pid()
}

fn ancestors(process: i32) -> impl Iterator<Item = i32> {
    let parent = |id: &i32| Some(Process::new(*id).ok()?.stat().ok()?.ppid).filter(|id| *id > 0);
    std::iter::successors(parent(&process), parent)
}
