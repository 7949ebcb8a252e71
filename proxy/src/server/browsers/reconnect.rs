//! The browser that a proxy starts with. After an upstream link is lost, the next client triggers a
//! reconnect. No connection is made in between, since a cloud browser bills each connection.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::Result;
use parking_lot::Mutex;

use super::Connector;
use crate::browser::{Browser, Source};
use crate::guard::GuardedBrowser;

/// After a failed attempt, clients are turned away for this long before the next attempt.
pub const RETRY_AFTER: Duration = Duration::from_millis(500);

pub struct Reconnector {
    pub connector: Connector,
    latest: Mutex<Arc<GuardedBrowser>>,
    /// This is locked for a whole attempt, so that clients that arrive together share the attempt.
    last_failure: tokio::sync::Mutex<Option<Failure>>,
    /// This is `None` once the proxy has stopped.
    browser: Mutex<Option<Browser>>,
    /// This is locked while the browser stops, so that a second caller waits for its end too.
    stopping: tokio::sync::Mutex<()>,
    source: Source,
    /// A launched browser that has gone is launched again only once this is set.
    pub may_relaunch: AtomicBool,
}

struct Failure {
    at: Instant,
    reason: String,
}

impl Reconnector {
    pub async fn start(connector: Connector, source: Source) -> Result<Arc<Self>> {
        let (browser, guarded) = connector.open(source.clone()).await?;
        let (latest, browser) = (Mutex::new(guarded), Mutex::new(Some(browser)));
        let this = Arc::new(Self {
            connector,
            latest,
            last_failure: Default::default(),
            browser,
            stopping: Default::default(),
            source,
            may_relaunch: AtomicBool::new(false),
        });
        tokio::spawn(this.clone().stop_when_revoked());
        Ok(this)
    }

    /// Returns the most recent browser, whose link may have closed.
    pub fn latest(&self) -> Arc<GuardedBrowser> {
        self.latest.lock().clone()
    }

    /// Returns a browser with a live link, or `None` if the browser can't be reached.
    pub async fn reach(self: &Arc<Self>) -> Option<Arc<GuardedBrowser>> {
        match self.latest() {
            guarded if guarded.link.is_open() => Some(guarded),
            // The attempt has its own task, so that a caller that gives up does not end it.
            _ => tokio::spawn(self.clone().reconnect()).await.ok()?,
        }
    }

    pub async fn stop(&self) {
        let _stopping = self.stopping.lock().await;
        let browser = self.browser.lock().take();
        if let Some(browser) = browser {
            browser.stop().await;
            self.connector.remove_unkept_profile().await;
        }
    }

    async fn stop_when_revoked(self: Arc<Self>) {
        self.connector.services.agent.revoked().await;
        tracing::warn!("the agent was removed or changed, so it has no browser any more");
        self.stop().await;
    }

    async fn reconnect(self: Arc<Self>) -> Option<Arc<GuardedBrowser>> {
        let mut failure = self.last_failure.lock().await;
        let lost = self.latest();
        if lost.link.is_open() {
            return Some(lost);
        }
        if failure.as_ref().is_some_and(|failure| failure.at.elapsed() < RETRY_AFTER) {
            return None;
        }
        if lost.about.upstream.is_none() && !self.may_relaunch.load(Ordering::Relaxed) {
            return None;
        }
        self.connector.remember(&lost);
        match self.connector.open(self.source.clone()).await {
            Ok((browser, guarded)) => {
                *self.browser.lock().as_mut()? = browser;
                (*failure, *self.latest.lock()) = (None, guarded.clone());
                self.connector.common.process.metrics.reconnects.inc();
                tracing::info!("reconnected to {}", guarded.about.version.product);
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
