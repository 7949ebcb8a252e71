//! Keeps a session's commands in order while one of them waits for work of fillgate's own.

use std::collections::HashMap;
use std::future::pending;

use fillgate_rules::cdp::methods::TypingRole;
use fillgate_rules::{Code, SessionId};
use tokio::task::JoinSet;

use crate::client::{Client, Ending, Request};

const MAX_WAITING: usize = 10_000;
const MAX_WAITING_BYTES: usize = 128 << 20;

#[derive(Default)]
pub struct SessionQueues {
    waiting: HashMap<SessionId, Vec<Request>>,
    jobs: JoinSet<Option<SessionId>>,
}

/// Adds a request to a queue, or refuses it if the queue is full.
pub fn wait_in(queue: &mut Vec<Request>, client: &Client, request: Request) {
    let size = |request: &Request| request.command.raw_params().len();
    // Small ones are bounded by their count, and are not worth a walk through the queue.
    let is_too_big = size(&request) > MAX_WAITING_BYTES / MAX_WAITING
        && size(&request) + queue.iter().map(size).sum::<usize>() > MAX_WAITING_BYTES;
    if queue.len() < MAX_WAITING && !is_too_big {
        return queue.push(request);
    }
    let mib = MAX_WAITING_BYTES >> 20;
    let detail = format!("{MAX_WAITING} commands or {mib} MiB are waiting for their turn");
    client.refuse(&request, &Code::LimitExceeded.because(detail));
}

impl SessionQueues {
    /// Gives the request back unless it must wait.
    pub fn admit(&mut self, client: &Client, request: Request) -> Option<Request> {
        let lane = self.waiting.get_mut(&request.session.id);
        match lane.filter(|_| request.command.policy.typing != TypingRole::AnswersPage) {
            None => return Some(request),
            Some(lane) => wait_in(lane, client, request),
        }
        None
    }

    /// Runs `work`, and holds the session's later commands until it ends.
    pub fn hold(&mut self, session: SessionId, work: impl Future<Output = ()> + Send + 'static) {
        self.waiting.entry(session.clone()).or_default();
        self.jobs.spawn(async {
            work.await;
            Some(session)
        });
    }

    /// Runs `work` beside the client's other commands, for as long as the client stays.
    pub fn spawn(
        &mut self,
        client: &Client,
        request: &Request,
        work: impl Future<Output = ()> + Send + 'static,
    ) {
        if self.jobs.len() >= MAX_WAITING {
            let detail = format!("{MAX_WAITING} commands of this client are under way");
            return client.refuse(request, &Code::LimitExceeded.because(detail));
        }
        self.jobs.spawn(async {
            work.await;
            None
        });
    }

    /// Waits for some work to end, and gives the requests that it held up. Safe to cancel.
    pub async fn next_freed(&mut self, client: &Client) -> Vec<Request> {
        let Some(ended) = self.jobs.join_next().await else { return pending().await };
        let session = ended.inspect_err(|_| client.end(Ending::Failed)).ok().flatten();
        session.and_then(|session| self.waiting.remove(&session)).unwrap_or_default()
    }
}
