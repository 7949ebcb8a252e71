//! What a child process must not inherit or reach.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio::process::Command;

use super::confine::{Confinement, Substitute};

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
    /// The config names these variables as being for a password manager or a command.
    pub withheld: Vec<String>,
    pub confinement: Option<Arc<Confinement>>,
    /// The confinement also hides these, which are known only once the first browser has started.
    pub also_hidden: Vec<PathBuf>,
    pub substitutes: Vec<Substitute>,
    /// These files can be written in place, although their folder is read-only.
    pub writable: Vec<PathBuf>,
}

impl ChildEnv {
    pub fn can_mount(&self) -> bool {
        self.confinement.as_ref().is_some_and(|it| it.can_mount())
    }

    /// `opened` stays open to the program, as a browser's profile does.
    pub fn command(&self, program: &OsStr, opened: Option<&Path>) -> Command {
        let mut command = match &self.confinement {
            Some(confinement) => confinement.command(
                program,
                &self.also_hidden,
                opened,
                &self.substitutes,
                &self.writable,
            ),
            None => Command::new(program),
        };
        for name in &self.withheld {
            command.env_remove(name);
        }
        for (name, _) in std::env::vars_os() {
            if CREDENTIALS.iter().any(|start| name.as_encoded_bytes().starts_with(start.as_bytes()))
            {
                command.env_remove(name);
            }
        }
        command
    }
}
