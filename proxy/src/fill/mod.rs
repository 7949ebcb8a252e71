//! A fill inspects the page, applies the rules, asks a person if necessary, and then registers the
//! secret and writes it.
//!
//! The tab is unlocked while a person is asked. Afterwards the page is inspected and judged again.

mod attempt;
mod caller;
mod commands;
mod first_login;
mod form_view;
mod http_auth;
mod library;
mod managed;
mod new_password;
mod order;
mod prompts;
mod release;
mod typed_login;
mod unlock;
mod write;

use std::collections::BTreeMap;
use std::sync::Arc;

use fillgate_rules::{Code, Field, HAND_OVER_HINT, Origin, Placeholder, Refusal, Secret, TabId};
use serde::Serialize;
use tokio::sync::watch;

pub use caller::{Caller, Filler};
pub use http_auth::credential;
pub use library::Library;
use prompts::AskingPage;
pub use typed_login::TypedLogin;
pub use unlock::{Unlocks, unlock};

use crate::page::focus::FocusHint;
use crate::services::audit::Subject;

/// Each question, each wait for a manager and a second inspection of the form use one attempt.
const MAX_ATTEMPTS: usize = 14;

pub enum FillRequest {
    /// The value goes into the field that has the focus.
    Typed {
        placeholder: Placeholder,
        hint: Option<FocusHint>,
        /// The client pressed keys, and did not insert the text at once.
        by_keys: bool,
    },
    /// The whole item goes into fields that fillgate finds. With no name, the page's only login is
    /// used.
    Form {
        item: Option<String>,
    },
    Code {
        item: Option<String>,
    },
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Filled {
    filled_fields: usize,
    origin: Option<Origin>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    missing: Vec<Field>,
    /// Each public field that the page would not take maps to the reason.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    refused: BTreeMap<Field, String>,
}

struct Fill<'a> {
    caller: &'a Arc<Caller>,
    tab: &'a TabId,
    request: FillRequest,
    subject: Subject,
    /// Later attempts must see the same document and focused field as the first one.
    identity: Option<form_view::Identity>,
    manager_calls: managed::ManagerCalls,
    command_runs: commands::CommandRuns,
    done: Vec<Field>,
    /// The page was given these fields and did not keep them.
    rejected: Vec<Field>,
    /// Each field that could not be written maps to its last failure.
    failures: BTreeMap<Field, (Refusal, Subject)>,
    missing: Vec<Field>,
    /// A box has changed as it got the focus, and the form was inspected again.
    has_restarted: bool,
    /// This fill adds a code to the last one, so both are one round of the client's.
    is_continued: bool,
    /// A new password has been saved as pending, with this as its stand-in.
    stand_in: Option<Secret>,
}

/// Carries out a request, and reports a refusal. `cancelled` turns true if the client gives up.
pub async fn run(
    caller: &Arc<Caller>,
    tab: &TabId,
    request: FillRequest,
    cancelled: watch::Receiver<bool>,
) -> Result<Filled, Refusal> {
    let mut fill = Fill::new(caller, tab, request);
    let outcome = fill.complete(cancelled).await;
    fill.conclude(outcome)
}

impl<'a> Fill<'a> {
    fn new(caller: &'a Arc<Caller>, tab: &'a TabId, request: FillRequest) -> Self {
        let (item, field) = match &request {
            FillRequest::Typed { placeholder, .. } => {
                (placeholder.item.clone(), Some(placeholder.field))
            }
            FillRequest::Form { item } => (item.clone(), None),
            FillRequest::Code { item } => (item.clone(), Some(Field::Otp)),
        };
        Self {
            caller,
            tab,
            request,
            subject: Subject { item, field, ..Subject::default() },
            identity: None,
            manager_calls: Default::default(),
            command_runs: Default::default(),
            done: Vec::new(),
            rejected: Vec::new(),
            failures: BTreeMap::new(),
            missing: Vec::new(),
            has_restarted: false,
            is_continued: false,
            stand_in: None,
        }
    }

    /// A fill has failed if it wrote nothing, or if the page would not take a secret.
    fn conclude(mut self, outcome: Result<(), Refusal>) -> Result<Filled, Refusal> {
        let is_partial = !self.done.is_empty();
        // A second inspection that finds no more fields has refused nothing.
        let stop = outcome.err().filter(|refusal| !is_partial || refusal.code != Code::NoField);
        let fatal = self.failures.keys().copied().find(|field| !is_partial || field.is_secret());
        let error = match stop {
            Some(refusal) => Some((refusal, self.subject.clone())),
            None => fatal.and_then(|field| self.failures.remove(&field)),
        };
        let report = |refusal: &Refusal, subject: &Subject| {
            self.caller.report(Some(self.tab), refusal, subject);
        };
        self.failures.values().for_each(|(refusal, subject)| report(refusal, subject));
        if let Some((mut refusal, subject)) = error {
            if is_partial {
                let done: Vec<_> = self.done.iter().map(Field::to_string).collect();
                refusal.detail += &format!(" (already filled: {})", done.join(", "));
            }
            if needs_a_person(refusal.code) && self.caller.presence().attended {
                refusal.detail += HAND_OVER_HINT;
            }
            report(&refusal, &subject);
            return Err(refusal);
        }
        Ok(Filled {
            filled_fields: self.done.len(),
            origin: self.subject.origin,
            missing: self.missing,
            refused: self
                .failures
                .into_iter()
                .map(|(field, it)| (field, it.0.to_string()))
                .collect(),
        })
    }

    async fn complete(&mut self, mut cancelled: watch::Receiver<bool>) -> Result<(), Refusal> {
        for _ in 0..MAX_ATTEMPTS {
            let next = self.attempt().await?;
            let is_done = tokio::select! {
                biased;
                is_done = next.wait(self.caller) => is_done?,
                Ok(_) = cancelled.wait_for(|cancelled| *cancelled) => {
                    return Err(Code::Abandoned.because(
                        "the client gave up while the fill waited; an approval will apply to its next fill",
                    ));
                }
            };
            if is_done {
                return Ok(());
            }
        }
        Err(kept_changing())
    }
}

/// Returns whether a person could do in the page what a fill was refused for.
fn needs_a_person(code: Code) -> bool {
    matches!(
        code,
        Code::NoField | Code::WrongField | Code::FillRejected | Code::HeadlessCardRefused
    )
}

fn kept_changing() -> Refusal {
    Code::PageUnavailable.because("the page or the item kept changing; try again")
}
