//! Decides what may be filled, where, and how.

pub mod attendance;
mod challenge;
mod consent;
pub mod form;
pub mod generate;
pub mod literal;
pub mod new_password;
mod repeats;
pub mod seal;
mod total;
mod typed_code;
pub mod typing;
mod verdict;

pub use challenge::Challenge;
pub use consent::Consents;
pub use repeats::{Release, Repeats};
pub use total::{TextRun, Totals};
pub use typed_code::CodeShape;
pub use verdict::{
    Grant, Intent, Presence, Renewal, Verdict, check_place, choose, is_near_miss, judge,
    would_allow,
};
