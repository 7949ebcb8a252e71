//! The encrypted store of logins, cards and addresses.
//!
//! A value leaves it in two ways only: for a page, against a [`fillgate_rules::Grant`], and for
//! the scrubber, to be masked.

mod cipher;
mod contents;
mod draft;
mod entry;
mod error;
mod foreign;
mod home;
mod key;
mod ledger;
mod ordinary;
mod sealing;
mod store;
mod strength;
mod totp;
mod unix;
mod values;

pub mod import;
pub mod managers;

pub use contents::{Contents, Released};
pub use draft::Draft;
pub use error::{Invalid, VaultError};
pub use home::Home;
pub use key::{Destination, KeyPlace, check_passphrase, read_secret, read_secret_file};
pub use ledger::{BrowserRun, Releases};
pub use sealing::Exception;
pub use store::{Revision, Vault};
pub use values::{check_name, check_replacement, check_value, is_required};
