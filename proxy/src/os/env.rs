//! The environment variables that a child process must not inherit.

use tokio::process::Command;

/// Name prefixes of the variables that unlock or locate a vault or the upstream browser.
const CREDENTIALS: [&str; 7] = [
    "FILLGATE_",
    "BW_SESSION",
    "BW_PASSWORD",
    "BW_CLIENTSECRET",
    "OP_SESSION",
    "OP_SERVICE_ACCOUNT_TOKEN",
    "OP_CONNECT_TOKEN",
];

/// The environment of a browser or an agent, which is this process's without any credential.
#[derive(Clone, Default)]
pub struct ChildEnv {
    /// The config names this variable as holding a password manager's token.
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
