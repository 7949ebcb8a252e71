//! The values that every decision is about.

mod document;
mod field;
mod id;
mod item;
mod origin;
mod placeholder;
mod refusal;
mod secret;

pub use document::{Place, VerifiedDocument};
pub use field::{Field, Kind};
pub use id::{ClientId, ContextId, FrameId, LoaderId, SessionId, TabId, TargetId};
pub use item::{Ask, Item, Listed, StoredItem};
pub(crate) use origin::registrable_domain;
pub use origin::{Origin, OriginError};
pub use placeholder::Placeholder;
pub use refusal::{Code, Refusal, Rule, SEALED};
pub use secret::{Secret, Strength};
