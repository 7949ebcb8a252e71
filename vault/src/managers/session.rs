//! The token that an unlock returned. It is written only to a child's environment.

use std::time::{Duration, SystemTime};

use fillgate_rules::Secret;
use tokio::process::Command;

use super::ManagerError;

const IDLE_LIMIT: Duration = Duration::from_secs(30 * 60);

pub struct Token {
    variable: String,
    value: Secret,
}

/// The time since a token's last use, by the wall clock, which also runs while the machine sleeps.
pub struct Idleness {
    last_use: SystemTime,
}

impl Token {
    /// Returns `None` if the program printed nothing.
    pub fn printed(variable: String, output: &[u8]) -> Result<Option<Self>, ManagerError> {
        let value = str::from_utf8(output).map_err(|_| ManagerError::Unreadable)?.trim();
        Ok((!value.is_empty()).then(|| Self { variable, value: Secret::new(value) }))
    }

    pub fn give_to(&self, command: &mut Command) {
        command.env(&self.variable, self.value.expose());
    }
}

impl Idleness {
    pub fn since(last_use: SystemTime) -> Self {
        Self { last_use }
    }

    pub fn is_over_limit(&self, now: SystemTime) -> bool {
        // A clock that was set far back must not keep a token for ever.
        let apart = now.duration_since(self.last_use).unwrap_or_else(|error| error.duration());
        apart >= IDLE_LIMIT
    }
}
