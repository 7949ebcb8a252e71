//! A client's commands for a tab that a person has taken. They wait until it is given back.

use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use fillgate_rules::Refusal;
use fillgate_rules::cdp::error_code;
use fillgate_rules::cdp::taken::CommandRule;
use futures_util::future::OptionFuture;
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

use super::{notice, queues};
use crate::browser::{CallError, Passage};
use crate::client::{Client, Request};
use crate::services::audit::Subject;

/// An action of the agent's is refused after this long, just before Playwright's own timeout. The
/// agent then hears why, and nothing that it has given up on happens later.
const PATIENCE: Duration = Duration::from_secs(25);

pub struct Waiting {
    client: Arc<Client>,
    requests: Vec<Request>,
    /// Each request has an entry. A library's own commands have no deadline.
    deadlines: Vec<Option<Instant>>,
    takings: watch::Receiver<()>,
}

impl Waiting {
    pub fn new(client: Arc<Client>) -> Self {
        let takings = client.browser.link.takings();
        Self { client, requests: Vec::new(), deadlines: Vec::new(), takings }
    }

    /// Returns the request if it should be carried out now.
    pub fn intercept(&mut self, request: Request) -> Option<Request> {
        let client = &self.client;
        let is_behind = || self.requests.iter().any(|it| it.session.id == request.session.id);
        match client.browser.link.passage(&request.session.id, &request.command) {
            // The tab has just been given back, and earlier commands have yet to go.
            Passage::Free if self.takings.has_changed().unwrap_or(false) && is_behind() => {}
            Passage::Free | Passage::Taken(CommandRule::Pass) => return Some(request),
            Passage::Taken(CommandRule::Wait) => {}
            Passage::Taken(CommandRule::Refuse) => {
                client.refuse(&request, &CallError::Taken.into());
                return None;
            }
            Passage::HiddenRequest => {
                let message = "No resource with given identifier found";
                client.fail(&request, error_code::SERVER_ERROR, message);
                return None;
            }
        }
        match queues::check_room(&self.requests, &request) {
            Ok(()) => {
                let is_action = notice::passes_on_error_of(client.caller.library, &request);
                self.deadlines.push(is_action.then(|| Instant::now() + PATIENCE));
                self.requests.push(request);
            }
            Err(refusal) => client.refuse(&request, &refusal),
        }
        None
    }

    /// Waits for a tab to be given back, and returns the requests that no longer wait. It is safe
    /// to cancel.
    pub async fn next_freed(&mut self) -> Vec<Request> {
        if self.requests.is_empty() {
            return pending().await;
        }
        let due = self.deadlines.iter().flatten().next().copied();
        tokio::select! {
            Ok(()) = self.takings.changed() => {}
            Some(()) = OptionFuture::from(due.map(sleep_until)) => {}
            else => pending().await,
        }
        let (client, now, mut freed) = (&self.client, Instant::now(), Vec::new());
        let all = std::mem::take(&mut self.requests);
        for (request, deadline) in all.into_iter().zip(std::mem::take(&mut self.deadlines)) {
            let passage = client.browser.link.passage(&request.session.id, &request.command);
            if !matches!(passage, Passage::Taken(_)) {
                freed.push(request);
            } else if deadline.is_some_and(|deadline| deadline <= now) {
                let refusal = Refusal::from(CallError::Taken);
                client.caller.report(request.session.tab.as_ref(), &refusal, &Subject::default());
                notice::throw(client, &request, &refusal);
            } else {
                self.requests.push(request);
                self.deadlines.push(deadline);
            }
        }
        freed
    }
}
