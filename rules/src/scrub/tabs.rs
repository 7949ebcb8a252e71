//! The sites that each tab has shown.
//!
//! A site that got a short secret can show it in any tab. On any other site the same text is the
//! page's own, and a mask on it would confirm a guess.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::model::{Origin, TabId};

/// A tab that has shown more counts as having shown every site.
const MAX_DOMAINS: usize = 4096;
/// The frames of a tab that has closed may still be on their way to a client.
const MAX_CLOSED: usize = 1024;

#[derive(Default)]
pub struct TabSites(Mutex<State>);

#[derive(Default)]
struct State {
    /// Each tab maps to the hosts that it has shown and their parent domains.
    shown: HashMap<TabId, HashSet<String>>,
    closed: VecDeque<TabId>,
    /// The browser has named each tab that was open when the link began.
    is_complete: bool,
}

impl TabSites {
    /// Records a tab that may be new. It inherits its opener's sites, since the opener can pass it
    /// data.
    pub fn note_tab(&self, tab: &TabId, opener: Option<&TabId>) {
        let shown = &mut self.lock().shown;
        if !shown.contains_key(tab) {
            let inherited = opener.and_then(|opener| shown.get(opener)).cloned();
            shown.insert(tab.clone(), inherited.unwrap_or_default());
        }
    }

    /// Records the URL of a known tab, or of a frame in it.
    pub fn note_url(&self, tab: &TabId, url: &str) {
        let Some(origin) = Origin::of_url(url.trim_start_matches("blob:")) else { return };
        let host = origin.host();
        let host = host.trim_end_matches('.');
        // The site is one of these parent domains, so a proxy that fills nothing never has to load
        // the Public Suffix List.
        let domains = std::iter::successors(Some(host), |it| Some(it.split_once('.')?.1));
        if let Some(known) = self.lock().shown.get_mut(tab).filter(|it| it.len() <= MAX_DOMAINS) {
            known.extend(domains.map(str::to_owned));
        }
    }

    pub fn note_closed(&self, tab: &TabId) {
        let State { shown, closed, .. } = &mut *self.lock();
        if shown.contains_key(tab) && !closed.contains(tab) {
            closed.push_back(tab.clone());
        }
        if closed.len() > MAX_CLOSED
            && let Some(oldest) = closed.pop_front()
        {
            shown.remove(&oldest);
        }
    }

    pub fn note_complete(&self) {
        self.lock().is_complete = true;
    }

    /// Returns whether a tab may be open, or is one of the last that have closed.
    pub fn knows(&self, tab: &TabId) -> bool {
        let state = self.lock();
        !state.is_complete || state.shown.contains_key(tab)
    }

    pub(super) fn has_shown(&self, tab: &TabId, site: &str) -> bool {
        self.lock().shown.get(tab).is_some_and(|it| it.len() > MAX_DOMAINS || it.contains(site))
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_tab_may_be_open_until_the_browser_has_named_them_all() {
        let (sites, tabs) = (TabSites::default(), ["named", "other"].map(TabId::new));
        sites.note_tab(&tabs[0], None);
        assert_eq!(tabs.each_ref().map(|tab| sites.knows(tab)), [true, true]);
        sites.note_complete();
        assert_eq!(tabs.each_ref().map(|tab| sites.knows(tab)), [true, false]);
    }
}
