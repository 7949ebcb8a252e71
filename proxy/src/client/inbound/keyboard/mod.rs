//! A client's typing, per tab. Keys that may begin a placeholder are held, and a complete
//! placeholder becomes a fill.
//!
//! This file gives each tab's [`Keyboard`] its requests and the time, and carries out its effects.

mod jobs;
mod state;
#[cfg(test)]
mod tests;
mod trailing_keys;

use std::collections::HashMap;
use std::future::pending;
use std::sync::Arc;
use std::time::Instant;

use fillgate_rules::TabId;
use fillgate_rules::cdp::error_code;
use fillgate_rules::fill::typing::Stroke;
use tokio::task::JoinSet;
use tokio::time::sleep_until;

use state::{Effect, Finished, Keyboard, Outcome};

use crate::client::{Client, Ending, Request};

pub struct Keyboards {
    client: Arc<Client>,
    tabs: HashMap<TabId, Keyboard>,
    jobs: JoinSet<(TabId, Outcome)>,
}

impl Keyboards {
    pub fn new(client: Arc<Client>) -> Self {
        Self { client, tabs: HashMap::new(), jobs: JoinSet::new() }
    }

    /// Returns the request if it should be carried out now.
    pub fn intercept(&mut self, request: Request) -> Option<Request> {
        let Some(tab) = request.session.tab.clone() else { return Some(request) };
        if !self.tabs.contains_key(&tab) {
            let link = &self.client.browser.link;
            self.tabs.retain(|tab, keyboard| keyboard.is_busy() || link.knows(tab));
        }
        let effect = self.keyboard(&tab).receive(request, Instant::now());
        self.carry_out(&tab, effect)
    }

    /// Waits for a job to end or a keyboard to go idle, and returns the requests that no longer
    /// wait.
    pub async fn next_freed(&mut self) -> Vec<Request> {
        let due =
            self.tabs.iter().filter_map(|(tab, keyboard)| Some((keyboard.release_at()?, tab)));
        let due = due.min().map(|(at, tab)| (at, tab.clone()));
        let idle = async {
            let Some((at, tab)) = due else { return pending().await };
            sleep_until(at.into()).await;
            tab
        };
        tokio::select! {
            Some(ended) = self.jobs.join_next() => match ended {
                Ok((tab, outcome)) => return self.finish(&tab, outcome),
                Err(_) => self.client.end(Ending::Failed),
            },
            tab = idle => {
                let replay = self.keyboard(&tab).release();
                self.carry_out(&tab, Effect::Start(replay));
            }
        }
        Vec::new()
    }

    fn finish(&mut self, tab: &TabId, outcome: Outcome) -> Vec<Request> {
        let Finished { answers, freed } = self.keyboard(tab).finish(outcome, Instant::now());
        for answer in answers {
            self.carry_out(tab, answer);
        }
        freed
    }

    fn carry_out(&mut self, tab: &TabId, effect: Effect) -> Option<Request> {
        let client = &self.client;
        match effect {
            Effect::Wait => {}
            Effect::Execute(request) => return Some(request),
            Effect::Reply(request, result) => client.reply(&request, &result),
            Effect::Refuse(request, refusal) => client.refuse(&request, &refusal),
            Effect::Fail(request, refusal) => {
                // The page still gets Shift, so that each press that it saw has its release.
                if Stroke::of(&request.command) == Stroke::Shift {
                    drop(client.browser.link.relay(&request.session.id, &request.command));
                }
                client.fail(&request, error_code::SERVER_ERROR, &refusal.to_string());
            }
            Effect::Start(job) => {
                let (client, tab) = (client.clone(), tab.clone());
                self.jobs.spawn(async move {
                    let outcome = jobs::run(&client, &tab, job).await;
                    (tab, outcome)
                });
            }
        }
        None
    }

    fn keyboard(&mut self, tab: &TabId) -> &mut Keyboard {
        self.tabs.entry(tab.clone()).or_default()
    }
}
