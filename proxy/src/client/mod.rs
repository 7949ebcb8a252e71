//! One connected client: its socket, its commands and what goes back to it.

mod connection;
mod inbound;
mod outbound;
mod sink;

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use fillgate_rules::cdp::methods::Output;
use fillgate_rules::cdp::{Command, Message, error_code};
use fillgate_rules::guard::paused::PausedRequests;
use fillgate_rules::{Refusal, SessionId, TargetId};
use parking_lot::Mutex;
use tokio::sync::{mpsc, watch};

use connection::{Connection, Ending};
pub use outbound::backlog::Backlogs;

use crate::browser::socket::Share;
use crate::browser::{CallError, Delivery, Lease, Recipient, SessionInfo, session_not_found};
use crate::fill::{Caller, Filler};
use crate::guard::GuardedBrowser;
use crate::hand_over::HandOvers;
use crate::services::Services;
use crate::services::audit::Subject;
use crate::services::clients::ClientInfo;

/// What the clients of one browser share.
pub struct Acceptor {
    services: Arc<Services>,
    filler: Filler,
    hand_overs: Arc<HandOvers>,
    backlogs: Arc<Backlogs>,
}

struct Client {
    caller: Arc<Caller>,
    browser: Arc<GuardedBrowser>,
    services: Arc<Services>,
    hand_overs: Arc<HandOvers>,
    backlogs: Arc<Backlogs>,
    /// The client's commands with no `sessionId` go to this session.
    root: SessionId,
    outbox: mpsc::UnboundedSender<Delivery>,
    unread_bytes: AtomicUsize,
    ending: watch::Sender<Option<Ending>>,
    paused: Mutex<PausedRequests>,
    challenges: Mutex<inbound::challenges::Challenges>,
    pdf_viewers: Mutex<inbound::pdf_viewer::Substitutes>,
    hidden_targets: Mutex<outbound::targets::Hidden>,
    bodies: Mutex<outbound::scrub::Bodies>,
    screencasts: Mutex<outbound::screencast::Screencasts>,
}

/// A command and the client's session that it is addressed to.
#[derive(Clone)]
struct Request {
    pub command: Command,
    pub session: Arc<SessionInfo>,
    /// A large command counts against the budget for as long as it waits in any queue.
    pub _share: Option<Arc<Share>>,
}

impl Request {
    /// Returns the reply to this relayed command as the client expects it.
    fn readdress(&self, reply: Message) -> String {
        reply.readdress(Some(self.command.id), !self.session.is_root)
    }
}

impl Acceptor {
    pub fn new(
        services: Arc<Services>,
        filler: Filler,
        hand_overs: Arc<HandOvers>,
        backlogs: Arc<Backlogs>,
    ) -> Self {
        Self { services, filler, hand_overs, backlogs }
    }

    /// Gives a new client its own browser session, or with `page` one on that target alone.
    pub async fn attach(
        &self,
        browser: Arc<GuardedBrowser>,
        page: Option<&TargetId>,
        user_agent: Option<&str>,
        unattended: bool,
    ) -> Result<Connection, CallError> {
        let lease = Lease::take(browser.link.clone()).await?;
        let root = match page {
            Some(target) => {
                crate::page::trace_to_tab(&browser.link, target).await?;
                browser.link.attach(&lease.session, target).await?
            }
            None => lease.session.clone(),
        };
        let (outbox, deliveries) = mpsc::unbounded_channel();
        let client = Arc::new(Client {
            caller: self.filler.caller(browser.clone(), user_agent, unattended),
            browser,
            services: self.services.clone(),
            hand_overs: self.hand_overs.clone(),
            backlogs: self.backlogs.clone(),
            root,
            outbox,
            unread_bytes: AtomicUsize::new(0),
            ending: watch::Sender::new(None),
            paused: Mutex::default(),
            challenges: Mutex::default(),
            pdf_viewers: Mutex::default(),
            hidden_targets: Mutex::default(),
            bodies: Mutex::default(),
            screencasts: Mutex::default(),
        });
        client.backlogs.add(&client);
        client.browser.link.set_owner(&client.root, client.clone());
        Ok(Connection { client, deliveries, _lease: lease })
    }
}

impl Client {
    fn info(&self) -> ClientInfo {
        let attendance = self.caller.attendance();
        ClientInfo {
            name: self.caller.id.to_string(),
            agent: self.services.agent.name.clone(),
            since: std::time::SystemTime::now(),
            unattended: !attendance.may_ask(),
            headless_browser: attendance.headless_browser,
            may_ask_to_pay: attendance.may_ask_to_pay(),
        }
    }

    fn forward(&self, request: &Request) {
        if !self.browser.link.forward(&request.session.id, &request.command) {
            self.send(request, session_not_found(request.command.id));
        }
    }

    /// Answers in the browser's place. `result` is JSON text.
    fn reply(&self, request: &Request, result: &str) {
        let Command { id, session, .. } = &request.command;
        self.send(request, Message::reply(*id, session.as_deref(), result));
    }

    fn fail(&self, request: &Request, code: i32, message: &str) {
        let Command { id, session, .. } = &request.command;
        self.send(request, Message::error(Some(*id), session.as_deref(), code, message));
    }

    fn refuse(&self, request: &Request, refusal: &Refusal) {
        self.caller.report(request.session.tab.as_ref(), refusal, &Subject::default());
        match inbound::focus::is_playwright_script(request) {
            true => self.reply(request, &inbound::focus::exception(refusal)),
            false => self.fail(request, error_code::SERVER_ERROR, &refusal.to_string()),
        }
    }

    fn send(&self, request: &Request, text: String) {
        let policy = request.command.policy;
        self.deliver(Delivery { text, policy, session: Some(request.session.clone()) });
    }

    fn enqueue(&self, delivery: Delivery) {
        if self.note_unread(&delivery) {
            let _ = self.outbox.send(delivery);
        }
    }

    /// Ends the connection. If it is called twice, the first reason is kept.
    fn end(&self, ending: Ending) {
        self.ending.send_modify(|known| *known = known.or(Some(ending)));
        self.caller.gone.cancel();
    }
}

impl Recipient for Client {
    fn deliver(&self, delivery: Delivery) {
        match delivery.policy.output == Output::ScreencastFrame {
            true => self.screencasts.lock().queue(delivery),
            false => self.enqueue(delivery),
        }
    }

    fn too_many_unanswered(&self) {
        self.end(Ending::Unanswered);
    }

    fn root_detached(&self) {
        self.end(Ending::TargetClosed);
    }
}
