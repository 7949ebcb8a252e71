//! The browser that a proxy starts with. After an upstream link is lost, the next client triggers a
//! reconnect. No connection is made in between, since a cloud browser bills each connection.
//! A launched browser that hangs is replaced in the same way.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::Result;
use futures_util::future::OptionFuture;
use tokio::sync::watch;

use super::{Common, Connector};
use crate::browser::{Browser, Link, Source};
use crate::guard::GuardedBrowser;

/// After a failed attempt, clients are turned away for this long before the next attempt.
pub const RETRY_AFTER: Duration = Duration::from_millis(500);

pub struct Reconnector {
    pub connector: Connector,
    /// This is `None` until the browser has first started.
    latest: watch::Sender<Option<Arc<GuardedBrowser>>>,
    /// This is locked for a whole attempt, so that clients that arrive together share the attempt.
    last_failure: tokio::sync::Mutex<Option<Failure>>,
    /// This is locked while the browser stops, so that a second caller waits for its end too.
    browser: tokio::sync::Mutex<Option<Browser>>,
    has_stopped: AtomicBool,
    source: Source,
    /// A launched browser that has gone is launched again only once this is set.
    pub may_relaunch: AtomicBool,
}

struct Failure {
    at: Instant,
    reason: String,
}

impl Reconnector {
    /// With `is_lazy`, the browser starts for its first client.
    pub async fn start(connector: Connector, source: Source, is_lazy: bool) -> Result<Arc<Self>> {
        let opening = (!is_lazy).then(|| connector.open(source.clone()));
        let (browser, guarded) = OptionFuture::from(opening).await.transpose()?.unzip();
        let this = Arc::new(Self {
            connector,
            latest: watch::Sender::new(guarded),
            last_failure: Default::default(),
            browser: browser.into(),
            has_stopped: AtomicBool::new(false),
            source,
            may_relaunch: AtomicBool::new(false),
        });
        tokio::spawn(this.clone().stop_when_revoked());
        tokio::spawn(this.clone().stop_each_that_hangs());
        Ok(this)
    }

    /// Returns the most recent browser, whose link may have closed.
    pub fn latest(&self) -> Option<Arc<GuardedBrowser>> {
        self.latest.borrow().clone()
    }

    pub fn is_upstream(&self) -> bool {
        matches!(self.source, Source::Upstream(_))
    }

    /// Returns what another browser, or the agent, gets beside this one.
    pub fn beside(&self) -> Common {
        let common = &self.connector.common;
        self.latest().map_or_else(|| common.clone(), |first| common.beside(&first.about))
    }

    /// Waits until a browser has gone by itself. One that hangs is replaced, and does not count.
    pub async fn lost(&self) {
        let mut latest = self.latest.subscribe();
        latest.mark_changed();
        while next_closed(&mut latest).await.has_hung() {}
    }

    /// Returns a browser with a live link, or `None` if the browser can't be reached.
    pub async fn reach(self: &Arc<Self>) -> Option<Arc<GuardedBrowser>> {
        match self.latest() {
            Some(guarded) if guarded.link.is_open() => Some(guarded),
            // The attempt has its own task, so that a caller that gives up does not end it.
            _ => tokio::spawn(self.clone().reconnect()).await.ok()?,
        }
    }

    pub async fn stop(&self) {
        self.has_stopped.store(true, Ordering::Relaxed);
        let mut running = self.browser.lock().await;
        if let Some(browser) = running.take() {
            browser.stop().await;
        }
        self.connector.remove_unkept_profile().await;
    }

    async fn stop_when_revoked(self: Arc<Self>) {
        self.connector.services.agent.revoked().await;
        tracing::warn!("the agent was removed or changed, so it has no browser any more");
        self.stop().await;
    }

    async fn stop_each_that_hangs(self: Arc<Self>) {
        let mut latest = self.latest.subscribe();
        latest.mark_changed();
        loop {
            next_closed(&mut latest).await;
            self.stop_if_hung().await;
        }
    }

    async fn stop_if_hung(&self) {
        let mut running = self.browser.lock().await;
        if let Some(browser) = running.take_if(|browser| browser.link.has_hung()) {
            browser.stop().await;
        }
    }

    async fn reconnect(self: Arc<Self>) -> Option<Arc<GuardedBrowser>> {
        let mut failure = self.last_failure.lock().await;
        let lost = self.latest();
        if lost.as_ref().is_some_and(|it| it.link.is_open()) {
            return lost;
        }
        let has_stopped = || self.has_stopped.load(Ordering::Relaxed);
        if has_stopped() || failure.as_ref().is_some_and(|last| last.at.elapsed() < RETRY_AFTER) {
            return None;
        }
        if let Some(lost) = &lost {
            let may_relaunch = lost.link.has_hung() || self.may_relaunch.load(Ordering::Relaxed);
            if !self.is_upstream() && !may_relaunch {
                return None;
            }
            // Its successor may need its profile.
            self.stop_if_hung().await;
            self.connector.remember(lost);
        }
        match self.connector.open(self.source.clone()).await {
            Ok(_) if has_stopped() => None,
            Ok((browser, guarded)) => {
                *self.browser.lock().await = Some(browser);
                *failure = None;
                self.latest.send_replace(Some(guarded.clone()));
                if lost.is_some() {
                    self.connector.common.process.metrics.reconnects.inc();
                    tracing::info!("reconnected to {}", guarded.about.version.product);
                }
                Some(guarded)
            }
            Err(error) => {
                let reason = format!("{error:#}");
                if failure.as_ref().is_none_or(|last| last.reason != reason) {
                    tracing::warn!("{}", crate::os::terminal::plain(&reason));
                }
                *failure = Some(Failure { at: Instant::now(), reason });
                None
            }
        }
    }
}

/// Waits for the next browser, and returns its link once that has closed.
async fn next_closed(latest: &mut watch::Receiver<Option<Arc<GuardedBrowser>>>) -> Arc<Link> {
    while latest.changed().await.is_ok() {
        let link = latest.borrow_and_update().as_ref().map(|browser| browser.link.clone());
        if let Some(link) = link {
            link.closed().await;
            return link;
        }
    }
    std::future::pending().await
}
