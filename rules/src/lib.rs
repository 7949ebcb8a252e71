//! The decisions of fillgate. Nothing here does I/O or reads a clock.

mod field;
mod origin;
mod placeholder;
mod secret;

pub use field::{Field, Kind};
pub use origin::{Origin, OriginError};
pub use placeholder::Placeholder;
pub use secret::{Secret, Strength};
