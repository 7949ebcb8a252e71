//! Documents that hold a real origin and did not really come from it. A page does not reliably
//! show that, so the commands that bring it about are noted here.

use std::collections::HashSet;

use fillgate_rules::{Code, Refusal};
use parking_lot::Mutex;
use serde_json::json;

use crate::gate::Gate;
use crate::page::{Document, Visit, trouble};

#[derive(Default)]
pub struct Trust(Mutex<HashSet<Taint>>);

#[derive(PartialEq, Eq, Hash)]
pub enum Taint {
    /// A loader's id or, where that is not known, a frame's.
    Authored(String),
    /// A browser context, or `None` for all. Connections outlive the setting, so it is for good.
    UncheckedTls(Option<String>),
    /// A browser context.
    Proxied(String),
}

impl Trust {
    pub fn note(&self, taint: Taint) {
        self.0.lock().insert(taint);
    }

    /// Whether a client could be reading or answering a context's requests, even over https.
    pub fn is_tapped(&self, context: &str) -> bool {
        self.has_unchecked_tls(context) || self.has(Taint::Proxied(context.to_owned()))
    }

    pub fn check(&self, context: &str, document: &Document) -> Result<(), Refusal> {
        let is_secure = document.origin.as_ref().is_some_and(|origin| origin.is_secure());
        if [&document.loader, &document.frame]
            .into_iter()
            .any(|id| self.has(Taint::Authored(id.clone())))
        {
            Err(untrusted(
                "a client wrote this document; load it from the site itself, if need be in a new tab",
            ))
        } else if is_secure && self.has_unchecked_tls(context) {
            Err(untrusted("a client turned off certificate checks; use a context that has them"))
        } else if !is_secure && self.has(Taint::Proxied(context.to_owned())) {
            Err(untrusted("this http page came through a proxy that a client set"))
        } else {
            Ok(())
        }
    }

    fn has_unchecked_tls(&self, context: &str) -> bool {
        self.has(Taint::UncheckedTls(None))
            || self.has(Taint::UncheckedTls(Some(context.to_owned())))
    }

    fn has(&self, taint: Taint) -> bool {
        self.0.lock().contains(&taint)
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
