//! The owner-only socket of a running proxy, by which other `fillgate` commands reach it.

mod channel;
pub mod enclosing;
mod listener;
mod proxies;

use std::io;

use fillgate_vault::Home;

pub use channel::{Channel, Disconnected, Hello, Update};
pub use listener::ControlSocket;
pub use proxies::Proxies;

use crate::os::unix::SocketFolder;

const FOLDER: &str = "run";

fn socket_folder(home: &Home) -> io::Result<SocketFolder> {
    SocketFolder::open(home.runtime().map_err(io::Error::other)?.path(FOLDER))
}
