//! What the person sees of the tabs that they have.

use std::sync::Arc;
use std::time::Duration;

use fillgate_rules::{Origin, SessionId, TabId};
use serde::Serialize;
use tokio::time::{Instant, timeout};

use super::HandOver;

/// A call for the next view returns after this long at the latest.
const LONGEST_WAIT: Duration = Duration::from_secs(10);
/// Frames are made until nobody has asked for one for this long.
pub const UNWATCHED_AFTER: Duration = Duration::from_secs(15);

#[derive(Clone)]
pub struct View {
    /// The number grows with each change.
    pub serial: u64,
    /// A page is listed once what is typed in it is being watched.
    pub pages: Vec<Page>,
    pub shown: TabId,
    pub frame: Option<Arc<Frame>>,
    pub(super) watched_at: Option<Instant>,
}

#[derive(Clone)]
pub struct Page {
    pub tab: TabId,
    /// The browser reports this, so the page can't choose it.
    pub origin: Option<Origin>,
    /// Keys go to a frame of this other origin.
    pub focus: Option<Origin>,
    /// This says why the page may not be what its origin suggests.
    pub warning: Option<&'static str>,
    pub dialog: Option<Dialog>,
    pub(super) session: SessionId,
}

#[derive(Clone, Serialize)]
pub struct Dialog {
    pub kind: String,
    pub message: String,
}

#[derive(PartialEq, Serialize)]
pub struct Frame {
    /// The picture is a JPEG in base64.
    pub data: String,
    /// The size is in the page's own pixels.
    pub width: f64,
    pub height: f64,
}

impl View {
    pub(super) fn of(tab: &TabId) -> Self {
        Self { serial: 1, pages: Vec::new(), shown: tab.clone(), frame: None, watched_at: None }
    }

    pub(super) fn page(&self, tab: &TabId) -> Option<&Page> {
        self.pages.iter().find(|page| page.tab == *tab)
    }

    pub(super) fn is_watched(&self) -> bool {
        self.watched_at.is_some_and(|at| at.elapsed() < UNWATCHED_AFTER)
    }

    pub(super) fn show(&mut self, tab: &TabId) {
        if self.shown != *tab {
            (self.shown, self.frame) = (tab.clone(), None);
        }
    }
}

impl HandOver {
    /// Returns the view once it is newer than `seen`, or `None` once the hand-over has ended.
    pub async fn next_view(&self, seen: u64) -> Option<View> {
        self.view.send_if_modified(|view| {
            let was_watched = view.is_watched();
            view.watched_at = Some(Instant::now());
            !was_watched
        });
        let mut views = self.view.subscribe();
        let newer = async { views.wait_for(|view| view.serial != seen).await.is_ok() };
        let _ = self.closing.run_until_cancelled(timeout(LONGEST_WAIT, newer)).await?;
        Some(self.view.borrow().clone())
    }

    pub fn show(&self, tab: &TabId) {
        self.note_activity();
        self.change(|view| {
            if view.page(tab).is_some() {
                view.show(tab);
            }
        });
    }

    pub(super) fn change(&self, change: impl FnOnce(&mut View)) {
        self.view.send_modify(|view| {
            change(view);
            view.serial += 1;
        });
    }

    pub(super) fn change_page(&self, tab: &TabId, change: impl FnOnce(&mut Page)) {
        self.change(|view| view.pages.iter_mut().find(|it| it.tab == *tab).map_or((), change));
    }

    /// Returns a copy of a page's state as it is now.
    pub(super) fn page(&self, tab: &TabId) -> Option<Page> {
        self.view.borrow().page(tab).cloned()
    }
}
