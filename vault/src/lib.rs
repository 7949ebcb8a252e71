//! The encrypted store of logins, cards and addresses.
//!
//! A value leaves it in one way only: [`VaultItem::release`], against a grant. The scrubber gets
//! [`fillgate_rules::scrub::MaskRule`]s, out of which no secret can be read.

mod error;
mod home;
pub mod import;
mod item;
mod key;
pub mod managers;
mod store;

pub use error::{Invalid, VaultError};
pub use home::Home;
pub use item::passwords::{EarlierPassword, Fate, PasswordBox, PasswordHistory, Revealed};
pub use item::{
    CodeLife, Draft, Exception, Released, check_name, check_replacement, check_value, extra_field,
    is_required,
};
pub use key::{Destination, KeyPlace, check_passphrase, read_secret, read_secret_file};
pub use store::{
    AgentChanges, AgentList, BoundValue, BrowserRun, Contents, DEFAULT_AGENT, Releases, Revision,
    StoredAgent, TypedCode, ValueSource, Vault, VaultItem,
};
