//! The items that exist for an agent.

use std::collections::BTreeSet;
use std::sync::Arc;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Scope {
    All,
    /// The set holds handles, so a rename changes nothing, and a new item inherits nothing.
    Only(Arc<BTreeSet<String>>),
}

impl Scope {
    pub fn of(handles: impl IntoIterator<Item = String>) -> Self {
        Self::Only(Arc::new(handles.into_iter().collect()))
    }

    pub fn has(&self, handle: &str) -> bool {
        match self {
            Self::All => true,
            Self::Only(handles) => handles.contains(handle),
        }
    }

    /// Returns whether the scope could hold an item whose handle `matches`.
    pub fn has_any(&self, matches: impl Fn(&str) -> bool) -> bool {
        match self {
            Self::All => true,
            Self::Only(handles) => handles.iter().any(|handle| matches(handle)),
        }
    }

    pub fn with(&self, handle: &str) -> Self {
        match self {
            Self::All => Self::All,
            Self::Only(handles) => Self::of(handles.iter().cloned().chain([handle.to_owned()])),
        }
    }
}
