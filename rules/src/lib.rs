//! The decisions of fillgate. Nothing here does I/O or reads a clock.

pub mod cdp;
pub mod fill;
pub mod guard;
mod model;
pub mod scrub;

pub use model::{
    Ask, Code, Field, Item, Kind, Listed, Origin, OriginError, Placeholder, Refusal, Secret,
    Strength,
};
