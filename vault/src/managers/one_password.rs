//! 1Password's `op`, version 2.

use std::env;
use std::path::PathBuf;
use std::time::Duration;

use fillgate_rules::Secret;
use serde::Deserialize;
use tokio::process::Command;
use zeroize::Zeroizing;

use super::child::{Output, Program};
use super::session::Token;
use super::{ManagerError, settings};

const SERVICE_VARIABLE: &str = "OP_SERVICE_ACCOUNT_TOKEN";
const VARIABLES: [&str; 4] =
    ["OP_ACCOUNT", "OP_CONFIG_DIR", "OP_BIOMETRIC_UNLOCK_ENABLED", "OP_CACHE"];

const KNOWN_ERRORS: &[(&str, ManagerError)] = &[
    ("No accounts configured", ManagerError::SignedOut),
    ("not currently signed in", ManagerError::Locked),
    ("account is not signed in", ManagerError::Locked),
    ("no active session found", ManagerError::Locked),
    ("could not find session token", ManagerError::Locked),
    ("session expired", ManagerError::Locked),
    ("no account found for filter", ManagerError::UnknownAccount),
    ("isn't an item", ManagerError::NoSuchItem),
    ("isn't a vault", ManagerError::NoSuchItem),
    ("DecodeSACCredentials", ManagerError::BadToken),
    ("Service Account Deleted", ManagerError::BadToken),
    ("Too many requests", ManagerError::Throttled),
];

pub struct OnePassword {
    program: Program,
    account: Option<String>,
    service_token: Option<Secret>,
}

#[derive(Deserialize)]
struct Account {
    user_uuid: String,
    account_uuid: Option<String>,
    url: Option<String>,
    email: Option<String>,
    shorthand: Option<String>,
}

impl OnePassword {
    pub fn new(path: PathBuf, time_limit: Duration, settings: &settings::OnePassword) -> Self {
        let inherits = |name: &str| VARIABLES.contains(&name) || name.starts_with("OP_SESSION");
        let variable = settings.token_variable.as_deref().unwrap_or(SERVICE_VARIABLE);
        Self {
            program: Program { path, time_limit, inherits, known_errors: KNOWN_ERRORS },
            account: settings.account.clone(),
            service_token: env::var(variable).ok().filter(|text| !text.is_empty()).map(Secret::new),
        }
    }

    /// Lists titles, URLs and usernames, and no secret.
    pub async fn list(&self, token: Option<&Token>) -> Result<Output, ManagerError> {
        let categories = "Login,Credit Card,Identity";
        let arguments = ["item", "list", "--categories", categories, "--format", "json"];
        match self.program.run(self.command(&arguments, token), b"").await {
            Err(ManagerError::Locked) if self.service_token.is_some() => {
                Err(ManagerError::BadToken)
            }
            // There is no password to ask for if there is no account.
            Err(ManagerError::Locked) if self.accounts().await.is_ok_and(|all| all.is_empty()) => {
                Err(ManagerError::SignedOut)
            }
            listed => listed,
        }
    }

    pub async fn get(
        &self,
        id: &str,
        vault: &str,
        token: Option<&Token>,
    ) -> Result<Output, ManagerError> {
        let arguments = ["item", "get", id, "--vault", vault, "--format", "json", "--reveal"];
        self.program.run(self.command(&arguments, token), b"").await
    }

    /// Reads each item of a list that `op` printed. The output is one JSON object after another.
    pub async fn get_each(
        &self,
        list: &[u8],
        token: Option<&Token>,
    ) -> Result<Output, ManagerError> {
        let arguments = ["item", "get", "-", "--format", "json", "--reveal"];
        self.program.run(self.command(&arguments, token), list).await
    }

    /// Returns no token when the desktop app holds the session.
    pub async fn unlock(&self, password: Secret) -> Result<Option<Token>, ManagerError> {
        let variable = format!("OP_SESSION_{}", self.chosen_account().await?.user_uuid);
        let line = Zeroizing::new([password.expose(), "\n"].concat());
        match self.program.run(self.command(&["signin", "--raw"], None), line.as_bytes()).await {
            Ok(output) => Token::printed(variable, &output),
            // What `op` says to a wrong password is not documented.
            Err(ManagerError::Failed | ManagerError::Locked) => Err(ManagerError::WrongPassword),
            Err(error) => Err(error),
        }
    }

    async fn chosen_account(&self) -> Result<Account, ManagerError> {
        let mut accounts = self.accounts().await?;
        if let Some(wanted) = self.account.clone().or_else(|| env::var("OP_ACCOUNT").ok()) {
            accounts.retain(|account| account.answers_to(&wanted));
        }
        <[_; 1]>::try_from(accounts).map(|[only]| only).map_err(|_| ManagerError::UnknownAccount)
    }

    async fn accounts(&self) -> Result<Vec<Account>, ManagerError> {
        let command = self.program.command(&["account", "list", "--format", "json"]);
        let output = self.program.run(command, b"").await?;
        serde_json::from_slice(&output).map_err(|_| ManagerError::Unreadable)
    }

    fn command(&self, arguments: &[&str], token: Option<&Token>) -> Command {
        let mut command = self.program.command(arguments);
        // A service account's token says which account it is for.
        if let Some(service_token) = &self.service_token {
            command.env(SERVICE_VARIABLE, service_token.expose());
        } else if let Some(account) = &self.account {
            command.args(["--account", account]);
        }
        token.inspect(|token| token.give_to(&mut command));
        command
    }
}

impl Account {
    fn answers_to(&self, wanted: &str) -> bool {
        let host = self.url.as_deref().map(|url| url.trim_start_matches("https://"));
        let subdomain = host.and_then(|host| host.split('.').next());
        let names = [&self.account_uuid, &self.url, &self.email, &self.shorthand];
        let names = names.into_iter().map(Option::as_deref).chain([host, subdomain]).flatten();
        names.chain([self.user_uuid.as_str()]).any(|name| name.eq_ignore_ascii_case(wanted))
    }
}
