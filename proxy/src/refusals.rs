//! The side channels for a refusal, since some clients lose the error: stderr and
//! `Vault.lastRefusal`.

use std::collections::VecDeque;
use std::time::{Duration, Instant, SystemTime};

use fillgate_rules::Refusal;
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::client::Client;
use crate::terminal;

const REMEMBERED: usize = 1024;
/// The same refusal again within this time is a client's retry, and no news.
const RETRY_WINDOW: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Refusals(Mutex<VecDeque<Record>>);

struct Record {
    client: String,
    tab: Option<String>,
    refusal: Refusal,
    time: SystemTime,
    last_seen: Instant,
}

impl Refusals {
    pub fn report(&self, client: &Client, tab: Option<&str>, refusal: &Refusal) {
        let mut records = self.0.lock();
        let index = records.iter().position(|r| r.client == client.name && r.tab.as_deref() == tab);
        let previous = index.and_then(|index| records.remove(index));
        if !previous.is_some_and(|p| p.refusal == *refusal && p.last_seen.elapsed() < RETRY_WINDOW)
        {
            let line = client.gate.secrets.scrubber().text(refusal.to_string());
            tracing::warn!("{}: {}", client.name, terminal::plain(line.as_str()));
        }
        records.truncate(REMEMBERED - 1);
        records.push_front(Record {
            client: client.name.clone(),
            tab: tab.map(str::to_owned),
            refusal: refusal.clone(),
            time: SystemTime::now(),
            last_seen: Instant::now(),
        });
    }

    /// The latest in a tab, whichever client met it; outside a tab, the client's own latest.
    pub fn last(&self, client: &Client, tab: Option<&str>) -> Value {
        let records = self.0.lock();
        let last = records.iter().find(|record| match tab {
            Some(_) => record.tab.as_deref() == tab,
            None => record.client == client.name,
        });
        last.map_or(json!({}), |Record { refusal, time, .. }| {
            let time = humantime::format_rfc3339_millis(*time).to_string();
            json!({ "code": refusal.code, "message": refusal.to_string(), "time": time })
        })
    }
}
