//! The limits on what all the archives of one input may unpack to.

use std::cell::Cell;
use std::io::{self, Read};

use anyhow::{Result, ensure};

/// A `.tar.gz` is two deep.
pub const MAX_DEPTH: usize = 8;
const MAX_FILES: u64 = 1_000_000;
const MAX_UNPACKED: u64 = 64 << 30;
const TOO_BIG: &str = "the input unpacks to over 64 GiB";

pub struct Budget {
    files: Cell<u64>,
    bytes: Cell<u64>,
}

/// A reader that fails once it has read more bytes than `left` allows.
pub struct Limited<'a, R> {
    pub input: R,
    pub left: &'a Cell<u64>,
    pub error_message: &'static str,
}

impl Default for Budget {
    fn default() -> Self {
        Self { files: MAX_FILES.into(), bytes: MAX_UNPACKED.into() }
    }
}

impl Budget {
    pub fn take_files(&self, count: u64) -> Result<()> {
        ensure!(count <= self.files.get(), "the input has over {MAX_FILES} files");
        self.files.set(self.files.get() - count);
        Ok(())
    }

    /// Fails early if a size that an archive declares would exceed the budget.
    pub fn expect(&self, bytes: u64) -> Result<()> {
        ensure!(bytes <= self.bytes.get(), TOO_BIG);
        Ok(())
    }

    pub fn unpacking<R>(&self, input: R) -> Limited<'_, R> {
        Limited { input, left: &self.bytes, error_message: TOO_BIG }
    }
}

impl<R: Read> Read for Limited<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.input.read(buffer)?;
        let left = self.left.get().checked_sub(len as u64);
        self.left.set(left.ok_or_else(|| io::Error::other(self.error_message))?);
        Ok(len)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_readers_share_one_budget() {
        let budget = Budget { files: 3.into(), bytes: 10.into() };
        let read = |len| io::copy(&mut budget.unpacking(io::repeat(0).take(len)), &mut io::sink());
        assert!(read(6).is_ok() && read(4).is_ok());
        assert_eq!(read(1).map_err(|error| error.to_string()), Err(TOO_BIG.to_owned()));
        assert!(budget.take_files(3).is_ok() && budget.take_files(1).is_err());
    }
}
