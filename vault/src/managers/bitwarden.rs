//! Bitwarden's `bw`.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use fillgate_rules::Secret;
use parking_lot::Mutex;
use serde_json::value::RawValue;
use tokio::process::Command;

use super::child::{Output, Program};
use super::listing::Found;
use super::session::Token;
use super::{ManagerError, settings};
use crate::item::external::bitwarden::Cipher;

const SESSION_VARIABLE: &str = "BW_SESSION";
const PASSWORD_VARIABLE: &str = "BW_PASSWORD";

/// Without this flag, a locked `bw` prompts, and then exits 0 with no output.
const NO_PROMPT: &str = "--nointeraction";

const SYNC_INTERVAL: Duration = Duration::from_secs(60);
/// A server that does not answer must leave a fill time to use the local copy.
const SYNC_LIMIT: Duration = Duration::from_secs(20);
/// A failed sync is tried again after this many intervals, so that few fills wait for one.
const INTERVALS_AFTER_FAILURE: u32 = 5;

const KNOWN_ERRORS: &[(&str, ManagerError)] = &[
    ("You are not logged in", ManagerError::SignedOut),
    ("Vault is locked", ManagerError::Locked),
    ("Invalid master password", ManagerError::WrongPassword),
    ("The decryption operation failed", ManagerError::WrongPassword),
    ("Master password is required", ManagerError::WrongPassword),
    ("Not found.", ManagerError::NoSuchItem),
    ("Syncing failed", ManagerError::ServerUnreachable),
];

pub struct Bitwarden {
    program: Program,
    /// This is `None` if the config has turned syncing off.
    sync_interval: Option<Duration>,
    /// The time is the wall clock's, which also runs while the machine sleeps.
    last_sync: Mutex<Option<(SystemTime, Result<(), ManagerError>)>>,
    /// Each run holds this, since a sync may outlast its caller's turn.
    running: Arc<tokio::sync::Mutex<()>>,
}

impl Bitwarden {
    pub fn new(path: PathBuf, time_limit: Duration, settings: &settings::Bitwarden) -> Self {
        let inherits = |name: &str| [SESSION_VARIABLE, "BITWARDENCLI_APPDATA_DIR"].contains(&name);
        let interval = settings.sync_interval.unwrap_or(SYNC_INTERVAL);
        Self {
            program: Program { path, time_limit, inherits, known_errors: KNOWN_ERRORS },
            sync_interval: settings.sync.unwrap_or(true).then_some(interval),
            last_sync: Mutex::default(),
            running: Arc::default(),
        }
    }

    pub async fn list(&self, token: Option<&Token>) -> Result<Output, ManagerError> {
        self.ask_synced(&["list", "items", NO_PROMPT], token).await
    }

    pub async fn get(&self, id: &str, token: Option<&Token>) -> Result<Output, ManagerError> {
        self.ask_synced(&["get", "item", id, NO_PROMPT], token).await
    }

    /// Makes the next list or read begin with a sync.
    pub fn forget_sync(&self) {
        *self.last_sync.lock() = None;
    }

    pub fn sync_error(&self) -> Option<ManagerError> {
        self.last_sync.lock().and_then(|(_, outcome)| outcome.err())
    }

    pub async fn unlock(&self, password: Secret) -> Result<Option<Token>, ManagerError> {
        let mut command = self.program.command(&[
            "unlock",
            "--passwordenv",
            PASSWORD_VARIABLE,
            "--raw",
            NO_PROMPT,
        ]);
        command.env(PASSWORD_VARIABLE, password.expose()).env_remove(SESSION_VARIABLE);
        let _running = self.running.lock().await;
        Token::printed(SESSION_VARIABLE.into(), &self.program.run(command, b"").await?)
    }

    /// `bw` reads only its local copy, so that is brought up to date first. If that fails, the copy
    /// is used as it is.
    async fn ask_synced(
        &self,
        arguments: &[&str],
        token: Option<&Token>,
    ) -> Result<Output, ManagerError> {
        if !self.is_sync_due() {
            return self.ask(arguments, token).await;
        }
        let synced = self.sync(token).await;
        if let Err(error @ (ManagerError::SignedOut | ManagerError::CannotRun(_))) = synced {
            return Err(error);
        }
        let outcome = synced.map(drop);
        *self.last_sync.lock() =
            (outcome != Err(ManagerError::Locked)).then(|| (SystemTime::now(), outcome));
        let output = self.ask(arguments, token).await?;
        if let Err(error) = outcome {
            tracing::warn!("Bitwarden's items may be out of date: for a sync, it {error}");
        }
        Ok(output)
    }

    /// Runs to its end even if the caller stops waiting, as when a person cancels an unlock, because
    /// a sync that is killed could damage `bw`'s data file.
    async fn sync(&self, token: Option<&Token>) -> Result<Output, ManagerError> {
        let running = self.running.clone().lock_owned().await;
        let time_limit = self.program.time_limit.min(SYNC_LIMIT);
        let program = Program { time_limit, ..self.program.clone() };
        let command = self.command(&["sync", NO_PROMPT], token);
        let sync = tokio::spawn(async move {
            let _running = running;
            program.run(command, b"").await
        });
        sync.await.unwrap_or(Err(ManagerError::Failed)).map_err(with_no_password)
    }

    fn is_sync_due(&self) -> bool {
        let Some(interval) = self.sync_interval else { return false };
        self.last_sync.lock().is_none_or(|(time, outcome)| {
            let intervals = if outcome.is_ok() { 1 } else { INTERVALS_AFTER_FAILURE };
            !time.elapsed().is_ok_and(|age| age < interval.saturating_mul(intervals))
        })
    }

    async fn ask(&self, arguments: &[&str], token: Option<&Token>) -> Result<Output, ManagerError> {
        let _running = self.running.lock().await;
        self.program.run(self.command(arguments, token), b"").await.map_err(with_no_password)
    }

    fn command(&self, arguments: &[&str], token: Option<&Token>) -> Command {
        let mut command = self.program.command(arguments);
        token.inspect(|token| token.give_to(&mut command));
        command
    }
}

/// If no password was given, a failure to decrypt means a stale session.
fn with_no_password(error: ManagerError) -> ManagerError {
    if error == ManagerError::WrongPassword { ManagerError::Locked } else { error }
}

/// Returns `None` for an item that fillgate has no use for.
pub fn parse_item(json: &RawValue) -> Option<Found> {
    let cipher = Cipher::parse(json)?;
    let item = cipher.to_external().ok()?;
    let created = cipher.creation_date.unwrap_or_default();
    Some(Found { id: cipher.id?, vault: None, created, item, unread: Vec::new() })
}
