//! New names for a trace's resources. Playwright names each by the SHA-1 of its content, against
//! which a reader could test guesses at what was masked.

use std::io::{self, Read, Write};

use aho_corasick::AhoCorasick;
use anyhow::Result;
use sha1::{Digest, Sha1};

use super::Writer;

const HASH_LEN: usize = 40;

pub struct Renames {
    old: AhoCorasick,
    new: Vec<String>,
}

/// A writer that replaces the old hashes with the new ones.
pub struct Renaming<'a> {
    renames: &'a Renames,
    output: Writer<'a>,
    /// The end of the text so far is held back, since a hash may have begun there.
    held: Vec<u8>,
}

/// A reader or writer that hashes all that passes through it.
pub struct Hashing<T>(T, Sha1);

/// Returns the stem of a path's file name, if it looks like a hash.
pub fn hash_in(path: &str) -> Option<&str> {
    let stem = path.rsplit('/').next()?.split('.').next()?;
    (stem.len() == HASH_LEN && stem.bytes().all(|byte| byte.is_ascii_hexdigit())).then_some(stem)
}

impl Renames {
    /// Takes pairs of an old hash and its new one. Returns `None` if there is no pair.
    pub fn new(pairs: Vec<(String, String)>) -> Result<Option<Self>> {
        let (old, new): (Vec<_>, Vec<_>) = pairs.into_iter().unzip();
        Ok(if old.is_empty() { None } else { Some(Self { old: AhoCorasick::new(old)?, new }) })
    }

    pub fn applied_to<'a>(&'a self, output: Writer<'a>) -> Renaming<'a> {
        Renaming { renames: self, output, held: Vec::new() }
    }
}

impl Renaming<'_> {
    pub fn finish(self) -> io::Result<()> {
        self.output.write_all(&self.held)
    }
}

impl Write for Renaming<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.held.extend_from_slice(bytes);
        let mut text = self.renames.old.replace_all_bytes(&self.held, &self.renames.new);
        self.held = text.split_off(text.len().saturating_sub(HASH_LEN - 1));
        self.output.write_all(&text)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.output.flush()
    }
}

impl<T> Hashing<T> {
    pub fn new(inner: T) -> Self {
        Self(inner, Sha1::new())
    }

    pub fn hash(self) -> String {
        hex::encode(self.1.finalize())
    }
}

impl<R: Read> Read for Hashing<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&len| self.1.update(&buffer[..len]))
    }
}

impl<W: Write> Write for Hashing<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes).inspect(|&len| self.1.update(&bytes[..len]))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hash_is_replaced_however_the_text_is_cut() -> Result<()> {
        let (old, new) = ("ab".repeat(20), "01".repeat(20));
        let text = |hash: &str| format!("{hash} \"resources/{hash}.dat\" {hash}").into_bytes();
        let renames = Renames::new(vec![(old.clone(), new.clone())])?.expect("there is a pair");
        for size in 1..100 {
            let mut output = Vec::new();
            let mut renaming = renames.applied_to(&mut output);
            text(&old).chunks(size).try_for_each(|piece| renaming.write_all(piece))?;
            renaming.finish()?;
            assert_eq!(output, text(&new));
        }
        Ok(())
    }
}
