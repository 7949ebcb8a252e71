//! Small files that an operator provides: tokens, headers, certificates. Their modes are not
//! checked, since container runtimes choose them.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use zeroize::Zeroizing;

const MAX_BYTES: usize = 1 << 20;

/// Reads a file as text, without its byte order mark.
pub fn text(path: &Path) -> Result<Zeroizing<String>> {
    let context = || format!("can't read {}", path.display());
    // The file is read more than once, and a second read of a pipe would block.
    let found = path.metadata().with_context(context)?;
    ensure!(found.is_file(), "{} is not a regular file", path.display());
    let mut bytes = Zeroizing::new(Vec::new());
    File::open(path)
        .and_then(|file| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes))
        .with_context(context)?;
    ensure!(bytes.len() <= MAX_BYTES, "{} is over {} MiB", path.display(), MAX_BYTES >> 20);
    Ok(Zeroizing::new(encoding_rs::UTF_8.decode(&bytes).0.into_owned()))
}

/// Returns each line's number and trimmed text, skipping blank lines and `#` comments.
pub fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    (1..).zip(text.lines().map(str::trim)).filter(|(_, it)| !it.is_empty() && !it.starts_with('#'))
}

pub fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let all = CertificateDer::pem_slice_iter(text(path)?.as_bytes()).collect::<Result<Vec<_>, _>>();
    let all = all.ok().filter(|all| !all.is_empty());
    all.with_context(|| format!("{} holds no PEM certificate, or a damaged one", path.display()))
}
