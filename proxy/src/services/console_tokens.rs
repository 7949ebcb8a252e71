//! The console's credentials. A ticket stands in a link and works once; it buys a key, which only
//! ever travels in a header.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use fillgate_rules::Secret;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use subtle::ConstantTimeEq;
use tokio::sync::oneshot;

pub const TICKET_LASTS: Duration = Duration::from_secs(120);
/// Of tickets, and of keys. The oldest gives way.
const MAX_HELD: usize = 32;

#[derive(Default)]
pub struct ConsoleTokens {
    tickets: Mutex<VecDeque<LoginLink>>,
    sessions: Mutex<VecDeque<SessionKey>>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LinkStatus {
    Used,
    /// It showed up in the proxied browser, and was voided.
    SeenInBrowser,
    Expired,
}

struct LoginLink {
    text: Secret,
    issued: Instant,
    status: oneshot::Sender<LinkStatus>,
}

struct SessionKey {
    key: Secret,
    proof: Proof,
}

/// The proxy shows it to the page, which so tells the proxy from whatever takes its port later.
#[derive(Clone, PartialEq, Serialize)]
pub struct Proof(String);

impl ConsoleTokens {
    pub fn issue(&self) -> (Secret, oneshot::Receiver<LinkStatus>) {
        let (text, (status, told)) = (random(), oneshot::channel());
        let ticket = LoginLink { text: text.clone(), issued: Instant::now(), status };
        keep(&mut self.tickets.lock(), ticket);
        (text, told)
    }

    pub fn redeem(&self, offered: &str) -> Option<(Secret, Proof)> {
        self.end_ticket(LinkStatus::Used, |ticket| matches(ticket, offered))?;
        let (key, proof) = (random(), Proof(random().expose().to_owned()));
        let session = SessionKey { key: key.clone(), proof: proof.clone() };
        keep(&mut self.sessions.lock(), session);
        Some((key, proof))
    }

    pub fn admit(&self, offered: &str) -> Option<Proof> {
        let sessions = self.sessions.lock();
        sessions
            .iter()
            .find(|session| matches(&session.key, offered))
            .map(|session| session.proof.clone())
    }

    /// Whether the key that came with this proof is still good.
    pub fn honours(&self, proof: &Proof) -> bool {
        self.sessions.lock().iter().any(|session| session.proof == *proof)
    }

    /// False if there was none.
    pub fn revoke_keys(&self) -> bool {
        !std::mem::take(&mut *self.sessions.lock()).is_empty()
    }

    /// Takes each message from the proxied browser before a client gets it. A link that was opened
    /// there by mistake is then dead by the time that an agent can read it.
    pub fn revoke_if_seen(&self, message: &str) {
        let is_told = |ticket: &Secret| message.contains(ticket.expose());
        while self.end_ticket(LinkStatus::SeenInBrowser, is_told).is_some() {
            tracing::warn!(
                "a link to the console was opened in the agents' browser, and was revoked"
            );
        }
    }

    fn end_ticket(&self, status: LinkStatus, is_it: impl Fn(&Secret) -> bool) -> Option<()> {
        let mut tickets = self.tickets.lock();
        tickets.retain(|ticket| ticket.issued.elapsed() < TICKET_LASTS);
        let index = tickets.iter().position(|ticket| is_it(&ticket.text))?;
        let _ = tickets.remove(index)?.status.send(status);
        Some(())
    }
}

fn random() -> Secret {
    Secret::new(hex::encode(rand::random::<[u8; 24]>()))
}

fn matches(secret: &Secret, offered: &str) -> bool {
    secret.expose().as_bytes().ct_eq(offered.as_bytes()).into()
}

fn keep<T>(held: &mut VecDeque<T>, new: T) {
    held.truncate(MAX_HELD - 1);
    held.push_front(new);
}
