//! What went wrong with a sealed fill after its command was answered, until an agent has heard it.

use std::collections::VecDeque;

use fillgate_rules::{Refusal, TabId};
use fillgate_vault::Exception;
use parking_lot::Mutex;

const MAX_NOTICES: usize = 1024;

/// The latest for each tab.
#[derive(Default)]
pub struct Notices(Mutex<VecDeque<Notice>>);

pub struct Notice {
    pub tab: TabId,
    pub handle: String,
    pub refusal: Refusal,
    /// What the item needs, if filling it again is not enough.
    pub remedy: Option<Exception>,
    /// How many fills it has refused whose error the client may have dropped.
    pub dropped: u32,
}

impl Notices {
    /// Takes the tab's refusal if it has one and `is_heard`, which is asked only then.
    pub fn take_if(&self, tab: &TabId, is_heard: impl FnOnce() -> bool) -> Option<Refusal> {
        self.take(|notice| notice.tab == *tab, is_heard).map(|notice| notice.refusal)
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
