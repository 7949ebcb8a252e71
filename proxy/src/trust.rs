//! Documents that hold a real origin and did not really come from it. A page does not reliably
//! show that, so the commands that bring it about are noted here.

use std::collections::{BTreeSet, HashSet};

use fillgate_rules::{Code, Refusal};
use fillgate_vault::{BrowserRun, Tap, Vault, VaultError};
use parking_lot::Mutex;
use serde_json::json;

use crate::gate::Gate;
use crate::page::{Document, Visit, trouble};

/// Of one run of a browser.
#[derive(Default)]
pub struct Trust {
    /// Loaders' ids or, where that is not known, frames'.
    authored: Mutex<HashSet<String>>,
    taps: Mutex<BTreeSet<Tap>>,
    /// An upstream browser's contexts outlive this process.
    record: Option<Record>,
}

struct Record {
    vault: Vault,
    run: BrowserRun,
    /// If not, a later browser at the same address would pass for this one.
    is_identified: bool,
}

impl Trust {
    pub fn of_upstream(
        vault: Vault,
        run: BrowserRun,
        is_identified: bool,
    ) -> Result<Self, VaultError> {
        let taps = Mutex::new(vault.taps_in(&run)?);
        Ok(Self {
            authored: Mutex::default(),
            taps,
            record: Some(Record { vault, run, is_identified }),
        })
    }

    pub fn is_whole(&self) -> bool {
        self.authored.lock().is_empty() && self.taps.lock().is_empty()
    }

    pub fn note_authored(&self, document: String) {
        self.authored.lock().insert(document);
    }

    pub fn note_tap(&self, tap: Tap) {
        if self.taps.lock().insert(tap.clone())
            && let Some(Record { vault, run, is_identified }) = &self.record
            && (*is_identified || tap != Tap::UncheckedTls(None))
            && let Err(error) = vault.record_tap(run, tap)
        {
            tracing::warn!("a restart will forget a client's proxy or TLS exception: {error}");
        }
    }

    /// Whether a client could be reading or answering a context's requests, even over https.
    pub fn is_tapped(&self, context: &str) -> bool {
        self.has_unchecked_tls(context) || self.has(Tap::Proxy(context.to_owned()))
    }

    pub fn check(&self, context: &str, document: &Document) -> Result<(), Refusal> {
        let is_secure = document.origin.as_ref().is_some_and(|origin| origin.is_secure());
        if [&document.loader, &document.frame]
            .into_iter()
            .any(|id| self.authored.lock().contains(id))
        {
            Err(untrusted(
                "a client wrote this document; load it from the site itself, if need be in a new tab",
            ))
        } else if is_secure && self.has_unchecked_tls(context) {
            Err(untrusted(
                "a client turned off certificate checks; use a context that has them, \
                 or a new browser if it was for all",
            ))
        } else if !is_secure && self.has(Tap::Proxy(context.to_owned())) {
            Err(untrusted("this http page came through a proxy that a client set"))
        } else {
            Ok(())
        }
    }

    fn has_unchecked_tls(&self, context: &str) -> bool {
        self.has(Tap::UncheckedTls(None)) || self.has(Tap::UncheckedTls(Some(context.to_owned())))
    }

    fn has(&self, tap: Tap) -> bool {
        self.taps.lock().contains(&tap)
    }
}

/// Refuses a page that was reached by clicking through the browser's certificate warning.
pub async fn check_certificate(gate: &Gate, visit: &Visit, top: &Document) -> Result<(), Refusal> {
    let is_secure = top.origin.as_ref().is_some_and(|origin| origin.is_secure());
    if !is_secure || gate.browser.flag("ignore-certificate-errors").is_some() {
        return Ok(());
    }
    let link = &visit.link;
    let session = link.own_session_on(&visit.id).await.map_err(trouble)?;
    let mut events = link.listen(&session);
    link.call(&session, "Security.enable", json!({})).await.map_err(trouble)?;
    link.notify(&session, "Security.disable", "{}");
    while let Ok(event) = events.try_recv() {
        let state = event.members().object("params").object("visibleSecurityState");
        if state.object("certificateSecurityState").raw("certificateNetworkError").is_some()
            || state.texts("securityStateIssueIds").iter().any(|issue| issue.contains("cert-error"))
        {
            return Err(untrusted("the site's certificate is not valid"));
        }
    }
    Ok(())
}

pub fn untrusted(detail: &str) -> Refusal {
    Code::UntrustedDocument.because(detail)
}
