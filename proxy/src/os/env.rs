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

/// The environment of a browser or an agent: this process's, less each credential.
#[derive(Clone, Default)]
pub struct ChildEnv {
    /// The variable that, by the config, holds a manager's token.
    pub token_variable: Option<String>,
}

impl ChildEnv {
    pub fn apply_to(&self, command: &mut Command) {
        if let Some(name) = &self.token_variable {
            command.env_remove(name);
        }
        for (name, _) in std::env::vars_os() {
            if CREDENTIALS.iter().any(|start| name.as_encoded_bytes().starts_with(start.as_bytes()))
            {
                command.env_remove(name);
            }
        }
    }
}
