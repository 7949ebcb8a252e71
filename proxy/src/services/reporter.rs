//! Where outcomes go besides the client, which may lose an error: stderr, the audit log and
//! `Vault.lastRefusal`.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use fillgate_rules::{ClientId, Code, Refusal, TabId};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::audit::{Audit, ScrubbedRow, Subject};
use super::metrics::Metrics;
use super::rate_limiter::RateLimiter;
use super::secrets::Masks;
use crate::os::terminal;

const REMEMBERED: usize = 1024;
/// The same refusal again within this time is a client's retry, and no news.
pub const RETRY_WINDOW: Duration = Duration::from_secs(5);

pub struct Reporter {
    audit: Audit,
    masks: Masks,
    metrics: Arc<Metrics>,
    limiter: RateLimiter,
    records: Mutex<VecDeque<Record>>,
}

struct Record {
    client: ClientId,
    tab: Option<TabId>,
    refusal: Refusal,
    time: SystemTime,
    subject: Subject,
    /// `None` once a fill has come between it and any retry.
    last_seen: Option<Instant>,
}

impl Reporter {
    pub fn new(audit: Audit, masks: Masks, metrics: Arc<Metrics>) -> Self {
        Self { audit, masks, metrics, limiter: RateLimiter::default(), records: Mutex::default() }
    }

    /// Comes before the write, so that no fill goes unrecorded.
    pub fn record_fill(
        &self,
        client: &ClientId,
        tab: &TabId,
        subject: &Subject,
    ) -> Result<(), Refusal> {
        let row = ScrubbedRow::new(client, Some(tab), subject, None, &self.masks.live());
        self.record_release(&row)?;
        self.metrics.fills.inc();
        let row = row.into_row();
        let [item, field, origin] =
            [row.item, row.field, row.origin].map(Option::unwrap_or_default);
        tracing::info!("{client}: filling {}.{field} on {origin}", terminal::plain(&item));
        let mut records = self.records.lock();
        if let Some(record) = records.iter_mut().find(|record| record.is_of(client, Some(tab))) {
            record.last_seen = None;
        }
        Ok(())
    }

    /// Comes before a request goes out with a sealed value.
    pub fn record_sending(
        &self,
        client: &ClientId,
        tab: &TabId,
        subject: &Subject,
    ) -> Result<(), Refusal> {
        let row = ScrubbedRow::new(client, Some(tab), subject, None, &self.masks.live());
        self.record_release(&row.sent())
    }

    fn record_release(&self, row: &ScrubbedRow) -> Result<(), Refusal> {
        self.audit.record(row).map_err(|error| {
            tracing::error!("can't write the audit log: {error}");
            Code::AuditUnavailable.because("the fill can't be recorded; fillgate's log says why")
        })
    }

    /// Returns whether the refusal was logged, which a retry and a flood are not.
    pub fn report(
        &self,
        client: &ClientId,
        tab: Option<&TabId>,
        refusal: &Refusal,
        subject: &Subject,
    ) -> bool {
        let mut records = self.records.lock();
        let index = records.iter().position(|record| record.is_of(client, tab));
        let is_retry = index.and_then(|index| records.remove(index)).is_some_and(|last| {
            let is_recent = last.last_seen.is_some_and(|seen| seen.elapsed() < RETRY_WINDOW);
            is_recent && last.refusal == *refusal && last.subject == *subject
        });
        if !is_retry {
            self.metrics.count_refusal(refusal.code);
        }
        let is_logged = !is_retry && self.limiter.allows(refusal);
        if is_logged {
            let scrubber = self.masks.live();
            tracing::warn!(
                "{client}: {}",
                terminal::plain(scrubber.text(refusal.to_string()).as_str())
            );
            if let Err(error) =
                self.audit.record(&ScrubbedRow::new(client, tab, subject, Some(refusal), &scrubber))
            {
                tracing::error!("can't write the audit log: {error}");
            }
        }
        records.truncate(REMEMBERED - 1);
        records.push_front(Record {
            client: client.clone(),
            tab: tab.cloned(),
            refusal: refusal.clone(),
            time: SystemTime::now(),
            subject: subject.clone(),
            last_seen: Some(Instant::now()),
        });
        is_logged
    }

    /// The latest in a tab, whichever client met it; outside a tab, the client's own latest.
    pub fn last(&self, client: &ClientId, tab: Option<&TabId>) -> Value {
        let records = self.records.lock();
        let last = records.iter().find(|record| match tab {
            Some(_) => record.tab.as_ref() == tab,
            None => record.client == *client,
        });
        last.map_or(json!({}), |Record { refusal, time, .. }| {
            let time = humantime::format_rfc3339_millis(*time).to_string();
            json!({ "code": refusal.code, "message": refusal.to_string(), "time": time })
        })
    }
}

impl Record {
    fn is_of(&self, client: &ClientId, tab: Option<&TabId>) -> bool {
        self.client == *client && self.tab.as_ref() == tab
    }
}
