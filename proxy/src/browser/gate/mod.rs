//! Keeps clients out of the tabs that a person has taken.
//!
//! The gate is part of the routes, so each message is judged as it arrives, before a slow client's
//! queue could carry it past the end of the hand-over.

mod held;
mod messages;

use std::collections::{HashMap, VecDeque};

use fillgate_rules::cdp::methods::{Recording, Setting};
use fillgate_rules::cdp::taken::{self, CommandRule};
use fillgate_rules::cdp::{Command, RawObject};
use fillgate_rules::{ContextId, SessionId, TabId, TargetId};
use tokio::sync::watch;

use held::{Held, HiddenRequests};

use super::Debugger;
use super::routes::{Routes, Session};

/// An attach is needed only until its event comes, so few are kept.
const MAX_ASKED_FOR: usize = 64;

#[derive(Default)]
pub(super) struct Gate {
    tabs: HashMap<TabId, Taken>,
    pub changed: watch::Sender<()>,
    held: Held,
    hidden: HiddenRequests,
    /// These sessions have lately asked to be attached to these targets.
    asked_for: VecDeque<(SessionId, TargetId)>,
    /// The link has yet to make these calls.
    pub calls: Vec<OwnCall>,
}

#[derive(Clone)]
struct Taken {
    /// The person took this tab, and the others with it.
    first: TabId,
    context: ContextId,
}

/// A call that fillgate makes on a client's session, in the client's place.
pub(super) struct OwnCall {
    pub session: SessionId,
    pub method: &'static str,
    pub params: String,
    /// The client gets a moment to do this by itself.
    pub is_late: bool,
}

/// What a session's target is, where its tab does not say.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Reach {
    #[default]
    Own,
    /// The target is the holder of a page, which Puppeteer attaches to first.
    Holder,
    /// The target is a worker that serves any tab of its browser context.
    Shared,
}

/// What may become of a client's command now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Passage {
    Free,
    Taken(CommandRule),
    /// The command names a request that was made while a person had the tab.
    HiddenRequest,
}

impl Reach {
    pub fn of(target: &RawObject<'_>) -> Self {
        match target.text("type").as_deref() {
            Some("tab") => Self::Holder,
            Some("service_worker" | "shared_worker") => Self::Shared,
            _ => Self::Own,
        }
    }
}

impl Gate {
    /// Returns whether the gate has nothing to do, as in a browser that had no hand-over.
    pub fn is_idle(&self) -> bool {
        self.tabs.is_empty() && self.hidden.is_empty()
    }

    /// Returns the tab that the person took, if `tab` is that or was taken with it.
    pub fn first_of(&self, tab: &TabId) -> Option<&TabId> {
        self.tabs.get(tab).map(|taken| &taken.first)
    }

    pub fn taken_with(&self, first: &TabId) -> Vec<TabId> {
        self.tabs.iter().filter(|it| it.1.first == *first).map(|it| it.0.clone()).collect()
    }

    pub fn has_tabs(&self) -> bool {
        !self.tabs.is_empty()
    }

    /// Takes a page along with the tab that opened it.
    pub fn note_target(&mut self, target: &RawObject<'_>) {
        if self.has_tabs()
            && target.text("type").is_some_and(|kind| kind == "page")
            && let Some((tab, opener)) = target.text("targetId").zip(target.text("openerId"))
            && !self.tabs.contains_key(tab.as_str())
            && let Some(taken) = self.tabs.get(opener.as_str()).cloned()
        {
            self.tabs.insert(TabId::new(tab), taken);
            self.changed.send_replace(());
        }
    }

    pub fn note_attach(&mut self, session: &SessionId, command: &Command) {
        self.asked_for.truncate(MAX_ASKED_FOR - 1);
        let target = TargetId::new(command.params().text("targetId").unwrap_or_default());
        self.asked_for.push_front((session.clone(), target));
    }

    pub fn holds(&self, session: &Session) -> bool {
        match (&session.info.tab, &session.info.context) {
            (_, Some(context)) if session.reach == Reach::Shared => self.has_context(context),
            (Some(tab), _) => self.tabs.contains_key(tab),
            _ => false,
        }
    }

    fn has_context(&self, context: &ContextId) -> bool {
        self.tabs.values().any(|taken| taken.context == *context)
    }

    fn call(&mut self, session: &SessionId, method: &'static str, params: String) {
        self.calls.push(OwnCall { session: session.clone(), method, params, is_late: false });
    }
}

impl Routes {
    /// Takes `tabs`, of which the first is the one that the person chose.
    pub fn take_tabs(&mut self, tabs: &[TabId], context: &ContextId) {
        let Self { gate, sessions, .. } = self;
        for tab in tabs {
            let taken = Taken { first: tabs[0].clone(), context: context.clone() };
            gate.tabs.entry(tab.clone()).or_insert(taken);
        }
        gate.changed.send_replace(());
        for session in sessions.values_mut().filter(|session| session.owner.is_some()) {
            let (is_held, id) = (gate.holds(session), session.info.id.clone());
            let covers = |recording: &mut Recording| is_held || *recording == Recording::Trace;
            for recording in session.recordings.extract_if(.., covers) {
                gate.call(&id, recording.stop_method(), "{}".into());
            }
            if is_held && session.debugger.is_some() {
                gate.call(&id, "Debugger.resume", "{}".into());
            }
            // Only the session that was told of a dialog can answer it.
            if session.info.own_tab().is_some_and(|tab| tabs.contains(tab)) {
                gate.call(&id, "Page.handleJavaScriptDialog", r#"{"accept":false}"#.into());
            }
        }
    }

    /// Frees the tabs that were taken with `first`, and delivers what was held for them.
    pub fn free_tabs(&mut self, first: &TabId) {
        self.gate.tabs.retain(|_, taken| taken.first != *first);
        // What belongs to another hand-over is held again.
        for message in self.gate.held.drain() {
            match message.id() {
                Some(id) => self.answer(id, message),
                None => self.announce_again(message),
            }
        }
        self.gate.changed.send_replace(());
    }

    /// Returns the clients' sessions that the gate holds and that have the debugger on.
    pub fn held_debuggers(&self) -> Vec<(SessionId, Debugger)> {
        let held = self.sessions.values().filter(|session| self.gate.holds(session));
        held.filter_map(|session| Some((session.info.id.clone(), session.debugger?))).collect()
    }

    pub fn passage(&self, session: &SessionId, command: &Command) -> Passage {
        if self.gate.is_idle() {
            return Passage::Free;
        }
        if command.method.starts_with("Network.")
            && command.params().text("requestId").is_some_and(|id| self.gate.hidden.has(&id))
        {
            return Passage::HiddenRequest;
        }
        match self.sessions.get(session) {
            Some(_)
                if self.gate.has_tabs()
                    && command.policy.setting == Setting::Record(Recording::Trace) =>
            {
                Passage::Taken(CommandRule::Wait)
            }
            Some(session) if self.gate.holds(session) => {
                Passage::Taken(taken::command_rule(command))
            }
            _ => Passage::Free,
        }
    }
}
