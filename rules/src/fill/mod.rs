//! Decides what may be filled, where, and how.

mod consent;
pub mod form;
pub mod seal;
pub mod typing;
mod verdict;

pub use consent::{Approved, Consents};
pub use verdict::{
    Grant, Place, Presence, Renewal, Verdict, check_place, choose, is_near_miss, judge,
};
