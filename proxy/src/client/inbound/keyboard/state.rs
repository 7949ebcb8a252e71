//! One client's keyboard in one tab, as a state machine that does no I/O and takes the time as an
//! argument.
//!
//! While its keys are being replayed or its fill is under way, later input waits in order. Commands
//! that the page may be stalled on go straight through.

use std::mem;
use std::time::{Duration, Instant};

use fillgate_rules::cdp::methods::TypingRole;
use fillgate_rules::fill::typing::{Action, Intent, Step, Stroke, Typing};
use fillgate_rules::{Code, Refusal};
use tokio::sync::watch;

use super::trailing_keys::TrailingKeys;
use crate::client::Request;
use crate::client::inbound::focus::{FocusEvent, FocusTracker};
use crate::client::inbound::queues::check_room;
use crate::page::focus::FocusHint;

/// Held keys reach the page after this long with no further key.
const IDLE: Duration = Duration::from_secs(1);
/// Keys that arrive later than this into a fill were not sent along with it.
const PIPELINED_WITHIN: Duration = Duration::from_millis(250);

#[derive(Default)]
pub struct Keyboard {
    typing: Typing<Request>,
    focus: FocusTracker,
    trailing: TrailingKeys,
    release_at: Option<Instant>,
    running: Option<Running>,
    waiting: Vec<Request>,
}

enum Running {
    Replay,
    Fill(Cancellation),
}

/// This tells a fill that waits for a person when its client has given up on it.
struct Cancellation {
    since: Instant,
    cancelled: watch::Sender<bool>,
    /// This many of the waiting requests were sent before the client gave up.
    pipelined: usize,
}

/// An action that the keyboard's owner must carry out.
pub enum Effect {
    /// The request waits until the job ends.
    Wait,
    Execute(Request),
    /// The request is answered with this result, in the browser's place.
    Reply(Request, String),
    /// The refusal is new, and must be reported.
    Refuse(Request, Refusal),
    /// The request fails with a fill's refusal, which has been reported.
    Fail(Request, Refusal),
    /// The job's outcome must be given to [`Keyboard::finish`].
    Start(Job),
}

pub enum Job {
    /// The held events go to the page, and `then` is forwarded after them.
    Replay {
        held: Vec<Request>,
        then: Option<Request>,
    },
    Fill(Fill),
}

pub struct Fill {
    /// These events go to the page first.
    pub held: Vec<Request>,
    /// This event completed the placeholder.
    pub request: Request,
    pub intent: Intent,
    pub hint: Option<FocusHint>,
    pub cancelled: watch::Receiver<bool>,
}

pub enum Outcome {
    Replayed,
    Filled(Request, Result<(), Refusal>),
}

pub struct Finished {
    pub answers: Vec<Effect>,
    /// These requests no longer wait. They are in their original order.
    pub freed: Vec<Request>,
}

impl Keyboard {
    pub fn receive(&mut self, request: Request, now: Instant) -> Effect {
        if let Some(refusal) = self.trailing.refusal_for(&request.command, now) {
            return Effect::Fail(request, refusal);
        }
        match (request.command.policy.typing, &self.running) {
            (TypingRole::Input(_), None) => self.type_in(request, now),
            (TypingRole::ObservesPage, None) if self.typing.is_holding() => {
                self.waiting.push(request);
                Effect::Start(self.release())
            }
            (TypingRole::Input(_), Some(_))
            | (TypingRole::ObservesPage | TypingRole::None, Some(Running::Replay)) => {
                self.wait(request, now)
            }
            (TypingRole::ObservesPage | TypingRole::None, None | Some(Running::Fill(_)))
            | (TypingRole::UnblocksPage | TypingRole::AnswersPage, _) => self.watch(request, now),
        }
    }

    pub fn is_busy(&self) -> bool {
        self.running.is_some()
    }

    /// Returns when [`Self::release`] is due, unless a request comes first.
    pub fn release_at(&self) -> Option<Instant> {
        self.release_at
    }

    /// Lets the held keys go to the page. A placeholder that they began can still be completed.
    pub fn release(&mut self) -> Job {
        self.start(Running::Replay);
        Job::Replay { held: self.typing.release(), then: None }
    }

    pub fn finish(&mut self, outcome: Outcome, now: Instant) -> Finished {
        let mut waiting = mem::take(&mut self.waiting);
        let cancellation = match self.running.take() {
            Some(Running::Fill(it)) if *it.cancelled.borrow() => Some(it),
            _ => None,
        };
        match outcome {
            Outcome::Replayed => Finished { answers: Vec::new(), freed: waiting },
            Outcome::Filled(request, Ok(())) => {
                if cancellation.is_none() {
                    self.focus.clear();
                }
                Finished { answers: vec![acknowledge(request)], freed: waiting }
            }
            // An Enter that was sent along with a refused placeholder must not submit the form.
            Outcome::Filled(request, Err(refusal)) => {
                let abandoned = cancellation.filter(|_| refusal.code == Code::Abandoned);
                if abandoned.is_none() {
                    self.focus.refused(&refusal, now);
                    let is_pipelined = !waiting.is_empty();
                    self.trailing =
                        TrailingKeys::after(&request.command, &refusal, is_pipelined, now);
                }
                let freed = waiting.split_off(abandoned.map_or(waiting.len(), |it| it.pipelined));
                let failed = [request].into_iter().chain(waiting);
                let answers = failed.map(|request| Effect::Fail(request, refusal.clone()));
                Finished { answers: answers.collect(), freed }
            }
        }
    }

    fn type_in(&mut self, request: Request, now: Instant) -> Effect {
        let stroke = Stroke::of(&request.command);
        let may_move_focus = matches!(stroke, Stroke::Text(_) | Stroke::Other);
        let Step { replay: held, action } = self.typing.feed(stroke, &request);
        match action {
            Action::Hold => {
                self.release_at = Some(now + IDLE);
                acknowledge(request)
            }
            Action::Forward => {
                if may_move_focus {
                    self.focus.clear();
                }
                if held.is_empty() {
                    return Effect::Execute(request);
                }
                self.start(Running::Replay);
                Effect::Start(Job::Replay { held, then: Some(request) })
            }
            Action::Fill(intent) => {
                let hint = self.focus.current().cloned();
                let (sender, cancelled) = watch::channel(false);
                self.start(Running::Fill(Cancellation {
                    since: now,
                    cancelled: sender,
                    pipelined: 0,
                }));
                Effect::Start(Job::Fill(Fill { held, request, intent, hint, cancelled }))
            }
        }
    }

    fn wait(&mut self, request: Request, now: Instant) -> Effect {
        if matches!(&self.running, Some(Running::Fill(it)) if now - it.since > PIPELINED_WITHIN) {
            self.cancel_fill();
        }
        if let Err(refusal) = check_room(&self.waiting, &request) {
            return Effect::Refuse(request, refusal);
        }
        self.waiting.push(request);
        Effect::Wait
    }

    fn watch(&mut self, request: Request, now: Instant) -> Effect {
        match self.focus.watch(&request, now) {
            FocusEvent::Nothing => {}
            FocusEvent::Release => self.cancel_fill(),
            FocusEvent::NewFocus => {
                self.cancel_fill();
                self.typing.reset();
            }
            FocusEvent::Retry(exception) => return Effect::Reply(request, exception),
        }
        Effect::Execute(request)
    }

    fn start(&mut self, running: Running) {
        (self.running, self.release_at) = (Some(running), None);
    }

    fn cancel_fill(&mut self) {
        if let Some(Running::Fill(cancellation)) = &mut self.running
            && !cancellation.cancelled.send_replace(true)
        {
            cancellation.pipelined = self.waiting.len();
        }
    }
}

fn acknowledge(request: Request) -> Effect {
    Effect::Reply(request, "{}".into())
}
