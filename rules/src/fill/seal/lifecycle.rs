//! Tracks how long a stand-in can be swapped for its value, and when sealing has failed.
//!
//! A stand-in waits in its box, is sent, and expires. A page that never sends it looks like one
//! that is slow, so a suspected failure is reported only after a delay, and is dropped if the value
//! goes out after all.

use std::time::{Duration, Instant};

use super::Obstacle;

/// The lifetime of a stand-in, from the fill or from the last request that got the value.
const LIFETIME: Duration = Duration::from_secs(300);
/// A page may check the password first, send it again with a code, or try again.
const MAX_SENDS: usize = 5;
/// For this long after a request, a later page may send the stand-in to another path.
const ANY_PATH_WINDOW: Duration = Duration::from_secs(10);
/// A request this soon after the form is submitted, or the value is sent, is part of the sign-in.
const SIGN_IN_WINDOW: Duration = Duration::from_secs(3);
/// Requests that a page makes together reach fillgate in any order, within this time.
const REORDER_WINDOW: Duration = Duration::from_secs(1);
/// How long a report waits for the value to go out, after clear evidence of a failure.
const REPORT_DELAY: Duration = Duration::from_secs(1);
/// How long a report waits after a request that only looked suspect.
const SUSPECT_REPORT_DELAY: Duration = Duration::from_secs(2);
/// A second fill within this time may be a second try.
const RETRY_WINDOW: Duration = Duration::from_secs(120);

#[derive(Clone, Debug)]
pub struct Lifecycle {
    stage: Stage,
    /// The lifetime runs from this fill or send. `Basic` credentials neither reset it nor add to
    /// `sends`.
    since: Instant,
    sends: usize,
    /// The box still holds the stand-in, as far as is known.
    is_in_box: bool,
    /// The box's page is still there.
    is_in_page: bool,
    /// An answer has brought the stand-in into a later page.
    is_handed_back: bool,
    /// This many requests hold the value and have no answer yet.
    unanswered: usize,
    pressed: Option<Instant>,
    submitted: Option<Instant>,
    /// A suspected obstacle, seen at this time, counts only if the form is submitted around then.
    suspicion: Option<(Obstacle, Instant)>,
    /// This many suspect requests have no answer yet, and the next field says when the last came.
    suspects_pending: usize,
    last_suspect_answer: Option<Instant>,
    /// This obstacle may have made the sign-in fail although the value went out.
    doubt: Option<Obstacle>,
    is_rejected: bool,
    first_sent: Option<Instant>,
    /// At this time the page made the last signed request that the site rejected.
    signed: Option<Instant>,
    is_reported: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    Waiting,
    Sent,
    /// The stand-in is in `Basic` credentials, which the page sends for as long as it is signed in.
    Repeating,
    Over,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    /// Any button was pressed.
    Pressed,
    Submitted,
    /// The box was typed over, or a box of another form was typed into.
    Edited,
    PageLeft,
    /// A request or message went out that counts as the sign-in, unless the value follows.
    Suspected(Obstacle),
    /// A suspect request has gone out. The page may send the stand-in once it has the answer.
    Asked,
    /// The answer to a suspect request has come, or never will.
    Heard,
    /// A request with the stand-in waits for a person, so the page is not at fault.
    Held,
    /// A request was stopped, and that was reported.
    Stopped,
    Sent {
        is_basic: bool,
        doubt: Option<Obstacle>,
    },
    /// The answer to a request with the value has come, or never will.
    Answered {
        is_rejected: bool,
    },
    /// An answer had the value in it, and has the stand-in now.
    HandedBack,
    /// The site has answered 401 or 403 to a signed request that the page made at this time.
    SignedRejected(Instant),
    /// The tab has closed, the fill has failed, or a later fill has taken its place.
    Closed,
}

/// What happens to a seal when one of its deadlines passes.
#[derive(Debug, PartialEq, Eq)]
pub enum Timeout {
    Report(Obstacle),
    /// The stand-in expired while it was still waiting in its box.
    Expired,
    Ended,
}

/// What to tell a client that fills the same field a second time.
#[derive(Debug, PartialEq, Eq)]
pub enum Advice {
    /// The fill would most likely fail in the same way, and cost another attempt.
    Stop(Obstacle),
    Note(Obstacle),
}

/// Which requests must be paused for a seal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Origins,
    /// Only the requests to a path that has had the value are paused.
    UsedPaths,
    Nothing,
}

impl Lifecycle {
    pub fn new(now: Instant) -> Self {
        Self {
            stage: Stage::Waiting,
            since: now,
            sends: 0,
            is_in_box: true,
            is_in_page: true,
            is_handed_back: false,
            unanswered: 0,
            pressed: None,
            submitted: None,
            suspicion: None,
            suspects_pending: 0,
            last_suspect_answer: None,
            doubt: None,
            is_rejected: false,
            first_sent: None,
            signed: None,
            is_reported: false,
        }
    }

    pub fn observe(&mut self, event: Event, now: Instant) {
        match event {
            Event::Pressed => self.pressed = Some(now),
            Event::Submitted => (self.pressed, self.submitted) = (Some(now), Some(now)),
            Event::Edited => (self.is_in_box, self.suspicion) = (false, None),
            Event::PageLeft => (self.is_in_box, self.is_in_page) = (false, false),
            Event::Suspected(obstacle) => {
                let is_weaker = obstacle == Obstacle::Unseen && self.suspicion.is_some();
                if self.is_expected() && !is_weaker {
                    self.suspicion = Some((obstacle, now));
                }
            }
            Event::Held => (self.submitted, self.pressed, self.suspicion) = (None, None, None),
            Event::Stopped => (self.is_reported, self.suspicion) = (true, None),
            Event::Sent { is_basic, doubt } => {
                self.stage = match self.stage {
                    Stage::Over => Stage::Over,
                    Stage::Repeating => Stage::Repeating,
                    _ if is_basic => Stage::Repeating,
                    Stage::Waiting | Stage::Sent => Stage::Sent,
                };
                if !is_basic {
                    (self.since, self.sends) = (now, self.sends + 1);
                }
                self.suspicion = None;
                self.first_sent.get_or_insert(now);
                self.unanswered += 1;
                self.doubt = self.doubt.take().or(doubt);
            }
            Event::Answered { is_rejected } => {
                self.unanswered = self.unanswered.saturating_sub(1);
                self.is_rejected |= is_rejected;
            }
            Event::HandedBack => self.is_handed_back = true,
            Event::Asked => self.suspects_pending += 1,
            Event::Heard => {
                (self.suspects_pending, self.last_suspect_answer) =
                    (self.suspects_pending.saturating_sub(1), Some(now))
            }
            Event::SignedRejected(made) => self.signed = Some(made),
            Event::Closed => self.stage = Stage::Over,
        }
    }

    pub fn tick(&mut self, now: Instant) -> Option<Timeout> {
        if let Some(obstacle) = self.obstacle_to_report(now).filter(|_| !self.is_reported) {
            self.is_reported = true;
            return Some(Timeout::Report(obstacle));
        }
        let age = now - self.since;
        let has_ended = match self.stage {
            Stage::Over => true,
            Stage::Repeating => false,
            Stage::Waiting | Stage::Sent => age > LIFETIME,
        };
        let due =
            if self.is_expected() && !self.is_reported { Timeout::Expired } else { Timeout::Ended };
        has_ended.then(|| {
            self.stage = Stage::Over;
            due
        })
    }

    pub fn may_send(&self, is_basic: bool, now: Instant) -> bool {
        match self.stage {
            Stage::Over => false,
            Stage::Repeating if is_basic => true,
            _ => self.sends < MAX_SENDS && now - self.since <= LIFETIME,
        }
    }

    /// Returns whether the next sign-in from the page should contain the stand-in.
    pub fn is_expected(&self) -> bool {
        self.stage == Stage::Waiting && self.is_in_box
    }

    /// Returns whether a page got the stand-in from an answer, and so may send it on inside that
    /// answer's text.
    pub fn is_handed_back(&self) -> bool {
        self.is_handed_back && self.stage != Stage::Over
    }

    /// Returns whether an answer has ever put the stand-in into a page.
    pub fn was_handed_back(&self) -> bool {
        self.is_handed_back
    }

    /// Returns whether a later fill of the same field in the same tab makes this seal needless.
    pub fn is_superseded(&self) -> bool {
        !self.is_in_page && self.stage != Stage::Repeating
    }

    pub fn was_submitted(&self) -> bool {
        self.submitted.is_some()
    }

    pub fn is_just_submitted(&self, now: Instant) -> bool {
        self.submitted.is_some_and(|at| now - at < SIGN_IN_WINDOW)
    }

    /// Returns whether the next send needs an audit row. `Basic` credentials get only one in all.
    pub fn needs_audit_row(&self, is_basic: bool) -> bool {
        !is_basic || self.stage != Stage::Repeating
    }

    /// Returns whether the page's other traffic could still show that sealing has failed.
    pub fn needs_watching(&self, now: Instant) -> bool {
        let is_fresh = self.first_sent.is_some_and(|at| now - at < SIGN_IN_WINDOW);
        self.is_expected() || is_fresh || self.is_just_submitted(now)
    }

    pub fn scope(&self, now: Instant) -> Scope {
        let may_go_anywhere = self.is_in_page || self.is_handed_back || self.unanswered > 0;
        match self.stage {
            Stage::Over => Scope::Nothing,
            Stage::Sent if !may_go_anywhere && now - self.since > ANY_PATH_WINDOW => {
                Scope::UsedPaths
            }
            _ => Scope::Origins,
        }
    }

    /// Returns the advice for the next fill of the same field in the same tab.
    pub fn advice(&self, is_same_box: bool, now: Instant) -> Option<Advice> {
        if self.is_reported || now - self.since > RETRY_WINDOW {
            return None;
        }
        let is_unsent = self.stage == Stage::Waiting && self.submitted.is_some();
        match self.doubt.clone() {
            Some(doubt) if is_same_box => Some(Advice::Stop(doubt)),
            Some(doubt) => Some(Advice::Note(doubt)),
            None if self.is_rejected => Some(Advice::Note(Obstacle::Rejected)),
            None => (is_unsent && is_same_box).then_some(Advice::Note(Obstacle::Unseen)),
        }
    }

    fn obstacle_to_report(&self, now: Instant) -> Option<Obstacle> {
        if self.is_rejected && self.doubt.is_some() {
            return self.doubt.clone();
        }
        let is_in_sign_in = |made: Instant| {
            let mut starts = [self.submitted, self.first_sent].into_iter().flatten();
            starts.any(|start| made + REORDER_WINDOW >= start && made < start + SIGN_IN_WINDOW)
        };
        if let Some(made) = self.signed.filter(|made| is_in_sign_in(*made))
            && (self.first_sent.is_some() || now - made >= REPORT_DELAY)
        {
            return Some(Obstacle::Signed);
        }
        let (obstacle, seen) = self.suspicion.as_ref().filter(|_| self.stage == Stage::Waiting)?;
        let after_answers = |at: Instant| {
            (self.suspects_pending == 0).then(|| at.max(self.last_suspect_answer.unwrap_or(at)))
        };
        // A page may send each keystroke over its socket, and the form by itself much later.
        let (start, wait) = match obstacle {
            Obstacle::OtherOrigin(_) => (*seen, REPORT_DELAY),
            Obstacle::WebSocket => (after_answers((*seen).max(self.pressed?))?, REPORT_DELAY),
            _ => {
                let submitted = self
                    .submitted
                    .filter(|at| (*at).max(*seen) - (*at).min(*seen) < SIGN_IN_WINDOW)?;
                (after_answers((*seen).max(submitted))?, SUSPECT_REPORT_DELAY)
            }
        };
        (now - start >= wait).then(|| obstacle.clone())
    }
}
