//! The browser's ids and fillgate's own, each with its own type so that they can't be mixed up.

use std::borrow::Borrow;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(Arc<str>);

        impl $name {
            pub fn new(text: impl Into<Arc<str>>) -> Self {
                Self(text.into())
            }

            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        /// Lets a map be searched with text from a message, without copying it.
        impl Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.write_str(&self.0)
            }
        }

        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_str(&self.0)
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer).map(Self::new)
            }
        }
    )*};
}

ids! {
    /// A named agent. One that is added again under the same name gets a new id.
    AgentId;
    /// A client, as logs, audit rows and prompts name it.
    ClientId;
    /// A browser context, which has cookies and a proxy of its own.
    ContextId;
    /// A frame, which keeps its id when it navigates.
    FrameId;
    /// One load of a document into a frame.
    LoaderId;
    /// One attachment to a target or to the browser.
    SessionId;
    /// A target that is a page.
    TabId;
    /// A page, a frame in a process of its own, or a worker.
    TargetId;
}

// Chrome gives a page, and a frame in a process of its own, one id as a target and as a frame.

impl TabId {
    pub fn target(&self) -> TargetId {
        TargetId(self.0.clone())
    }

    pub fn top_frame(&self) -> FrameId {
        FrameId(self.0.clone())
    }
}

impl TargetId {
    /// Converts the id. The browser must have told the caller that this target is a page.
    pub fn as_tab(&self) -> TabId {
        TabId(self.0.clone())
    }

    pub fn root_frame(&self) -> FrameId {
        FrameId(self.0.clone())
    }

    pub fn is_page_of(&self, tab: &TabId) -> bool {
        self.0 == tab.0
    }
}

impl FrameId {
    /// Converts the id. The frame must be a top frame, or have a process of its own.
    pub fn as_target(&self) -> TargetId {
        TargetId(self.0.clone())
    }
}
