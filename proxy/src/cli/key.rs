//! `fillgate vault key`, and the unlocking of the key for each command that needs it.

use std::io::{self, IsTerminal};

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};
use dialoguer::Password;
use fillgate_rules::Secret;
use fillgate_vault::{
    Destination, KeyPlace, Vault, VaultError, check_passphrase, read_secret, read_secret_file,
};

use super::{misuse, print_line};
use crate::os::terminal::plain;

pub const PASSPHRASE_FILE: &str = "FILLGATE_PASSPHRASE_FILE";
const TRIES: usize = 3;

pub const HELP: &str = "\
Variables:
  FILLGATE_PASSPHRASE_FILE  a file with the passphrase, for where nobody can be asked
  FILLGATE_KEY_FILE         a mounted file with the key itself, for a container

Examples:
  fillgate vault key keychain
  fillgate vault key passphrase";

#[derive(Args)]
pub struct Key {
    /// Where to move it [default: say where it is]
    place: Option<Place>,
    /// Read the new passphrase from stdin
    #[arg(long)]
    stdin: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Place {
    /// vault.key, which only you can read
    File,
    /// The OS keychain
    Keychain,
    /// Encrypted under a passphrase; also changes the passphrase
    Passphrase,
}

impl Key {
    pub fn run(self, vault: Vault) -> Result<()> {
        if self.stdin && self.place != Some(Place::Passphrase) {
            misuse("--stdin goes only with `vault key passphrase`");
        }
        if let Some(place) = self.place {
            let vault = unlocked(vault.clone())?;
            vault.move_key(match place {
                Place::File => Destination::File,
                Place::Keychain => Destination::Keychain,
                Place::Passphrase if self.stdin => {
                    Destination::Passphrase(line_of(&read_secret(io::stdin())?)?)
                }
                Place::Passphrase => Destination::Passphrase(ask_new_passphrase()?),
            })?;
        }
        Ok(print_line(plain(&match vault.key_place()? {
            KeyPlace::Nowhere => "There is no key yet. The first item makes one.".into(),
            KeyPlace::Mounted(path) => {
                format!("The key is in the mounted file {}.", path.display())
            }
            KeyPlace::File(path) => format!("The key is in the file {}.", path.display()),
            KeyPlace::Keychain => "The key is in the OS keychain.".into(),
            KeyPlace::Passphrase => {
                "The key is under a passphrase. Without that, the vault can't be opened.".into()
            }
        }))?)
    }
}

/// Returns `vault` with its key in memory. Call it before the proxy starts: it may wait for a
/// person.
pub fn unlocked(vault: Vault) -> Result<Vault> {
    if let Some(path) = std::env::var_os(PASSPHRASE_FILE).filter(|path| !path.is_empty()) {
        vault.unlock(|| line_of(&read_secret_file(path.as_ref()).context(PASSPHRASE_FILE)?))?;
        return Ok(vault);
    }
    for _ in 1..TRIES {
        match vault.unlock(ask_passphrase) {
            Err(error) if matches!(error.downcast_ref(), Some(VaultError::WrongPassphrase)) => {
                eprintln!("{error}");
            }
            outcome => return outcome.map(|()| vault),
        }
    }
    vault.unlock(ask_passphrase).map(|()| vault)
}

fn ask_passphrase() -> Result<Secret> {
    ensure!(
        io::stderr().is_terminal(),
        "the vault's key is under a passphrase, and there is no terminal to ask on; \
         set {PASSPHRASE_FILE} to a file that holds it"
    );
    Ok(Secret::new(Password::new().with_prompt("The vault's passphrase").interact()?))
}

fn ask_new_passphrase() -> Result<Secret> {
    ensure!(
        io::stderr().is_terminal(),
        "there is no terminal to ask on; to give the new passphrase on stdin, add --stdin"
    );
    let prompt = Password::new()
        .with_prompt("New passphrase")
        .with_confirmation("Once more", "The two differ")
        .validate_with(|text: &String| check_passphrase(&Secret::new(text)));
    Ok(Secret::new(prompt.interact()?))
}

/// The line break that an editor or `echo` adds is no part of a passphrase.
fn line_of(bytes: &[u8]) -> Result<Secret> {
    let text = str::from_utf8(bytes).context("the passphrase is not UTF-8")?;
    Ok(Secret::new(text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n'])))
}
