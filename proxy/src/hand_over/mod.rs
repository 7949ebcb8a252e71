//! Gives a tab to the person. Clients are kept out of it meanwhile, and what the person types is
//! masked before they are let in again.

mod follow;
mod input;
mod loading;
mod request;
mod saving;
mod screen;
mod session;
mod typed;
mod view;

use std::sync::{Arc, Weak};

use fillgate_rules::{ClientId, Code, Refusal, TabId};
use parking_lot::Mutex;
use tokio::sync::watch;

pub use input::Input;
pub use request::{MAX_REASON_CHARS, request};
pub use session::{Ending, HandOver};
pub use view::View;

use crate::browser::cdp::target::{GetTargets, TargetInfo};
use crate::browser::{CallError, Lease};
use crate::guard::GuardedBrowser;
use crate::services::{Services, Vaults};

/// The audit log's name for the client when the person takes a tab unasked.
const PERSON: &str = "console";

/// The hand-overs of all of a proxy's browsers.
#[derive(Default)]
pub struct HandOvers {
    browsers: Mutex<Vec<WeakHost>>,
    open: watch::Sender<Vec<Arc<HandOver>>>,
    /// This is held while a hand-over begins, so that no two get one tab.
    taking: tokio::sync::Mutex<()>,
}

/// A browser, with its agent's services.
#[derive(Clone)]
struct Host {
    browser: Arc<GuardedBrowser>,
    services: Arc<Services>,
    vaults: Arc<Vaults>,
}

type WeakHost = (Weak<GuardedBrowser>, Weak<Services>, Weak<Vaults>);

/// A tab that the person could take.
pub struct Listed {
    pub agent: String,
    pub target: TargetInfo,
}

impl HandOvers {
    pub fn add_browser(
        &self,
        browser: &Arc<GuardedBrowser>,
        services: &Arc<Services>,
        vaults: &Arc<Vaults>,
    ) {
        let mut all = self.browsers.lock();
        all.retain(|(browser, ..)| browser.strong_count() > 0);
        all.push((Arc::downgrade(browser), Arc::downgrade(services), Arc::downgrade(vaults)));
    }

    pub fn watch(&self) -> watch::Receiver<Vec<Arc<HandOver>>> {
        self.open.subscribe()
    }

    pub fn find(&self, id: u32) -> Option<Arc<HandOver>> {
        self.open.borrow().iter().find(|it| it.id == id).cloned()
    }

    /// Lists the tabs of each browser, with their titles and URLs scrubbed.
    pub async fn tabs(&self) -> Vec<Listed> {
        let mut listed = Vec::new();
        for host in self.hosts() {
            for mut target in host.pages().await.unwrap_or_default() {
                let scrubber = host.services.masks.live();
                target.title = scrubber.text_of_all_tabs(target.title).into_string();
                listed.push(Listed { agent: host.services.agent.name.clone(), target });
            }
        }
        listed
    }

    /// Takes a tab that no agent has offered.
    pub async fn take_unasked(self: &Arc<Self>, tab: &TabId) -> Result<Arc<HandOver>, Refusal> {
        for host in self.hosts() {
            if host.pages().await.is_ok_and(|all| all.iter().any(|it| it.target_id.is_page_of(tab)))
            {
                return self.take(host, tab, ClientId::new(PERSON), None).await;
            }
        }
        Err(tab_closed())
    }

    /// Takes a tab, or returns the hand-over that has it already.
    async fn take(
        self: &Arc<Self>,
        host: Host,
        tab: &TabId,
        client: ClientId,
        reason: Option<String>,
    ) -> Result<Arc<HandOver>, Refusal> {
        let lease = Lease::take(host.browser.link.clone()).await?;
        let pages = host.pages().await?;
        let _turn = self.taking.lock().await;
        if let Some(known) = related(&pages, tab).iter().find_map(|tab| self.having(&host, tab)) {
            return Ok(known);
        }
        let hand_over = HandOver::begin(host, lease, &pages, tab, client, reason).await?;
        self.open.send_modify(|open| open.push(hand_over.clone()));
        let (all, running) = (self.clone(), hand_over.clone());
        tokio::spawn(async move {
            running
                .run(|| all.open.send_modify(|open| open.retain(|it| it.id != running.id)))
                .await;
        });
        Ok(hand_over)
    }

    fn having(&self, host: &Host, tab: &TabId) -> Option<Arc<HandOver>> {
        let first = host.browser.link.taken_as(tab)?;
        self.open.borrow().iter().find(|it| it.tab == first).cloned()
    }

    fn hosts(&self) -> Vec<Host> {
        let all = self.browsers.lock();
        let hosts = all.iter().filter_map(|(browser, services, vaults)| {
            let browser = browser.upgrade().filter(|it| it.link.is_open())?;
            Some(Host { browser, services: services.upgrade()?, vaults: vaults.upgrade()? })
        });
        hosts.collect()
    }
}

impl Host {
    async fn pages(&self) -> Result<Vec<TargetInfo>, CallError> {
        let mut all = self.browser.link.call_browser(GetTargets::ALL).await?.target_infos;
        all.retain(|it| it.is_page() && it.subtype.is_none());
        Ok(all)
    }
}

/// Returns `tab`, and then each page that opened it or that it opened, at any remove. A script in
/// any of them may hold the others' windows.
fn related(pages: &[TargetInfo], tab: &TabId) -> Vec<TabId> {
    let mut found = vec![tab.clone()];
    let pairs =
        || pages.iter().filter_map(|it| Some((it.target_id.as_tab(), it.opener_id.clone()?)));
    while let Some((page, opener)) =
        pairs().find(|it| found.contains(&it.0) != found.contains(&it.1))
    {
        found.push(if found.contains(&page) { opener } else { page });
    }
    found
}

fn tab_closed() -> Refusal {
    Code::PageUnavailable.because("the tab has closed")
}
