//! Errors of sealed fills that arose after the fill's reply, kept until an agent receives them.

use std::collections::VecDeque;

use fillgate_rules::{Refusal, TabId};
use fillgate_vault::Exception;
use parking_lot::Mutex;

const MAX_NOTICES: usize = 1024;

/// The latest notice for each tab.
#[derive(Default)]
pub struct Notices(Mutex<VecDeque<Notice>>);

pub struct Notice {
    pub tab: TabId,
    pub handle: String,
    pub refusal: Refusal,
    /// The item needs this exception, if filling it again is not enough.
    pub remedy: Option<Exception>,
    /// The notice has refused this many fills whose error the client may have dropped.
    pub dropped: u32,
}

impl Notices {
    /// Removes and returns the tab's refusal if `is_heard`, which is called only if there is one.
    pub fn take_if(&self, tab: &TabId, is_heard: impl FnOnce() -> bool) -> Option<Refusal> {
        self.take(|notice| notice.tab == *tab, is_heard).map(|notice| notice.refusal)
    }

    /// Posts a refusal that belongs to no stand-in.
    pub fn tell(&self, tab: &TabId, refusal: Refusal) {
        self.post(Notice {
            tab: tab.clone(),
            handle: String::new(),
            refusal,
            remedy: None,
            dropped: 0,
        });
    }

    /// Takes back what [`Self::tell`] has posted.
    pub fn take_told(&self, tab: &TabId) -> Option<Refusal> {
        self.withdraw(tab, "").map(|notice| notice.refusal)
    }

    pub(super) fn post(&self, notice: Notice) {
        let mut notices = self.0.lock();
        notices.retain(|old| old.tab != notice.tab);
        notices.truncate(MAX_NOTICES - 1);
        notices.push_front(notice);
    }

    pub(super) fn withdraw(&self, tab: &TabId, handle: &str) -> Option<Notice> {
        self.take(|notice| notice.tab == *tab && notice.handle == handle, || true)
    }

    fn take(&self, is_it: impl Fn(&Notice) -> bool, now: impl FnOnce() -> bool) -> Option<Notice> {
        let mut notices = self.0.lock();
        let index = notices.iter().position(is_it).filter(|_| now())?;
        notices.remove(index)
    }
}
