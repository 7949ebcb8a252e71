//! stderr, which a proxy writes through an [`Outlet`]. Other commands simply wait for its reader.

use std::io::{self, Write};
use std::sync::OnceLock;

use super::outlet::Outlet;
use super::{logging, unix};

const MAX_QUEUED_BYTES: usize = 1 << 20;

static OUTLET: OnceLock<Outlet> = OnceLock::new();

/// Each write is one whole line, which may be lost if the reader has stopped.
pub struct Stderr;

/// From now on, a stopped terminal or an unread pipe does not hold up the process.
pub fn stop_blocking() -> io::Result<()> {
    let outlet = Outlet::open(unix::as_file(io::stderr())?, MAX_QUEUED_BYTES, logging::loss_note)?;
    OUTLET.get_or_init(|| outlet);
    Ok(())
}

/// Succeeds only once the line is out.
pub fn write_confirmed(line: String) -> io::Result<()> {
    match OUTLET.get() {
        Some(outlet) => outlet.send_confirmed(line.into_bytes()),
        None => io::stderr().write_all(line.as_bytes()),
    }
}

pub fn is_behind() -> bool {
    OUTLET.get().is_some_and(|outlet| !outlet.is_idle())
}

/// Gives the reader a limited time to take what is queued.
pub fn flush() {
    OUTLET.get().map(Outlet::flush);
}

impl Write for Stderr {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        match OUTLET.get() {
            Some(outlet) => outlet.send(line.to_vec()),
            None => io::stderr().write_all(line)?,
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
