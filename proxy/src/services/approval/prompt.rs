//! Prompts and answers, which are also serialized for an approver in another process.

use std::time::SystemTime;

use fillgate_rules::{ClientId, Field, Origin, Secret};
use fillgate_vault::managers::Source;
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
pub struct Prompt {
    /// The id is random, so that an answer can't match a later prompt or another proxy's.
    pub id: u32,
    pub question: Question,
    /// Only an unlock prompt may have no page.
    pub page: Option<Origin>,
    /// The origins of the fields' frames are listed where they differ from the page's.
    pub frames: Vec<Origin>,
    /// The token proves this name, whereas a client's is its own claim.
    pub agent: String,
    pub client: ClientId,
    #[serde(with = "humantime_serde")]
    pub expires: SystemTime,
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Question {
    Approve {
        item: String,
        is_card: bool,
        may_last: bool,
    },
    Code {
        item: String,
    },
    SaveLogin,
    /// Asks for a password manager's master password.
    Unlock {
        source: Source,
        was_wrong: bool,
    },
    /// Asks whether the page and its frames become the origins of a manager's card or address.
    Bind {
        item: String,
    },
    /// Asks whether a paused request may send the item's password to `path` on the page's origin,
    /// in a member that is not named like a password. An approval is stored in the item.
    Member {
        item: String,
        path: String,
        member: String,
    },
    /// Asks whether a box that nothing on the page explains takes a field. An approval is stored in
    /// the item. The name and the label are the page's text.
    Box {
        item: String,
        field: Field,
        name: String,
        label: String,
    },
    /// Asks whether a field that can't be sealed on this site may be filled directly from now on.
    Direct {
        item: String,
        field: Field,
        /// The reason is one clause, such as "the page sends it over a WebSocket".
        reason: String,
    },
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Answer {
    No,
    Yes,
    /// The approval lasts for the rest of the client's session.
    Session,
    Text {
        #[serde(serialize_with = "Secret::expose_to")]
        text: Secret,
    },
    Login {
        username: String,
        #[serde(serialize_with = "Secret::expose_to")]
        password: Secret,
    },
}

#[derive(Serialize, Deserialize)]
pub struct Reply {
    pub id: u32,
    pub answer: Answer,
}

impl Question {
    pub fn takes(&self, answer: &Answer) -> bool {
        match (self, answer) {
            (Self::Approve { may_last, .. }, Answer::Session) => *may_last,
            (_, Answer::No)
            | (Self::Approve { .. } | Self::Bind { .. }, Answer::Yes)
            | (Self::Member { .. } | Self::Box { .. } | Self::Direct { .. }, Answer::Yes)
            | (Self::Code { .. } | Self::Unlock { .. }, Answer::Text { .. })
            | (Self::SaveLogin, Answer::Login { .. }) => true,
            _ => false,
        }
    }
}
