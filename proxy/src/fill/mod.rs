//! A fill inspects the page, applies the rules, asks a person if necessary, and then registers the
//! secret and writes it.
//!
//! The tab is unlocked while a person is asked. Afterwards the page is inspected and judged again.

mod attempt;
mod caller;
mod first_login;
mod form_view;
mod library;
mod managed;
mod prompts;
mod unlock;
mod write;

use std::sync::Arc;

use fillgate_rules::{Code, Field, Origin, Placeholder, Refusal, TabId};
use serde::Serialize;
use tokio::sync::watch;

use attempt::Next;
pub use caller::{Caller, Filler};
pub use library::Library;
use prompts::AskingPage;
pub use unlock::unlock;

use crate::page::focus::FocusHint;
use crate::services::audit::Subject;

/// Each question, each wait for a manager and a second inspection of the form use one attempt.
const MAX_ATTEMPTS: usize = 14;

pub enum FillRequest {
    /// The value goes into the field that has the focus.
    Typed {
        placeholder: Placeholder,
        hint: Option<FocusHint>,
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
}

struct Fill<'a> {
    caller: &'a Arc<Caller>,
    tab: &'a TabId,
    request: FillRequest,
    subject: Subject,
    /// Later attempts must see the same document and focused field as the first one.
    identity: Option<form_view::Identity>,
    manager_calls: managed::ManagerCalls,
    done: Vec<Field>,
    /// The page was given these fields and did not keep them.
    rejected: Vec<Field>,
    missing: Vec<Field>,
}

/// Carries out a request, and reports a refusal. `cancelled` turns true if the client gives up.
pub async fn run(
    caller: &Arc<Caller>,
    tab: &TabId,
    request: FillRequest,
    cancelled: watch::Receiver<bool>,
) -> Result<Filled, Refusal> {
    let (item, field) = match &request {
        FillRequest::Typed { placeholder, .. } => {
            (placeholder.item.clone(), Some(placeholder.field))
        }
        FillRequest::Form { item } => (item.clone(), None),
        FillRequest::Code { item } => (item.clone(), Some(Field::Otp)),
    };
    let subject = Subject { item, field, ..Subject::default() };
    let (done, missing) = (Vec::new(), Vec::new());
    let mut fill = Fill {
        caller,
        tab,
        request,
        subject,
        identity: None,
        manager_calls: Default::default(),
        done,
        rejected: Vec::new(),
        missing,
    };
    match fill.complete(cancelled).await {
        // It is no refusal if a second attempt finds no more fields.
        Err(mut refusal) if fill.done.is_empty() || refusal.code != Code::NoField => {
            if !fill.done.is_empty() {
                let done: Vec<_> = fill.done.iter().map(Field::to_string).collect();
                refusal.detail += &format!(" (already filled: {})", done.join(", "));
            }
            caller.report(Some(tab), &refusal, &fill.subject);
            Err(refusal)
        }
        _ => Ok(Filled {
            filled_fields: fill.done.len(),
            origin: fill.subject.origin,
            missing: fill.missing,
        }),
    }
}

impl Fill<'_> {
    async fn complete(&mut self, mut cancelled: watch::Receiver<bool>) -> Result<(), Refusal> {
        for _ in 0..MAX_ATTEMPTS {
            let next = self.attempt().await?;
            let wait = async {
                match next {
                    Next::Done => return Ok(true),
                    Next::Ask(pending) => prompts::ask(self.caller, *pending).await?,
                    Next::Await(work) => work.await?,
                    Next::After(pause) => tokio::time::sleep(pause).await,
                }
                Ok::<_, Refusal>(false)
            };
            let is_done = tokio::select! {
                biased;
                is_done = wait => is_done?,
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
        Err(Code::PageUnavailable.because("the page or the item kept changing; try again"))
    }
}
