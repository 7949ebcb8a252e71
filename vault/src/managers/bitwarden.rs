//! Bitwarden's `bw`.

use std::path::PathBuf;
use std::time::Duration;

use fillgate_rules::Secret;
use serde_json::value::RawValue;

use super::Trouble;
use super::child::{Output, Program};
use super::listing::Found;
use super::session::Token;
use crate::item::external::bitwarden::Cipher;

const SESSION_VARIABLE: &str = "BW_SESSION";
const PASSWORD_VARIABLE: &str = "BW_PASSWORD";

/// Without it, a locked `bw` prompts, and then exits 0 with no output.
const NO_PROMPT: &str = "--nointeraction";

const COMPLAINTS: &[(&str, Trouble)] = &[
    ("You are not logged in", Trouble::SignedOut),
    ("Vault is locked", Trouble::Locked),
    ("Invalid master password", Trouble::WrongPassword),
    ("The decryption operation failed", Trouble::WrongPassword),
    ("Master password is required", Trouble::WrongPassword),
    ("Not found.", Trouble::NoSuchItem),
];

pub struct Bitwarden(Program);

impl Bitwarden {
    pub fn new(path: PathBuf, time_limit: Duration) -> Self {
        let inherits = |name: &str| [SESSION_VARIABLE, "BITWARDENCLI_APPDATA_DIR"].contains(&name);
        Self(Program { path, time_limit, inherits, complaints: COMPLAINTS })
    }

    pub async fn list(&self, token: Option<&Token>) -> Result<Output, Trouble> {
        self.ask(&["list", "items", NO_PROMPT], token).await
    }

    pub async fn get(&self, id: &str, token: Option<&Token>) -> Result<Output, Trouble> {
        self.ask(&["get", "item", id, NO_PROMPT], token).await
    }

    pub async fn unlock(&self, password: Secret) -> Result<Option<Token>, Trouble> {
        let mut command =
            self.0.command(&["unlock", "--passwordenv", PASSWORD_VARIABLE, "--raw", NO_PROMPT]);
        command.env(PASSWORD_VARIABLE, password.expose()).env_remove(SESSION_VARIABLE);
        Token::printed(SESSION_VARIABLE.into(), &self.0.run(command, b"").await?)
    }

    async fn ask(&self, arguments: &[&str], token: Option<&Token>) -> Result<Output, Trouble> {
        let mut command = self.0.command(arguments);
        token.inspect(|token| token.give_to(&mut command));
        // With no password in play, a failure to decrypt means a stale session.
        self.0.run(command, b"").await.map_err(|trouble| match trouble {
            Trouble::WrongPassword => Trouble::Locked,
            other => other,
        })
    }
}

/// `None` for an item that fillgate has no use for.
pub fn parse_item(json: &RawValue) -> Option<Found> {
    let cipher = Cipher::parse(json)?;
    let item = cipher.to_foreign().ok()?;
    let created = cipher.creation_date.unwrap_or_default();
    Some(Found { id: cipher.id?, vault: None, created, item, unread: Vec::new() })
}
