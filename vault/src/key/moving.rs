//! Moves the key from one place to another.
//!
//! Each step is atomic, and the new copy is complete before an old one is removed, so a kill at any
//! point leaves a vault that opens. `vault.keyref` names a keychain entry for as long as one may
//! hold the key, so the next move cleans up after one that was interrupted.

use std::sync::Arc;

use fillgate_rules::Secret;

use super::passphrase::Wrapped;
use super::reference::Reference;
use super::{KEY_FILE, Key, KeyStore, keychain};
use crate::error::VaultError;
use crate::home::Lock;

pub enum Destination {
    File,
    Keychain,
    Passphrase(Secret),
}

impl KeyStore {
    /// `check` runs under the lock, and fails if the key does not open the vault.
    pub(crate) fn move_key(
        &self,
        destination: Destination,
        check: impl FnOnce() -> Result<(), VaultError>,
    ) -> Result<(), VaultError> {
        if self.mounted.is_some() {
            return Err(VaultError::MountedKey);
        }
        let lock = self.home.lock()?;
        // A wrong key must not replace what may be the last copy of the right one.
        check()?;
        let current = self.current_key()?;
        let is_new = current.is_none();
        let key = current.map_or_else(|| self.first_key().map(Arc::new), Ok)?;
        let mut reference = Reference::read(&self.home)?;
        match destination {
            Destination::Keychain => return to_keychain(&key, is_new, &reference, &lock),
            Destination::File => {
                lock.write(KEY_FILE, key.as_bytes())?;
                reference.passphrase = None;
            }
            Destination::Passphrase(passphrase) => {
                reference.passphrase = Some(Wrapped::new(&key, &passphrase)?);
                reference.write(&lock)?;
                lock.remove(KEY_FILE)?;
            }
        }
        if let Some(account) = reference.keychain.take() {
            keychain::remove(&account, &key)
                .map_err(|cause| VaultError::CopyRemains(cause.into()))?;
        }
        reference.write(&lock)
    }
}

fn to_keychain(
    key: &Key,
    is_new: bool,
    old: &Reference,
    lock: &Lock<'_>,
) -> Result<(), VaultError> {
    let account = match &old.keychain {
        Some(account) if !keychain::holds_other_than(account, key)? => account.clone(),
        _ => keychain::new_account(),
    };
    // A new key has no other copy, so naming its entry before that exists could lock the vault.
    if !is_new {
        Reference { keychain: Some(account.clone()), ..old.clone() }.write(lock)?;
    }
    if let Err(error) = keychain::write(&account, key) {
        old.write(lock)?;
        return Err(error);
    }
    Reference { keychain: Some(account), passphrase: None }.write(lock)?;
    lock.remove(KEY_FILE)
}
