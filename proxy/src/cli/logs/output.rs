//! The destination of a scrubbed log.

use std::fs::{self, File};
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::os::unix;

pub enum Output {
    Discarded(io::Sink),
    Direct(File),
    /// A private file replaces the path once it is complete, so the path may be the input's.
    Replacing(NamedTempFile, PathBuf),
}

impl Output {
    /// Opens stdout without the line buffering of `io::Stdout`.
    pub fn stdout() -> io::Result<Self> {
        unix::as_file(io::stdout()).map(Self::Direct)
    }

    pub fn at(path: &Path) -> io::Result<Self> {
        if fs::metadata(path).is_ok_and(|found| !found.is_file()) {
            return File::options().write(true).open(path).map(Self::Direct);
        }
        let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let temporary =
            NamedTempFile::with_prefix_in(".fillgate-", path.parent().unwrap_or(&path))?;
        Ok(Self::Replacing(temporary, path))
    }

    pub fn is_terminal(&self) -> bool {
        matches!(self, Self::Direct(file) if file.is_terminal())
    }

    pub fn writer(&mut self) -> &mut (dyn Write + Send) {
        match self {
            Self::Discarded(sink) => sink,
            Self::Direct(file) => file,
            Self::Replacing(temporary, _) => temporary,
        }
    }

    pub fn finish(self) -> io::Result<()> {
        if let Self::Replacing(temporary, path) = self {
            // The file that is replaced may be the only copy of the log.
            if path.exists() {
                temporary.as_file().sync_all()?;
            }
            temporary.persist(path)?;
        }
        Ok(())
    }
}
