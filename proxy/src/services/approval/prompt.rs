//! Prompts and answers, which are also serialized for an approver in another process.

use std::time::SystemTime;

use fillgate_rules::{ClientId, Field, Origin, Secret, TabId};
use fillgate_vault::VaultError;
use fillgate_vault::managers::Source;
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
pub struct Prompt {
    /// The id is random, so that an answer can't match a later prompt or another proxy's.
    pub id: u32,
    pub question: Question,
    /// An unlock, and a tab that shows no site, have no page.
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
        /// Only a card's question has this.
        order: Option<Order>,
    },
    Code {
        item: String,
        /// The page takes exactly this many characters.
        length: Option<usize>,
    },
    SaveLogin,
    /// Offers saved logins that could serve the page. The person may enter a new one instead.
    UseLogin {
        logins: Vec<SavedLogin>,
    },
    /// Asks whether the agent may give the item's account a new password.
    ChangePassword {
        item: String,
    },
    /// Asks for a password manager's master password.
    Unlock {
        source: Source,
        was_wrong: bool,
    },
    /// Asks whether the page and its frames become the origins of a manager's card or address.
    Bind {
        item: String,
    },
    /// Asks whether a paused request may send one of the item's fields to `path` on the page's
    /// origin, in a member that is not named like it. An approval is stored in the item.
    Member {
        item: String,
        field: Field,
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
    /// Asks the person to take a tab. The reason is the agent's words.
    HandOver {
        reason: String,
        tab: TabId,
        /// The browser has a window on this machine.
        has_window: bool,
    },
    /// Asks at the terminal whether a person who works in the browser's window is done.
    GiveBack {
        /// The page has answered, and a fresh load that was asked for has begun.
        is_ready: bool,
    },
    /// Offers to save a password that the person typed, as a new login or in the named one.
    KeepLogin {
        username: Option<String>,
        replaces: Option<String>,
    },
}

/// What a checkout page claims. The totals are the page's text.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Order {
    pub total: Option<String>,
    /// The person allowed the card on this page before, when it claimed something else.
    pub has_changed: bool,
    pub earlier_total: Option<String>,
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SavedLogin {
    pub handle: String,
    pub name: String,
    pub username: Option<String>,
    /// These are some of its origins on the page's site.
    pub origins: Vec<Origin>,
    /// One of them differs from the page's only by `www.`.
    pub is_same_host: bool,
    /// Choosing it adds it to the agent's scope. Choosing any other adds the page's origin to it.
    pub joins_scope: bool,
}

#[derive(Clone, Serialize, Deserialize)]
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
    /// The person chose one of the logins that were offered.
    Use {
        handle: String,
    },
    /// The person takes the tab in the browser's own window.
    InWindow {
        afresh: bool,
    },
}

/// Why an answer did not work, in words for the person. It never quotes the answer.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rejection {
    /// The question stays open for another answer.
    Invalid(String),
    /// The question stays open, and the same answer may work later.
    Failed(String),
    /// The question has ended.
    Ended(String),
}

#[derive(Serialize, Deserialize)]
pub struct Reply {
    pub id: u32,
    pub answer: Answer,
}

impl Question {
    /// Returns whether the question stays open for as long as the person works in the browser.
    pub fn is_standing(&self) -> bool {
        matches!(self, Self::GiveBack { .. })
    }

    pub fn takes(&self, answer: &Answer) -> bool {
        match (self, answer) {
            (Self::Approve { may_last, .. }, Answer::Session) => *may_last,
            (Self::UseLogin { logins }, Answer::Use { handle }) => {
                logins.iter().any(|login| login.handle == *handle)
            }
            (Self::HandOver { has_window, .. }, Answer::InWindow { .. }) => *has_window,
            (_, Answer::No)
            | (
                Self::HandOver { .. } | Self::GiveBack { .. } | Self::KeepLogin { .. },
                Answer::Yes,
            )
            | (Self::Approve { .. } | Self::Bind { .. }, Answer::Yes)
            | (Self::Member { .. } | Self::Box { .. } | Self::Direct { .. }, Answer::Yes)
            | (Self::Code { .. } | Self::Unlock { .. }, Answer::Text { .. })
            | (Self::ChangePassword { .. }, Answer::Yes)
            | (Self::SaveLogin | Self::UseLogin { .. }, Answer::Login { .. }) => true,
            _ => false,
        }
    }
}

impl Rejection {
    pub fn gone() -> Self {
        Self::Ended("that question was withdrawn, has expired, or takes no such answer".into())
    }
}

impl From<VaultError> for Rejection {
    fn from(error: VaultError) -> Self {
        if let VaultError::Invalid(invalid) = error {
            return Self::Invalid(format!("nothing was saved: {invalid}"));
        }
        tracing::error!("{error}");
        // Other errors name a path, which only the log shows.
        let cause = match &error {
            VaultError::Io { cause, .. } => cause.kind().to_string(),
            VaultError::ReadOnly | VaultError::Locked => error.to_string(),
            _ => "fillgate's log says why".into(),
        };
        Self::Failed(format!("nothing was saved, because the vault can't be written: {cause}"))
    }
}
