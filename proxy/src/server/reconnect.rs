//! The browser that new clients get. After an upstream link is lost, the next client triggers a
//! reconnect. No connection is made in between, since a cloud browser bills each connection.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use parking_lot::Mutex;

use crate::browser::{Browser, Source, keep_alive};
use crate::guard::{GuardedBrowser, OffLimits, Provenance};
use crate::os::env::ChildEnv;
use crate::recording;
use crate::services::{Services, Vaults};

/// After a failed attempt, clients are turned away for this long before the next attempt.
const RETRY_AFTER: Duration = Duration::from_millis(500);

/// The dependencies that are needed to make a browser ready for clients.
pub struct Connector {
    pub services: Arc<Services>,
    pub vaults: Arc<Vaults>,
    pub off_limits: OffLimits,
    pub child_env: ChildEnv,
    pub recordings: Arc<recording::Store>,
}

pub struct Reconnector {
    pub connector: Connector,
    latest: Mutex<Arc<GuardedBrowser>>,
    /// This is locked for a whole attempt, so that clients that arrive together share the attempt.
    last_failure: tokio::sync::Mutex<Option<Failure>>,
    /// This is `None` once the proxy has stopped.
    browser: Mutex<Option<Browser>>,
    earlier: ProvenanceByRun,
}

/// The provenance of earlier browsers, by the id of their run. What clients did to a browser
/// outlives its link, and a reconnect may reach the same browser again.
type ProvenanceByRun = Mutex<HashMap<String, Arc<Provenance>>>;

struct Failure {
    at: Instant,
    reason: String,
}

impl Reconnector {
    pub async fn start(connector: Connector, source: Source) -> Result<Arc<Self>> {
        let earlier = ProvenanceByRun::default();
        let (browser, guarded) = connector.open(source, &earlier).await?;
        let (latest, browser) = (Mutex::new(guarded), Mutex::new(Some(browser)));
        Ok(Arc::new(Self { connector, latest, last_failure: Default::default(), browser, earlier }))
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
        let browser = self.browser.lock().take();
        if let Some(browser) = browser {
            browser.stop().await;
        }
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
        let source = Source::Upstream(lost.about.upstream.clone()?);
        if !lost.interceptor.provenance.is_empty() {
            self.earlier.lock().insert(lost.about.run()?.id, lost.interceptor.provenance.clone());
        }
        match self.connector.open(source, &self.earlier).await {
            Ok((browser, guarded)) => {
                *self.browser.lock().as_mut()? = browser;
                (*failure, *self.latest.lock()) = (None, guarded.clone());
                self.connector.services.metrics.reconnects.inc();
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

impl Connector {
    async fn open(
        &self,
        source: Source,
        earlier: &ProvenanceByRun,
    ) -> Result<(Browser, Arc<GuardedBrowser>)> {
        let Self { services, vaults, off_limits, child_env, recordings } = self;
        let (browser, about) = Browser::start(source, child_env).await?;
        if let Some((log, upstream)) = services.traffic.as_ref().zip(about.upstream.as_ref()) {
            log.redact(upstream.credentials());
        }
        vaults.local.follow_tabs(browser.link.tab_sites());
        about
            .persistent_run()
            .map(|run| vaults.local.follow(run, about.kept_context()))
            .transpose()?;
        let known = about.run().and_then(|run| earlier.lock().get(&run.id).cloned());
        let provenance = match known {
            Some(known) => known,
            None => Arc::new(Provenance::of(&about, &vaults.local.vault)?),
        };
        let link = browser.link.clone();
        let guarded = GuardedBrowser::start(
            link,
            about,
            provenance,
            off_limits,
            services.clone(),
            vaults.clone(),
        );
        let guarded = guarded.await.context("the browser does not let its requests be guarded")?;
        if services.config.record_sessions {
            recording::start(guarded.tabs.clone(), services.masks.clone(), recordings.clone());
        }
        if guarded.about.upstream.is_some() {
            tokio::spawn(keep_alive(guarded.link.clone(), services.config.ping_interval()));
        }
        Ok((browser, Arc::new(guarded)))
    }
}
