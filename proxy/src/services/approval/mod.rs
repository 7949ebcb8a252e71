//! The queue of questions for a person. A session is attended while an approver is connected.

mod prompt;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::SystemTime;

use parking_lot::Mutex;
use tokio::sync::{oneshot, watch};

pub use prompt::{Answer, Prompt, Question, Reply};

/// Each agent has this many, so that one can't keep the others from asking.
const MAX_OPEN_PROMPTS: usize = 100;

pub struct ApprovalQueue {
    /// The oldest prompt comes first.
    open: watch::Sender<Vec<Prompt>>,
    waiting: Mutex<HashMap<u32, oneshot::Sender<Answer>>>,
    approvers: watch::Sender<usize>,
}

pub enum Unanswered {
    TimedOut,
    /// The last approver has left.
    Unattended,
    TooMany,
}

/// A registered approver, who counts as present until this is dropped.
pub struct Approver(Arc<ApprovalQueue>);

struct Withdrawal<'a>(&'a ApprovalQueue, u32);

impl ApprovalQueue {
    pub fn new() -> Arc<Self> {
        Arc::new(Self {
            open: watch::Sender::default(),
            waiting: Mutex::default(),
            approvers: watch::Sender::new(0),
        })
    }

    pub fn is_attended(&self) -> bool {
        *self.approvers.borrow() > 0
    }

    pub fn attend(self: &Arc<Self>) -> Approver {
        self.approvers.send_modify(|count| *count += 1);
        Approver(self.clone())
    }

    /// Returns false if the prompt is no longer open, or does not accept this kind of answer.
    pub fn answer(&self, Reply { id, answer }: Reply) -> bool {
        let fits =
            self.open.borrow().iter().any(|open| open.id == id && open.question.takes(&answer));
        fits && self
            .waiting
            .lock()
            .remove(&id)
            .is_some_and(|requester| requester.send(answer).is_ok())
    }

    /// Shows a prompt and waits for its answer. Dropping the future withdraws the prompt.
    pub async fn ask(&self, prompt: Prompt) -> Result<Answer, Unanswered> {
        if self.open.borrow().iter().filter(|open| open.agent == prompt.agent).count()
            >= MAX_OPEN_PROMPTS
        {
            return Err(Unanswered::TooMany);
        }
        let time_left = prompt.expires.duration_since(SystemTime::now()).unwrap_or_default();
        let (sender, answer) = oneshot::channel();
        let _withdrawal = Withdrawal(self, prompt.id);
        self.waiting.lock().insert(prompt.id, sender);
        self.open.send_modify(|open| open.push(prompt));
        let mut approvers = self.approvers.subscribe();
        tokio::select! {
            biased;
            Ok(answer) = answer => Ok(answer),
            _ = approvers.wait_for(|count| *count == 0) => Err(Unanswered::Unattended),
            () = tokio::time::sleep(time_left) => Err(Unanswered::TimedOut),
        }
    }
}

impl Approver {
    pub fn prompts(&self) -> watch::Receiver<Vec<Prompt>> {
        self.0.open.subscribe()
    }

    pub fn answer(&self, reply: Reply) -> bool {
        self.0.answer(reply)
    }
}

impl Drop for Approver {
    fn drop(&mut self) {
        self.0.approvers.send_modify(|count| *count -= 1);
    }
}

impl Drop for Withdrawal<'_> {
    fn drop(&mut self) {
        let Self(approvals, id) = self;
        approvals.waiting.lock().remove(id);
        approvals.open.send_modify(|open| open.retain(|prompt| prompt.id != *id));
    }
}
