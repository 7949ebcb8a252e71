//! One connected client: its socket, its commands and what goes back to it.

mod connection;
pub mod inbound;
pub mod outbound;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use fillgate_rules::Refusal;
use fillgate_rules::cdp::{Command, Message, error_code};
use fillgate_rules::fill::{Consents, Presence};
use parking_lot::Mutex;
use tokio::sync::{mpsc, watch};

pub use connection::Lease;
use connection::{Connection, Ending};
pub use inbound::focus::FocusHint;
pub use outbound::backlog::Backlogs;

use crate::browser::{CallError, Delivery, Recipient, SessionInfo, session_not_found};
use crate::fill::Prompts;
use crate::guard::{GuardedBrowser, Services};
use crate::services::audit::Subject;
use crate::services::clients::ClientInfo;

pub struct Client {
    pub gate: Arc<GuardedBrowser>,
    /// For logs and prompts.
    pub name: String,
    pub library: inbound::notice::Library,
    /// It connected with `?unattended`.
    unattended: bool,
    pub consents: Mutex<Consents>,
    pub prompts: Mutex<Prompts>,
    /// The session that the client's commands with no `sessionId` go to.
    root: String,
    outbox: mpsc::UnboundedSender<Delivery>,
    unread_bytes: AtomicUsize,
    ending: watch::Sender<Option<Ending>>,
    paused: Mutex<outbound::paused::PausedRequests>,
    bodies: Mutex<outbound::scrub::Bodies>,
    screencasts: Mutex<outbound::screencast::Screencasts>,
}

/// A command, and the session of this client's that it is for.
#[derive(Clone)]
pub struct Request {
    pub command: Command,
    pub session: Arc<SessionInfo>,
}

impl Client {
    /// Gives a new client its own browser session, or with `page` one on that target alone.
    pub async fn attach(
        gate: Arc<GuardedBrowser>,
        page: Option<&str>,
        user_agent: Option<&str>,
        unattended: bool,
    ) -> Result<Connection, CallError> {
        let lease = Lease::take(gate.link.clone()).await?;
        let root = match page {
            Some(target) => {
                crate::page::trace_to_tab(&gate.link, target).await?;
                gate.link.attach(&lease.session, target).await?
            }
            None => lease.session.clone(),
        };
        let (outbox, deliveries) = mpsc::unbounded_channel();
        let client = Arc::new(Self {
            gate,
            name: name(user_agent),
            library: inbound::notice::Library::of(user_agent),
            unattended,
            consents: Mutex::default(),
            prompts: Mutex::default(),
            root,
            outbox,
            unread_bytes: AtomicUsize::new(0),
            ending: watch::Sender::new(None),
            paused: Mutex::default(),
            bodies: Mutex::default(),
            screencasts: Mutex::default(),
        });
        client.gate.backlogs.add(&client);
        client.gate.link.hand_over(&client.root, client.clone());
        Ok(Connection { client, deliveries, _lease: lease })
    }

    pub fn presence(&self) -> Presence {
        let Services { approvals, config, .. } = &*self.gate.shared;
        Presence {
            attended: approvals.is_attended() && self.may_be_attended(),
            headless_browser: self.gate.browser.headless && !config.cards.allow_headless_browser,
        }
    }

    /// Whether a person who is there may be asked on its behalf.
    pub fn may_be_attended(&self) -> bool {
        !self.gate.unattended && !self.unattended
    }

    fn info(&self) -> ClientInfo {
        let unattended = !self.may_be_attended();
        ClientInfo {
            name: self.name.clone(),
            since: std::time::SystemTime::now(),
            unattended,
            headless_browser: self.gate.browser.headless,
            may_ask_to_pay: !unattended && !self.presence().headless_browser,
        }
    }

    pub async fn ended(&self) {
        let _ = self.ending.subscribe().wait_for(Option::is_some).await;
    }

    fn forward(&self, request: &Request) {
        if !self.gate.link.forward(&request.session.id, &request.command) {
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
        self.gate.refusals.report(
            self,
            request.session.tab.as_deref(),
            refusal,
            &Subject::default(),
        );
        match inbound::focus::is_playwright_script(request) {
            true => self.reply(request, &inbound::focus::exception(refusal)),
            false => self.fail(request, error_code::SERVER_ERROR, &refusal.to_string()),
        }
    }

    fn send(&self, request: &Request, text: String) {
        let method = request.command.method.clone();
        self.deliver(Delivery { text, method, session: Some(request.session.clone()) });
    }

    fn enqueue(&self, delivery: Delivery) {
        if self.note_unread(&delivery) {
            let _ = self.outbox.send(delivery);
        }
    }

    /// The first reason stands.
    fn end(&self, ending: Ending) {
        self.ending.send_modify(|known| *known = known.or(Some(ending)));
    }
}

impl Recipient for Client {
    fn deliver(&self, delivery: Delivery) {
        match delivery.method == outbound::screencast::FRAME {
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

/// A number, and the product that the client claims to be.
fn name(user_agent: Option<&str>) -> String {
    static COUNT: AtomicU64 = AtomicU64::new(1);
    let number = COUNT.fetch_add(1, Ordering::Relaxed);
    let claim = user_agent.unwrap_or_default().chars();
    let product: String =
        claim.take_while(|c| c.is_ascii_alphanumeric() || *c == '-').take(24).collect();
    match product.is_empty() {
        true => format!("client {number}"),
        false => format!("client {number} ({product})"),
    }
}
