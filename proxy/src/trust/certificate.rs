//! What the browser says of a page's certificate.

use fillgate_rules::trust::untrusted;
use fillgate_rules::{Origin, Refusal};
use serde_json::json;

use crate::page::{Document, Visit, trouble};

pub async fn check(visit: &Visit, top: &Document) -> Result<(), Refusal> {
    if !top.origin.as_ref().is_some_and(Origin::is_secure) {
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
