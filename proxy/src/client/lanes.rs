//! Keeps a session's commands in order while one of them waits for work of fillgate's own.

use std::collections::HashMap;
use std::future::pending;
use std::sync::Arc;

use fillgate_rules::{Code, typing};
use tokio::task::JoinSet;

use super::{Client, Request};

const MAX_WAITING: usize = 10_000;

#[derive(Default)]
pub struct Lanes {
    waiting: HashMap<Arc<str>, Vec<Request>>,
    jobs: JoinSet<Option<Arc<str>>>,
}

impl Lanes {
    /// Gives the request back unless it must wait.
    pub fn admit(&mut self, client: &Client, request: Request) -> Option<Request> {
        let lane = self.waiting.get_mut(&request.session.id);
        match lane.filter(|_| !typing::answers_page(&request.command.method)) {
            None => return Some(request),
            Some(lane) if lane.len() < MAX_WAITING => lane.push(request),
            Some(_) => {
                let detail = format!("{MAX_WAITING} commands are waiting in this session");
                client.refuse(&request, &Code::LimitExceeded.because(detail));
            }
        }
        None
    }

    /// Runs `work`, and holds the session's later commands until it ends.
    pub fn hold(&mut self, session: Arc<str>, work: impl Future<Output = ()> + Send + 'static) {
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
    pub async fn next_freed(&mut self) -> Vec<Request> {
        let Some(ended) = self.jobs.join_next().await else { return pending().await };
        let session = ended.ok().flatten();
        session.and_then(|session| self.waiting.remove(&session)).unwrap_or_default()
    }
}
