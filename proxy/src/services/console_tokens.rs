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
pub struct Passes {
    tickets: Mutex<VecDeque<Ticket>>,
    passes: Mutex<VecDeque<Pass>>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fate {
    Used,
    /// It showed up in the proxied browser, and was voided.
    Overheard,
    Expired,
}

struct Ticket {
    text: Secret,
    issued: Instant,
    fate: oneshot::Sender<Fate>,
}

struct Pass {
    key: Secret,
    proof: Proof,
}

/// The proxy shows it to the page, which so tells the proxy from whatever takes its port later.
#[derive(Clone, PartialEq, Serialize)]
pub struct Proof(String);

impl Passes {
    pub fn issue(&self) -> (Secret, oneshot::Receiver<Fate>) {
        let (text, (fate, told)) = (random(), oneshot::channel());
        let ticket = Ticket { text: Secret::new(text.expose()), issued: Instant::now(), fate };
        keep(&mut self.tickets.lock(), ticket);
        (text, told)
    }

    pub fn redeem(&self, offered: &str) -> Option<(Secret, Proof)> {
        self.end_ticket(Fate::Used, |ticket| matches(ticket, offered))?;
        let (key, proof) = (random(), Proof(random().expose().to_owned()));
        let pass = Pass { key: Secret::new(key.expose()), proof: proof.clone() };
        keep(&mut self.passes.lock(), pass);
        Some((key, proof))
    }

    pub fn admit(&self, offered: &str) -> Option<Proof> {
        let passes = self.passes.lock();
        passes.iter().find(|pass| matches(&pass.key, offered)).map(|pass| pass.proof.clone())
    }

    /// Whether the key that came with this proof is still good.
    pub fn honours(&self, proof: &Proof) -> bool {
        self.passes.lock().iter().any(|pass| pass.proof == *proof)
    }

    /// False if there was none.
    pub fn revoke_keys(&self) -> bool {
        !std::mem::take(&mut *self.passes.lock()).is_empty()
    }

    /// Takes each message from the proxied browser before a client gets it. A link that was opened
    /// there by mistake is then dead by the time that an agent can read it.
    pub fn overhear(&self, message: &str) {
        let is_told = |ticket: &Secret| message.contains(ticket.expose());
        while self.end_ticket(Fate::Overheard, is_told).is_some() {
            tracing::warn!("a link to the console was opened in the agents' browser, and is void");
        }
    }

    fn end_ticket(&self, fate: Fate, is_it: impl Fn(&Secret) -> bool) -> Option<()> {
        let mut tickets = self.tickets.lock();
        tickets.retain(|ticket| ticket.issued.elapsed() < TICKET_LASTS);
        let index = tickets.iter().position(|ticket| is_it(&ticket.text))?;
        let _ = tickets.remove(index)?.fate.send(fate);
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
