//! Going back, and loading the taken pages again with none of the agent's scripts.

use std::sync::atomic::Ordering;

use fillgate_rules::{Origin, TabId};
use futures_util::future::try_join_all;

use super::HandOver;
use super::view::{Page, View};
use crate::browser::cdp::network::{BypassServiceWorker, EnableEvents};
use crate::browser::cdp::page::{GetHistory, GoToEntry, HandleDialog, Navigate};
use crate::browser::cdp::target::GetTargetInfo;
use crate::browser::{CALL_TIMEOUT, CallError};

impl HandOver {
    pub async fn go_back(&self, tab: &TabId) -> Result<(), CallError> {
        self.note_activity();
        let (link, page) = (self.link(), self.page(tab).ok_or(CallError::Closed)?);
        let history = link.call(&page.session, GetHistory {}).await?;
        let mut before = history.entries.iter().take(history.current_index).rev();
        // A fresh load leaves a blank page in the history.
        let Some(entry) = before.find(|it| Origin::of_url(&it.url).is_some()) else {
            return Ok(());
        };
        link.call(&page.session, GoToEntry { entry_id: entry.id }).await.map(drop)
    }

    /// Loads each taken page from its site. All are blank at once in between, so that no script of
    /// an old document can reach into a new one. It never repeats a form's submission.
    pub async fn load_afresh(&self) -> Result<(), CallError> {
        self.note_activity();
        self.is_loading_afresh.store(true, Ordering::Relaxed);
        let outcome = self.replace_documents().await;
        self.is_loading_afresh.store(false, Ordering::Relaxed);
        outcome
    }

    async fn replace_documents(&self) -> Result<(), CallError> {
        let link = self.link();
        let pages = self.all_pages().await?;
        let mut urls = Vec::new();
        for Page { tab, session, .. } in &pages {
            link.notify(session, HandleDialog { accept: false, prompt_text: None });
            let target_id = &tab.target();
            urls.push(link.call_browser(GetTargetInfo { target_id }).await?.target_info.url);
            // A script can choose what a service worker serves from its cache.
            link.call(session, EnableEvents::default()).await?;
            link.call(session, BypassServiceWorker { bypass: true }).await?;
        }
        link.suspend_scripts(&self.tab).await?;
        let blank = async |Page { tab, session, .. }: &Page| {
            link.call(session, Navigate { url: "about:blank" }).await?;
            self.wait_for(|view| view.page(tab).is_none_or(|page| page.origin.is_none())).await
        };
        try_join_all(pages.iter().map(blank).collect::<Vec<_>>()).await?;
        for (page, url) in pages.iter().zip(&urls).filter(|it| Origin::of_url(it.1).is_some()) {
            link.notify(&page.session, Navigate { url });
        }
        Ok(())
    }

    /// Returns the pages once each that is still open is being followed.
    async fn all_pages(&self) -> Result<Vec<Page>, CallError> {
        let mut tabs = self.link().taken_with(&self.tab);
        let open = self.host.pages().await?;
        tabs.retain(|tab| open.iter().any(|page| page.target_id.is_page_of(tab)));
        self.wait_for(|view| tabs.iter().all(|tab| view.page(tab).is_some())).await?;
        Ok(self.view.borrow().pages.clone())
    }

    pub(super) async fn wait_for(&self, is_so: impl FnMut(&View) -> bool) -> Result<(), CallError> {
        let mut views = self.view.subscribe();
        let reached = async { views.wait_for(is_so).await.is_ok() };
        let outcome = tokio::time::timeout(CALL_TIMEOUT, reached).await;
        outcome.map(drop).map_err(|_| CallError::Timeout)
    }
}
