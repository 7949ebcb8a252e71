//! The `[sources]` tables of `config.toml`.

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
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Bitwarden {
    pub path: Option<PathBuf>,
}
