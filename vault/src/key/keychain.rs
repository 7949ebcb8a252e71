//! The key in the OS keychain: the Secret Service on Linux, the Keychain on macOS.

use keyring::{Entry, Error};
use zeroize::Zeroizing;

use super::Key;
use crate::error::VaultError;

const SERVICE: &str = "fillgate";

pub fn new_account() -> String {
    format!("vault-{}", hex::encode(rand::random::<[u8; 8]>()))
}

pub(super) fn read(account: &str) -> Result<Key, VaultError> {
    let bytes = Zeroizing::new(entry(account)?.get_secret().map_err(|error| failure(&error))?);
    Key::parse(&bytes).ok_or_else(|| VaultError::Keychain("its entry does not hold a key".into()))
}

/// Reads the entry back, because the caller goes on to remove the only other copy.
pub(super) fn write(account: &str, key: &Key) -> Result<(), VaultError> {
    entry(account)?.set_password(key.text.expose()).map_err(|error| failure(&error))?;
    match read(account)?.text == key.text {
        true => Ok(()),
        false => Err(VaultError::Keychain("it did not keep the key as written".into())),
    }
}

/// Returns whether the entry holds another vault's key, of which it may be the last copy.
pub(super) fn holds_other_than(account: &str, key: &Key) -> Result<bool, VaultError> {
    match entry(account)?.get_secret().map(Zeroizing::new) {
        Ok(bytes) => Ok(Key::parse(&bytes).is_some_and(|stored| stored.text != key.text)),
        Err(Error::NoEntry) => Ok(false),
        Err(error) => Err(failure(&error)),
    }
}

pub(super) fn remove(account: &str, key: &Key) -> Result<(), VaultError> {
    if holds_other_than(account, key)? {
        return Ok(());
    }
    match entry(account)?.delete_credential() {
        Ok(()) | Err(Error::NoEntry) => Ok(()),
        Err(error) => Err(failure(&error)),
    }
}

fn entry(account: &str) -> Result<Entry, VaultError> {
    Entry::store_status().as_ref().map_err(failure)?;
    Entry::new(SERVICE, account).map_err(|error| failure(&error))
}

fn failure(error: &Error) -> VaultError {
    VaultError::Keychain(match error {
        Error::NoEntry => "it has no entry for this vault's key".into(),
        Error::PlatformFailure(cause) | Error::NoStorageAccess(cause) => {
            format!("it is not running, or is locked ({cause})")
        }
        // The other errors can carry the entry's bytes.
        _ => "its entry can't be used".into(),
    })
}
