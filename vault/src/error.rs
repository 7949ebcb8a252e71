//! What can go wrong, and what to do about it. No error holds a stored or entered value.

use std::io;
use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum VaultError {
    #[error("this user has no data folder; set FILLGATE_HOME")]
    NoHome,
    #[error("a profile's name is 1 to 64 letters, digits, hyphens and underscores")]
    BadProfile,
    #[error("{path}: {cause}")]
    Io { path: PathBuf, cause: io::Error },
    #[error("{path} is open to other users (mode {found:03o}); run `chmod {wanted:o}` on it")]
    LoosePermissions { path: PathBuf, found: u32, wanted: u32 },
    #[error("the state folder is read-only here; make changes where it is written")]
    ReadOnly,
    #[error(
        "the state folder is read-only, and neither --runtime-dir nor FILLGATE_RUNTIME_DIR is set"
    )]
    NoRuntimeFolder,
    #[error("the key {0} is missing, and the vault can't be opened without it; restore it")]
    MissingKey(PathBuf),
    #[error("{0} does not hold a key; restore it from a backup")]
    BadKey(PathBuf),
    #[error("{0} can't be decrypted: it is damaged, or this is the wrong key; restore the pair")]
    Undecryptable(PathBuf),
    #[error("the vault's key was protected after fillgate started; start it again")]
    Locked,
    #[error("that is not the vault's passphrase")]
    WrongPassphrase,
    #[error("the OS keychain can't be used: {0}")]
    Keychain(String),
    #[error("the key has moved, but its old copy remains, so run this again later; {0}")]
    CopyRemains(Box<Self>),
    #[error("FILLGATE_KEY_FILE supplies the key, so fillgate can't move it")]
    MountedKey,
    #[error("{0} is damaged; restore it from a backup")]
    Damaged(PathBuf),
    #[error("{path} has format version {version}, which needs a newer fillgate")]
    NewerFormat { path: PathBuf, version: u32 },
    #[error("no item has that name or handle; `fillgate vault list` shows them")]
    NoSuchItem,
    #[error("no agent has that name; `fillgate agent list` shows them")]
    NoSuchAgent,
    /// An agent's step was refused.
    #[error(transparent)]
    Refused(fillgate_rules::Refusal),
    #[error(transparent)]
    Invalid(#[from] Invalid),
}

/// Why an item, as it was entered, can't be saved.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Invalid(pub(crate) String);

impl Invalid {
    pub(crate) fn new(reason: impl Into<String>) -> Self {
        Self(reason.into())
    }

    pub fn at(self, place: impl std::fmt::Display) -> Self {
        Self(format!("{place}: {}", self.0))
    }
}
