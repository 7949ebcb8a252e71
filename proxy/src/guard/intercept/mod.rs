//! fillgate's own interception of the browser's requests. At the browser's level it is the last
//! before the network, and it sees redirects, scripts' navigations and service workers.

mod request;

use std::sync::{Arc, Weak};
use std::time::Duration;

use fillgate_rules::Origin;
use fillgate_rules::cdp::Message;
use futures_util::future::join_all;
use serde_json::{Value, json};
use tokio::sync::mpsc;

pub use request::{Paused, Shown, body_of};

use super::{GuardedBrowser, sealed};
use crate::browser::{CallError, Link};
use crate::os::disk::Disk;
use crate::services::audit::Subject;

/// The kinds of request that can have a body.
const SENDERS: [&str; 5] = ["Document", "XHR", "Fetch", "Ping", "Other"];
/// A paused request is read without its body if its event is longer. A byte can take seven there.
const MAX_EVENT_BYTES: usize = 128 << 20;
/// A page that is stuck must not hold up the start. It is still taken in when it answers.
const ADOPTION_WAIT: Duration = Duration::from_secs(1);

pub async fn start(gate: &Arc<GuardedBrowser>) -> Result<(), CallError> {
    let events = gate.link.listen(gate.link.own_session());
    tokio::spawn(watch(Arc::downgrade(gate), events));
    let discover = json!({ "discover": true });
    gate.link.call(gate.link.own_session(), "Target.setDiscoverTargets", discover).await?;
    set_patterns(gate).await?;
    if gate.browser.upstream.is_some() {
        let _ =
            tokio::time::timeout(ADOPTION_WAIT, tokio::spawn(adopt_open_pages(gate.link.clone())))
                .await;
    }
    Ok(())
}

/// Only requests that a rule could stop or change are paused. The call goes out at once.
pub fn set_patterns(gate: &GuardedBrowser) -> impl Future<Output = Result<(), CallError>> + use<> {
    let guard = &gate.guard;
    let mut patterns = vec![json!({ "urlPattern": "file:*" })];
    patterns.extend(
        guard.closed_ports.iter().map(|port| json!({ "urlPattern": format!("*:{port}/*") })),
    );
    if guard.policy.limits_sites() || guard.closed_ports.iter().any(|port| matches!(port, 80 | 443))
    {
        patterns.push(json!({ "urlPattern": "*" }));
    } else {
        for url in gate.seals.patterns() {
            patterns.extend(SENDERS.map(|kind| json!({ "urlPattern": url, "resourceType": kind })));
        }
    }
    let (link, params) = (&gate.link, json!({ "patterns": patterns }).to_string());
    let reply = link.request(Some(link.own_session()), "Fetch.enable", &params);
    async { reply.await?.members().raw("result").map(drop).ok_or(CallError::Refused) }
}

/// What was loaded before the interception began goes round it, until its loaders are made anew.
/// Turning on a target's own interception does that.
async fn adopt_open_pages(link: Arc<Link>) {
    let found =
        link.call(link.own_session(), "Target.getTargets", json!({})).await.unwrap_or_default();
    let adopt = async |target: Value| {
        let session = link.attach(link.own_session(), target["targetId"].as_str()?).await.ok()?;
        let nothing = r#"{"patterns":[{"urlPattern":"none"}]}"#;
        let _ = link.call_untimed(&session, "Fetch.enable", nothing).await;
        let _ = link.call_untimed(&session, "Fetch.disable", "{}").await;
        link.notify(
            link.own_session(),
            "Target.detachFromTarget",
            &json!({ "sessionId": session }).to_string(),
        );
        Some(())
    };
    let targets: Vec<Value> =
        serde_json::from_value(found["targetInfos"].clone()).unwrap_or_default();
    join_all(targets.into_iter().map(adopt)).await;
}

async fn watch(gate: Weak<GuardedBrowser>, mut events: mpsc::UnboundedReceiver<Message>) {
    while let Some((event, gate)) = events.recv().await.zip(gate.upgrade()) {
        let event = event.within(MAX_EVENT_BYTES);
        gate.privileged.note(&event);
        let params = event.members().raw("params").unwrap_or_default();
        gate.console_tokens.revoke_if_seen(params);
        let Some(paused) = Paused::of(&event, params) else { continue };
        let url = &paused.request.url;
        match gate.guard.check_url(url, &Disk) {
            Err(refusal) => {
                let subject = Subject { origin: Origin::of_url(url), ..Subject::default() };
                let tab = gate.link.tab_of(&paused.frame);
                gate.refusals.report_for(&gate, "browser", tab.as_deref(), &refusal, &subject);
                paused.fail(&gate.link);
            }
            Ok(()) if gate.seals.are_in_use() || paused.status.is_some() => {
                drop(tokio::spawn(sealed::handle(gate, paused)))
            }
            Ok(()) => paused.proceed(&gate.link),
        }
    }
}
