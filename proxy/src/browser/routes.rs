//! The routing tables: which client owns each session, and who waits for each reply.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;

use fillgate_rules::cdp::methods::{self, MethodPolicy, Recording, Routing, Setting};
use fillgate_rules::cdp::taken;
use fillgate_rules::cdp::{Command, Message, RawObject, error_code};
use fillgate_rules::scrub::TabSites;
use fillgate_rules::{ContextId, SessionId, TabId, TargetId, guard};
use tokio::sync::{mpsc, oneshot};

use super::Debugger;
use super::gate::{Gate, Reach};
use super::init_scripts::InitScripts;

/// A frame's tab is needed only from its look-up until the attach that follows, so few are kept.
const MAX_TRACED: usize = 1024;

/// A client, as the link knows it.
pub trait Recipient: Send + Sync {
    fn deliver(&self, delivery: Delivery);
    /// Reports that the client's root session has ended.
    fn root_detached(&self);
    /// Reports that the link is full, and that this client has the most unanswered commands.
    fn too_many_unanswered(&self);
}

/// A reply or an event on its way to a client, not yet scrubbed.
pub struct Delivery {
    pub text: String,
    /// The policy is the method table's entry for the event, or for the command that is answered.
    pub policy: MethodPolicy,
    pub session: Option<Arc<SessionInfo>>,
}

#[derive(Clone)]
pub struct SessionInfo {
    pub id: SessionId,
    /// The target is empty for a browser-level session.
    pub target: TargetId,
    /// The target belongs to this tab, if to any.
    pub tab: Option<TabId>,
    /// A browser-level session has no browser context.
    pub context: Option<ContextId>,
    /// The client addresses this session without a `sessionId`.
    pub is_root: bool,
}

impl SessionInfo {
    /// Returns the tab, if the session is on the page itself and not on a frame or a worker in it.
    pub fn own_tab(&self) -> Option<&TabId> {
        self.tab.as_ref().filter(|tab| self.target.is_page_of(tab))
    }

    pub fn is_browser(&self) -> bool {
        self.context.is_none() && self.tab.is_none()
    }
}

pub(super) struct Session {
    pub info: Arc<SessionInfo>,
    /// This is `None` for fillgate's own sessions, and for one that only carries a per-page socket.
    pub owner: Option<Arc<dyn Recipient>>,
    pub parent: Option<SessionId>,
    /// This is set while the owner has the debugger on.
    pub debugger: Option<Debugger>,
    /// The owner has enabled `Fetch` for these URL patterns since it last disabled it.
    pub intercepts: HashSet<String>,
    /// `own_session_on` returns this session for its target.
    pub is_shared: bool,
    /// The owner has `Log` on.
    pub reads_log: bool,
    pub scripts: InitScripts,
    /// The owner has started these, and may have ended them since.
    pub recordings: Vec<Recording>,
    pub reach: Reach,
    /// The listener receives the events of one of fillgate's own sessions.
    pub listener: Option<mpsc::UnboundedSender<Message>>,
}

pub(super) enum Waiter {
    Fillgate(oneshot::Sender<Message>),
    Client {
        id: i32,
        policy: MethodPolicy,
        /// The command was let into a taken tab, so its reply does not wait either.
        passes: bool,
    },
    /// The script that a client once added with this command is being added again.
    Script(i32),
    Nobody,
}

/// Commands get ids that are unique on the link, because Chrome answers a command for a session
/// that has just ended without naming the session.
#[derive(Default)]
pub(super) struct Routes {
    last_id: i32,
    pending: HashMap<i32, (Option<SessionId>, Waiter)>,
    pub sessions: HashMap<SessionId, Session>,
    /// These frames are about to be attached to, and each is paired with its tab.
    traced: VecDeque<(TargetId, TabId)>,
    /// The router updates this itself, so that a page's site is known before any of its messages is
    /// scrubbed.
    pub tab_sites: Arc<TabSites>,
    pub gate: Gate,
}

impl Routes {
    /// Returns the id under which to send a command, or the waiter if its session has ended.
    pub fn expect(&mut self, session: Option<&SessionId>, waiter: Waiter) -> Result<i32, Waiter> {
        let session = match session.map(|id| self.sessions.get(id)) {
            Some(None) => return Err(waiter),
            known => known.flatten().map(|session| session.info.id.clone()),
        };
        loop {
            self.last_id = self.last_id % i32::MAX + 1;
            if !self.pending.contains_key(&self.last_id) {
                self.pending.insert(self.last_id, (session, waiter));
                return Ok(self.last_id);
            }
        }
    }

    pub fn unanswered(&self) -> usize {
        self.pending.len()
    }

    /// Makes room by dropping the client with the most unanswered commands, whoever sent the last.
    pub fn drop_largest_backlog(&mut self) {
        let sessions = &self.sessions;
        let owner_of =
            |session: &Option<SessionId>| sessions.get(session.as_ref()?)?.owner.as_ref();
        let key = |owner: &Arc<dyn Recipient>| Arc::as_ptr(owner).addr();
        let mut counts = HashMap::new();
        for owner in self.pending.values().filter_map(|(session, _)| owner_of(session)) {
            counts.entry(key(owner)).or_insert((0, owner)).0 += 1;
        }
        let Some((_, owner)) = counts.into_values().max_by_key(|(count, _)| *count) else { return };
        owner.too_many_unanswered();
        let is_its = |session: &_| owner_of(session).map(key) == Some(key(owner));
        self.pending.retain(|_, (session, _)| !is_its(session));
        self.pending.shrink_to_fit();
    }

    /// Tracks the setting that a client's command changes, before the browser gets the command.
    /// Returns the parameters to send, if they are not the command's own.
    pub fn note_setting(&mut self, session: &SessionId, command: &Command) -> Option<String> {
        if command.policy.routing == Routing::AttachReply {
            self.gate.note_attach(session, command);
        }
        let change: &dyn Fn(&mut Session) = match command.policy.setting {
            Setting::None => return None,
            Setting::AddScript if taken::adds_no_code(command) => return None,
            Setting::AddScript => &|it| it.scripts.add(command),
            Setting::RemoveScript => {
                return self.sessions.get_mut(session)?.scripts.remove(command);
            }
            Setting::Record(kind) => &move |it| {
                it.recordings.retain(|known| *known != kind);
                it.recordings.push(kind);
            },
            Setting::Debugger(setting) => {
                &move |it| it.debugger = Debugger::after(it.debugger, setting, command)
            }
            // A command that Chrome rejects leaves the earlier patterns in force.
            Setting::FetchOn => &|it| it.intercepts.extend(guard::intercepted_by(command)),
            Setting::FetchOff => &|it| it.intercepts.clear(),
            Setting::LogOn => &|it| it.reads_log = true,
            Setting::LogOff => &|it| it.reads_log = false,
        };
        self.sessions.get_mut(session).into_iter().for_each(change);
        None
    }

    pub fn route(&mut self, message: Message) {
        if let Some(id) = message.id() {
            return self.answer(id, message);
        }
        let policy = methods::lookup(message.method().unwrap_or_default());
        match policy.routing {
            Routing::None | Routing::AttachReply | Routing::ListsTargets => {
                self.announce(message, policy)
            }
            Routing::Attached => {
                self.attached(message.session(), &message.members().object("params"));
                self.announce(message, policy);
            }
            Routing::Detached => {
                let ended = message.members().object("params").text("sessionId");
                self.announce(message, policy);
                ended.into_iter().for_each(|id| self.forget(&SessionId::new(id)));
            }
            Routing::TargetChanged => {
                let target = message.members().object("params").object("targetInfo");
                let tab = match target.text("type").as_deref() {
                    Some("page") => target.text("targetId").map(TabId::new),
                    Some("iframe") => self.tab_above(&target),
                    _ => None,
                };
                self.note_site(tab.as_ref(), &target);
                self.gate.note_target(&target);
                self.announce(message, policy);
            }
            Routing::TargetClosed => {
                let target = message.members().object("params").text("targetId");
                target.into_iter().for_each(|id| self.tab_sites.note_closed(&TabId::new(id)));
                self.announce(message, policy);
            }
        }
    }

    /// Drops a session and those below it, and fails what they still wait for.
    pub fn forget(&mut self, id: &SessionId) {
        let below = self.sessions.values().filter(|session| session.parent.as_ref() == Some(id));
        for child in below.map(|session| session.info.id.clone()).collect::<Vec<_>>() {
            self.forget(&child);
        }
        let Some(session) = self.sessions.remove(id) else { return };
        let orphans = self.pending.extract_if(|_, (session, _)| session.as_ref() == Some(id));
        for (_, (_, waiter)) in orphans {
            if let (Waiter::Client { id, policy, .. }, Some(owner)) = (waiter, &session.owner) {
                owner.deliver(Delivery { text: session_not_found(id), policy, session: None });
            }
        }
        if let Some(owner) = session.owner.filter(|_| session.info.is_root) {
            owner.root_detached();
        }
    }

    pub fn register(&mut self, id: &SessionId, parent: Option<&str>, target: &RawObject<'_>) {
        self.gate.note_target(target);
        let parent = parent.and_then(|parent| self.sessions.get(parent));
        let target_id = TargetId::new(target.text("targetId").unwrap_or_default());
        let tab = match target.text("type").as_deref() {
            Some("page") => Some(target_id.as_tab()),
            _ => {
                parent.and_then(|parent| parent.info.tab.clone()).or_else(|| self.tab_above(target))
            }
        };
        self.note_site(tab.as_ref(), target);
        let session = Session {
            info: Arc::new(SessionInfo {
                id: id.clone(),
                target: target_id,
                tab,
                context: target.text("browserContextId").map(ContextId::new),
                is_root: false,
            }),
            debugger: None,
            intercepts: HashSet::new(),
            is_shared: false,
            reads_log: false,
            scripts: InitScripts::default(),
            recordings: Vec::new(),
            reach: Reach::of(target),
            listener: None,
            owner: parent.and_then(|parent| parent.owner.clone()),
            parent: parent.map(|parent| parent.info.id.clone()),
        };
        self.sessions.entry(session.info.id.clone()).or_insert(session);
    }

    pub fn note_tab(&mut self, frame: &TargetId, tab: &TabId) {
        self.traced.truncate(MAX_TRACED - 1);
        self.traced.push_front((frame.clone(), tab.clone()));
    }

    fn note_site(&self, tab: Option<&TabId>, target: &RawObject<'_>) {
        let Some(tab) = tab else { return };
        if target.text("type").is_some_and(|kind| kind == "page") {
            self.tab_sites.note_tab(tab, target.text("openerId").map(TabId::new).as_ref());
        }
        self.tab_sites.note_url(tab, &target.text("url").unwrap_or_default());
    }

    /// Returns the tab of a target that some session is attached to.
    pub fn tab_of(&self, target: &TargetId) -> Option<TabId> {
        self.sessions.values().find(|session| session.info.target == *target)?.info.tab.clone()
    }

    /// Finds the tab of a frame or worker that a client attached to from the browser level.
    pub fn tab_above(&self, target: &RawObject<'_>) -> Option<TabId> {
        let id = TargetId::new(target.text("targetId")?);
        if let Some((_, tab)) = self.traced.iter().find(|(frame, _)| *frame == id) {
            return Some(tab.clone());
        }
        let above =
            TargetId::new(target.text("parentId").or_else(|| target.text("parentFrameId"))?);
        let known = (self.sessions.values())
            .find(|session| session.info.target == id)
            .or_else(|| self.sessions.values().find(|session| session.info.target == above));
        known.and_then(|session| session.info.tab.clone()).or(Some(above.as_tab()))
    }

    fn attached(&mut self, parent: Option<&str>, params: &RawObject<'_>) {
        if let Some(id) = params.text("sessionId") {
            self.register(&SessionId::new(id), parent, &params.object("targetInfo"));
        }
    }

    pub fn answer(&mut self, id: i32, mut message: Message) {
        if self.gate.has_tabs()
            && let Some((Some(session), Waiter::Client { policy, passes, .. })) =
                self.pending.get(&id)
        {
            let (session, policy, passes) = (session.clone(), *policy, *passes);
            let Some(shown) = self.screen_reply(&session, policy, passes, message) else { return };
            message = shown;
        }
        let Some((session, waiter)) = self.pending.remove(&id) else { return };
        match waiter {
            Waiter::Fillgate(sender) => drop(sender.send(message)),
            Waiter::Nobody => {}
            Waiter::Script(command) => self.note_script(session.as_ref(), command, &message),
            Waiter::Client { id, policy, .. } => {
                if policy.setting == Setting::AddScript {
                    self.note_script(session.as_ref(), id, &message);
                }
                if policy.routing == Routing::AttachReply {
                    self.attached(
                        session.as_ref().map(SessionId::as_str),
                        &message.members().object("result"),
                    );
                }
                self.deliver(session.as_ref().map(SessionId::as_str), message, Some(id), policy);
            }
        }
    }

    fn note_script(&mut self, session: Option<&SessionId>, command: i32, reply: &Message) {
        if let Some(session) = session.and_then(|id| self.sessions.get_mut(id)) {
            session.scripts.note_reply(command, reply);
        }
    }

    /// Adds an entry to a tab's console for each client that has `Log` on. The page can't see it.
    pub fn log_in(&self, tab: &TabId, params: &str) {
        const METHOD: &str = "Log.entryAdded";
        for Session { info, owner, reads_log, .. } in self.sessions.values() {
            if let Some(owner) =
                owner.as_ref().filter(|_| *reads_log && info.own_tab() == Some(tab))
            {
                let text =
                    Message::event(METHOD, (!info.is_root).then_some(info.id.as_str()), params);
                owner.deliver(Delivery {
                    text,
                    policy: methods::lookup(METHOD),
                    session: Some(info.clone()),
                });
            }
        }
    }

    /// Delivers an event that the gate has held. What it says of sessions is known already.
    pub fn announce_again(&mut self, event: Message) {
        let policy = methods::lookup(event.method().unwrap_or_default());
        self.announce(event, policy);
    }

    fn announce(&mut self, event: Message, policy: MethodPolicy) {
        let event = if self.gate.is_idle() { Some(event) } else { self.screen_event(event) };
        let Some(event) = event else { return };
        let session = event.session().and_then(|id| self.sessions.get(id));
        if let Some(listener) = session.and_then(|session| session.listener.as_ref()) {
            return drop(listener.send(event));
        }
        self.deliver(session.map(|session| session.info.id.as_str()), event, None, policy);
    }

    fn deliver(
        &self,
        session: Option<&str>,
        message: Message,
        id: Option<i32>,
        policy: MethodPolicy,
    ) {
        let session = session.and_then(|id| self.sessions.get(id));
        if let Some(Session { info, owner: Some(owner), .. }) = session {
            let text = message.readdress(id, !info.is_root);
            owner.deliver(Delivery { text, policy, session: Some(info.clone()) });
        }
    }
}

/// Returns Chrome's own error for an unknown session, which Playwright and Puppeteer expect.
pub fn session_not_found(id: i32) -> String {
    Message::error(
        Some(id),
        None,
        error_code::SESSION_NOT_FOUND,
        "Session with given id not found.",
    )
}
