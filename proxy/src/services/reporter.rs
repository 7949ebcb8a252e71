//! Reports outcomes to stderr, the audit log and `Vault.lastRefusal`, since a client may drop the
//! error that it gets.

use std::io;
use std::sync::Arc;
use std::time::{Instant, SystemTime};

use fillgate_rules::{ClientId, Code, Refusal, TabId};
use fillgate_vault::DEFAULT_AGENT;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::audit::{self, Audit, ScrubbedRow, Subject};
use super::metrics::Metrics;
use super::rate_limiter::RateLimiter;
pub use super::recent_refusals::RETRY_WINDOW;
use super::recent_refusals::{RecentRefusals, Record};
use super::secrets::Masks;
use crate::os::terminal;
use crate::os::threads::off_thread;

pub struct Reporter {
    agent: String,
    audit: Audit,
    masks: Masks,
    metrics: Arc<Metrics>,
    limiter: RateLimiter,
    recent: Mutex<RecentRefusals>,
}

impl Reporter {
    pub fn new(agent: String, audit: Audit, masks: Masks, metrics: Arc<Metrics>) -> Self {
        Self {
            agent,
            audit,
            masks,
            metrics,
            limiter: RateLimiter::default(),
            recent: Mutex::default(),
        }
    }

    /// Records a fill. It is called before the write, so that no fill goes unrecorded.
    pub async fn record_fill(
        &self,
        client: &ClientId,
        tab: &TabId,
        subject: &Subject,
    ) -> Result<(), Refusal> {
        let row = self.record(self.row(client, Some(tab), subject)).await?;
        self.metrics.fills.inc();
        let row = row.into_row();
        let [item, field, origin] =
            [row.item, row.field, row.origin].map(Option::unwrap_or_default);
        tracing::info!(
            "{}: filling {}.{field} on {origin}",
            who(&self.agent, client),
            terminal::plain(&item)
        );
        self.recent.lock().note_fill(client, tab);
        Ok(())
    }

    /// Records a sealed value's release before its request is sent, or a step of a hand-over.
    pub async fn record_step(
        &self,
        client: &ClientId,
        tab: &TabId,
        subject: &Subject,
        outcome: &str,
    ) -> Result<(), Refusal> {
        self.record(self.row(client, Some(tab), subject).with_outcome(outcome)).await.map(drop)
    }

    /// Records an agent's commit of a password, on the thread that is about to save it.
    pub fn record_commit(&self, client: &ClientId, subject: &Subject) -> Result<(), Refusal> {
        let row = self.row(client, None, subject).with_outcome(audit::COMMITTED);
        self.audit.record(&row).map_err(unrecorded)
    }

    fn row(&self, client: &ClientId, tab: Option<&TabId>, subject: &Subject) -> ScrubbedRow {
        ScrubbedRow::new(&self.agent, client, tab, subject, None, &self.masks.live())
    }

    async fn record(&self, row: ScrubbedRow) -> Result<ScrubbedRow, Refusal> {
        let audit = self.audit.clone();
        off_thread(move || audit.record(&row).map(|()| row)).await.map_err(unrecorded)
    }

    /// Returns whether the refusal was logged. Retries and refusals over the rate limit are not.
    pub fn report(
        &self,
        client: &ClientId,
        tab: Option<&TabId>,
        refusal: &Refusal,
        subject: &Subject,
    ) -> bool {
        let now = Instant::now();
        let record = Record {
            client: client.clone(),
            tab: tab.cloned(),
            refusal: refusal.clone(),
            subject: subject.clone(),
            time: SystemTime::now(),
        };
        let is_retry = self.recent.lock().add(record, now);
        if !is_retry {
            self.metrics.count_refusal(refusal.code);
        }
        let is_logged = !is_retry && self.limiter.allows(refusal, now);
        if is_logged {
            let scrubber = self.masks.live();
            tracing::warn!(
                "{}: {}",
                who(&self.agent, client),
                terminal::plain(scrubber.text(refusal.to_string()).as_str())
            );
            let row = ScrubbedRow::new(&self.agent, client, tab, subject, Some(refusal), &scrubber);
            self.audit.record_refusal(row);
        }
        is_logged
    }

    /// Returns the result of `Vault.lastRefusal`.
    pub fn last(&self, client: &ClientId, tab: Option<&TabId>) -> Value {
        self.recent.lock().last(client, tab).map_or(
            json!({}),
            |Record { refusal, time, .. }| {
                let time = humantime::format_rfc3339_millis(*time).to_string();
                json!({ "code": refusal.code, "message": refusal.to_string(), "time": time })
            },
        )
    }
}

fn unrecorded(error: io::Error) -> Refusal {
    audit::log_failure(error);
    Code::AuditUnavailable.because("the fill can't be recorded; fillgate's log says why")
}

/// Names a client for a person, after its agent if that has a name.
pub fn who(agent: &str, client: &ClientId) -> String {
    if agent == DEFAULT_AGENT { client.to_string() } else { format!("agent {agent}, {client}") }
}
