//! Documents that hold a real origin and did not really come from it, and routes that a client
//! could read. A page does not reliably show either, so the commands behind them are noted here.

mod certificate;

use std::collections::HashSet;

use fillgate_rules::trust::{Taps, untrusted};
use fillgate_rules::{Origin, Refusal};
use fillgate_vault::{BrowserRun, Vault, VaultError};
use parking_lot::Mutex;

use crate::browser::{About, Link, SessionInfo};
use crate::page::{Document, Visit};

/// Of one run of a browser.
pub struct Trust {
    /// Loaders' ids or, where that is not known, frames'.
    authored: Mutex<HashSet<String>>,
    taps: Mutex<Taps>,
    /// The owner started the browser with no certificate checks.
    never_checks: bool,
    /// An upstream browser's contexts outlive this process.
    record: Option<(Vault, BrowserRun)>,
}

impl Trust {
    pub fn of(browser: &About, vault: &Vault) -> Result<Self, VaultError> {
        let run = browser.run();
        let stored = run.as_ref().map(|run| vault.taps_in(run)).transpose()?;
        let never_checks = browser.flag("ignore-certificate-errors").is_some();
        Ok(Self {
            authored: Mutex::default(),
            taps: Mutex::new(Taps::new(stored.unwrap_or_default(), never_checks)),
            never_checks,
            record: run.map(|run| (vault.clone(), run)),
        })
    }

    pub fn is_whole(&self) -> bool {
        self.authored.lock().is_empty() && self.taps.lock().lasting().is_empty()
    }

    pub fn note_authored(&self, document: String) {
        self.authored.lock().insert(document);
    }

    pub fn note_proxy(&self, link: &Link, context: &str) {
        self.with_taps(link, |taps| taps.add_proxy(context));
    }

    pub fn note_exception(&self, link: &Link, session: &SessionInfo, method: &str, is_on: bool) {
        self.with_taps(link, |taps| match is_on {
            true => taps.add_exception(&session.id, method, session.context.as_deref()),
            false => taps.take_back(&session.id, method),
        });
    }

    /// Whether a sealed value may be sent to `destination` from a browser context now.
    /// `is_verified` says that the fill saw a document of that very origin with a good certificate,
    /// as is so for each document that passed [`Self::check_page`].
    pub fn check_route(
        &self,
        link: &Link,
        context: &str,
        destination: &Origin,
        is_verified: bool,
    ) -> Result<(), Refusal> {
        self.with_taps(link, |taps| taps.check_route(context, destination, is_verified))
    }

    /// Whether a page, and the frames that hold the fields, really came from their origins.
    pub async fn check_page(
        &self,
        visit: &Visit,
        top: &Document,
        frames: Vec<&Document>,
    ) -> Result<(), Refusal> {
        for document in [top].into_iter().chain(frames) {
            let ids = [&document.loader, &document.frame];
            if ids.into_iter().any(|id| self.authored.lock().contains(id)) {
                return Err(untrusted(
                    "a client wrote this document; \
                     load it from the site itself, if need be in a new tab",
                ));
            }
            if let Some(origin) = &document.origin {
                let is_checked_below = top.origin.as_ref().is_some_and(Origin::is_secure);
                self.check_route(&visit.link, &visit.browser_context, origin, is_checked_below)?;
            }
        }
        match self.never_checks {
            true => Ok(()),
            false => certificate::check(visit, top).await,
        }
    }

    /// Drops the exceptions that have ended, and afterwards stores what a restart must know.
    fn with_taps<T>(&self, link: &Link, work: impl FnOnce(&mut Taps) -> T) -> T {
        let mut taps = self.taps.lock();
        taps.keep_sessions(|session| link.is_attached(session));
        let before = taps.lasting().len();
        let outcome = work(&mut taps);
        if taps.lasting().len() != before
            && let Some((vault, run)) = &self.record
            && let Err(error) = vault.record_taps(run, taps.lasting())
        {
            tracing::warn!("a restart will forget a client's proxy or TLS exception: {error}");
        }
        outcome
    }
}
