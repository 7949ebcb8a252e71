//! Asks a person for an exception to sealing, and stores an approval in the item. All who need the
//! same exception share one question.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant, SystemTime};

use fillgate_rules::{ClientId, Code, Item, Origin, Refusal};
use fillgate_vault::Exception;
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::guard::Interceptor;
use crate::services::approval::{Answer, Prompt, Question, Unanswered};

/// How long a declined question is not asked again, however often an agent retries.
const DECLINE_TTL: Duration = Duration::from_secs(600);

#[derive(Default)]
pub struct Questions(Mutex<Vec<Asked>>);

struct Asked {
    handle: String,
    exception: Exception,
    /// This is set when the question ends.
    ended: Arc<OnceLock<Instant>>,
    outcome: Outcome,
}

/// A question's shared result. An error says why the item did not get the exception.
pub type Outcome = Shared<BoxFuture<'static, Result<(), Refusal>>>;

pub struct Ask {
    pub handle: String,
    pub exception: Exception,
    pub question: Question,
    pub page: Option<Origin>,
    pub client: ClientId,
    pub withdrawn: CancellationToken,
}

impl Questions {
    /// Returns the outcome of a question that is open, or was recently declined.
    pub fn find(&self, handle: &str, exception: &Exception) -> Option<Outcome> {
        let mut all = self.0.lock();
        all.retain(|asked| match asked.outcome.peek() {
            None => true,
            Some(Err(no)) => {
                no.code == Code::Declined
                    && asked.ended.get().is_some_and(|at| at.elapsed() < DECLINE_TTL)
            }
            Some(Ok(())) => false,
        });
        let found =
            all.iter().find(|asked| asked.handle == handle && asked.exception == *exception);
        found.map(|asked| asked.outcome.clone())
    }
}

/// Asks a question, or joins the same one. It stays open whether or not the outcome is awaited.
pub fn ask(interceptor: &Arc<Interceptor>, ask: Ask) -> Outcome {
    let questions = &interceptor.seals.questions;
    questions.find(&ask.handle, &ask.exception).unwrap_or_else(|| {
        let (handle, exception) = (ask.handle.clone(), ask.exception.clone());
        let ended = Arc::new(OnceLock::new());
        let outcome = settle(interceptor.clone(), ask).inspect({
            let ended = ended.clone();
            move |_| _ = ended.set(Instant::now())
        });
        let outcome = outcome.boxed().shared();
        tokio::spawn(outcome.clone());
        let asked = Asked { handle, exception, ended, outcome: outcome.clone() };
        questions.0.lock().push(asked);
        outcome
    })
}

async fn settle(interceptor: Arc<Interceptor>, ask: Ask) -> Result<(), Refusal> {
    let Ask { handle, exception, question, page, client, withdrawn } = ask;
    let expires = SystemTime::now() + interceptor.services.process.config.approval_timeout();
    let agent = &interceptor.services.agent;
    let prompt = Prompt {
        id: rand::random(),
        agent: agent.name.clone(),
        question,
        page,
        frames: Vec::new(),
        client,
        expires,
    };
    let (vaults, wanted) = (&interceptor.vaults, &(handle.clone(), exception.clone()));
    let take = move |answer| async move {
        let Answer::Yes = answer else {
            return Ok(Err(Code::Declined.because("the person declined")));
        };
        let (handle, exception) = wanted.clone();
        vaults.local.write(move |vault| vault.allow(&handle, exception)).await?;
        Ok(Ok(()))
    };
    // Another agent's question or the CLI may store the same exception, or remove the item.
    let settled_elsewhere = || match vaults.current(&handle)? {
        Some(item) => has(&item, &exception).then_some(Ok(())),
        None => Some(Err(Code::UnknownItem.because("the item is no longer there"))),
    };
    let needless = async {
        tokio::select! {
            biased;
            () = agent.may_no_longer_ask(|scope| scope.has(&handle)) => Err(nobody_to_ask()),
            () = withdrawn.cancelled() => Err(nobody_to_ask()),
            outcome = vaults.until(settled_elsewhere) => outcome,
        }
    };
    let approvals = &interceptor.services.process.approvals;
    match async { approvals.open(prompt)?.until_taken(needless, take).await }.await {
        Ok(outcome) => outcome,
        Err(Unanswered::TimedOut) => Err(Code::ApprovalTimeout.because("nobody answered")),
        Err(Unanswered::TooMany) => {
            Err(Code::LimitExceeded.because("too many questions are waiting for the person"))
        }
        Err(Unanswered::Unattended) => Err(nobody_to_ask()),
    }
}

fn has(item: &Item, exception: &Exception) -> bool {
    match exception {
        Exception::Direct(field) => !item.is_sealed(*field, true),
        Exception::Member(entry) => item.sealed_members.contains(entry),
        Exception::Box(entry) => item.boxes.contains(entry),
    }
}

pub fn nobody_to_ask() -> Refusal {
    Code::PromptUnavailable.because("nobody can be asked")
}
