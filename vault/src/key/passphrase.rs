//! The key, encrypted under a second key that Argon2id derives from a passphrase.

use argon2::{Algorithm, Argon2, Params, Version};
use data_encoding::BASE64URL;
use fillgate_rules::Secret;
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use super::Key;
use super::reference::Reference;
use crate::error::{Invalid, VaultError};
use crate::home::Home;

const MIN_CHARS: usize = 8;
const MAX_BYTES: usize = 1024;

/// The second recommendation of RFC 9106, section 4.
const COST: Cost = Cost { memory_kib: 64 << 10, passes: 3, lanes: 4 };
/// A damaged file must not take all memory, or hours.
const MAX_COST: Cost = Cost { memory_kib: 2 << 20, passes: 64, lanes: 64 };

#[derive(Clone, Serialize, Deserialize)]
pub struct Wrapped {
    argon2id: Cost,
    salt: String,
    /// The wrapped key is a Fernet token.
    key: String,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Cost {
    memory_kib: u32,
    passes: u32,
    lanes: u32,
}

pub fn check_passphrase(passphrase: &Secret) -> Result<(), Invalid> {
    let text = passphrase.expose();
    if text.chars().count() < MIN_CHARS || text.len() > MAX_BYTES || text.contains(['\r', '\n']) {
        return Err(Invalid::new(format!(
            "a passphrase is one line of at least {MIN_CHARS} characters and at most {MAX_BYTES} bytes"
        )));
    }
    Ok(())
}

impl Wrapped {
    pub(super) fn new(key: &Key, passphrase: &Secret) -> Result<Self, Invalid> {
        check_passphrase(passphrase)?;
        let salt = hex::encode(rand::random::<[u8; 16]>());
        let outer = derive(passphrase, &salt, COST)
            .ok_or_else(|| Invalid::new("there is not enough memory for Argon2id"))?;
        Ok(Self { argon2id: COST, salt, key: outer.encrypt(key.as_bytes()) })
    }

    pub(super) fn open(&self, passphrase: &Secret, home: &Home) -> Result<Key, VaultError> {
        let damaged = || VaultError::Damaged(home.path(Reference::FILE));
        let outer = derive(passphrase, &self.salt, self.argon2id).ok_or_else(damaged)?;
        let text = outer.decrypt(self.key.as_bytes()).ok_or(VaultError::WrongPassphrase)?;
        Key::parse(&text).ok_or_else(damaged)
    }
}

fn derive(passphrase: &Secret, salt: &str, cost: Cost) -> Option<Key> {
    let Cost { memory_kib, passes, lanes } = cost;
    if memory_kib > MAX_COST.memory_kib || passes > MAX_COST.passes || lanes > MAX_COST.lanes {
        return None;
    }
    let params = Params::new(memory_kib, passes, lanes, None).ok()?;
    let mut bytes = Zeroizing::new([0; 32]);
    Argon2::new(Algorithm::Argon2id, Version::V0x13, params)
        .hash_password_into(passphrase.expose().as_bytes(), &hex::decode(salt).ok()?, &mut *bytes)
        .ok()?;
    Key::parse(Zeroizing::new(BASE64URL.encode(&*bytes)).as_bytes())
}
