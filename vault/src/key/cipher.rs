//! Encrypted files: one Fernet token around a JSON document that has a `version`.

use std::path::PathBuf;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use super::KeyStore;
use crate::error::VaultError;
use crate::home::Home;

pub(crate) trait Document: Serialize + DeserializeOwned + Default {
    const FILE: &'static str;
    const VERSION: u32;

    /// Returns the folder that holds the file. The key is always `home`'s.
    fn place(home: &Home) -> Result<Home, VaultError> {
        Ok(home.clone())
    }

    /// Reads a file of an older version. By default, the parts that it lacks get their default
    /// values.
    fn upgrade(json: &[u8], _version: u32) -> serde_json::Result<Self> {
        serde_json::from_slice(json)
    }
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

/// An absent file is an empty document. Any other failure is an error, so that a write never
/// starts from nothing while the old file is still there.
pub(crate) fn load<T: Document>(keys: &KeyStore) -> Result<T, VaultError> {
    let place = T::place(&keys.home)?;
    let Some(token) = place.read(T::FILE)? else { return Ok(T::default()) };
    let path = place.path(T::FILE);
    let Some(json) = keys.key_for_reading()?.decrypt(&token) else {
        return Err(VaultError::Undecryptable(path));
    };
    parse(&json, T::VERSION, path, |version| match version < T::VERSION {
        true => T::upgrade(&json, version),
        false => serde_json::from_slice(&json),
    })
}

/// Loads, changes and saves a document under the lock. Nothing is written if `change` fails.
pub(crate) fn update<T: Document, R>(
    keys: &KeyStore,
    change: impl FnOnce(&mut T) -> Result<R, VaultError>,
) -> Result<R, VaultError> {
    let place = T::place(&keys.home)?;
    let lock = place.lock()?;
    let mut document = load(keys)?;
    let outcome = change(&mut document)?;
    let key = match place.path("") == keys.home.path("") {
        true => keys.key_for_writing(&lock)?,
        false => keys.key_for_reading()?,
    };
    let token = key.encrypt(&to_json(&document, T::VERSION));
    lock.write(T::FILE, token.as_bytes())?;
    Ok(outcome)
}

pub(crate) fn from_json<T: DeserializeOwned>(
    json: &[u8],
    newest: u32,
    path: PathBuf,
) -> Result<T, VaultError> {
    parse(json, newest, path, |_| serde_json::from_slice(json))
}

fn parse<T>(
    json: &[u8],
    newest: u32,
    path: PathBuf,
    read: impl FnOnce(u32) -> serde_json::Result<T>,
) -> Result<T, VaultError> {
    // serde's errors quote values, so they are dropped.
    match serde_json::from_slice(json) {
        Ok(Version { version }) if version > newest => {
            Err(VaultError::NewerFormat { path, version })
        }
        Ok(Version { version }) => read(version).map_err(|_| VaultError::Damaged(path)),
        Err(_) => Err(VaultError::Damaged(path)),
    }
}

pub(crate) fn to_json<T: Serialize>(document: &T, version: u32) -> Zeroizing<Vec<u8>> {
    serde_json::to_vec(&Versioned { version, document })
        .map(Zeroizing::new)
        .expect("a document has only string keys")
}
