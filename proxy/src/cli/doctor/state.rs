//! The checks of the state folder and what is in it.

use std::io::ErrorKind;
use std::path::Path;

use fillgate_vault::managers::REQUESTS_FILE;
use fillgate_vault::{Home, KeyPlace, Vault, VaultError};

use super::{Finding, count};
use crate::cli::key::{PASSPHRASE_FILE, unlocked};
use crate::os::unix;
use crate::server::endpoint::Tokens;
use crate::services::audit;
use crate::services::config::{self, Config};

const WRONG_USER: &str = "run fillgate as the folder's owner, or set FILLGATE_HOME to your own";
const OWN_FILES: [&str; 8] = [
    "vault.key",
    "vault.keyref",
    "vault.enc",
    "sources.enc",
    "armed.enc",
    "token",
    audit::FILE,
    REQUESTS_FILE,
];

pub fn folder(home: &Home) -> Finding {
    let folder = home.folder();
    let entries = match folder.read_dir() {
        Ok(entries) => entries.flatten(),
        Err(error) if error.kind() == ErrorKind::NotFound => {
            return match can_write(folder) {
                true => {
                    Finding::fine(format_args!("{} will be made at first use", folder.display()))
                }
                false => Finding::failure(
                    format_args!("{} can't be made", folder.display()),
                    "set FILLGATE_HOME to a folder that you can write to",
                ),
            };
        }
        Err(error) => {
            return Finding::failure(format_args!("{}: {error}", folder.display()), WRONG_USER);
        }
    };
    let files = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_file()));
    let names = files.flat_map(|entry| entry.file_name().into_string());
    // The config holds no secret, and may have any mode.
    let (own, strays): (Vec<_>, Vec<_>) =
        names.filter(|name| name != config::FILE).partition(|name| OWN_FILES.contains(&&**name));
    let first_fault = |names: &[String]| names.iter().find_map(|name| home.open(name).err());
    let fix = format!("chmod -R go= {}", shell_word(folder));
    match (permission_error(home).or_else(|| first_fault(&own)), first_fault(&strays)) {
        (Some(VaultError::LoosePermissions { path, found, .. }), _) => {
            Finding::failure(open_to_others(&path, found), fix)
        }
        (Some(error), _) => Finding::failure(error, WRONG_USER),
        // fillgate never reads this file, but it may be a copy of one that fillgate does read.
        (None, Some(VaultError::LoosePermissions { path, found, .. })) => {
            Finding::warning(open_to_others(&path, found), fix)
        }
        (None, Some(error)) => Finding::warning(error, "move it out of the state folder"),
        (None, None) => {
            Finding::fine(format_args!("{} keeps its files from other users", folder.display()))
        }
    }
}

/// Returns the error that `Home::lock` would report for the folder's mode. A folder that holds no
/// secret passes, because `Home::lock` tightens its mode by itself.
pub fn permission_error(home: &Home) -> Option<VaultError> {
    let mut names = home.folder().read_dir().ok()?.flatten().map(|entry| entry.file_name());
    let is_new = names.all(|name| name == "profiles" || name == config::FILE);
    if is_new || home.is_read_only() { None } else { home.open(".").err() }
}

pub fn open_to_others(path: &Path, mode: u32) -> String {
    format!("{} is open to other users (mode {mode:03o})", path.display())
}

pub fn config(home: &Home) -> (Finding, Option<Config>) {
    let finding = |what| Finding::fine(format_args!("{} {what}", config::FILE));
    match Config::load(home) {
        Ok(config) if home.path(config::FILE).exists() => (finding("is valid"), Some(config)),
        Ok(config) => (finding("is absent, so the defaults hold"), Some(config)),
        Err(error) => {
            (Finding::failure(error, "correct the file, or move it away to use the defaults"), None)
        }
    }
}

/// Checks the key, and leaves it in `vault` for later checks. It never asks for a passphrase.
pub fn key(vault: &Vault) -> Finding {
    let restore = "restore the key from a backup of the state folder";
    let has_passphrase = std::env::var_os(PASSPHRASE_FILE).is_some_and(|path| !path.is_empty());
    let (place, fix) = match vault.key_place() {
        Err(error) => return Finding::failure(error, restore),
        Ok(KeyPlace::Nowhere) if vault.revision().exists() => {
            return Finding::failure("there is a vault, but no key", restore);
        }
        Ok(KeyPlace::Nowhere) => return Finding::fine("none yet; the first item makes one"),
        Ok(KeyPlace::Passphrase) if !has_passphrase => {
            return Finding::skipped(format_args!(
                "it is under a passphrase; to check it too, set {PASSPHRASE_FILE}"
            ));
        }
        Ok(KeyPlace::Passphrase) => (
            "under a passphrase".into(),
            "put the vault's passphrase in the file that FILLGATE_PASSPHRASE_FILE names",
        ),
        Ok(KeyPlace::Keychain) => (
            "in the OS keychain".into(),
            "unlock the keychain, and run this in your desktop session",
        ),
        Ok(KeyPlace::File(path)) => (format!("in {}", path.display()), restore),
        Ok(KeyPlace::Mounted(path)) => (
            format!("mounted at {}", path.display()),
            "set FILLGATE_KEY_FILE to a readable copy of vault.key",
        ),
    };
    match unlocked(vault.clone()) {
        Ok(_) => Finding::fine(place),
        Err(error) => Finding::failure(error, fix),
    }
}

pub fn vault(vault: &Vault) -> Finding {
    match vault.load().map(|contents| contents.items().len()) {
        Ok(0) => Finding::fine("empty; `fillgate vault add` adds an item"),
        Ok(items) => Finding::fine(format_args!("opens, with {}", count(items, "item"))),
        Err(error) => unreadable(error),
    }
}

pub fn unreadable(error: VaultError) -> Finding {
    let fix = match error {
        VaultError::NewerFormat { .. } => "install a newer fillgate",
        VaultError::Io { .. } => WRONG_USER,
        _ => "restore the file and its key from the same backup",
    };
    Finding::failure(error, fix)
}

pub fn token(home: &Home, given: Option<&Path>) -> Finding {
    match Tokens::count(home, given) {
        Ok(0) => Finding::fine("none yet; the first start makes one"),
        Ok(_) => Finding::fine("is valid"),
        Err(error) if given.is_some() => Finding::failure(error, "correct the file"),
        Err(error) => Finding::failure(error, "delete the file, and give clients the new endpoint"),
    }
}

pub fn audit(home: &Home) -> Finding {
    if home.is_read_only() {
        return Finding::fine("fills are recorded on stderr");
    }
    let path = home.path(audit::FILE);
    // The path may be a link to a file that is not there yet.
    let target = path.read_link().map_or(path.clone(), |target| home.folder().join(target));
    match can_write(&target) && !target.is_dir() {
        true => Finding::fine("fills can be recorded"),
        false => Finding::failure(
            format_args!("{} can't be written, so each fill would be refused", path.display()),
            "make it a file that you can write to, or a link to one",
        ),
    }
}

/// Returns whether the path can be written, or else created.
pub fn can_write(path: &Path) -> bool {
    let path = std::path::absolute(path).unwrap_or_default();
    let nearest = path.ancestors().find(|path| path.exists());
    nearest.is_some_and(|found| unix::may_write(found) && (found == path || found.is_dir()))
}

pub fn shell_word(path: &Path) -> String {
    shlex::try_quote(&path.to_string_lossy()).unwrap_or_default().into_owned()
}

pub fn agents(vault: &Vault) -> Finding {
    match vault.agents() {
        Ok(agents) => Finding::fine(super::count(agents.all().len(), "named agent")),
        Err(error) => {
            Finding::failure(error, "restore agents.enc, or delete it and add them again")
        }
    }
}
