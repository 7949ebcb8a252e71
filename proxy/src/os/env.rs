//! What a child process must not inherit.

use std::sync::OnceLock;

use tokio::process::Command;

/// Starts of the names of variables that open, or lead to, a vault or the upstream browser.
const CREDENTIALS: [&str; 7] = [
    "FILLGATE_",
    "BW_SESSION",
    "BW_PASSWORD",
    "BW_CLIENTSECRET",
    "OP_SESSION",
    "OP_SERVICE_ACCOUNT_TOKEN",
    "OP_CONNECT_TOKEN",
];

static CONFIGURED: OnceLock<Option<String>> = OnceLock::new();

/// Names the variable that, by the config, holds a manager's token.
pub fn withhold(variable: Option<String>) {
    CONFIGURED.get_or_init(|| variable);
}

pub fn remove_credentials(command: &mut Command) {
    if let Some(Some(name)) = CONFIGURED.get() {
        command.env_remove(name);
    }
    for (name, _) in std::env::vars_os() {
        if CREDENTIALS.iter().any(|start| name.as_encoded_bytes().starts_with(start.as_bytes())) {
            command.env_remove(name);
        }
    }
}
