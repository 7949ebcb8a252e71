//! The gate that new clients go through. After an upstream link is lost, the next client gets a
//! new one. Nothing is dialled in between, since a cloud browser bills each connection.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use parking_lot::Mutex;

use crate::browser::{Browser, Source};
use crate::guard::provenance::Provenance;
use crate::guard::{GuardedBrowser, Services, intercept};

/// After a failed attempt, clients are turned away for this long with no new one.
const RETRY_AFTER: Duration = Duration::from_millis(500);

pub struct Reconnector {
    pub shared: Arc<Services>,
    latest: Mutex<Arc<GuardedBrowser>>,
    /// Locked for the whole of an attempt, so that clients who come together share it.
    dialling: tokio::sync::Mutex<Option<Failure>>,
    /// `None` once stopped.
    browser: Mutex<Option<Browser>>,
    earlier: Earlier,
}

/// What clients did to a browser outlives its link, and the upstream may lead there again. By run.
type Earlier = Mutex<HashMap<String, Arc<Provenance>>>;

struct Failure {
    at: Instant,
    reason: String,
}

impl Reconnector {
    pub async fn start(shared: Arc<Services>, source: Source) -> Result<Arc<Self>> {
        let earlier = Earlier::default();
        let (browser, gate) = open(&shared, source, &earlier).await?;
        let (latest, browser) = (Mutex::new(gate), Mutex::new(Some(browser)));
        Ok(Arc::new(Self { shared, latest, dialling: Default::default(), browser, earlier }))
    }

    /// Its link may have closed.
    pub fn latest(&self) -> Arc<GuardedBrowser> {
        self.latest.lock().clone()
    }

    /// A gate with a live link, or `None` if the browser can't be reached.
    pub async fn reach(self: &Arc<Self>) -> Option<Arc<GuardedBrowser>> {
        match self.latest() {
            gate if gate.link.is_open() => Some(gate),
            // A task of its own, so that a caller who gives up does not end the attempt.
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
        let mut failure = self.dialling.lock().await;
        let lost = self.latest();
        if lost.link.is_open() {
            return Some(lost);
        }
        if failure.as_ref().is_some_and(|failure| failure.at.elapsed() < RETRY_AFTER) {
            return None;
        }
        let source = Source::Upstream(lost.browser.upstream.clone()?);
        if !lost.provenance.is_empty() {
            self.earlier.lock().insert(lost.browser.run()?.id, lost.provenance.clone());
        }
        match open(&self.shared, source, &self.earlier).await {
            Ok((browser, gate)) => {
                *self.browser.lock().as_mut()? = browser;
                (*failure, *self.latest.lock()) = (None, gate.clone());
                self.shared.metrics.reconnects.inc();
                tracing::info!("reconnected to {}", gate.browser.product);
                Some(gate)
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

async fn open(
    shared: &Arc<Services>,
    source: Source,
    earlier: &Earlier,
) -> Result<(Browser, Arc<GuardedBrowser>)> {
    let (browser, about) = Browser::start(source).await?;
    if let Some((log, upstream)) = shared.traffic.as_ref().zip(about.upstream.as_ref()) {
        log.redact(upstream.credentials());
    }
    about.keeper().map(|run| shared.secrets.follow(run)).transpose()?;
    let known = about.run().and_then(|run| earlier.lock().get(&run.id).cloned());
    let provenance = match known {
        Some(known) => known,
        None => Arc::new(Provenance::of(&about, &shared.secrets.vault)?),
    };
    let gate = Arc::new(GuardedBrowser {
        shared: shared.clone(),
        link: browser.link.clone(),
        guard: super::guard(shared, &about),
        browser: about,
        privileged: Default::default(),
        provenance,
        seals: Default::default(),
        tabs: Default::default(),
    });
    intercept::start(&gate).await.context("the browser does not let its requests be guarded")?;
    crate::guard::provenance::watch_certificates(&gate).await;
    crate::recording::start(&gate);
    if gate.browser.upstream.is_some() {
        crate::guard::eviction::evict_from(&gate).await;
        tokio::spawn(crate::browser::keep_alive(gate.link.clone(), shared.config.ping_interval()));
    }
    Ok((browser, gate))
}
