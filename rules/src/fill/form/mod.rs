//! Forms: what each control is for, which of them an item fills, and in what format.

mod control;
pub(crate) mod custom;
mod format;
mod plan;
mod purpose;
mod series;

pub use control::Control;
pub use format::{in_format_of, spellings};
pub use plan::{Step, code_step, essential_fields, plan, plan_for};
pub(crate) use purpose::Words;
pub use series::{card_groups_around, series_around};
