//! Bitwarden's `bw`.

use std::path::PathBuf;
use std::time::Duration;

use fillgate_rules::Secret;
use serde_json::value::RawValue;

use super::ManagerError;
use super::child::{Output, Program};
use super::listing::Found;
use super::session::Token;
use crate::item::external::bitwarden::Cipher;

const SESSION_VARIABLE: &str = "BW_SESSION";
const PASSWORD_VARIABLE: &str = "BW_PASSWORD";

/// Without this flag, a locked `bw` prompts, and then exits 0 with no output.
const NO_PROMPT: &str = "--nointeraction";

const KNOWN_ERRORS: &[(&str, ManagerError)] = &[
    ("You are not logged in", ManagerError::SignedOut),
    ("Vault is locked", ManagerError::Locked),
    ("Invalid master password", ManagerError::WrongPassword),
    ("The decryption operation failed", ManagerError::WrongPassword),
    ("Master password is required", ManagerError::WrongPassword),
    ("Not found.", ManagerError::NoSuchItem),
];

pub struct Bitwarden(Program);

impl Bitwarden {
    pub fn new(path: PathBuf, time_limit: Duration) -> Self {
        let inherits = |name: &str| [SESSION_VARIABLE, "BITWARDENCLI_APPDATA_DIR"].contains(&name);
        Self(Program { path, time_limit, inherits, known_errors: KNOWN_ERRORS })
    }

    pub async fn list(&self, token: Option<&Token>) -> Result<Output, ManagerError> {
        self.ask(&["list", "items", NO_PROMPT], token).await
    }

    pub async fn get(&self, id: &str, token: Option<&Token>) -> Result<Output, ManagerError> {
        self.ask(&["get", "item", id, NO_PROMPT], token).await
    }

    pub async fn unlock(&self, password: Secret) -> Result<Option<Token>, ManagerError> {
        let mut command =
            self.0.command(&["unlock", "--passwordenv", PASSWORD_VARIABLE, "--raw", NO_PROMPT]);
        command.env(PASSWORD_VARIABLE, password.expose()).env_remove(SESSION_VARIABLE);
        Token::printed(SESSION_VARIABLE.into(), &self.0.run(command, b"").await?)
    }

    async fn ask(&self, arguments: &[&str], token: Option<&Token>) -> Result<Output, ManagerError> {
        let mut command = self.0.command(arguments);
        token.inspect(|token| token.give_to(&mut command));
        // No password was given, so a failure to decrypt means a stale session.
        self.0.run(command, b"").await.map_err(|error| match error {
            ManagerError::WrongPassword => ManagerError::Locked,
            other => other,
        })
    }
}

/// Returns `None` for an item that fillgate has no use for.
pub fn parse_item(json: &RawValue) -> Option<Found> {
    let cipher = Cipher::parse(json)?;
    let item = cipher.to_external().ok()?;
    let created = cipher.creation_date.unwrap_or_default();
    Some(Found { id: cipher.id?, vault: None, created, item, unread: Vec::new() })
}
