//! The vault on disk.

mod agents;
pub mod contents;
mod masking;
pub mod overrides;
mod passwords;
mod release;
pub mod release_log;

use std::path::{Path, PathBuf};
use std::time::Duration;

use fillgate_rules::Secret;

pub use agents::{AgentChanges, AgentList, DEFAULT_AGENT, StoredAgent};
pub use contents::Contents;
use contents::VaultFile;
pub use overrides::ManagerOverrides;
pub use release::{BoundValue, TypedCode, ValueSource, VaultItem};
pub use release_log::{BrowserRun, Releases};

use crate::error::VaultError;
use crate::home::{Home, unix};
use crate::item::{Exception, Source};
use crate::key::cipher::{self, Document};
use crate::key::{Destination, KeyPlace, KeyStore};

/// The encrypted files of a state folder, and their key. Clones share the key.
#[derive(Clone, Debug)]
pub struct Vault {
    keys: KeyStore,
}

/// A value that changes whenever a file is replaced or touched.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Revision(Option<unix::Stamp>);

impl Vault {
    pub fn new(home: Home) -> Self {
        Self { keys: KeyStore::new(home) }
    }

    /// Takes the key from this file, and from nowhere else.
    pub fn with_mounted_key(mut self, path: Option<PathBuf>) -> Self {
        self.keys.mounted = path;
        self
    }

    /// Makes a write fail once it has waited this long for another process's.
    pub fn with_lock_timeout(mut self, timeout: Duration) -> Self {
        self.keys.home = self.keys.home.with_lock_timeout(timeout);
        self
    }

    pub fn home(&self) -> &Home {
        &self.keys.home
    }

    pub fn key_place(&self) -> Result<KeyPlace, VaultError> {
        self.keys.key_place()
    }

    /// Fetches the key and keeps it for the life of the process. Nothing else waits for a keychain
    /// or a person, so a running proxy never does. `passphrase` is called only if one is needed.
    pub fn unlock<E: From<VaultError>>(
        &self,
        passphrase: impl FnOnce() -> Result<Secret, E>,
    ) -> Result<(), E> {
        self.keys.unlock(passphrase)
    }

    pub fn load(&self) -> Result<Contents, VaultError> {
        cipher::load(&self.keys).map(|VaultFile(contents)| contents)
    }

    /// Applies all of `change` or none of it.
    pub fn update<R>(
        &self,
        change: impl FnOnce(&mut Contents) -> Result<R, VaultError>,
    ) -> Result<R, VaultError> {
        cipher::update(&self.keys, |VaultFile(contents)| change(contents))
    }

    /// Stores an approved exception for an item of the vault or of a manager, without running the
    /// manager.
    pub fn allow(&self, handle: &str, exception: Exception) -> Result<(), VaultError> {
        match Source::of_item(handle) {
            Some(_) => {
                ManagerOverrides::update(self, |overrides| Ok(overrides.allow(handle, exception)?))
            }
            None => self.update(|contents| contents.allow(handle, exception)),
        }
    }

    /// The key itself stays the same, so a running proxy carries on.
    pub fn move_key(&self, destination: Destination) -> Result<(), VaultError> {
        self.keys.move_key(destination, || self.load().map(drop))
    }

    /// Costs one `stat`, so it can be called often.
    pub fn revision(&self) -> Revision {
        Revision::of(&self.home().path(VaultFile::FILE))
    }
}

impl Revision {
    pub fn of(path: &Path) -> Self {
        Self(path.metadata().ok().as_ref().map(unix::stamp))
    }

    pub fn file_bytes(self) -> u64 {
        self.0.map_or(0, |(_, length, ..)| length)
    }

    pub fn exists(self) -> bool {
        self.0.is_some()
    }
}

#[cfg(test)]
mod tests {
    use fillgate_rules::{Field, Item};
    use serde_json::json;

    use super::*;
    use crate::item::Draft;

    fn vault_with(item: serde_json::Value) -> (tempfile::TempDir, Vault, Item) {
        let folder = tempfile::tempdir().unwrap();
        let vault = Vault::new(Home::at(folder.path().join("home")));
        let item = vault.update(|contents| Ok(contents.add(Draft::from_json(item)?)?)).unwrap();
        (folder, vault, item)
    }

    fn login() -> serde_json::Value {
        json!({ "name": "shop", "origins": ["shop.example"], "password": "made up" })
    }

    #[test]
    fn an_approval_is_kept_once_and_for_that_field_alone() {
        let (_folder, vault, own) = vault_with(login());
        let managed = Item { handle: "bw:1".into(), ..own.clone() };
        for handle in [&own.handle, &managed.handle].repeat(2) {
            vault.allow(handle, Exception::Direct(Field::Otp)).unwrap();
            vault.allow(handle, Exception::Member("/json params[0] of login".into())).unwrap();
        }
        let own = vault.load().unwrap().find("shop").unwrap();
        for item in [own, ManagerOverrides::load(&vault).unwrap().applied_to(&managed)] {
            assert_eq!((item.sealed, &item.direct[..]), (None, &[Field::Otp][..]));
            assert_eq!(item.sealed_members, ["/json params[0] of login"]);
            let sealed = Field::ALL.into_iter().filter(|field| item.is_sealed(*field, true));
            assert_eq!(sealed.collect::<Vec<_>>(), [Field::Password, Field::NewPassword]);
            assert!(!item.is_sealed(Field::Password, false));
        }
    }

    #[test]
    fn an_approval_that_cannot_be_kept_is_an_error_and_writes_nothing() {
        let address =
            json!({ "kind": "address", "name": "a", "origins": ["a.test"], "line1": "1" });
        let (_folder, vault, item) = vault_with(address);
        let before = vault.revision();
        let error = |handle, exception| vault.allow(handle, exception).unwrap_err().to_string();
        let password = || Exception::Direct(Field::Password);
        assert!(error("vault_000000000000", password()).starts_with("no item"));
        assert_eq!(error(&item.handle, password()), "only a login or a secret can be sealed");
        assert!(error("op:1", Exception::Direct(Field::Cvc)).contains("password and otp"));
        assert!(error("op:1", Exception::Member("/a b\n".into())).contains("control"));
        assert_eq!(vault.revision(), before);
        assert!(!ManagerOverrides::revision(vault.home()).exists());
    }
}
