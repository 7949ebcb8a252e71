//! Commands that need a look at the page before they go to the browser.

use std::sync::Arc;

use fillgate_rules::cdp::methods::{self, Treatment};
use fillgate_rules::guard::provenance::Authored;
use fillgate_rules::guard::{self, interception};
use fillgate_rules::{Code, ContextId, FrameId, Placeholder, Refusal, TabId, TargetId};
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, OptionFuture};
use serde_json::Value;

use super::scripted;
use crate::client::outbound::capture;
use crate::client::{Client, Request};
use crate::guard::Provenance;
use crate::page::snapshot::Snapshot;
use crate::page::{Tab, frame_record, pictures, trace_to_tab};

/// It passes the command on by itself, unless it ends in a refusal.
pub type Work = BoxFuture<'static, Result<(), Refusal>>;

/// `None` for the usual command, which can go at once.
pub fn work_for(client: &Arc<Client>, request: &Request) -> Result<Option<Work>, Refusal> {
    let Request { command, session } = request;
    let browser = &client.browser;
    let owned = || (client.clone(), request.clone());
    let is_exposed = || client.services.masks.has_received_secret(session.context.as_ref());
    let may_show_secret =
        || pictures::need_masking(&client.services.masks, session.context.as_ref());
    let treatment = methods::treatment(&command.method);
    // A trace covers the whole browser.
    if treatment == Treatment::Refuse && is_exposed()
        || methods::starts_binary_trace(command) && browser.has_had_secret()
        || command.method.ends_with("ScreenRecording") && may_show_secret()
    {
        return Err(unscrubbable(&command.method));
    }
    if command.method == "Target.createBrowserContext"
        && command.params().raw("proxyServer").is_some()
    {
        return Ok(Some(create_proxied_context(owned()).boxed()));
    }
    if let Some(is_on) = interception::sets_exception(command) {
        Provenance::note_exception(&browser.interceptor, session, &command.method, is_on)?;
    }
    if matches!(command.method.as_str(), "Target.attachToTarget" | "Target.autoAttachRelated")
        && let Some(target) = command.params().text("targetId").map(TargetId::new)
        && browser.link.tab_of(&target).is_none()
    {
        return Ok(Some(attach(owned(), target).boxed()));
    }
    let Some(tab) = &session.tab else { return Ok(None) };
    if guard::authors_document(command) {
        return Ok(Some(author(owned(), tab.clone()).boxed()));
    }
    if methods::takes_picture(&command.method) && may_show_secret() {
        return Ok(Some(capture::start(owned(), tab.clone()).boxed()));
    }
    if command.method == "DOM.performSearch" && is_exposed() {
        return Ok(Some(search(owned(), tab.clone()).boxed()));
    }
    let placeholder = scripted::placeholder_in(request);
    let tab = browser.tabs.find(tab);
    let world = guard::context_named_by(command);
    let tab = tab.filter(|tab| match world {
        Some(id) => tab.is_locked() || tab.made_world(&session.target, id),
        None => guard::disturbs_tab_lock(&command.method) && tab.is_locked(),
    });
    let has_work = tab.is_some() || placeholder.is_some();
    Ok(has_work.then(|| in_turn(owned(), tab, world, placeholder).boxed()))
}

/// Waits until fillgate has left the tab, and keeps the client out of the worlds that it made.
async fn in_turn(
    (client, request): (Arc<Client>, Request),
    tab: Option<Arc<Tab>>,
    world: Option<i32>,
    placeholder: Option<Placeholder>,
) -> Result<(), Refusal> {
    let _turn = OptionFuture::from(tab.as_ref().map(|tab| tab.turn())).await;
    if let Some((tab, id)) = tab.as_ref().zip(world)
        && tab.owns_world(&client.browser.link, &request.session.target, id).await
    {
        return Err(guard::OWN_WORLD.refusal(&request.command.method));
    }
    match placeholder {
        Some(placeholder) => scripted::forward(&client, request, placeholder).await,
        None => client.forward(&request),
    }
    Ok(())
}

async fn attach(
    (client, request): (Arc<Client>, Request),
    target: TargetId,
) -> Result<(), Refusal> {
    trace_to_tab(&client.browser.link, &target).await?;
    client.forward(&request);
    Ok(())
}

async fn create_proxied_context((client, request): (Arc<Client>, Request)) -> Result<(), Refusal> {
    let Request { command, session } = &request;
    let reply = client.browser.link.relay(&session.id, command);
    // A task of its own, because the context outlives a client that leaves at once.
    tokio::spawn(async move {
        let Ok(reply) = reply.await else { return };
        if let Some(context) = reply.members().object("result").text("browserContextId") {
            client
                .browser
                .interceptor
                .provenance
                .note_proxy(&client.browser.link, &ContextId::new(context));
        }
        client.send(&request, reply.readdress(Some(request.command.id), !request.session.is_root));
    });
    Ok(())
}

/// The new document keeps the loader of the one that it replaces. That is noted before and after,
/// since the frame may be navigating.
async fn author((client, request): (Arc<Client>, Request), tab: TabId) -> Result<(), Refusal> {
    let browser = &client.browser;
    let _lock = browser.tabs.lock(&tab.target()).await?;
    let frame = request.command.params().text("frameId");
    let frame = frame.map_or_else(|| request.session.target.root_frame(), FrameId::new);
    let note_loader = async || {
        let document = match frame_record(&browser.link, &request.session.id, &frame).await {
            Ok(Some(record)) => Authored::Load(record.loader_id),
            _ => Authored::Frame(frame.clone()),
        };
        browser.interceptor.provenance.note_authored(document);
    };
    note_loader().await;
    client.forward(&request);
    note_loader().await;
    Ok(())
}

pub fn unscrubbable(what: &str) -> Refusal {
    Code::Unscrubbable.because(format!(
        "{what} could give away a secret that was filled here, and can't be scrubbed; \
         do it before a fill, or in a browser that has had none"
    ))
}

async fn search((client, mut request): (Arc<Client>, Request), tab: TabId) -> Result<(), Refusal> {
    let browser = &client.browser;
    let lock = browser.tabs.lock(&tab.target()).await?;
    if Snapshot::holds_secret(&lock, &client.services.masks.scrubber()).await? {
        let query = request.command.params().text("query").unwrap_or_default();
        let query = methods::as_element_search(&query, rand::random()).ok_or_else(|| {
            Code::Unscrubbable.because(
                "a search for text could spell out a secret in this page; use a selector or XPath",
            )
        })?;
        request.command.set_param("query", &Value::from(query).to_string());
    }
    client.forward(&request);
    Ok(())
}
