//! The vault's key, and the places where it can be kept.
//!
//! The first of these that is there is the one in use: a mounted file, `vault.key`, the
//! passphrase in `vault.keyref`, the keychain entry that `vault.keyref` names.

pub mod cipher;
mod keychain;
mod moving;
mod passphrase;
mod reference;

use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fernet::Fernet;
use fillgate_rules::Secret;
use parking_lot::Mutex;
use zeroize::Zeroizing;

pub use moving::Destination;
pub use passphrase::check_passphrase;
use reference::Reference;

use crate::error::VaultError;
use crate::home::{Home, Lock};

pub(crate) const VAULT_FILE: &str = "vault.enc";
const KEY_FILE: &str = "vault.key";
const MAX_SECRET_BYTES: usize = 4096;

/// Fernet refuses a token dated after "now", so a clock that was set back would lock the vault.
const END_OF_TIME: u64 = u64::MAX / 2;

pub(crate) struct Key {
    text: Secret,
    fernet: Fernet,
}

/// Access to one state folder's key. Clones share the key once it has been fetched.
#[derive(Clone)]
pub(crate) struct KeyStore {
    pub home: Home,
    pub mounted: Option<PathBuf>,
    cached: Arc<Mutex<Option<Arc<Key>>>>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum KeyPlace {
    /// There is no key yet, and the first write makes one.
    Nowhere,
    Mounted(PathBuf),
    File(PathBuf),
    Passphrase,
    Keychain,
}

impl Key {
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let text = str::from_utf8(bytes).ok()?.trim();
        Some(Self { fernet: Fernet::new(text)?, text: Secret::new(text) })
    }

    fn generate() -> Self {
        let text = Zeroizing::new(Fernet::generate_key());
        Self::parse(text.as_bytes()).expect("a generated key is valid")
    }

    pub fn encrypt(&self, plain: &[u8]) -> String {
        self.fernet.encrypt(plain)
    }

    pub fn decrypt(&self, token: &[u8]) -> Option<Zeroizing<Vec<u8>>> {
        let token = str::from_utf8(token).ok()?.trim();
        self.fernet.decrypt_at_time(token, None, END_OF_TIME).ok().map(Zeroizing::new)
    }

    fn as_bytes(&self) -> &[u8] {
        self.text.expose().as_bytes()
    }
}

impl fmt::Debug for KeyStore {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("KeyStore").field("home", &self.home).finish_non_exhaustive()
    }
}

impl KeyStore {
    pub fn new(home: Home) -> Self {
        Self { home, mounted: None, cached: Arc::default() }
    }

    pub fn key_place(&self) -> Result<KeyPlace, VaultError> {
        if let Some(path) = &self.mounted {
            return Ok(KeyPlace::Mounted(path.clone()));
        }
        if self.home.path(KEY_FILE).exists() {
            return Ok(KeyPlace::File(self.home.path(KEY_FILE)));
        }
        Ok(match Reference::read(&self.home)? {
            Reference { passphrase: Some(_), .. } => KeyPlace::Passphrase,
            Reference { keychain: Some(_), .. } => KeyPlace::Keychain,
            _ => KeyPlace::Nowhere,
        })
    }

    pub fn unlock<E: From<VaultError>>(
        &self,
        passphrase: impl FnOnce() -> Result<Secret, E>,
    ) -> Result<(), E> {
        match self.current_key() {
            Err(VaultError::Locked) => {}
            found => return Ok(found.map(drop)?),
        }
        self.keep(match Reference::read(&self.home)? {
            Reference { passphrase: Some(wrapped), .. } => {
                wrapped.open(&passphrase()?, &self.home)?
            }
            Reference { keychain: Some(account), .. } => keychain::read(&account)?,
            _ => return Err(self.missing_key().into()),
        });
        Ok(())
    }

    fn key_for_reading(&self) -> Result<Arc<Key>, VaultError> {
        self.current_key()?.ok_or_else(|| self.missing_key())
    }

    fn key_for_writing(&self, lock: &Lock<'_>) -> Result<Arc<Key>, VaultError> {
        if let Some(key) = self.current_key()? {
            return Ok(key);
        }
        let key = self.first_key()?;
        lock.write(KEY_FILE, key.as_bytes())?;
        Ok(self.keep(key))
    }

    /// `vault.key` is read afresh, so that a restored backup counts at once. The key is also
    /// cached, in case another process moves it.
    fn current_key(&self) -> Result<Option<Arc<Key>>, VaultError> {
        let keep = |bytes: &[u8], path: PathBuf| {
            Ok(Some(self.keep(Key::parse(bytes).ok_or(VaultError::BadKey(path))?)))
        };
        let cached = self.cached.lock().clone();
        if let Some(path) = &self.mounted {
            // A file may be replaced along with the vault, but a pipe can be read only once.
            return if cached.is_some() && !path.is_file() {
                Ok(cached)
            } else {
                keep(&read_secret_file(path)?, path.clone())
            };
        }
        if let Some(bytes) = self.home.read(KEY_FILE)? {
            return keep(&bytes, self.home.path(KEY_FILE));
        }
        if !self.home.path(Reference::FILE).exists() {
            return Ok(None);
        }
        cached.map(Some).ok_or(VaultError::Locked)
    }

    fn keep(&self, key: Key) -> Arc<Key> {
        self.cached.lock().insert(Arc::new(key)).clone()
    }

    /// Generates a key unless a vault exists, whose own key may only be mislaid.
    fn first_key(&self) -> Result<Key, VaultError> {
        if self.home.path(VAULT_FILE).exists() {
            Err(self.missing_key())
        } else {
            Ok(Key::generate())
        }
    }

    fn missing_key(&self) -> VaultError {
        VaultError::MissingKey(self.home.path(KEY_FILE))
    }
}

/// Reads a mounted key or passphrase. Its mode is not checked: container runtimes mount secrets
/// readable by all inside the container.
pub fn read_secret_file(path: &Path) -> Result<Zeroizing<Vec<u8>>, VaultError> {
    File::open(path)
        .and_then(read_secret)
        .map_err(|cause| VaultError::Io { path: path.into(), cause })
}

/// The buffer never grows, so it leaves no unwiped copy. What is cut off at its end was too long
/// to be a key or a passphrase.
pub fn read_secret(input: impl Read) -> io::Result<Zeroizing<Vec<u8>>> {
    let mut bytes = Zeroizing::new(Vec::with_capacity(MAX_SECRET_BYTES));
    input.take(MAX_SECRET_BYTES as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}
