//! The link's part in a hand-over: taking tabs from the clients, and giving them back.

use std::sync::Arc;
use std::time::Duration;

use fillgate_rules::cdp::{Command, RawObject};
use fillgate_rules::{ContextId, SessionId, TabId};
use futures_util::future::try_join_all;
use serde_json::json;
use tokio::sync::watch;

use super::{CallError, Link};
use crate::browser::cdp::page::{AddScript, RemoveScript};
use crate::browser::cdp::target::TargetInfo;
use crate::browser::gate::OwnCall;
use crate::browser::init_scripts::MAX_SCRIPT_BYTES;
use crate::browser::routes::Waiter;
use crate::browser::{Debugger, Passage};

/// A client that sets up a new frame resumes it well within this time.
const LATE: Duration = Duration::from_secs(1);

impl Link {
    /// Takes `tabs` from the clients. The first is the one that the person chose.
    pub fn take_tabs(self: &Arc<Self>, tabs: &[TabId], context: &ContextId) {
        self.routes.lock().take_tabs(tabs, context);
        // A breakpoint's condition is a script.
        let debuggers = self.routes.lock().held_debuggers();
        debuggers.iter().for_each(|(session, _)| drop(Debugger::MUTED.apply(self, session)));
        self.make_own_calls();
    }

    /// Gives back the tabs that were taken with `first`.
    pub fn free_tabs(self: &Arc<Self>, first: &TabId) {
        for session in self.sessions_with_scripts(first) {
            let commands =
                self.routes.lock().sessions.get_mut(&session).map(|it| it.scripts.resume());
            for (command, method, params) in commands.into_iter().flatten() {
                self.send(Some(&session), &method, &params, Waiter::Script(command));
            }
        }
        let before = self.routes.lock().held_debuggers();
        self.routes.lock().free_tabs(first);
        let still = self.routes.lock().held_debuggers();
        for (session, debugger) in before.iter().filter(|it| !still.contains(it)) {
            drop(debugger.apply(self, session));
        }
        self.make_own_calls();
    }

    /// Keeps the clients' scripts out of the taken tabs' new documents, until those are given back.
    pub async fn suspend_scripts(&self, first: &TabId) -> Result<(), CallError> {
        let suspend = async |session: SessionId| {
            // Its reply follows those of all earlier scripts. It also stays, so that Chrome never
            // gives out an identifier again that the client still uses.
            let empty = AddScript { source: "", world_name: None, run_immediately: None };
            match self.call(&session, empty).await {
                Err(CallError::Closed) => return Ok(()),
                added => drop(added?),
            }
            let all = self.routes.lock().sessions.get_mut(&session).map(|it| it.scripts.suspend());
            for identifier in all.unwrap_or_default() {
                self.call(&session, RemoveScript { identifier: &identifier }).await?;
            }
            Ok(())
        };
        let calls: Vec<_> = self.sessions_with_scripts(first).into_iter().map(suspend).collect();
        try_join_all(calls).await.map(drop)
    }

    /// Returns the tab that a person took, if `tab` is that or was taken with it.
    pub fn taken_as(&self, tab: &TabId) -> Option<TabId> {
        self.routes.lock().gate.first_of(tab).cloned()
    }

    pub fn is_taken(&self, tab: &TabId) -> bool {
        self.taken_as(tab).is_some()
    }

    /// Waits until no person has `tab`. A reply that is relayed does not pass the gate, and must
    /// wait for this.
    pub async fn until_free(&self, tab: &TabId) {
        let mut takings = self.takings();
        while self.is_taken(tab) && takings.changed().await.is_ok() {}
    }

    pub fn has_taken_tabs(&self) -> bool {
        self.routes.lock().gate.has_tabs()
    }

    pub fn is_taken_target(&self, target: &TargetInfo) -> bool {
        let text = json!({
            "type": target.r#type,
            "targetId": target.target_id,
            "browserContextId": target.browser_context_id,
            "parentId": target.parent_id,
            "parentFrameId": target.parent_frame_id,
        });
        RawObject::parse(&text.to_string())
            .is_some_and(|it| self.routes.lock().is_taken_target(&it))
    }

    pub fn taken_with(&self, first: &TabId) -> Vec<TabId> {
        self.routes.lock().gate.taken_with(first)
    }

    /// Returns a receiver that is notified whenever a tab is taken or given back.
    pub fn takings(&self) -> watch::Receiver<()> {
        self.routes.lock().gate.changed.subscribe()
    }

    pub fn passage(&self, session: &SessionId, command: &Command) -> Passage {
        self.routes.lock().passage(session, command)
    }

    pub fn has_room_for_script(&self, session: &SessionId, command: &Command) -> bool {
        let held = self.routes.lock().sessions.get(session).map_or(0, |it| it.scripts.bytes());
        held + command.raw_params().len() <= MAX_SCRIPT_BYTES
    }

    pub(super) fn make_own_calls(self: &Arc<Self>) {
        let calls = std::mem::take(&mut self.routes.lock().gate.calls);
        for OwnCall { session, method, params, is_late } in calls {
            let link = self.clone();
            let make = move || link.send(Some(&session), method, &params, Waiter::Nobody);
            if is_late {
                tokio::spawn(async move {
                    tokio::time::sleep(LATE).await;
                    make()
                });
            } else {
                make();
            }
        }
    }

    fn sessions_with_scripts(&self, first: &TabId) -> Vec<SessionId> {
        let routes = self.routes.lock();
        let is_in = |tab: &TabId| routes.gate.first_of(tab) == Some(first);
        let found = routes.sessions.values().filter(|session| {
            !session.scripts.is_empty() && session.info.tab.as_ref().is_some_and(is_in)
        });
        found.map(|session| session.info.id.clone()).collect()
    }
}
