//! A client's typing, tab by tab: holds what may be a placeholder, and turns one into a fill.
//!
//! While a tab's keys are being replayed or its fill is under way, its later input waits in order.
//! Other tabs, and commands that the page may be stalled on, go straight through.

mod trailing_keys;

use std::collections::HashMap;
use std::future::pending;
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use fillgate_rules::cdp::error_code;
use fillgate_rules::cdp::methods::TypingRole;
use fillgate_rules::fill::typing::{Action, Intent, Step, Stroke, Typing};
use fillgate_rules::{Code, Refusal, TabId};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

use super::focus::{FocusEvent, FocusTracker};
use super::queues::wait_in;
use trailing_keys::TrailingKeys;
use crate::browser::cdp::page::DispatchKeyEvent;
use crate::client::{Client, Ending, Request};
use crate::fill::{self, FillRequest};
use crate::page::focus::FocusHint;
use crate::services::audit::Subject;

/// Held keys reach the page after this long with no further key.
const IDLE: Duration = Duration::from_secs(1);
/// Keys that arrive later than this into a fill were not sent along with it.
const BLIND: Duration = Duration::from_millis(250);

pub struct Keyboards {
    client: Arc<Client>,
    tabs: HashMap<TabId, Keyboard>,
    jobs: JoinSet<(TabId, Outcome)>,
}

#[derive(Default)]
struct Keyboard {
    typing: Typing<Request>,
    aims: FocusTracker,
    trailing: TrailingKeys,
    release_at: Option<Instant>,
    job: Option<Job>,
    waiting: Vec<Request>,
    cancellation: Option<Cancellation>,
}

/// Tells a fill that waits for a person when its client has given up on it.
struct Cancellation {
    since: Instant,
    cancelled: watch::Sender<bool>,
    /// How many of the waiting requests were sent before that.
    sent_blind: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Job {
    Replay,
    Fill,
}

enum Outcome {
    Replayed,
    Filled(Request, Result<(), Refusal>),
}

impl Keyboards {
    pub fn new(client: Arc<Client>) -> Self {
        Self { client, tabs: HashMap::new(), jobs: JoinSet::new() }
    }

    /// Gives the request back if it should be carried out now.
    pub fn intercept(&mut self, request: Request) -> Option<Request> {
        let Some(tab) = request.session.tab.clone() else { return Some(request) };
        if !self.tabs.contains_key(&tab) {
            self.tabs.retain(|tab, keyboard| {
                keyboard.job.is_some() || self.client.browser.link.knows(tab)
            });
        }
        let keyboard = self.tabs.entry(tab.clone()).or_default();
        if let Some(refusal) = keyboard.trailing.refusal_for(&request.command) {
            self.fail_trailing(vec![request], &refusal);
            return None;
        }
        let role = request.command.policy.typing;
        let is_input = matches!(role, TypingRole::Input(_));

        if keyboard.job.is_none()
            && keyboard.typing.is_holding()
            && role == TypingRole::ObservesPage
        {
            let held = keyboard.typing.release();
            keyboard.waiting.push(request);
            self.replay(tab, held, None);
            return None;
        }
        if keyboard.job.is_some_and(|job| is_input || job == Job::Replay && !role.unblocks_page()) {
            if keyboard
                .cancellation
                .as_ref()
                .is_some_and(|cancellation| cancellation.since.elapsed() > BLIND)
            {
                keyboard.move_on();
            }
            wait_in(&mut keyboard.waiting, &self.client, request);
            return None;
        }
        if is_input {
            return self.type_in(tab, request);
        }
        match keyboard.aims.watch(&request) {
            FocusEvent::Nothing => {}
            FocusEvent::Release => keyboard.move_on(),
            FocusEvent::NewFocus => {
                keyboard.move_on();
                keyboard.typing.reset();
            }
            FocusEvent::Retry(exception) => {
                self.client.reply(&request, &exception);
                return None;
            }
        }
        Some(request)
    }

    /// Waits for a job to end or a keyboard to go idle. Gives the requests that no longer wait.
    pub async fn next_freed(&mut self) -> Vec<Request> {
        let due =
            self.tabs.iter().filter_map(|(tab, keyboard)| Some((keyboard.release_at?, tab))).min();
        let due = due.map(|(at, tab)| (at, tab.clone()));
        let idle = async {
            let Some((at, tab)) = due else { return pending().await };
            sleep_until(at).await;
            tab
        };
        tokio::select! {
            Some(ended) = self.jobs.join_next() => match ended {
                Ok((tab, outcome)) => self.finish(&tab, outcome),
                Err(_) => {
                    self.client.end(Ending::Failed);
                    Vec::new()
                }
            },
            tab = idle => {
                let held = self.keyboard(&tab).typing.release();
                self.replay(tab, held, None);
                Vec::new()
            }
        }
    }

    fn type_in(&mut self, tab: TabId, request: Request) -> Option<Request> {
        let keyboard = self.keyboard(&tab);
        let stroke = Stroke::of(&request.command);
        let may_move_focus = matches!(stroke, Stroke::Text(_) | Stroke::Other);
        let Step { replay, action } = keyboard.typing.feed(stroke, &request);
        match action {
            Action::Hold => {
                keyboard.release_at = Some(Instant::now() + IDLE);
                self.client.reply(&request, "{}");
            }
            Action::Forward => {
                if may_move_focus {
                    keyboard.aims.clear();
                }
                if replay.is_empty() {
                    return Some(request);
                }
                self.replay(tab, replay, Some(request));
            }
            Action::Fill(intent) => {
                let hint = keyboard.aims.current().cloned();
                let (cancelled, signal) = watch::channel(false);
                keyboard.cancellation =
                    Some(Cancellation { since: Instant::now(), cancelled, sent_blind: 0 });
                let client = self.client.clone();
                self.start(tab.clone(), Job::Fill, async move {
                    send_in_turn(&client, replay).await;
                    let result = fill_or_erase(&client, &tab, &request, intent, hint, signal).await;
                    Outcome::Filled(request, result)
                });
            }
        }
        None
    }

    fn replay(&mut self, tab: TabId, held: Vec<Request>, then: Option<Request>) {
        let client = self.client.clone();
        self.start(tab, Job::Replay, async move {
            send_in_turn(&client, held).await;
            if let Some(request) = then {
                client.forward(&request);
            }
            Outcome::Replayed
        });
    }

    fn start(
        &mut self,
        tab: TabId,
        job: Job,
        work: impl Future<Output = Outcome> + Send + 'static,
    ) {
        let keyboard = self.keyboard(&tab);
        (keyboard.job, keyboard.release_at) = (Some(job), None);
        self.jobs.spawn(async { (tab, work.await) });
    }

    fn finish(&mut self, tab: &TabId, outcome: Outcome) -> Vec<Request> {
        let keyboard = self.keyboard(tab);
        keyboard.job = None;
        let mut waiting = mem::take(&mut keyboard.waiting);
        let cancelled =
            keyboard.cancellation.take().filter(|cancellation| *cancellation.cancelled.borrow());
        match outcome {
            Outcome::Replayed => {}
            Outcome::Filled(request, Ok(())) => {
                if cancelled.is_none() {
                    keyboard.aims.clear();
                }
                self.client.reply(&request, "{}");
            }
            Outcome::Filled(request, Err(refusal)) => {
                let abandoned = cancelled.filter(|_| refusal.code == Code::Abandoned);
                if abandoned.is_none() {
                    keyboard.aims.refused(&refusal);
                    keyboard.trailing =
                        TrailingKeys::after(&request.command, &refusal, !waiting.is_empty());
                }
                let later = waiting.split_off(abandoned.map_or(waiting.len(), |it| it.sent_blind));
                waiting.insert(0, request);
                self.fail_trailing(waiting, &refusal);
                return later;
            }
        }
        waiting
    }

    /// An Enter that was sent blind after a refused placeholder must not submit the form.
    fn fail_trailing(&self, trailing: Vec<Request>, refusal: &Refusal) {
        for request in trailing {
            let Request { command, session } = &request;
            if Stroke::of(command) == Stroke::Shift {
                drop(self.client.browser.link.relay(&session.id, command));
            }
            self.client.fail(&request, error_code::SERVER_ERROR, &refusal.to_string());
        }
    }

    fn keyboard(&mut self, tab: &TabId) -> &mut Keyboard {
        self.tabs.entry(tab.clone()).or_default()
    }
}

impl Keyboard {
    fn move_on(&mut self) {
        if let Some(cancellation) =
            self.cancellation.as_mut().filter(|it| !it.cancelled.send_replace(true))
        {
            cancellation.sent_blind = self.waiting.len();
        }
    }
}

/// Sends events that were already acknowledged, each when the page has taken the last.
async fn send_in_turn(client: &Client, events: Vec<Request>) {
    for Request { command, session } in events {
        let _ = client.browser.link.relay(&session.id, &command).await;
    }
}

/// A refusal leaves nothing behind, not even the start of the placeholder.
async fn fill_or_erase(
    client: &Arc<Client>,
    tab: &TabId,
    request: &Request,
    intent: Intent,
    hint: Option<FocusHint>,
    cancelled: watch::Receiver<bool>,
) -> Result<(), Refusal> {
    let result = match intent.placeholder {
        Ok(placeholder) => {
            fill::run(&client.caller, tab, FillRequest::Typed { placeholder, hint }, cancelled)
                .await
                .map(drop)
        }
        Err(refusal) => {
            client.caller.report(Some(tab), &refusal, &Subject::default());
            Err(refusal)
        }
    };
    if result.as_ref().is_err_and(|refusal| refusal.code != Code::Abandoned) {
        for kind in ["rawKeyDown", "keyUp"].into_iter().cycle().take(2 * intent.shown) {
            let key = DispatchKeyEvent {
                r#type: kind,
                key: "Backspace",
                code: "Backspace",
                windows_virtual_key_code: 8,
            };
            let _ = client.browser.link.call(&request.session.id, key).await;
        }
    }
    result
}
