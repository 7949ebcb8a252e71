//! A socket by which a process's descendants reach it, with no file and no variable.

use std::io;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{self, SocketAddr};

use procfs::process::Process;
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
