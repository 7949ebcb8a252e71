//! The values that every decision is about.

mod document;
mod extra;
mod field;
mod id;
mod item;
mod origin;
mod placeholder;
mod refusal;
mod scope;
mod secret;

pub use document::{Place, VerifiedDocument};
pub use extra::ExtraName;
pub use field::{Field, Kind};
pub use id::{AgentId, ClientId, ContextId, FrameId, LoaderId, SessionId, TabId, TargetId};
pub use item::{Ask, Item, Listed, PendingPassword, StoredItem};
pub use origin::{Origin, OriginError};
pub(crate) use origin::{public_suffixes_below, registrable_domain};
pub use placeholder::{CodePlace, Placeholder};
pub use refusal::{Code, HAND_OVER_HINT, Refusal, Rule, SEALED};
pub use scope::Scope;
pub use secret::{Secret, Strength};
