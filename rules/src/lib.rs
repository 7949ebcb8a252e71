//! The decisions of fillgate. Nothing here does I/O or reads a clock.

pub mod cdp;
pub mod fill;
pub mod guard;
mod model;
pub mod scrub;

pub use model::{
    AgentId, Ask, ClientId, Code, CodePlace, ContextId, ExtraName, Field, FrameId, HAND_OVER_HINT,
    Item, Kind, Listed, LoaderId, Origin, OriginError, PendingPassword, Place, Placeholder,
    Refusal, Rule, Scope, Secret, SessionId, StoredItem, Strength, TabId, TargetId,
    VerifiedDocument,
};
