//! The `[sources]` tables of `config.toml`.

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub op: OnePassword,
    pub bw: Bitwarden,
    /// One run of a manager's program may take this long.
    #[serde(with = "humantime_serde")]
    pub timeout: Option<Duration>,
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
