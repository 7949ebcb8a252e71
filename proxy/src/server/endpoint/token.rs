//! The secret in the endpoint's URL. It is kept in a file, so the URL outlives a restart, and a
//! change to the file rotates it without a restart.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use fillgate_rules::Secret;
use fillgate_rules::guard::admission::Token;
use fillgate_vault::{Home, Revision, VaultError};
use parking_lot::Mutex;

use crate::os::mounted;

const FILE: &str = "token";

/// The tokens that are admitted. There is at least one.
pub struct Tokens {
    path: PathBuf,
    /// The file is the operator's, and not the state folder's.
    pub is_given: bool,
    /// The tokens are `None` while the file is bad.
    known: Mutex<(Revision, Option<Arc<[Token]>>)>,
}

impl Tokens {
    /// Returns a new token that is in no file.
    pub fn for_one_run() -> Self {
        let (path, token) = (PathBuf::new(), Token::from_random(rand::random()));
        Self {
            known: Mutex::new((Revision::of(&path), Some([token].into()))),
            path,
            is_given: false,
        }
    }

    pub fn load(home: &Home, given: Option<PathBuf>) -> Result<Self> {
        let is_given = given.is_some();
        let unsaved = if is_given { None } else { provide(home)? };
        let path = given.unwrap_or_else(|| home.path(FILE));
        let revision = Revision::of(&path);
        let all = unsaved.map_or_else(|| read(&path), |token| Ok([token].into()))?;
        Ok(Self { path, is_given, known: Mutex::new((revision, Some(all))) })
    }

    /// Returns how many tokens the file holds. It never creates a token.
    pub fn count(home: &Home, given: Option<&Path>) -> Result<usize> {
        match given {
            None if home.read(FILE)?.is_none() => Ok(0),
            _ => Ok(read(given.unwrap_or(&home.path(FILE)))?.len()),
        }
    }

    /// Returns the current tokens. A bad file admits nobody, so that a mistake in it never leaves a
    /// revoked token working.
    pub fn current(&self) -> Option<Arc<[Token]>> {
        let (revision, all) = &mut *self.known.lock();
        let now = Revision::of(&self.path);
        // Deleting the state folder's token asks for a new one at the next start.
        let has_changed = std::mem::replace(revision, now) != now;
        if has_changed && (self.is_given || now.exists()) {
            *all = read(&self.path)
                .inspect(|all| {
                    tracing::info!("the token file has changed, and holds {}", all.len())
                })
                .inspect_err(|error| tracing::error!("no new client is admitted: {error:#}"))
                .ok();
        } else if all.is_none() {
            // The fault may have been ours, such as a lack of descriptors.
            *all = read(&self.path).ok();
        }
        all.clone()
    }
}

fn read(path: &Path) -> Result<Arc<[Token]>> {
    let text = mounted::text(path)?;
    let mut all = Vec::new();
    for (number, line) in mounted::lines(&text) {
        all.push(Token::parse(line).with_context(|| {
            format!(
                "{}, line {number}: a token is {} or more letters, digits, - and _; \
                 `openssl rand -hex 24` makes one",
                path.display(),
                Token::MIN_LENGTH
            )
        })?);
    }
    ensure!(!all.is_empty(), "{} holds no token", path.display());
    Ok(all.into())
}

/// Creates a token if the state folder has none. Returns the token if it could not be saved.
fn provide(home: &Home) -> Result<Option<Token>, VaultError> {
    if home.read(FILE)?.is_some() {
        return Ok(None);
    }
    let token = Token::from_random(rand::random());
    match save_first(home, &token.to_secret()) {
        Err(VaultError::ReadOnly) => {}
        Err(VaultError::Io { cause, .. }) if cause.kind() == ErrorKind::ReadOnlyFilesystem => {}
        saved => return saved.map(|()| None),
    }
    tracing::warn!("the state folder is read-only, so the token is for this run");
    Ok(Some(token))
}

/// Of two proxies that start at once, the first to get the lock sets the token.
fn save_first(home: &Home, token: &Secret) -> Result<(), VaultError> {
    let lock = home.lock()?;
    match home.read(FILE)? {
        None => lock.write(FILE, token.expose().as_bytes()),
        Some(_) => Ok(()),
    }
}
