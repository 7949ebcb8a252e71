//! The file `vault.keyref`, which says how to get a key that is not in `vault.key`.

use serde::{Deserialize, Serialize};

use super::cipher;
use super::passphrase::Wrapped;
use crate::error::VaultError;
use crate::home::{Home, Lock};

/// The contents of `vault.keyref`. Both members are set only in the middle of a move.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Reference {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub passphrase: Option<Wrapped>,
    /// The keychain's entry has this account name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub keychain: Option<String>,
}

impl Reference {
    pub const FILE: &str = "vault.keyref";
    const VERSION: u32 = 1;

    pub fn read(home: &Home) -> Result<Self, VaultError> {
        let Some(json) = home.read(Self::FILE)? else { return Ok(Self::default()) };
        cipher::from_json(&json, Self::VERSION, home.path(Self::FILE))
    }

    pub fn write(&self, lock: &Lock<'_>) -> Result<(), VaultError> {
        match self {
            Self { passphrase: None, keychain: None } => lock.remove(Self::FILE),
            _ => lock.write(Self::FILE, &cipher::to_json(self, Self::VERSION)),
        }
    }
}
