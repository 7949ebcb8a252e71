//! The secret in the endpoint's URL. It is kept in the state folder, so the URL outlives a restart.

use std::io::ErrorKind;

use anyhow::{Context, Result, ensure};
use fillgate_rules::Secret;
use fillgate_vault::{Home, VaultError};
use subtle::ConstantTimeEq;

const FILE: &str = "token";
const MIN_LENGTH: usize = 16;

pub struct Token(Secret);

impl Token {
    pub fn load(home: &Home) -> Result<Self> {
        if home.read(FILE)?.is_none() {
            let token = Secret::new(hex::encode(rand::random::<[u8; 24]>()));
            match save_first(home, &token) {
                Err(VaultError::Io { cause, .. })
                    if cause.kind() == ErrorKind::ReadOnlyFilesystem =>
                {
                    tracing::warn!("the state folder is read-only, so the token is for this run");
                    return Ok(Self(token));
                }
                saved => saved?,
            }
        }
        Self::stored(home)?.context("the token was deleted as soon as it was made")
    }

    /// Makes none.
    pub fn stored(home: &Home) -> Result<Option<Self>> {
        let Some(bytes) = home.read(FILE)? else { return Ok(None) };
        let text = String::from_utf8_lossy(bytes.trim_ascii());
        let is_url_safe = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
        ensure!(
            text.len() >= MIN_LENGTH && text.chars().all(is_url_safe),
            "{} must hold {MIN_LENGTH} or more letters and digits; delete it to get a new token",
            home.path(FILE).display()
        );
        Ok(Some(Self(Secret::new(text))))
    }

    pub fn matches(&self, offered: &str) -> bool {
        self.0.expose().as_bytes().ct_eq(offered.as_bytes()).into()
    }

    pub fn to_secret(&self) -> Secret {
        Secret::new(self.0.expose())
    }
}

/// Of two proxies that start at once, the first to get the lock sets the token.
fn save_first(home: &Home, token: &Secret) -> Result<(), VaultError> {
    let lock = home.lock()?;
    match home.read(FILE)? {
        None => lock.write(FILE, token.expose().as_bytes()),
        Some(_) => Ok(()),
    }
}
