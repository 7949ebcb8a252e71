//! Applies the site lists to WebSockets, which `Fetch` does not pause.
//!
//! Each page, frame and worker is held at its start until it has the rules, on a session of
//! fillgate's own.

use std::collections::{HashSet, VecDeque};
use std::sync::{Arc, Weak};

use fillgate_rules::cdp::{Message, RawObject};
use fillgate_rules::guard::websockets::{SocketRule, needs_own_rule};
use fillgate_rules::{ClientId, Origin, SessionId, TargetId};
use parking_lot::Mutex;
use serde_json::json;
use tokio::sync::mpsc;

use super::Interceptor;
use super::intercept::BROWSER;
use crate::browser::cdp::network::{Conditions, EmulateConditions, EnableEvents};
use crate::browser::cdp::runtime::{EvaluateInWorker, RunIfWaitingForDebugger};
use crate::browser::cdp::target::{CloseTarget, SetAutoAttach};
use crate::browser::{CallError, repeat_close};
use crate::services::audit::Subject;

const MAX_ADDRESSES: usize = 256;
const HOLD_NEW_TARGETS: SetAutoAttach =
    SetAutoAttach { auto_attach: true, wait_for_debugger_on_start: true, flatten: true };

#[derive(Default)]
pub struct WebSockets(Mutex<State>);

#[derive(Default)]
struct State {
    is_started: bool,
    is_unsupported: bool,
    rules: Vec<SocketRule>,
    /// These hosts have passed the guard, and only a rule of their own can allow them.
    addresses: VecDeque<String>,
    targets: Vec<Target>,
}

#[derive(Clone)]
struct Target {
    session: SessionId,
    id: TargetId,
    kind: String,
}

impl WebSockets {
    /// Returns whether the browser applies rules of fillgate's to WebSockets.
    pub fn are_guarded(&self) -> bool {
        let state = self.0.lock();
        state.is_started && !state.is_unsupported
    }
}

/// Gives each target the rules for the guard as it is now. Nothing is watched until there is a list.
pub fn update(
    interceptor: &Arc<Interceptor>,
) -> impl Future<Output = Result<(), CallError>> + use<> {
    let (guard, mut state) = (interceptor.current_guard(), interceptor.websockets.0.lock());
    let is_needed = guard.policy.limits_sites();
    let rules =
        is_needed.then(|| guard.websocket_rules(state.addresses.iter().map(String::as_str)));
    let rules = rules.unwrap_or_default();
    if state.rules != rules {
        state.rules = rules;
        state.targets.iter().for_each(|target| apply(interceptor, target, &state.rules));
    }
    let must_start = is_needed && !std::mem::replace(&mut state.is_started, true);
    let interceptor = interceptor.clone();
    async move {
        if must_start {
            let link = &interceptor.link;
            let session = link.attach_to_browser().await?;
            tokio::spawn(watch(Arc::downgrade(&interceptor), link.listen(&session), None));
            link.call(&session, HOLD_NEW_TARGETS).await?;
        }
        Ok(())
    }
}

/// Notes a URL that has passed the guard, so that a WebSocket may go to its address too.
pub fn note_passed(interceptor: &Arc<Interceptor>, url: &str) {
    let mut state = interceptor.websockets.0.lock();
    let host = state.is_started.then(|| needs_own_rule(url)).flatten();
    if let Some(host) = host.filter(|host| !state.addresses.contains(host)) {
        state.addresses.truncate(MAX_ADDRESSES - 1);
        state.addresses.push_front(host);
        drop(state);
        tokio::spawn(update(interceptor));
    }
}

async fn watch(
    interceptor: Weak<Interceptor>,
    mut events: mpsc::UnboundedReceiver<Message>,
    target: Option<Target>,
) {
    let mut refused = HashSet::new();
    while let Some((event, interceptor)) = events.recv().await.zip(interceptor.upgrade()) {
        let params = || event.members().object("params");
        let request = || params().text("requestId").unwrap_or_default();
        match (event.method().unwrap_or_default(), &target) {
            ("Target.attachedToTarget", _) => adopt(&interceptor, &params()),
            ("Network.webSocketCreated", Some(target)) => {
                let url = params().text("url").unwrap_or_default();
                refused.extend(report_if_refused(&interceptor, target, &url).then(request));
            }
            ("Network.webSocketClosed", _) => drop(refused.remove(&request())),
            // The rules have not held, as in a browser that lacks them, so the tab must go.
            ("Network.webSocketHandshakeResponseReceived", Some(target))
                if refused.contains(&request()) =>
            {
                let link = &interceptor.link;
                let id = link.tab_of(&target.id).map_or(target.id.clone(), |tab| tab.target());
                tracing::warn!(
                    "closing a {} that opened a WebSocket to a blocked site",
                    target.kind
                );
                link.notify(link.own_session(), CloseTarget { target_id: &id });
                repeat_close(link, id);
            }
            _ => {}
        }
    }
    if let Some((interceptor, ended)) = interceptor.upgrade().zip(target) {
        interceptor.websockets.0.lock().targets.retain(|it| it.session != ended.session);
    }
}

fn adopt(interceptor: &Arc<Interceptor>, attached: &RawObject<'_>) {
    let (link, info) = (&interceptor.link, attached.object("targetInfo"));
    let (Some(session), Some(id)) = (attached.text("sessionId"), info.text("targetId")) else {
        return;
    };
    let (session, kind) = (SessionId::new(session), info.text("type").unwrap_or_default());
    let target = Target { session: session.clone(), id: TargetId::new(id), kind };
    tokio::spawn(watch(Arc::downgrade(interceptor), link.listen(&session), Some(target.clone())));
    // The browser handles these in order, so none needs to be waited for.
    link.notify(&session, EnableEvents::default());
    let mut state = interceptor.websockets.0.lock();
    apply(interceptor, &target, &state.rules);
    state.targets.push(target);
    link.notify(&session, HOLD_NEW_TARGETS);
    link.notify(&session, RunIfWaitingForDebugger {});
}

fn apply(interceptor: &Arc<Interceptor>, target: &Target, rules: &[SocketRule]) {
    let link = &interceptor.link;
    if target.kind == "shared_worker" {
        let expression =
            format!("{{\n{}\nguardSockets({})}}", include_str!("shared_worker.js"), json!(rules));
        return link.notify(&target.session, EvaluateInWorker { expression, disable_breaks: true });
    }
    let conditions = rules.iter().map(|rule| Conditions {
        url_pattern: &rule.pattern,
        offline: rule.is_blocked,
        ..Conditions::default()
    });
    let call = EmulateConditions { matched_network_conditions: conditions.collect() };
    let (reply, is_page) = (link.request(&target.session, call), target.kind == "page");
    let interceptor = interceptor.clone();
    tokio::spawn(async move {
        let code = reply.await.ok().and_then(|it| it.members().object("error").integer("code"));
        if is_page
            && code == Some(fillgate_rules::cdp::error_code::METHOD_NOT_FOUND)
            && !std::mem::replace(&mut interceptor.websockets.0.lock().is_unsupported, true)
        {
            tracing::warn!(
                "this browser is too old to block a WebSocket, so a tab that opens one to a \
                 blocked site is closed afterwards"
            );
        }
    });
}

/// Returns whether the guard refuses the WebSocket.
fn report_if_refused(interceptor: &Arc<Interceptor>, target: &Target, url: &str) -> bool {
    let Err(refusal) = interceptor.guard().check_url(url, &interceptor.disk) else {
        note_passed(interceptor, url);
        return false;
    };
    let origin = Origin::of_url(&url.replacen("ws", "http", 1));
    let (tab, subject) =
        (interceptor.link.tab_of(&target.id), Subject { origin, ..Subject::default() });
    interceptor.report(&ClientId::new(BROWSER), tab.as_ref(), &refusal, &subject);
    true
}
