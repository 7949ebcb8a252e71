//! What a child process must not inherit.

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

pub fn remove_credentials(command: &mut Command) {
    for (name, _) in std::env::vars_os() {
        if CREDENTIALS.iter().any(|start| name.as_encoded_bytes().starts_with(start.as_bytes())) {
            command.env_remove(name);
        }
    }
}
