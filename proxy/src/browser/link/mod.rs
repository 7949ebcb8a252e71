//! The one connection to the browser, shared by all clients and by fillgate itself.

mod taking;

use std::collections::HashSet;
use std::mem;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, UNIX_EPOCH};

use fillgate_rules::cdp::taken::CommandRule;
use fillgate_rules::cdp::{Command, Message, RawObject};
use fillgate_rules::scrub::TabSites;
use fillgate_rules::{Code, ContextId, Refusal, SessionId, TabId, TargetId};
use futures_util::future::MapErr;
use futures_util::{StreamExt, TryFutureExt};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde_json::json;
use tokio::sync::oneshot::error::RecvError;
use tokio::sync::{Notify, mpsc, oneshot, watch};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::cdp::Call;
use super::cdp::target::{AttachToBrowserTarget, AttachToTarget, DetachFromTarget};
use super::routes::{Recipient, Routes, SessionInfo, Waiter};
use super::{Debugger, Passage, Transport};
use crate::os::threads::off_thread_if_long;

/// How long fillgate waits for its own calls. A page with a dialog open answers none.
pub const CALL_TIMEOUT: Duration = Duration::from_secs(10);
/// Clients are not read from while this much waits to be written to the browser.
const MAX_BACKLOG_BYTES: usize = 64 << 20;
const MAX_UNANSWERED: usize = 1_000_000;
/// An upstream gets this long to answer a Close frame.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);

/// A pending reply. Dropping it does not cancel the command.
type Reply = MapErr<oneshot::Receiver<Message>, fn(RecvError) -> CallError>;

pub struct Link {
    routes: Mutex<Routes>,
    outgoing: mpsc::UnboundedSender<String>,
    backlog_bytes: AtomicUsize,
    backlog_shrank: Notify,
    closed: watch::Sender<bool>,
    has_hung: AtomicBool,
    was_stopped: AtomicBool,
    /// This is cancelled once the transport has been closed too.
    finished: CancellationToken,
    own_session: OnceLock<SessionId>,
}

#[derive(Debug, thiserror::Error)]
pub enum CallError {
    #[error("the link or the session has closed")]
    Closed,
    #[error("no answer came in time")]
    Timeout,
    #[error("the answer could not be read")]
    Malformed,
    /// Chrome's message is dropped, since it can quote the call's arguments.
    #[error("the browser refused a call")]
    Refused,
    #[error("a person has the tab")]
    Taken,
}

/// Calls on a document fail once it has been replaced, so most errors mean a navigation.
impl From<CallError> for Refusal {
    fn from(error: CallError) -> Self {
        match error {
            CallError::Timeout => Code::PageUnavailable
                .because("the page did not answer; close its dialog or let it load, and try again"),
            CallError::Taken => Code::PageUnavailable.because(
                "a person has this tab; Vault.handOver (browser_vault_hand_over) returns when they \
                 give it back; then look at the page again",
            ),
            _ => Code::OriginChanged
                .because("the page navigated or closed in the meantime; check it and try again"),
        }
    }
}

impl Link {
    pub(super) fn open(transport: Transport) -> Arc<Self> {
        let (outgoing, queue) = mpsc::unbounded_channel();
        let link = Arc::new(Self {
            routes: Mutex::default(),
            outgoing,
            backlog_bytes: AtomicUsize::new(0),
            backlog_shrank: Notify::new(),
            closed: watch::Sender::new(false),
            has_hung: AtomicBool::new(false),
            was_stopped: AtomicBool::new(false),
            finished: CancellationToken::new(),
            own_session: OnceLock::new(),
        });
        tokio::spawn(link.clone().pump(transport, queue));
        link
    }

    pub(super) async fn take_own_session(&self) -> Result<&SessionId, CallError> {
        let own = self.attach_to_browser().await?;
        Ok(self.own_session.get_or_init(|| own))
    }

    pub fn is_open(&self) -> bool {
        !*self.closed.borrow()
    }

    pub(super) fn close(&self) {
        self.closed.send_replace(true);
    }

    pub(super) fn close_as_hung(&self) {
        self.has_hung.store(self.is_open(), Ordering::Relaxed);
        self.close();
    }

    /// Returns whether the link was closed because the browser had stopped answering.
    pub fn has_hung(&self) -> bool {
        self.has_hung.load(Ordering::Relaxed)
    }

    /// Closes the link on purpose, and waits until the other end has been told.
    pub(super) async fn stop(&self) {
        self.was_stopped.store(self.is_open(), Ordering::Relaxed);
        self.close();
        self.finished.cancelled().await;
    }

    pub(super) fn was_stopped(&self) -> bool {
        self.was_stopped.load(Ordering::Relaxed)
    }

    /// Returns fillgate's own browser-level session.
    pub fn own_session(&self) -> &SessionId {
        self.own_session.get().expect("a link is given out only after its handshake")
    }

    pub async fn closed(&self) {
        let _ = self.closed.subscribe().wait_for(|closed| *closed).await;
    }

    /// Waits until the browser has taken most of what was sent.
    pub async fn has_room(&self) {
        while self.backlog_bytes.load(Ordering::Relaxed) >= MAX_BACKLOG_BYTES {
            // The proxy runs on one thread, so no notification is lost between check and wait.
            self.backlog_shrank.notified().await;
        }
    }

    /// Makes a new browser-level session. Detaching it undoes all that was done through it.
    pub async fn attach_to_browser(&self) -> Result<SessionId, CallError> {
        let reply = self.exchange(None, AttachToBrowserTarget::METHOD, "{}").await?;
        let id = result_of::<<AttachToBrowserTarget as Call>::Reply>(&reply)?.session_id;
        self.routes.lock().register(&id, None, &RawObject::default());
        Ok(id)
    }

    pub async fn attach(
        &self,
        parent: &SessionId,
        target: &TargetId,
    ) -> Result<SessionId, CallError> {
        Ok(self.call(parent, AttachToTarget { target_id: target, flatten: true }).await?.session_id)
    }

    /// Returns fillgate's own session on a target, which no client can address.
    pub async fn own_session_on(&self, target: &TargetId) -> Result<SessionId, CallError> {
        let known = self.routes.lock().sessions.values().find_map(|session| {
            let is_match = session.is_shared && session.info.target == *target;
            is_match.then(|| session.info.id.clone())
        });
        if let Some(id) = known {
            return Ok(id);
        }
        let id = self.attach(self.own_session(), target).await?;
        self.routes.lock().sessions.get_mut(&id).ok_or(CallError::Closed)?.is_shared = true;
        Ok(id)
    }

    /// Returns the clients' sessions on a target.
    pub fn sessions_on(&self, target: &TargetId) -> Vec<SessionId> {
        let routes = self.routes.lock();
        let infos = routes.sessions.values().filter(|it| it.owner.is_some()).map(|it| &it.info);
        infos.filter(|info| info.target == *target).map(|info| info.id.clone()).collect()
    }

    /// Makes a client the owner of a session, and of all that are later attached through it.
    pub fn set_owner(&self, session: &SessionId, owner: Arc<dyn Recipient>) {
        match self.routes.lock().sessions.get_mut(session) {
            Some(session) => {
                session.owner = Some(owner);
                Arc::make_mut(&mut session.info).is_root = true;
            }
            None => owner.root_detached(),
        }
    }

    pub fn detach_from_browser(&self, session: &SessionId) {
        let params = params_of(&DetachFromTarget { session_id: session });
        self.send(None, DetachFromTarget::METHOD, &params, Waiter::Nobody);
        self.routes.lock().forget(session);
    }

    /// Returns `None` unless the session exists and belongs to this client.
    pub fn session(&self, id: &str, client: &impl Recipient) -> Option<Arc<SessionInfo>> {
        let routes = self.routes.lock();
        let session = routes.sessions.get(id)?;
        std::ptr::addr_eq(Arc::as_ptr(session.owner.as_ref()?), client)
            .then(|| session.info.clone())
    }

    pub fn is_attached(&self, session: &SessionId) -> bool {
        self.routes.lock().sessions.contains_key(session)
    }

    /// Returns whether any session still belongs to a tab.
    pub fn knows(&self, tab: &TabId) -> bool {
        self.routes.lock().sessions.values().any(|session| session.info.tab.as_ref() == Some(tab))
    }

    /// Returns the tabs that some client is attached to.
    pub fn clients_tabs(&self) -> HashSet<TabId> {
        let routes = self.routes.lock();
        let owned = routes.sessions.values().filter(|session| session.owner.is_some());
        owned.filter_map(|session| session.info.own_tab().cloned()).collect()
    }

    /// Returns the browser context of a page, if any session is attached to it.
    pub fn context_of_page(&self, page: &TargetId) -> Option<ContextId> {
        let routes = self.routes.lock();
        let mut infos = routes.sessions.values().map(|session| &session.info);
        infos.find(|info| info.target == *page && info.own_tab().is_some())?.context.clone()
    }

    /// Returns the tab of a frame that is a target of its own.
    pub fn tab_of(&self, frame: &TargetId) -> Option<TabId> {
        self.routes.lock().tab_of(frame)
    }

    pub fn tab_sites(&self) -> Arc<TabSites> {
        self.routes.lock().tab_sites.clone()
    }

    /// Records which tab the next sessions on a frame belong to.
    pub fn note_tab(&self, frame: &TargetId, tab: &TabId) {
        self.routes.lock().note_tab(frame, tab);
    }

    /// Returns the URL patterns of clients' browser-level interceptions, which could run after
    /// fillgate's own.
    pub fn clients_browser_patterns(&self) -> Vec<String> {
        let routes = self.routes.lock();
        let at_browser = routes.sessions.values().filter(|session| session.info.is_browser());
        at_browser.flat_map(|session| session.intercepts.iter().cloned()).collect()
    }

    /// Subscribes to the events of one of fillgate's own sessions.
    pub fn listen(&self, session: &SessionId) -> mpsc::UnboundedReceiver<Message> {
        let (listener, events) = mpsc::unbounded_channel();
        if let Some(session) = self.routes.lock().sessions.get_mut(session) {
            session.listener = Some(listener);
        }
        events
    }

    /// Returns the clients' sessions in a tab that have the debugger on.
    pub fn debuggers_in(
        &self,
        tab: &TabId,
        is_wanted: impl Fn(&TargetId) -> bool,
    ) -> Vec<(SessionId, Debugger)> {
        let routes = self.routes.lock();
        let in_tab = routes.sessions.values().filter(|s| s.info.tab.as_ref() == Some(tab));
        let wanted = in_tab.filter(|session| is_wanted(&session.info.target));
        wanted.filter_map(|session| Some((session.info.id.clone(), session.debugger?))).collect()
    }

    /// Shows an error in the console that clients keep for a tab.
    pub fn log_error_in(&self, tab: &TabId, text: &str) {
        let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64() * 1000.0;
        let entry = json!({ "source": "other", "level": "error", "text": text, "timestamp": now });
        self.routes.lock().log_in(tab, &json!({ "entry": entry }).to_string());
    }

    /// Forwards a client's command, and returns false if its session has ended.
    pub fn forward(&self, session: &SessionId, command: &Command) -> bool {
        let mut routes = self.routes.lock();
        if routes.unanswered() >= MAX_UNANSWERED {
            routes.drop_largest_backlog();
        }
        let params = routes.note_setting(session, command);
        let passes = routes.passage(session, command) == Passage::Taken(CommandRule::Pass);
        drop(routes);
        let waiter = Waiter::Client { id: command.id, policy: command.policy, passes };
        let params = params.as_deref().unwrap_or(command.raw_params());
        self.send(Some(session), &command.method, params, waiter)
    }

    /// Makes a call of fillgate's own whose answer does not matter.
    pub fn notify<C: Call>(&self, session: &SessionId, call: C) {
        self.send(Some(session), C::METHOD, &params_of(&call), Waiter::Nobody);
    }

    /// Makes a call of fillgate's own, and waits a limited time for its result.
    pub async fn call<C: Call>(&self, session: &SessionId, call: C) -> Result<C::Reply, CallError> {
        self.call_within(CALL_TIMEOUT, session, call).await
    }

    pub(super) async fn call_within<C: Call>(
        &self,
        limit: Duration,
        session: &SessionId,
        call: C,
    ) -> Result<C::Reply, CallError> {
        let answer = tokio::time::timeout(limit, self.call_untimed(session, call));
        answer.await.unwrap_or(Err(CallError::Timeout))
    }

    /// Works as [`Self::call`] does, on fillgate's own browser-level session.
    pub async fn call_browser<C: Call>(&self, call: C) -> Result<C::Reply, CallError> {
        self.call(self.own_session(), call).await
    }

    /// Works as [`Self::call`] does, with no time limit. The call is sent before this returns.
    pub fn call_untimed<C: Call>(
        &self,
        session: &SessionId,
        call: C,
    ) -> impl Future<Output = Result<C::Reply, CallError>> + use<C> {
        self.request(session, call).and_then(read_result)
    }

    /// Works as [`Self::call_untimed`] does, for a caller that needs the whole reply.
    pub fn request<C: Call>(&self, session: &SessionId, call: C) -> Reply {
        self.exchange(Some(session), C::METHOD, &params_of(&call))
    }

    /// Sends a client's command at once, and returns the reply to the caller instead of the client.
    pub fn relay(&self, session: &SessionId, command: &Command) -> Reply {
        self.exchange(Some(session), &command.method, command.raw_params())
    }

    fn exchange(&self, session: Option<&SessionId>, method: &str, params: &str) -> Reply {
        let (sender, reply) = oneshot::channel();
        self.send(session, method, params, Waiter::Fillgate(sender));
        reply.map_err(|_| CallError::Closed)
    }

    fn send(
        &self,
        session: Option<&SessionId>,
        method: &str,
        params: &str,
        waiter: Waiter,
    ) -> bool {
        if *self.closed.borrow() {
            return false;
        }
        let expected = self.routes.lock().expect(session, waiter);
        let Ok(id) = expected else { return false };
        let text = Command::encode(id, method, params, session.map(SessionId::as_str));
        self.backlog_bytes.fetch_add(text.len(), Ordering::Relaxed);
        self.outgoing.send(text).is_ok()
    }

    async fn pump(
        self: Arc<Self>,
        transport: Transport,
        mut queue: mpsc::UnboundedReceiver<String>,
    ) {
        let _finished = self.finished.clone().drop_guard();
        let Transport { incoming, outgoing } = transport;
        let incoming = Arc::new(tokio::sync::Mutex::new(incoming));
        let outgoing = Arc::new(tokio::sync::Mutex::new(outgoing));
        // Each direction has its own task, so that a message wakes only the task that handles it.
        let mut tasks = JoinSet::new();
        let (link, mut reader) = (self.clone(), incoming.clone().lock_owned().await);
        tasks.spawn(async move {
            while let Some(text) = reader.next().await {
                let mut routes = link.routes.lock();
                match Message::parse(text) {
                    Ok(message) => routes.route(message),
                    Err(error) => tracing::debug!("{error}"),
                }
                if !routes.gate.calls.is_empty() {
                    drop(routes);
                    link.make_own_calls();
                }
            }
        });
        let (link, mut writer) = (self.clone(), outgoing.clone().lock_owned().await);
        tasks.spawn(async move {
            while let Ok(length) = writer.send_next(&mut queue).await {
                if link.backlog_bytes.fetch_sub(length, Ordering::Relaxed) >= MAX_BACKLOG_BYTES {
                    link.backlog_shrank.notify_waiters();
                }
            }
        });
        tokio::select! {
            _ = tasks.join_next() => {}
            () = self.closed() => {}
        }
        self.closed.send_replace(true);
        let routes = mem::take(&mut *self.routes.lock());
        drop(routes);
        tasks.shutdown().await;
        let (mut incoming, mut outgoing) = (incoming.lock().await, outgoing.lock().await);
        let _ = tokio::time::timeout(CLOSE_TIMEOUT, outgoing.close(&mut incoming)).await;
    }
}

fn params_of(call: &impl Call) -> String {
    serde_json::to_string(call).expect("parameters have only string keys")
}

/// A copy of a page may have many megabytes.
async fn read_result<T: DeserializeOwned + Send + 'static>(reply: Message) -> Result<T, CallError> {
    off_thread_if_long(reply.size(), move || result_of(&reply)).await
}

pub fn result_of<T: DeserializeOwned>(reply: &Message) -> Result<T, CallError> {
    let result = reply.members().raw("result").ok_or(CallError::Refused)?;
    serde_json::from_str(&fillgate_rules::cdp::without_lone_surrogates(result))
        .map_err(|_| CallError::Malformed)
}
