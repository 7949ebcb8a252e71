//! The reasons for a refusal, in the words that a client and a person see.

use std::fmt;

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    BadPlaceholder,
    UnknownItem,
    UnknownField,
    AmbiguousItem,
    OriginMismatch,
    OriginChanged,
    WrongField,
    NoField,
    FillRejected,
    HeadlessCardRefused,
    Declined,
    ApprovalTimeout,
    Abandoned,
    SaveDeclined,
    PromptUnavailable,
    UnavailableInThisSession,
    VaultUnavailable,
    AuditUnavailable,
    PageUnavailable,
    UntrustedDocument,
    StandInNotFound,
    NoStrongPassword,
    NothingToCommit,
    Blocked,
    LimitExceeded,
    Unscrubbable,
}

impl fmt::Display for Code {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("fillgate: {code}: {detail}")]
pub struct Refusal {
    pub code: Code,
    /// The detail says what happened and what to do. It never holds a secret.
    pub detail: String,
    /// A `blocked` refusal names its rule.
    pub rule: Option<&'static str>,
}

impl Code {
    pub fn because(self, detail: impl Into<String>) -> Refusal {
        Refusal { code: self, detail: detail.into(), rule: None }
    }
}

/// This ends the detail of a refusal that a person could get past in the page.
pub const HAND_OVER_HINT: &str =
    "; if nothing else works, Vault.handOver gives the tab to the person";

/// One of the rules behind [`Code::Blocked`]: its name, and its reason.
#[derive(Clone, Copy)]
pub struct Rule(pub(crate) &'static str, pub(crate) &'static str);

/// Both a fill and the guard refuse by this rule.
pub const SEALED: Rule = Rule("sealed", "it could take a sealed password to the wrong place");

impl Rule {
    pub fn refusal(self, what: &str) -> Refusal {
        let Self(name, why) = self;
        let detail = format!("{what} is refused by the rule {name}: {why}");
        Refusal { rule: Some(name), ..Code::Blocked.because(detail) }
    }
}
