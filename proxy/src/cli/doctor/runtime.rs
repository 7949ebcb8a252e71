//! The checks of the runtime folder, and of the record of releases that is kept there.

use fillgate_vault::{BrowserRun, Home, Vault, VaultError};

use super::Finding;
use super::state::{self, can_write, open_to_others, permission_error, shell_word};

const CHOOSE: &str = "give --runtime-dir a folder of its own that you can write to";

/// Checks the runtime folder. Returns `None` if it is the state folder, which has its own check.
pub fn folder(home: &Home, is_upstream: bool) -> Option<Finding> {
    let runtime = match home.runtime() {
        Ok(runtime) if runtime.folder() == home.folder() => return None,
        Ok(runtime) => runtime,
        Err(error) if is_upstream => {
            let what = format!("an upstream browser needs a runtime folder, but {error}");
            return Some(Finding::failure(what, CHOOSE));
        }
        Err(error) => {
            let what = format!("`fillgate approve` and `console` can't reach the proxy: {error}");
            return Some(Finding::warning(what, CHOOSE));
        }
    };
    let folder = runtime.folder();
    let is_taken = folder.symlink_metadata().is_ok() && folder.read_dir().is_err();
    if is_taken || !can_write(folder) {
        let what = format!("{} is no folder that can be made or written", folder.display());
        return Some(Finding::failure(what, CHOOSE));
    }
    Some(match permission_error(&runtime) {
        None => Finding::fine(format_args!("{} can be used", folder.display())),
        Some(VaultError::LoosePermissions { found, .. }) => Finding::failure(
            open_to_others(folder, found),
            format_args!("{CHOOSE}, or chmod go= {}", shell_word(folder)),
        ),
        Some(error) => Finding::failure(error, CHOOSE),
    })
}

/// Checks the record of releases, which only a proxy with an upstream browser reads.
pub fn release_log(vault: &Vault) -> Finding {
    // The whole file is read, whichever browser is asked for.
    let any = BrowserRun { id: String::new(), sole_address: None };
    match vault.released_to(&any) {
        Ok(_) => Finding::fine("what earlier fills left in the browser can stay masked"),
        Err(VaultError::LoosePermissions { path, found, .. }) => Finding::failure(
            open_to_others(&path, found),
            format_args!("chmod go= {}", shell_word(&path)),
        ),
        Err(error @ (VaultError::NewerFormat { .. } | VaultError::Io { .. })) => {
            state::unreadable(error)
        }
        Err(error) => Finding::failure(
            error,
            "if you have no backup, restart the upstream browser, so that no page holds a secret, \
             and then delete armed.enc",
        ),
    }
}
