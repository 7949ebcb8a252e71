//! The sites that each tab has shown.
//!
//! A site that got a short secret can show it in any tab. On any other site the same text is the
//! page's own, and a mask on it would confirm a guess.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::model::{Origin, TabId};

/// A tab that has shown more counts as having shown every site.
const MAX_SITES: usize = 1024;
/// The frames of a tab that has closed may still be on their way to a client.
const MAX_CLOSED: usize = 1024;

#[derive(Default)]
pub struct TabSites(Mutex<State>);

#[derive(Default)]
struct State {
    shown: HashMap<TabId, HashSet<String>>,
    closed: VecDeque<TabId>,
}

impl TabSites {
    /// Notes the URL of a tab or of a frame in it. A new tab may be handed what its opener has.
    pub fn note(&self, tab: &TabId, opener: Option<&TabId>, url: &str) {
        let shown = &mut self.lock().shown;
        let inherited = opener.filter(|_| !shown.contains_key(tab)).and_then(|it| shown.get(it));
        let inherited = inherited.cloned().unwrap_or_default();
        let sites = shown.entry(tab.clone()).or_insert(inherited);
        if sites.len() <= MAX_SITES {
            sites.extend(Origin::of_url(url.trim_start_matches("blob:")).map(|it| it.site()));
        }
    }

    pub fn note_closed(&self, tab: &TabId) {
        let State { shown, closed } = &mut *self.lock();
        if shown.contains_key(tab) && !closed.contains(tab) {
            closed.push_back(tab.clone());
        }
        if closed.len() > MAX_CLOSED
            && let Some(oldest) = closed.pop_front()
        {
            shown.remove(&oldest);
        }
    }

    pub(super) fn has_shown(&self, tab: &TabId, site: &str) -> bool {
        self.lock().shown.get(tab).is_some_and(|it| it.len() > MAX_SITES || it.contains(site))
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
