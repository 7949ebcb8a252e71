//! The prompt for a manager's master password. All clients that wait for it share one prompt.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Instant, SystemTime};

use fillgate_rules::{Code, Refusal};
use fillgate_vault::managers::{Manager, ManagerError, Source};
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, OptionFuture, Shared};
use parking_lot::Mutex;

use super::{AskingPage, Caller};
use crate::browser::CallError;
use crate::services::approval::{Answer, Prompt, Question, Rejection, Unanswered};
use crate::services::managers::refusal;
use crate::services::reporter::RETRY_WINDOW;

const TRIES: usize = 3;

/// All agents share the managers, and so the attempts to unlock them.
pub type Unlocks = Arc<Mutex<HashMap<Source, Attempt>>>;
type Outcome = Shared<BoxFuture<'static, Result<Ended, Refusal>>>;

pub enum Attempt {
    Open(Outcome),
    /// A client's retries get the same answer, with no new prompt.
    Refused(Refusal, Instant),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ended {
    Unlocked,
    /// The client or the page that the prompt named has gone.
    Withdrawn,
}

/// Asks a person to unlock the manager, if it is locked. `page` is where the client wants to fill,
/// if anywhere.
pub async fn unlock(
    caller: Arc<Caller>,
    source: Source,
    page: Option<AskingPage>,
) -> Result<(), Refusal> {
    let (manager, _) = caller.vaults.managers.one(source)?;
    loop {
        match manager.list().await {
            Ok(_) => return Ok(()),
            Err(ManagerError::Locked) if caller.presence().attended => {}
            Err(error) => return Err(refusal(source, error)),
        }
        let open_attempt = match caller.unlocks.lock().get_mut(&source) {
            Some(Attempt::Open(outcome)) => outcome.clone(),
            Some(Attempt::Refused(refusal, last_tried)) if last_tried.elapsed() < RETRY_WINDOW => {
                *last_tried = Instant::now();
                return Err(refusal.clone());
            }
            _ => break,
        };
        if open_attempt.await? == Ended::Unlocked {
            return Ok(());
        }
    }
    match begin(&caller, manager, page).await? {
        Ended::Unlocked => Ok(()),
        Ended::Withdrawn if !caller.presence().attended => {
            Err(refusal(source, ManagerError::Locked))
        }
        // The agent may have lost its last item in that manager.
        Ended::Withdrawn => caller.vaults.managers.one(source).and(Err(CallError::Closed.into())),
    }
}

/// Opens the prompt in its own task, so that it outlives a client's timeout.
fn begin(caller: &Arc<Caller>, manager: Arc<Manager>, page: Option<AskingPage>) -> Outcome {
    let (source, requester) = (manager.source(), caller.clone());
    let task = tokio::spawn(async move {
        let outcome = ask(&requester, &manager, page).await;
        let mut attempts = requester.unlocks.lock();
        match &outcome {
            Ok(_) => attempts.remove(&source),
            Err(no) => attempts.insert(source, Attempt::Refused(no.clone(), Instant::now())),
        };
        outcome
    });
    let failed = move |_| Err(refusal(source, ManagerError::Failed));
    let outcome = task.map(move |ended| ended.unwrap_or_else(failed)).boxed().shared();
    caller.unlocks.lock().insert(source, Attempt::Open(outcome.clone()));
    outcome
}

async fn ask(
    caller: &Caller,
    manager: &Arc<Manager>,
    page: Option<AskingPage>,
) -> Result<Ended, Refusal> {
    let source = manager.source();
    for tried in 0..TRIES {
        let prompt = Prompt {
            id: rand::random(),
            question: Question::Unlock { source, was_wrong: tried > 0 },
            page: page.as_ref().map(|page| page.origin.clone()),
            frames: Vec::new(),
            agent: caller.services.agent.name.clone(),
            client: caller.id.clone(),
            expires: SystemTime::now() + caller.services.process.config.approval_timeout(),
        };
        let page_gone = OptionFuture::from(page.as_ref().map(|page| page.gone(caller)));
        let answer = async {
            let open = caller.services.process.approvals.open(prompt)?;
            let (answer, receipt) = open.next_answer().await?;
            Ok((answer, receipt, open))
        };
        // The person may also unlock the manager, or turn it off, in the console's list of items.
        let is_needless = || match caller.vaults.managers.one(source) {
            Ok(_) => manager.cached().map(|_| Ended::Unlocked),
            Err(_) => Some(Ended::Withdrawn),
        };
        let answer = tokio::select! {
            answer = answer => answer,
            ended = caller.vaults.until(is_needless) => return Ok(ended),
            Some(()) = page_gone => return Ok(Ended::Withdrawn),
            () = caller.services.agent.may_no_longer_ask(|scope| source.is_in(scope)) => {
                return Ok(Ended::Withdrawn);
            }
            () = caller.gone.cancelled() => return Ok(Ended::Withdrawn),
        };
        // The question stays open until the manager has answered.
        let (password, receipt, _open) = match answer {
            Ok((Answer::Text { text }, receipt, open)) => (text, receipt, open),
            Ok((_, receipt, _)) => {
                receipt.accept();
                caller.prompts.lock().left_locked.insert(source);
                return Err(Code::Declined.because(format!(
                    "the person left {source} locked; do not try again unless they ask"
                )));
            }
            Err(Unanswered::Unattended) => return Err(refusal(source, ManagerError::Locked)),
            Err(Unanswered::TimedOut) => {
                return Err(Code::ApprovalTimeout
                    .because(format!("nobody unlocked {source} in time; tell the person")));
            }
            Err(Unanswered::TooMany) => {
                return Err(
                    Code::LimitExceeded.because("too many questions are waiting for the person")
                );
            }
        };
        match manager.unlock(password).await {
            Ok(_) => {
                receipt.accept();
                return Ok(Ended::Unlocked);
            }
            // The next question says so.
            Err(ManagerError::WrongPassword) if tried + 1 < TRIES => receipt.accept(),
            Err(error) => {
                receipt.reject(Rejection::Ended(format!("{source} {error}, so it stays locked")));
                return Err(refusal(source, error));
            }
        }
    }
    Err(refusal(source, ManagerError::WrongPassword))
}
