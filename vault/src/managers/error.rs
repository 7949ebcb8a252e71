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
    #[error("has reached its limit of requests; try again later")]
    Throttled,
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
        matches!(self, Self::Locked | Self::SignedOut | Self::BadToken | Self::UnknownAccount)
    }
}
