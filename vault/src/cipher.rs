//! Encrypted files: one Fernet token around a JSON document that has a `version`.

use fernet::Fernet;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use crate::home::Lock;
use crate::{Home, VaultError};

const KEY_FILE: &str = "vault.key";

/// Fernet refuses a token dated after "now", which a clock set back would make of the vault.
const END_OF_TIME: u64 = u64::MAX / 2;

pub(crate) trait Document: Serialize + DeserializeOwned + Default {
    const FILE: &'static str;
    const VERSION: u32;
}

#[derive(Serialize)]
struct Versioned<'a, T> {
    version: u32,
    #[serde(flatten)]
    document: &'a T,
}

#[derive(Deserialize)]
struct Version {
    version: u32,
}

/// An absent file is an empty document. Any other trouble is an error, so that a write never
/// starts from nothing while the old file is still there.
pub(crate) fn load<T: Document>(home: &Home) -> Result<T, VaultError> {
    let Some(token) = home.read(T::FILE)? else { return Ok(T::default()) };
    let key = read_key(home)?.ok_or_else(|| VaultError::MissingKey(home.path(KEY_FILE)))?;
    let path = home.path(T::FILE);
    let plain = key
        .decrypt_at_time(String::from_utf8_lossy(&token).trim(), None, END_OF_TIME)
        .map(Zeroizing::new)
        .map_err(|_| VaultError::Undecryptable(path.clone()))?;
    // serde's errors quote values, so they are dropped.
    match serde_json::from_slice(&plain) {
        Ok(Version { version }) if version > T::VERSION => {
            Err(VaultError::NewerFormat { path, version })
        }
        Ok(_) => serde_json::from_slice(&plain).map_err(|_| VaultError::Damaged(path)),
        Err(_) => Err(VaultError::Damaged(path)),
    }
}

/// Loads, changes and saves a document under the lock. Nothing is written if `change` fails.
pub(crate) fn update<T: Document, R>(
    home: &Home,
    change: impl FnOnce(&mut T) -> Result<R, VaultError>,
) -> Result<R, VaultError> {
    let lock = home.lock()?;
    let mut document = load(home)?;
    let outcome = change(&mut document)?;
    let plain = serde_json::to_vec(&Versioned { version: T::VERSION, document: &document })
        .map(Zeroizing::new)
        .expect("a document has only string keys");
    lock.write(T::FILE, key_for_writing(home, &lock)?.encrypt(&plain).as_bytes())?;
    Ok(outcome)
}

fn read_key(home: &Home) -> Result<Option<Fernet>, VaultError> {
    let Some(text) = home.read(KEY_FILE)? else { return Ok(None) };
    let key = str::from_utf8(&text).ok().and_then(|text| Fernet::new(text.trim()));
    key.map(Some).ok_or_else(|| VaultError::BadKey(home.path(KEY_FILE)))
}

fn key_for_writing(home: &Home, lock: &Lock<'_>) -> Result<Fernet, VaultError> {
    if let Some(key) = read_key(home)? {
        return Ok(key);
    }
    if home.path(crate::Contents::FILE).exists() {
        return Err(VaultError::MissingKey(home.path(KEY_FILE)));
    }
    let text = Zeroizing::new(Fernet::generate_key());
    lock.write(KEY_FILE, text.as_bytes())?;
    Ok(Fernet::new(&text).expect("a generated key is valid"))
}
