//! Each client's latest refusal in each tab, which distinguishes a retry from a new refusal.

use std::collections::VecDeque;
use std::time::{Duration, Instant, SystemTime};

use fillgate_rules::{ClientId, Refusal, TabId};

use super::audit::Subject;

const REMEMBERED: usize = 1024;
/// The same refusal within this time counts as a client's retry, and is not logged again.
pub const RETRY_WINDOW: Duration = Duration::from_secs(5);

/// The remembered refusals, newest first.
#[derive(Default)]
pub struct RecentRefusals(VecDeque<Entry>);

pub struct Record {
    pub client: ClientId,
    pub tab: Option<TabId>,
    pub refusal: Refusal,
    pub subject: Subject,
    pub time: SystemTime,
}

struct Entry {
    record: Record,
    /// This is `None` once a fill has come between the refusal and any retry.
    last_seen: Option<Instant>,
}

impl RecentRefusals {
    /// Returns whether the refusal is a retry of the client's last in that tab.
    pub fn add(&mut self, record: Record, now: Instant) -> bool {
        let index = self.position(&record.client, record.tab.as_ref());
        let is_retry = index.and_then(|index| self.0.remove(index)).is_some_and(|last| {
            last.last_seen.is_some_and(|seen| now - seen < RETRY_WINDOW)
                && last.record.refusal == record.refusal
                && last.record.subject == record.subject
        });
        self.0.truncate(REMEMBERED - 1);
        self.0.push_front(Entry { record, last_seen: Some(now) });
        is_retry
    }

    pub fn note_fill(&mut self, client: &ClientId, tab: &TabId) {
        if let Some(index) = self.position(client, Some(tab)) {
            self.0[index].last_seen = None;
        }
    }

    /// Returns any client's latest refusal in `tab`, or without a tab this client's latest.
    pub fn last(&self, client: &ClientId, tab: Option<&TabId>) -> Option<&Record> {
        self.0.iter().map(|entry| &entry.record).find(|record| match tab {
            Some(_) => record.tab.as_ref() == tab,
            None => record.client == *client,
        })
    }

    fn position(&self, client: &ClientId, tab: Option<&TabId>) -> Option<usize> {
        self.0.iter().position(|it| it.record.client == *client && it.record.tab.as_ref() == tab)
    }
}

#[cfg(test)]
mod tests {
    use fillgate_rules::Code;

    use super::*;

    fn record(client: &str, tab: &str, detail: &str, item: &str) -> Record {
        Record {
            client: ClientId::new(client),
            tab: Some(TabId::new(tab)),
            refusal: Code::Declined.because(detail),
            subject: Subject { item: Some(item.into()), ..Subject::default() },
            time: SystemTime::UNIX_EPOCH,
        }
    }

    #[test]
    fn a_retry_is_the_same_refusal_within_five_seconds_of_the_last_try() {
        let (mut recent, start) = (RecentRefusals::default(), Instant::now());
        for (seconds, record, is_retry) in [
            (0, record("ann", "1", "no", "shop"), false),
            (1, record("bob", "1", "no", "shop"), false),
            (2, record("ann", "2", "no", "shop"), false),
            (4, record("ann", "1", "no", "shop"), true),
            (8, record("ann", "1", "no", "shop"), true),
            (13, record("ann", "1", "no", "shop"), false),
            (14, record("ann", "1", "no", "bank"), false),
            (15, record("ann", "1", "never", "bank"), false),
        ] {
            let now = start + Duration::from_secs(seconds);
            assert_eq!(recent.add(record, now), is_retry, "at {seconds}");
        }
    }

    #[test]
    fn a_fill_in_between_makes_a_refusal_new_again() {
        for (filled_in, is_retry) in [("1", false), ("2", true)] {
            let (mut recent, now) = (RecentRefusals::default(), Instant::now());
            recent.add(record("ann", "1", "no", "shop"), now);
            recent.note_fill(&ClientId::new("ann"), &TabId::new(filled_in));
            assert_eq!(recent.add(record("ann", "1", "no", "shop"), now), is_retry);
        }
    }

    #[test]
    fn the_last_refusal_is_the_tab_s_or_else_the_client_s() {
        let (mut recent, now) = (RecentRefusals::default(), Instant::now());
        recent.add(record("ann", "1", "first", ""), now);
        recent.add(record("bob", "1", "second", ""), now);
        for (client, tab, expected) in [
            ("ann", Some("1"), Some("second")),
            ("ann", None, Some("first")),
            ("ann", Some("2"), None),
            ("cat", None, None),
        ] {
            let last = recent.last(&ClientId::new(client), tab.map(TabId::new).as_ref());
            assert_eq!(last.map(|it| it.refusal.detail.as_str()), expected, "{client} {tab:?}");
        }
    }
}
