//! 1Password's `op`, version 2.30 or later.

use std::collections::HashSet;
use std::env;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

use fillgate_rules::Secret;
use serde::Deserialize;
use tokio::process::Command;
use tokio::sync::OnceCell;
use zeroize::Zeroizing;

use super::allowance::{Need, Plan, Request};
use super::child::{Output, Program};
use super::ledger::Ledger;
use super::session::Token;
use super::{ManagerError, settings};
use crate::home::Home;

/// `op item get` has had `--reveal` since this version.
const LEAST_VERSION: (u32, u32) = (2, 30);
/// The personal and family plans have this limit, which is the lowest.
const DAILY_REQUESTS: u32 = 1000;
const SERVICE_VARIABLE: &str = "OP_SERVICE_ACCOUNT_TOKEN";
const VARIABLES: [&str; 4] =
    ["OP_ACCOUNT", "OP_CONFIG_DIR", "OP_BIOMETRIC_UNLOCK_ENABLED", "OP_CACHE"];

const KNOWN_ERRORS: &[(&str, ManagerError)] = &[
    // These come first, because the message may go on to say that nobody is signed in.
    ("Too many requests", ManagerError::Throttled(0)),
    ("authorization prompt dismissed", ManagerError::Dismissed),
    ("authorization timeout", ManagerError::Unanswered),
    ("connecting to desktop app", ManagerError::AppUnreachable),
    ("connect to the 1Password desktop app", ManagerError::AppUnreachable),
    ("cannot connect to 1Password app", ManagerError::AppUnreachable),
    ("dial tcp", ManagerError::ServerUnreachable),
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
];

pub struct OnePassword {
    program: Program,
    account: Option<String>,
    service_token: Option<Secret>,
    pub ledger: Ledger,
    /// This is set once the version has passed, so an update needs no restart.
    version_check: OnceCell<()>,
}

#[derive(Deserialize)]
struct ListedItem {
    vault: Option<ListedVault>,
}

#[derive(Deserialize, PartialEq, Eq, Hash)]
struct ListedVault {
    id: Option<String>,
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
    pub fn new(
        path: PathBuf,
        time_limit: Duration,
        settings: &settings::OnePassword,
        home: &Home,
    ) -> Self {
        let inherits = |name: &str| VARIABLES.contains(&name) || name.starts_with("OP_SESSION");
        let variable = settings.token_variable.as_deref().unwrap_or(SERVICE_VARIABLE);
        let service_token =
            env::var(variable).ok().filter(|text| !text.is_empty()).map(Secret::new);
        let plan = Plan {
            daily_requests: settings.daily_requests.map_or(DAILY_REQUESTS, NonZeroU32::get),
            is_service_account: service_token.is_some(),
        };
        Self {
            program: Program { path, time_limit, inherits, known_errors: KNOWN_ERRORS },
            account: settings.account.clone(),
            service_token,
            ledger: Ledger::new(home, plan, !settings.leaves_no_record),
            version_check: OnceCell::new(),
        }
    }

    /// Lists titles, URLs and usernames, and no secret.
    pub async fn list(&self, need: Need, token: Option<&Token>) -> Result<Output, ManagerError> {
        self.check_version().await?;
        let categories = "Login,Credit Card,Identity,API Credential";
        let arguments = ["item", "list", "--categories", categories, "--format", "json"];
        let list = self.program.run(self.command(&arguments, token), b"");
        match self.ledger.spend(Request::List(need), list, |list| cost_of(list)).await {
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
        let read = self.program.run(self.command(&arguments, token), b"");
        self.ledger.spend(Request::Reads(1), read, |_| None).await
    }

    /// Reads each item of a list that `op` printed. The output is one JSON object after another.
    pub async fn get_each(
        &self,
        list: &[u8],
        count: usize,
        token: Option<&Token>,
    ) -> Result<Output, ManagerError> {
        let arguments = ["item", "get", "-", "--format", "json", "--reveal"];
        let reads = self.program.run(self.command(&arguments, token), list);
        self.ledger
            .spend(Request::Reads(count.try_into().unwrap_or(u32::MAX)), reads, |_| None)
            .await
    }

    /// Returns no token when the desktop app holds the session.
    pub async fn unlock(&self, password: Secret) -> Result<Option<Token>, ManagerError> {
        self.check_version().await?;
        let variable = format!("OP_SESSION_{}", self.chosen_account().await?.user_uuid);
        let line = Zeroizing::new([password.expose(), "\n"].concat());
        let sign_in = self.program.run(self.command(&["signin", "--raw"], None), line.as_bytes());
        match self.ledger.spend(Request::Reads(1), sign_in, |_| None).await {
            Ok(output) => Token::printed(variable, &output),
            // What `op` says to a wrong password is not documented.
            Err(ManagerError::Failed | ManagerError::Locked) => Err(ManagerError::WrongPassword),
            Err(error) => Err(error),
        }
    }

    async fn check_version(&self) -> Result<(), ManagerError> {
        let check = async || {
            let output = self.program.run(self.program.command(&["--version"]), b"").await?;
            match parse_version(&output).ok_or(ManagerError::Unreadable)? {
                found if found < LEAST_VERSION => Err(ManagerError::TooOld(found.0, found.1)),
                _ => Ok(()),
            }
        };
        self.version_check.get_or_try_init(check).await.copied()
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

/// Reads the first two numbers of a version such as `2.31.0-beta.01`.
fn parse_version(output: &[u8]) -> Option<(u32, u32)> {
    let mut parts = str::from_utf8(output).ok()?.trim().split('.');
    Some((parts.next()?.parse().ok()?, parts.next()?.parse().ok()?))
}

/// A list costs one request, and one for each vault. A vault with no listed item can't be seen.
fn cost_of(list: &[u8]) -> Option<u32> {
    let items: Vec<ListedItem> = serde_json::from_slice(list).ok()?;
    let vaults: HashSet<_> = items.into_iter().map(|item| item.vault).collect();
    u32::try_from(1 + vaults.len().max(1)).ok()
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
