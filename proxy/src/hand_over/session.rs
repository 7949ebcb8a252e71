//! One hand-over, from the moment that the tab is taken until the clients have it again.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use fillgate_rules::{ClientId, ContextId, Origin, Refusal, TabId};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use super::typed::Typed;
use super::{Host, View, follow, related, saving, tab_closed};
use crate::browser::cdp::target::{CloseTarget, TargetInfo};
use crate::browser::{Lease, Link};
use crate::page::typing::new_world_name;
use crate::services::audit::{self, Subject};

pub struct HandOver {
    pub id: u32,
    /// The person took this tab. Its popups and its opener were taken with it.
    pub tab: TabId,
    pub client: ClientId,
    /// These are the agent's words, if it asked.
    pub reason: Option<String>,
    pub(super) host: Host,
    pub(super) context: ContextId,
    pub(super) lease: Mutex<Option<Lease>>,
    pub(super) world: String,
    pub(super) view: watch::Sender<View>,
    pub(super) typed: Mutex<Typed>,
    pub(super) is_loading_afresh: AtomicBool,
    /// The token is cancelled when the pages must make their last reports.
    pub(super) closing: CancellationToken,
    last_active: Mutex<Instant>,
    wanted_ending: watch::Sender<Option<Ending>>,
    /// This is set once the clients have the tab again, with the origin that it then showed.
    ended: watch::Sender<Option<(Ending, Option<Origin>)>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    GivenBack,
    /// The person gave the tab back, and said that they had not done what was asked.
    Declined,
    Lapsed,
    Closed,
    /// What was typed could not be masked, so the tabs were closed.
    Unmaskable,
}

impl HandOver {
    pub(super) async fn begin(
        host: Host,
        lease: Lease,
        pages: &[TargetInfo],
        tab: &TabId,
        client: ClientId,
        reason: Option<String>,
    ) -> Result<Arc<Self>, Refusal> {
        let page = pages.iter().find(|it| it.target_id.is_page_of(tab)).ok_or_else(tab_closed)?;
        let context = page.browser_context_id.clone().ok_or_else(tab_closed)?;
        let subject = Subject { origin: Origin::of_url(&page.url), ..Subject::default() };
        host.services.reporter.record_step(&client, tab, &subject, audit::HANDED_OVER).await?;
        host.browser.link.take_tabs(&related(pages, tab), &context);
        Ok(Arc::new(Self {
            id: rand::random(),
            tab: tab.clone(),
            client,
            reason,
            host,
            context,
            lease: Mutex::new(Some(lease)),
            world: new_world_name(),
            view: watch::Sender::new(View::of(tab)),
            typed: Mutex::default(),
            is_loading_afresh: AtomicBool::new(false),
            closing: CancellationToken::new(),
            last_active: Mutex::new(Instant::now()),
            wanted_ending: watch::Sender::new(None),
            ended: watch::Sender::new(None),
        }))
    }

    pub fn agent(&self) -> &str {
        &self.host.services.agent.name
    }

    /// Ends the hand-over. If it is called twice, the first reason is kept.
    pub fn end(&self, ending: Ending) {
        self.ender()(ending);
    }

    pub(super) fn ender(&self) -> impl Fn(Ending) + use<> {
        let wanted = self.wanted_ending.clone();
        move |ending| wanted.send_modify(|known| *known = known.or(Some(ending)))
    }

    /// Waits until the clients have the tab again.
    pub async fn ended(&self) -> (Ending, Option<Origin>) {
        let mut ended = self.ended.subscribe();
        let outcome = ended.wait_for(Option::is_some).await.ok().and_then(|it| it.clone());
        outcome.unwrap_or((Ending::Closed, None))
    }

    pub(super) fn link(&self) -> &Arc<Link> {
        &self.host.browser.link
    }

    pub(super) fn note_activity(&self) {
        *self.last_active.lock() = Instant::now();
    }

    /// Follows the tabs until the end. `unlist` is called as the clients get them back.
    pub(super) async fn run(self: &Arc<Self>, unlist: impl FnOnce()) {
        // The proxy's stop waits until this is dropped, since the browser may outlive it.
        let mut stopping = self.host.services.process.stopping.subscribe();
        let mut pages = JoinSet::new();
        let mut ending = tokio::select! {
            ending = self.follow_tabs(&mut pages) => ending,
            _ = stopping.wait_for(|stopping| *stopping) => Ending::Lapsed,
        };
        let origin = self.view.borrow().page(&self.tab).and_then(|page| page.origin.clone());
        self.closing.cancel();
        pages.join_all().await;
        self.mask_the_rest();
        let link = self.link();
        if !self.masks_saved().await {
            ending = Ending::Unmaskable;
            for tab in link.taken_with(&self.tab) {
                let _ = link.call_browser(CloseTarget { target_id: &tab.target() }).await;
            }
        }
        let outcome = if ending == Ending::Lapsed { audit::LAPSED } else { audit::GIVEN_BACK };
        let subject = Subject { origin: origin.clone(), ..Subject::default() };
        let reporter = &self.host.services.reporter;
        // The reporter logs a failure, and the tab can't be kept for it.
        let _ = reporter.record_step(&self.client, &self.tab, &subject, outcome).await;
        self.lease.lock().take();
        link.free_tabs(&self.tab);
        unlist();
        self.ended.send_replace(Some((ending, origin)));
        drop(stopping);
        if ending != Ending::Lapsed {
            saving::offer(self).await;
        }
    }

    async fn follow_tabs(self: &Arc<Self>, pages: &mut JoinSet<()>) -> Ending {
        let link = self.link();
        let (mut takings, mut wanted) = (link.takings(), self.wanted_ending.subscribe());
        // A popup may have opened between the first list and the taking.
        if let Ok(all) = self.host.pages().await {
            link.take_tabs(&related(&all, &self.tab), &self.context);
        }
        let limit = self.host.services.process.config.hand_over_timeout();
        let (mut followed, mut are_new) = (HashSet::new(), false);
        loop {
            for tab in
                link.taken_with(&self.tab).into_iter().filter(|it| followed.insert(it.clone()))
            {
                pages.spawn(follow::page(self.clone(), tab, are_new));
            }
            are_new = true;
            let lapses_at = *self.last_active.lock() + limit;
            if lapses_at <= Instant::now() {
                return Ending::Lapsed;
            }
            tokio::select! {
                biased;
                wanted = wanted.wait_for(Option::is_some) => {
                    return wanted.ok().and_then(|it| *it).unwrap_or(Ending::Closed);
                }
                () = link.closed() => return Ending::Closed,
                Ok(()) = takings.changed() => {}
                page = pages.join_next() => if page.is_none() {
                    return Ending::Closed;
                },
                () = sleep_until(lapses_at) => {}
            }
        }
    }
}
