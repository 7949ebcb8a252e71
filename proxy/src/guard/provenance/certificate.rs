//! The browser's reports on certificates: that of a tab, and each bad one that it encounters.

use std::collections::BTreeSet;
use std::sync::{Arc, Weak};

use fillgate_rules::cdp::Message;
use fillgate_rules::fill::seal::SEALED;
use fillgate_rules::guard::interception::Certificate;
use fillgate_rules::{ClientId, ContextId, Origin};
use tokio::sync::mpsc;

use crate::browser::cdp::network::{DisableSecurity, EnableSecurity};
use crate::browser::cdp::target::{DisposeBrowserContext, GetBrowserContexts, GetTargets};
use crate::browser::{CallError, Link};
use crate::guard::Interceptor;
use crate::guard::intercept::BROWSER;
use crate::page::TabLock;
use crate::services::audit::Subject;

pub async fn of_tab(lock: &TabLock) -> Result<Certificate, CallError> {
    let link = &lock.link;
    let session = link.own_session_on(&lock.id.target()).await?;
    let mut events = link.listen(&session);
    link.call(&session, EnableSecurity {}).await?;
    link.notify(&session, DisableSecurity {});
    let mut certificate = Certificate::Unknown;
    while let Ok(event) = events.try_recv() {
        let state = event.members().object("params").object("visibleSecurityState");
        if state.object("certificateSecurityState").raw("certificateNetworkError").is_some() {
            return Ok(Certificate::Bad);
        }
        if state.raw("certificateSecurityState").is_some() {
            let issues = state.texts("securityStateIssueIds");
            let had_bad_parts = issues.iter().any(|issue| issue.contains("cert-error"));
            certificate = Certificate::Good { had_bad_parts };
        }
    }
    Ok(certificate)
}

/// Watches a browser-level session, which is told of each bad certificate, even one that an
/// exception lets through.
pub async fn watch_certificates(interceptor: &Arc<Interceptor>) {
    let link = &interceptor.link;
    let started = async {
        let session = link.attach_to_browser().await?;
        tokio::spawn(watch(Arc::downgrade(interceptor), link.listen(&session)));
        link.call(&session, EnableSecurity {}).await
    };
    let reports_errors = started.await.is_ok();
    interceptor.provenance.risks.lock().reports_errors = reports_errors;
    if !reports_errors {
        tracing::warn!(
            "the browser does not report bad certificates, so some https fills will be refused"
        );
    }
}

async fn watch(interceptor: Weak<Interceptor>, mut events: mpsc::UnboundedReceiver<Message>) {
    let mut batch = Vec::new();
    while events.recv_many(&mut batch, usize::MAX).await > 0 {
        let Some(interceptor) = interceptor.upgrade() else { return };
        let origins = batch.drain(..).filter_map(|event| {
            let url = event.members().object("params").text("requestURL")?;
            Origin::of_url(&url.replacen("wss:", "https:", usize::from(url.starts_with("wss:"))))
        });
        let hosts: BTreeSet<_> = origins.map(|origin| origin.host()).collect();
        hosts.iter().for_each(|host| close_proxied_contexts(&interceptor, host));
        // This runs in its own task, so that the next warning does not wait for this reply.
        tokio::spawn(async move {
            let contexts = contexts_of(&interceptor.link).await;
            interceptor.provenance.with_risks(&interceptor.link, |risks| match &contexts {
                Ok(all) => hosts.iter().for_each(|host| risks.add_bad_certificate(all, host)),
                Err(_) => risks.reports_errors = false,
            });
        });
    }
}

/// Closes each proxied context in which a sealed sign-in to `host` is under way. A click through
/// the warning would let a client's proxy read a sign-in that it is holding back, and only closing
/// the context stops a request that has already left.
fn close_proxied_contexts(interceptor: &Interceptor, host: &str) {
    let contexts = interceptor.provenance.risks.lock().tunnels_to(host);
    for context in contexts.iter().filter(|context| interceptor.seals.are_under_way_in(context)) {
        let link = &interceptor.link;
        link.notify(link.own_session(), DisposeBrowserContext { browser_context_id: context });
        let mut refusal = SEALED
            .refusal(&format!("a bad certificate for {host} during a sign-in through a proxy"));
        refusal.detail += ". The proxy's browser context was closed";
        interceptor.report(&ClientId::new(BROWSER), None, &refusal, &Subject::default());
    }
}

/// Returns all browser contexts. It merges two lists, since some browsers omit the default context
/// from the first, and the second omits contexts that have no target.
async fn contexts_of(link: &Link) -> Result<BTreeSet<ContextId>, CallError> {
    let (made, targets) = tokio::try_join!(
        link.call_untimed(link.own_session(), GetBrowserContexts {}),
        link.call_untimed(link.own_session(), GetTargets::ALL),
    )?;
    let in_use = targets.target_infos.into_iter().filter_map(|target| target.browser_context_id);
    Ok(in_use.chain(made.browser_context_ids).chain(made.default_browser_context_id).collect())
}
