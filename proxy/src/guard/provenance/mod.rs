//! Documents that hold a real origin and did not really come from it, and routes that a client
//! could read. A page does not reliably show either, so the commands behind them are noted here.

mod certificate;

use fillgate_rules::cdp::methods::TlsSwitch;
use fillgate_rules::guard::interception::{Certificate, InterceptionRisks};
use fillgate_rules::guard::provenance::{
    Authored, AuthoredDocuments, Loaded, Page, verify, verify_challenge,
};
use fillgate_rules::{ContextId, FrameId, LoaderId, Origin, Refusal, VerifiedDocument};
use fillgate_vault::{BrowserRun, Vault, VaultError};
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use parking_lot::Mutex;

pub use certificate::watch_certificates;

use super::Interceptor;
use crate::browser::{BrowserInfo, Link, SessionInfo};
use crate::os::threads::{off_thread, start_write};
use crate::page::{Document, TabLock};

pub type Saving = Shared<BoxFuture<'static, ()>>;

/// The known authored documents and interception risks of one run of a browser.
pub struct Provenance {
    authored: Mutex<AuthoredDocuments>,
    risks: Mutex<InterceptionRisks>,
    /// The risks are stored for an upstream browser, whose contexts outlive this process.
    record: Option<(Vault, BrowserRun)>,
    /// The latest write has all the risks of those before it.
    saving: Mutex<Option<Saving>>,
}

impl Provenance {
    pub fn of(browser: &BrowserInfo, vault: &Vault) -> Result<Self, VaultError> {
        let run = browser.run();
        let stored = run.as_ref().map(|run| vault.risks_in(run)).transpose()?;
        let never_checks = browser.flag("ignore-certificate-errors").is_some();
        let mut risks = InterceptionRisks::new(stored.unwrap_or_default(), never_checks);
        risks.unsafe_flag = browser.by_client.as_ref().and_then(|it| it.flags.unsafe_flag.clone());
        Ok(Self {
            authored: Mutex::default(),
            risks: Mutex::new(risks),
            record: run.map(|run| (vault.clone(), run)),
            saving: Mutex::default(),
        })
    }

    pub fn is_empty(&self) -> bool {
        self.authored.lock().is_empty() && self.risks.lock().lasting().is_empty()
    }

    pub fn note_authored(&self, document: Authored) {
        self.authored.lock().add(document);
    }

    pub fn is_authored(&self, frame: &FrameId, loader: &LoaderId) -> bool {
        self.authored.lock().check(frame, loader).is_err()
    }

    pub fn note_proxy(&self, link: &Link, context: &ContextId) {
        self.with_risks(link, |risks| risks.add_proxy(context));
    }

    /// Records a command that turns a TLS exception on or off, before the browser gets it.
    pub fn note_exception(
        interceptor: &Interceptor,
        session: &SessionInfo,
        switch: TlsSwitch,
        is_on: bool,
    ) -> Result<(), Refusal> {
        let context = session.context.as_ref();
        interceptor.provenance.with_risks(&interceptor.link, |risks| {
            risks.keep_tunnels(|context| interceptor.seals.are_under_way_in(context));
            if is_on {
                return risks.add_exception(&session.id, switch, context);
            }
            risks.remove_exception(&session.id, switch);
            Ok(())
        })
    }

    /// Checks that a sealed value may be sent to `destination` from a browser context now.
    /// `is_verified` says that the fill saw a document of that same origin with a good certificate,
    /// which holds for each document that passed [`Self::check_page`].
    pub fn check_route(
        &self,
        link: &Link,
        context: &ContextId,
        destination: &Origin,
        is_verified: bool,
    ) -> Result<(), Refusal> {
        self.with_risks(link, |risks| risks.check_route(context, destination, is_verified))
    }

    pub fn check_challenge(
        &self,
        link: &Link,
        context: &ContextId,
        origin: &Origin,
        loader: &LoaderId,
    ) -> Result<VerifiedDocument, Refusal> {
        self.with_risks(link, |risks| verify_challenge(context, origin, loader, risks))
    }

    /// Checks that a page, and the documents in it that hold the fields, really came from their
    /// origins. It returns a proof for each of `documents`.
    pub async fn check_page(
        &self,
        lock: &TabLock,
        top: &Document,
        documents: Vec<&Document>,
    ) -> Result<Vec<VerifiedDocument>, Refusal> {
        // An authored page is refused as such, even if its certificate can't be read.
        self.authored.lock().check(&top.frame, &top.loader)?;
        for document in documents.iter().filter(|document| !document.creators.is_empty()) {
            let authored = self.authored.lock();
            authored.check_blank_frames(&lock.id)?;
            document.creators.iter().try_for_each(|it| authored.check(&it.id, &it.loader_id))?;
        }
        let certificate = match top.origin.as_ref().is_some_and(Origin::is_secure) {
            true => certificate::of_tab(lock).await?,
            false => Certificate::Unknown,
        };
        let documents: Vec<_> = documents.into_iter().map(loaded).collect();
        let (context, top) = (&lock.browser_context, loaded(top));
        let page = Page { context, certificate, top, documents: &documents };
        verify(&page, &self.authored.lock(), &self.risks.lock())
    }

    /// Returns the write of the risks that are not yet on disk, if there are any.
    pub fn saving(&self) -> Option<Saving> {
        self.saving.lock().clone().filter(|it| it.clone().now_or_never().is_none())
    }

    /// Drops the exceptions that have ended, runs `work`, and begins to store what a restart must
    /// know.
    fn with_risks<T>(&self, link: &Link, work: impl FnOnce(&mut InterceptionRisks) -> T) -> T {
        let mut risks = self.risks.lock();
        risks.keep_sessions(|session| link.is_attached(session));
        let before = risks.lasting().len();
        let outcome = work(&mut risks);
        if risks.lasting().len() != before
            && let Some((vault, run)) = self.record.clone()
        {
            let lasting = risks.lasting().clone();
            let saving = off_thread(move || {
                if let Err(error) = vault.record_risks(&run, &lasting) {
                    tracing::warn!(
                        "a restart will forget a client's proxy or TLS exception: {error}"
                    );
                }
            });
            *self.saving.lock() = Some(start_write(saving).boxed().shared());
        }
        outcome
    }
}

fn loaded(document: &Document) -> Loaded<'_> {
    Loaded { frame: &document.frame, loader: &document.loader, origin: document.origin.as_ref() }
}
