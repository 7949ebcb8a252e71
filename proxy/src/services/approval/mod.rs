//! The queue of questions for a person. A session is attended while an approver is connected.

mod prompt;

use std::collections::HashMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::SystemTime;

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio::sync::{oneshot, watch};
use tokio::time::{Instant, sleep_until};

pub use prompt::{Answer, Order, Prompt, Question, Rejection, Reply, SavedLogin};

/// Each agent has this many, so that one can't keep the others from asking.
const MAX_OPEN_PROMPTS: usize = 100;

pub struct ApprovalQueue {
    /// The oldest prompt comes first.
    open: watch::Sender<Vec<Prompt>>,
    /// An open prompt is missing here while an answer to it is being carried out.
    waiting: Mutex<HashMap<u32, oneshot::Sender<(Answer, Receipt)>>>,
    cameras: Mutex<HashMap<u32, Camera>>,
    approvers: watch::Sender<usize>,
}

/// Takes a masked JPEG of the page that a question is about, or tells the person why it can't.
pub type Camera = Box<dyn Fn() -> BoxFuture<'static, Result<Vec<u8>, &'static str>> + Send>;

pub enum Unanswered {
    TimedOut,
    /// The last approver has left.
    Unattended,
    TooMany,
}

/// A registered approver, who counts as present until this is dropped.
pub struct Approver(Arc<ApprovalQueue>);

/// A prompt that approvers see until this is dropped.
pub struct OpenPrompt<'a> {
    queue: &'a ApprovalQueue,
    id: u32,
    deadline: Instant,
}

/// The person who answered waits until this tells them whether the answer worked.
pub struct Receipt(oneshot::Sender<Result<(), Rejection>>);

impl ApprovalQueue {
    pub fn new() -> Arc<Self> {
        Arc::new(Self {
            open: watch::Sender::default(),
            waiting: Mutex::default(),
            cameras: Mutex::default(),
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

    /// Returns once the answer has been carried out, or with the reason why it was not.
    pub async fn answer(&self, Reply { id, answer }: Reply) -> Result<(), Rejection> {
        if !self.open.borrow().iter().any(|open| open.id == id && open.question.takes(&answer)) {
            return Err(Rejection::gone());
        }
        let Some(requester) = self.waiting.lock().remove(&id) else {
            return Err(Rejection::Failed("another answer is being checked".into()));
        };
        let (receipt, outcome) = oneshot::channel();
        let _ = requester.send((answer, Receipt(receipt)));
        outcome.await.unwrap_or_else(|_| Err(Rejection::gone()))
    }

    /// Returns a new picture of an open question's page. It ends with `None` as soon as the
    /// question does, since a fill may follow.
    pub async fn picture(&self, id: u32) -> Option<Result<Vec<u8>, &'static str>> {
        let picture = self.cameras.lock().get(&id).map(|camera| camera())?;
        let mut open = self.open.subscribe();
        tokio::select! {
            biased;
            _ = open.wait_for(|open| open.iter().all(|prompt| prompt.id != id)) => None,
            picture = picture => Some(picture),
        }
    }

    /// Shows a prompt, until the result is dropped.
    pub fn open(&self, prompt: Prompt) -> Result<OpenPrompt<'_>, Unanswered> {
        if self.open.borrow().iter().filter(|open| open.agent == prompt.agent).count()
            >= MAX_OPEN_PROMPTS
        {
            return Err(Unanswered::TooMany);
        }
        let time_left = prompt.expires.duration_since(SystemTime::now()).unwrap_or_default();
        let opened =
            OpenPrompt { queue: self, id: prompt.id, deadline: Instant::now() + time_left };
        self.open.send_modify(|open| open.push(prompt));
        Ok(opened)
    }
}

impl OpenPrompt<'_> {
    pub fn show_pictures(&self, camera: Camera) {
        self.queue.cameras.lock().insert(self.id, camera);
    }

    /// Waits until `take` accepts an answer, or the question is `withdrawn`. An answer that it
    /// rejects leaves the question open, and the person sees why. One that is being carried out is
    /// never cut short, though what it saves may well be a reason to withdraw the question.
    pub async fn until_taken<T, F: Future<Output = Result<T, Rejection>>>(
        self,
        withdrawn: impl Future<Output = T>,
        take: impl Fn(Answer) -> F,
    ) -> Result<T, Unanswered> {
        let mut withdrawn = pin!(withdrawn);
        loop {
            let (answer, receipt) = tokio::select! {
                biased;
                outcome = &mut withdrawn => return Ok(outcome),
                answer = self.next_answer() => answer?,
            };
            match take(answer).await {
                Ok(taken) => {
                    receipt.accept();
                    return Ok(taken);
                }
                Err(rejection) => receipt.reject(rejection),
            }
        }
    }

    pub async fn next_answer(&self) -> Result<(Answer, Receipt), Unanswered> {
        let (sender, answer) = oneshot::channel();
        self.queue.waiting.lock().insert(self.id, sender);
        let mut approvers = self.queue.approvers.subscribe();
        tokio::select! {
            biased;
            Ok(answer) = answer => Ok(answer),
            _ = approvers.wait_for(|count| *count == 0) => Err(Unanswered::Unattended),
            () = sleep_until(self.deadline) => Err(Unanswered::TimedOut),
        }
    }
}

impl Receipt {
    pub fn accept(self) {
        let _ = self.0.send(Ok(()));
    }

    pub fn reject(self, rejection: Rejection) {
        let _ = self.0.send(Err(rejection));
    }
}

impl Approver {
    pub fn prompts(&self) -> watch::Receiver<Vec<Prompt>> {
        self.0.open.subscribe()
    }

    pub async fn answer(&self, reply: Reply) -> Result<(), Rejection> {
        self.0.answer(reply).await
    }
}

impl Drop for Approver {
    fn drop(&mut self) {
        self.0.approvers.send_modify(|count| *count -= 1);
    }
}

impl Drop for OpenPrompt<'_> {
    fn drop(&mut self) {
        let Self { queue, id, .. } = self;
        queue.waiting.lock().remove(id);
        queue.cameras.lock().remove(id);
        queue.open.send_modify(|open| open.retain(|prompt| prompt.id != *id));
    }
}
