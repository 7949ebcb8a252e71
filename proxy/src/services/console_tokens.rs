//! The console's credentials. A login link holds a single-use ticket, which is exchanged for a
//! session key. The key is only ever sent in a header.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use fillgate_rules::Secret;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use subtle::ConstantTimeEq;
use tokio::sync::oneshot;

pub const TICKET_TTL: Duration = Duration::from_secs(120);
/// The most tickets that are kept, and the most keys. The oldest is dropped to make room.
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
    /// The link appeared in the proxied browser, and was revoked.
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

/// A token by which the console's page tells this proxy from a later process on the same port.
#[derive(Clone, PartialEq, Serialize)]
pub struct Proof(String);

impl ConsoleTokens {
    pub fn issue(&self, now: Instant) -> (Secret, oneshot::Receiver<LinkStatus>) {
        let (text, (status, receiver)) = (random(), oneshot::channel());
        let ticket = LoginLink { text: text.clone(), issued: now, status };
        keep(&mut self.tickets.lock(), ticket);
        (text, receiver)
    }

    pub fn redeem(&self, offered: &str, now: Instant) -> Option<(Secret, Proof)> {
        self.take_ticket(now, |ticket| matches(ticket, offered))?.end(LinkStatus::Used);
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

    /// Returns whether the key that was issued with this proof is still valid.
    pub fn is_valid(&self, proof: &Proof) -> bool {
        self.sessions.lock().iter().any(|session| session.proof == *proof)
    }

    /// Returns whether there was any key.
    pub fn revoke_keys(&self) -> bool {
        !std::mem::take(&mut *self.sessions.lock()).is_empty()
    }

    /// Revokes each ticket that appears in a message from the proxied browser. It runs before a
    /// client gets the message, so a link that was opened there by mistake is useless to an agent.
    pub fn revoke_if_seen(&self, message: &str) {
        // There is nearly never an unused link, and then the clock need not be read.
        if self.tickets.lock().is_empty() {
            return;
        }
        let is_seen = |ticket: &Secret| message.contains(ticket.expose());
        while let Some(link) = self.take_ticket(Instant::now(), is_seen) {
            link.end(LinkStatus::SeenInBrowser);
            tracing::warn!(
                "a link to the console was opened in the agents' browser, and was revoked"
            );
        }
    }

    fn take_ticket(&self, now: Instant, is_it: impl Fn(&Secret) -> bool) -> Option<LoginLink> {
        let mut tickets = self.tickets.lock();
        tickets.retain(|ticket| now - ticket.issued < TICKET_TTL);
        let index = tickets.iter().position(|ticket| is_it(&ticket.text))?;
        tickets.remove(index)
    }
}

impl LoginLink {
    fn end(self, status: LinkStatus) {
        let _ = self.status.send(status);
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ticket_yields_one_key_within_two_minutes() {
        for (seconds, is_good) in [(119, true), (120, false)] {
            let (tokens, start) = (ConsoleTokens::default(), Instant::now());
            let (ticket, mut status) = tokens.issue(start);
            let now = start + Duration::from_secs(seconds);
            assert!(tokens.redeem("a guess", now).is_none());
            assert_eq!(tokens.redeem(ticket.expose(), now).is_some(), is_good);
            assert_eq!(matches!(status.try_recv(), Ok(LinkStatus::Used)), is_good);
            assert!(tokens.redeem(ticket.expose(), now).is_none());
        }
    }

    #[test]
    fn each_ticket_that_the_browser_shows_is_void() {
        let (tokens, now) = (ConsoleTokens::default(), Instant::now());
        let mut links = [(); 3].map(|()| tokens.issue(now));
        tokens.revoke_if_seen(&format!("#{} #{}", links[0].0.expose(), links[2].0.expose()));
        assert!(matches!(links[0].1.try_recv(), Ok(LinkStatus::SeenInBrowser)));
        let are_good = links.map(|(ticket, _)| tokens.redeem(ticket.expose(), now).is_some());
        assert_eq!(are_good, [false, true, false]);
    }

    #[test]
    fn a_key_lasts_until_it_is_revoked_or_is_the_oldest_of_too_many() {
        let (tokens, now) = (ConsoleTokens::default(), Instant::now());
        assert!(tokens.admit(tokens.issue(now).0.expose()).is_none(), "a ticket is no key");
        let buy = |_| tokens.redeem(tokens.issue(now).0.expose(), now).unwrap();
        let keys: Vec<_> = (0..=MAX_HELD).map(buy).collect();
        let (key, proof) = &keys[1];
        assert!(tokens.admit(keys[0].0.expose()).is_none());
        assert!(tokens.admit(key.expose()).as_ref() == Some(proof) && tokens.is_valid(proof));
        assert!(tokens.revoke_keys() && !tokens.revoke_keys());
        assert!(tokens.admit(key.expose()).is_none() && !tokens.is_valid(proof));
    }
}
