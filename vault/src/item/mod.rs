//! One item: what a person enters, how it is checked, and how it is stored.

pub mod draft;
pub mod entry;
pub mod exposed;
pub mod external;
pub mod ordinary;
pub mod passwords;
pub mod sealing;
pub mod source;
pub mod strength;
pub mod totp;
pub mod values;

pub use draft::{Draft, extra_field};
pub use entry::Released;
pub use sealing::Exception;
pub use source::Source;
pub use totp::CodeLife;
pub use values::{check_name, check_replacement, check_value, is_required};
