//! The errors of a manager. None can hold text that the manager's program printed.

use std::io;

/// Each message follows the manager's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ManagerError {
    #[error("is locked")]
    Locked,
    #[error("is not signed in; a person can sign in with `bw login` or `op account add`")]
    SignedOut,
    #[error("did not take that master password")]
    WrongPassword,
    #[error("needs `account` under [sources.op] in config.toml to name one of its accounts")]
    UnknownAccount,
    #[error("refused the service account's token")]
    BadToken,
    #[error("has reached its limit of requests, and fillgate asks it nothing for {0} min")]
    Throttled(u64),
    #[error(
        "has been listed too often for its daily requests; try again in {0} min, or raise \
         `daily_requests` under [sources.op] in config.toml"
    )]
    ListedTooOften(u64),
    #[error("showed a prompt in its app, and that was dismissed")]
    Dismissed,
    #[error("showed a prompt in its app, and nobody answered in time")]
    Unanswered,
    #[error(
        "can't reach its desktop app; a person can start that, and turn on its integration with \
         the CLI"
    )]
    AppUnreachable,
    #[error("can't reach its server")]
    ServerUnreachable,
    #[error("needs `op` 2.30 or later, and this one is {0}.{1}")]
    TooOld(u32, u32),
    #[error("no longer has that item")]
    NoSuchItem,
    #[error("has not answered yet")]
    Slow,
    #[error("did not answer within {0} s, and was stopped")]
    TimedOut(u64),
    #[error("printed over {0} MiB, and was stopped")]
    TooMuchOutput(u64),
    #[error("printed something that fillgate can't read; is its program up to date?")]
    Unreadable,
    #[error("can't be run: {0}")]
    CannotRun(io::ErrorKind),
    #[error("failed; run its program by hand to see why")]
    Failed,
}

impl ManagerError {
    /// Returns whether fillgate must stop using the items that were listed before.
    pub(super) fn ends_access(self) -> bool {
        use ManagerError::*;
        matches!(self, Locked | SignedOut | BadToken | UnknownAccount)
            || matches!(self, Dismissed | Unanswered | AppUnreachable)
    }

    /// Returns whether the program failed before it could spend any of the account's requests.
    pub(super) fn is_before_request(self) -> bool {
        self.ends_access() || matches!(self, Self::CannotRun(_) | Self::ServerUnreachable)
    }
}
