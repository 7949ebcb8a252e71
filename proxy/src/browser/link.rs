//! The one connection to the browser, shared by all clients and by fillgate itself.

use std::collections::HashSet;
use std::mem;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, UNIX_EPOCH};

use fillgate_rules::cdp::{Command, Message, RawObject};
use fillgate_rules::{Code, Refusal, guard};
use futures_util::StreamExt;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::{Notify, mpsc, oneshot, watch};
use tokio::task::JoinSet;

use super::routes::{Recipient, Routes, SessionInfo, Waiter};
use super::{Debugger, Transport};

/// How long fillgate waits for its own calls. A page with a dialog open answers none.
const CALL_TIMEOUT: Duration = Duration::from_secs(10);
/// Clients are not read from while this much waits to be written to the browser.
const MAX_BACKLOG_BYTES: usize = 64 << 20;
const MAX_UNANSWERED: usize = 1_000_000;

pub struct Link {
    routes: Mutex<Routes>,
    outgoing: mpsc::UnboundedSender<String>,
    backlog_bytes: AtomicUsize,
    backlog_shrank: Notify,
    closed: watch::Sender<bool>,
    own_session: OnceLock<String>,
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
}

/// Calls on a document fail once it has been replaced.
impl From<CallError> for Refusal {
    fn from(error: CallError) -> Self {
        match error {
            CallError::Timeout => Code::PageUnavailable
                .because("the page did not answer; close its dialog or let it load, and try again"),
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
            own_session: OnceLock::new(),
        });
        tokio::spawn(link.clone().pump(transport, queue));
        link
    }

    pub(super) async fn take_own_session(&self) -> Result<&str, CallError> {
        let own = self.attach_to_browser().await?;
        Ok(self.own_session.get_or_init(|| own))
    }

    pub fn is_open(&self) -> bool {
        !*self.closed.borrow()
    }

    pub(super) fn close(&self) {
        self.closed.send_replace(true);
    }

    /// fillgate's own browser-level session.
    pub fn own_session(&self) -> &str {
        self.own_session.get().map_or("", String::as_str)
    }

    pub async fn closed(&self) {
        let _ = self.closed.subscribe().wait_for(|closed| *closed).await;
    }

    /// Waits until the browser has taken most of what was sent.
    pub async fn has_room(&self) {
        while self.backlog_bytes.load(Ordering::Relaxed) >= MAX_BACKLOG_BYTES {
            // The proxy runs on one thread, so no notice falls between the look and the wait.
            self.backlog_shrank.notified().await;
        }
    }

    /// A new browser-level session. Detaching it undoes all that was done through it.
    pub async fn attach_to_browser(&self) -> Result<String, CallError> {
        let reply = self.request(None, "Target.attachToBrowserTarget", "{}").await?;
        let id = session_of(&result_of(&reply)?)?;
        self.routes.lock().register(&id, None, &RawObject::default());
        Ok(id)
    }

    pub async fn attach(&self, parent: &str, target: &str) -> Result<String, CallError> {
        let params = json!({ "targetId": target, "flatten": true });
        session_of(&self.call(parent, "Target.attachToTarget", params).await?)
    }

    /// fillgate's own session on a target, which no client can address.
    pub async fn own_session_on(&self, target: &str) -> Result<String, CallError> {
        let known = self.routes.lock().sessions.values().find_map(|session| {
            let is_match = session.is_shared && *session.info.target == *target;
            is_match.then(|| session.info.id.to_string())
        });
        if let Some(id) = known {
            return Ok(id);
        }
        let id = self.attach(self.own_session(), target).await?;
        self.routes.lock().sessions.get_mut(&*id).ok_or(CallError::Closed)?.is_shared = true;
        Ok(id)
    }

    /// The clients' sessions on a target.
    pub fn sessions_on(&self, target: &str) -> Vec<Arc<str>> {
        let routes = self.routes.lock();
        let infos = routes.sessions.values().filter(|it| it.owner.is_some()).map(|it| &it.info);
        infos.filter(|info| *info.target == *target).map(|info| info.id.clone()).collect()
    }

    /// Gives a session, and all that are attached through it from now on, to a client.
    pub fn hand_over(&self, session: &str, owner: Arc<dyn Recipient>) {
        match self.routes.lock().sessions.get_mut(session) {
            Some(session) => {
                session.owner = Some(owner);
                Arc::make_mut(&mut session.info).is_root = true;
            }
            None => owner.root_detached(),
        }
    }

    pub fn detach_from_browser(&self, session: &str) {
        let params = json!({ "sessionId": session }).to_string();
        self.send(None, "Target.detachFromTarget", &params, Waiter::Nobody);
        self.routes.lock().forget(session);
    }

    /// `None` unless the session exists and is this client's.
    pub fn session(&self, id: &str, client: &impl Recipient) -> Option<Arc<SessionInfo>> {
        let routes = self.routes.lock();
        let session = routes.sessions.get(id)?;
        std::ptr::addr_eq(Arc::as_ptr(session.owner.as_ref()?), client)
            .then(|| session.info.clone())
    }

    pub fn is_attached(&self, session: &str) -> bool {
        self.routes.lock().sessions.contains_key(session)
    }

    /// Whether any session still belongs to a tab.
    pub fn knows(&self, tab: &str) -> bool {
        self.routes.lock().sessions.values().any(|session| session.info.tab.as_deref() == Some(tab))
    }

    /// The pages that some client is attached to.
    pub fn clients_tabs(&self) -> HashSet<Arc<str>> {
        let routes = self.routes.lock();
        let owned = routes.sessions.values().filter(|session| session.owner.is_some());
        let pages = owned.filter(|session| session.info.tab.as_ref() == Some(&session.info.target));
        pages.map(|session| session.info.target.clone()).collect()
    }

    /// The browser context of a page that someone is attached to.
    pub fn context_of_page(&self, page: &str) -> Option<Arc<str>> {
        let routes = self.routes.lock();
        let mut infos = routes.sessions.values().map(|session| &session.info);
        infos
            .find(|info| *info.target == *page && info.tab.as_deref() == Some(page))?
            .context
            .clone()
    }

    /// The tab of a frame that is a target of its own.
    pub fn tab_of(&self, frame: &str) -> Option<Arc<str>> {
        self.routes
            .lock()
            .sessions
            .values()
            .find(|session| *session.info.target == *frame)?
            .info
            .tab
            .clone()
    }

    /// Says which tab the next sessions on a frame belong to.
    pub fn note_tab(&self, frame: &str, tab: &str) {
        self.routes.lock().note_tab(frame, tab);
    }

    /// The URL patterns of the clients' interceptions that could come after fillgate's own.
    pub fn clients_browser_patterns(&self) -> Vec<String> {
        let routes = self.routes.lock();
        let at_browser = routes.sessions.values().filter(|session| session.info.is_browser());
        at_browser.flat_map(|session| session.intercepts.iter().cloned()).collect()
    }

    /// The events of one of fillgate's own sessions, from now on.
    pub fn listen(&self, session: &str) -> mpsc::UnboundedReceiver<Message> {
        let (listener, events) = mpsc::unbounded_channel();
        if let Some(session) = self.routes.lock().sessions.get_mut(session) {
            session.listener = Some(listener);
        }
        events
    }

    /// The clients' sessions in a tab that have the debugger on.
    pub fn debuggers_in(&self, tab: &str) -> Vec<(Arc<str>, Debugger)> {
        let routes = self.routes.lock();
        let in_tab = routes.sessions.values().filter(|s| s.info.tab.as_deref() == Some(tab));
        in_tab.filter_map(|session| Some((session.info.id.clone(), session.debugger?))).collect()
    }

    /// Shows an error in the console that clients keep for a tab.
    pub fn log_error_in(&self, tab: &str, text: &str) {
        let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64() * 1000.0;
        let entry = json!({ "source": "other", "level": "error", "text": text, "timestamp": now });
        self.routes.lock().log_in(tab, &json!({ "entry": entry }).to_string());
    }

    /// Passes on a client's command. False if its session has ended.
    pub fn forward(&self, session: &str, command: &Command) -> bool {
        let mut routes = self.routes.lock();
        if routes.unanswered() >= MAX_UNANSWERED {
            routes.drop_largest_backlog();
        }
        if ["Debugger.", "Fetch.", "Log."].iter().any(|domain| command.method.starts_with(domain))
            && let Some(session) = routes.sessions.get_mut(session)
        {
            session.debugger = Debugger::after(session.debugger, command);
            // A command that Chrome rejects leaves the earlier patterns in force.
            match command.method.as_str() {
                "Fetch.enable" => session.intercepts.extend(guard::intercepted_by(command)),
                "Fetch.disable" => session.intercepts.clear(),
                _ => {}
            }
            session.reads_log = command.method == "Log.enable"
                || session.reads_log && command.method != "Log.disable";
        }
        drop(routes);
        let waiter = Waiter::Client { id: command.id, method: command.method.clone() };
        self.send(Some(session), &command.method, command.raw_params(), waiter)
    }

    /// A call of fillgate's own whose answer does not matter.
    pub fn notify(&self, session: &str, method: &str, params: &str) {
        self.send(Some(session), method, params, Waiter::Nobody);
    }

    /// A call of fillgate's own. Gives its `result`.
    pub async fn call(
        &self,
        session: &str,
        method: &str,
        params: Value,
    ) -> Result<Value, CallError> {
        let params = params.to_string();
        let answer =
            tokio::time::timeout(CALL_TIMEOUT, self.call_untimed(session, method, &params));
        answer.await.unwrap_or(Err(CallError::Timeout))
    }

    /// The same with no time limit, and `params` as JSON text.
    pub async fn call_untimed(
        &self,
        session: &str,
        method: &str,
        params: &str,
    ) -> Result<Value, CallError> {
        result_of(&self.request(Some(session), method, params).await?)
    }

    /// The whole reply, unread. The command is sent before this returns, so that calls which are
    /// awaited together go out in the order of their making.
    pub fn request(
        &self,
        session: Option<&str>,
        method: &str,
        params: &str,
    ) -> impl Future<Output = Result<Message, CallError>> + use<> {
        let (sender, reply) = oneshot::channel();
        self.send(session, method, params, Waiter::Fillgate(sender));
        async { reply.await.map_err(|_| CallError::Closed) }
    }

    fn send(&self, session: Option<&str>, method: &str, params: &str, waiter: Waiter) -> bool {
        if *self.closed.borrow() {
            return false;
        }
        let expected = self.routes.lock().expect(session, waiter);
        let Ok(id) = expected else { return false };
        let text = Command::encode(id, method, params, session);
        self.backlog_bytes.fetch_add(text.len(), Ordering::Relaxed);
        self.outgoing.send(text).is_ok()
    }

    async fn pump(
        self: Arc<Self>,
        transport: Transport,
        mut queue: mpsc::UnboundedReceiver<String>,
    ) {
        let Transport { mut incoming, mut outgoing } = transport;
        // A task for each way, so that a message wakes nothing but its own.
        let mut ways = JoinSet::new();
        let link = self.clone();
        ways.spawn(async move {
            while let Some(text) = incoming.next().await {
                match Message::parse(text) {
                    Ok(message) => link.routes.lock().route(message),
                    Err(error) => tracing::debug!("{error}"),
                }
            }
        });
        let link = self.clone();
        ways.spawn(async move {
            while let Ok(length) = outgoing.send_next(&mut queue).await {
                if link.backlog_bytes.fetch_sub(length, Ordering::Relaxed) >= MAX_BACKLOG_BYTES {
                    link.backlog_shrank.notify_waiters();
                }
            }
        });
        tokio::select! {
            _ = ways.join_next() => {}
            () = self.closed() => {}
        }
        self.closed.send_replace(true);
        let routes = mem::take(&mut *self.routes.lock());
        drop(routes);
    }
}

fn result_of(reply: &Message) -> Result<Value, CallError> {
    let result = reply.members().raw("result").ok_or(CallError::Refused)?;
    serde_json::from_str(&fillgate_rules::cdp::without_lone_surrogates(result))
        .map_err(|_| CallError::Malformed)
}

fn session_of(result: &Value) -> Result<String, CallError> {
    result["sessionId"].as_str().map(str::to_owned).ok_or(CallError::Malformed)
}
