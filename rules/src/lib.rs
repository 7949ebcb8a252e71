//! The decisions of fillgate. Nothing here does I/O or reads a clock.

mod consent;
mod field;
mod item;
mod origin;
mod placeholder;
mod refusal;
mod secret;
mod verdict;

pub mod answer;
pub mod carriers;
pub mod cdp;
pub mod drawn;
pub mod form;
pub mod guard;
pub mod scrub;
pub mod seal;
pub mod trust;
pub mod typing;

pub use consent::{Approved, Consents};
pub use field::{Field, Kind};
pub use item::{Ask, Item, Listed};
pub use origin::{Origin, OriginError};
pub use placeholder::Placeholder;
pub use refusal::{Code, Refusal};
pub use secret::{Secret, Strength};
pub use verdict::{
    Grant, Place, Presence, Renewal, Verdict, check_place, choose, is_near_miss, judge,
};
