//! Queues that keep a session's commands in order while one of them waits for fillgate's own work.

use std::collections::HashMap;
use std::future::pending;

use fillgate_rules::cdp::methods::TypingRole;
use fillgate_rules::{Code, Refusal, SessionId};
use tokio::task::{JoinError, JoinSet};

use crate::client::Request;

const MAX_WAITING: usize = 10_000;
const MAX_WAITING_BYTES: usize = 128 << 20;

#[derive(Default)]
pub struct SessionQueues {
    waiting: HashMap<SessionId, Vec<Request>>,
    jobs: JoinSet<Option<SessionId>>,
}

pub enum Admission {
    Now(Request),
    Queued,
    Refused(Request, Refusal),
}

/// Refuses a request that its queue has no room for.
pub fn check_room(queue: &[Request], request: &Request) -> Result<(), Refusal> {
    let size = |request: &Request| request.command.raw_params().len();
    // Small requests are bounded by their count, and are not worth a walk through the queue.
    let is_too_big = size(request) > MAX_WAITING_BYTES / MAX_WAITING
        && size(request) + queue.iter().map(size).sum::<usize>() > MAX_WAITING_BYTES;
    if queue.len() < MAX_WAITING && !is_too_big {
        return Ok(());
    }
    let mib = MAX_WAITING_BYTES >> 20;
    let detail = format!("{MAX_WAITING} commands or {mib} MiB are waiting for their turn");
    Err(Code::LimitExceeded.because(detail))
}

impl SessionQueues {
    pub fn admit(&mut self, request: Request) -> Admission {
        let may_wait = request.command.policy.typing != TypingRole::AnswersPage;
        let Some(queue) = self.waiting.get_mut(&request.session.id).filter(|_| may_wait) else {
            return Admission::Now(request);
        };
        if let Err(refusal) = check_room(queue, &request) {
            return Admission::Refused(request, refusal);
        }
        queue.push(request);
        Admission::Queued
    }

    /// Runs `work`, and holds the session's later commands until it ends.
    pub fn hold(&mut self, session: SessionId, work: impl Future<Output = ()> + Send + 'static) {
        self.waiting.entry(session.clone()).or_default();
        self.jobs.spawn(async {
            work.await;
            Some(session)
        });
    }

    /// Runs `work` concurrently with the client's other commands, until the client disconnects.
    pub fn spawn(
        &mut self,
        work: impl Future<Output = ()> + Send + 'static,
    ) -> Result<(), Refusal> {
        if self.jobs.len() >= MAX_WAITING {
            let detail = format!("{MAX_WAITING} commands of this client are under way");
            return Err(Code::LimitExceeded.because(detail));
        }
        self.jobs.spawn(async {
            work.await;
            None
        });
        Ok(())
    }

    /// Waits for some work to end, and returns the requests that it held up. It fails if the work
    /// panicked, and is safe to cancel.
    pub async fn next_freed(&mut self) -> Result<Vec<Request>, JoinError> {
        let Some(ended) = self.jobs.join_next().await else { return pending().await };
        Ok(ended?.and_then(|session| self.waiting.remove(&session)).unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::client::inbound::testing::{request, request_on};

    fn admit(queues: &mut SessionQueues, session: &str, id: i32, method: &str) -> &'static str {
        match queues.admit(request_on(session, id, method, json!({}))) {
            Admission::Now(_) => "now",
            Admission::Queued => "queued",
            Admission::Refused(..) => "refused",
        }
    }

    #[tokio::test]
    async fn work_holds_up_its_own_session_but_no_answer_to_the_page() {
        let mut queues = SessionQueues::default();
        queues.hold(SessionId::new("a"), async {});
        for (session, id, method, expected) in [
            ("a", 1, "Runtime.evaluate", "queued"),
            ("b", 2, "Runtime.evaluate", "now"),
            ("a", 3, "Page.handleJavaScriptDialog", "now"),
            ("a", 4, "Fetch.continueRequest", "now"),
            ("a", 5, "Fetch.disable", "queued"),
            ("a", 6, "Debugger.resume", "queued"),
        ] {
            assert_eq!(admit(&mut queues, session, id, method), expected, "{id}");
        }
        let freed = queues.next_freed().await.unwrap();
        assert_eq!(Vec::from_iter(freed.iter().map(|it| it.command.id)), [1, 5, 6]);
        assert_eq!(admit(&mut queues, "a", 7, "Runtime.evaluate"), "now");
    }

    #[tokio::test]
    async fn other_work_frees_nothing_and_a_panic_is_an_error() {
        let mut queues = SessionQueues::default();
        queues.hold(SessionId::new("a"), pending());
        admit(&mut queues, "a", 1, "Page.enable");
        queues.spawn(async {}).unwrap();
        assert!(queues.next_freed().await.unwrap().is_empty());
        queues.hold(SessionId::new("b"), async { panic!("on purpose") });
        assert!(queues.next_freed().await.is_err());
    }

    #[tokio::test]
    async fn commands_and_work_are_bounded_by_count() {
        let mut queues = SessionQueues::default();
        queues.hold(SessionId::new("a"), pending());
        assert!((0..MAX_WAITING).all(|_| admit(&mut queues, "a", 1, "Page.enable") == "queued"));
        assert_eq!(admit(&mut queues, "a", 1, "Page.enable"), "refused");
        assert!((1..MAX_WAITING).all(|_| queues.spawn(pending()).is_ok()));
        assert_eq!(queues.spawn(pending()).unwrap_err().code, Code::LimitExceeded);
    }

    #[test]
    fn large_commands_are_bounded_by_size() {
        let of_size = |bytes| {
            let mut request = request("Runtime.evaluate", json!({}));
            request.command.set_params(" ".repeat(bytes));
            request
        };
        let queue = [of_size(MAX_WAITING_BYTES - 20_000)];
        assert!(check_room(&queue, &of_size(20_000)).is_ok());
        assert!(check_room(&queue, &of_size(20_001)).is_err());
    }
}
