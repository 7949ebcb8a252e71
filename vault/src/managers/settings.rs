//! The `[sources]` tables of `config.toml`.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;

use super::commands::{Commands, ItemName, ItemSettings};
use crate::home::Home;

/// The default is long enough for a person to answer the desktop app's prompt.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub op: OnePassword,
    pub bw: Bitwarden,
    cmd: BTreeMap<ItemName, ItemSettings>,
    /// One run of a manager's program may take this long.
    #[serde(with = "humantime_serde")]
    timeout: Option<Duration>,
}

impl Settings {
    pub fn time_limit(&self) -> Duration {
        self.timeout.unwrap_or(DEFAULT_TIMEOUT)
    }

    /// Looks for the commands' programs, and starts none.
    pub fn commands(&self, home: &Home) -> Commands {
        Commands::new(&self.cmd, self.time_limit(), home)
    }

    pub(super) fn has_commands(&self) -> bool {
        !self.cmd.is_empty()
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct OnePassword {
    pub path: Option<PathBuf>,
    /// The value is passed to `op --account`.
    pub account: Option<String>,
    /// The variable of this name holds a service account's token.
    pub token_variable: Option<String>,
    /// The account's plan allows this many requests in a day.
    pub daily_requests: Option<NonZeroU32>,
    /// `doctor` heeds the shared count of requests, but changes no file.
    #[serde(skip)]
    pub leaves_no_record: bool,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Bitwarden {
    pub path: Option<PathBuf>,
    pub sync: Option<bool>,
    /// A list or a read uses `bw`'s local copy for this long after a sync.
    #[serde(with = "humantime_serde")]
    pub sync_interval: Option<Duration>,
}
