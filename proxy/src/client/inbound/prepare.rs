//! Commands that need the page to be inspected before they go to the browser.

use std::sync::Arc;

use fillgate_rules::cdp::methods::{ContextParam, Medium};
use fillgate_rules::fill::literal;
use fillgate_rules::guard::after_fill::{self, Exposure};
use fillgate_rules::guard::{self, provenance::Authored};
use fillgate_rules::{ContextId, FrameId, Refusal, TargetId};
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, OptionFuture};
use serde_json::Value;

use super::scripted;
use crate::browser::{CallError, SessionInfo};
use crate::client::outbound::capture;
use crate::client::{Client, Request};
use crate::page::snapshot::Snapshot;
use crate::page::{frame_record, pictures, trace_to_tab};

/// This covers `contentDocument` too.
const WRITES_DOCUMENT: &str = "ocument.write(";

/// The remaining work for a command.
pub enum Next {
    Forward,
    /// fillgate has answered it, or will.
    Done,
    /// The session's later commands wait for this work. It passes the command on by itself, unless
    /// it ends in a refusal.
    Prepare(BoxFuture<'static, Result<(), Refusal>>),
}

pub fn exposure(client: &Client, session: &SessionInfo) -> Exposure {
    Exposure {
        in_context: client.services.masks.has_received_secret(session.context.as_ref()),
        on_screen: may_show_secret(client, session),
        in_browser: client.browser.has_had_secret(),
    }
}

pub fn attach(client: &Arc<Client>, request: &Request) -> Next {
    let target = request.command.params().text("targetId").map(TargetId::new);
    let Some(target) = target.filter(|it| client.browser.link.tab_of(it).is_none()) else {
        return Next::Forward;
    };
    prepare(client, request, |client, request| async move {
        trace_to_tab(&client.browser.link, &target).await?;
        client.forward(&request);
        Ok(())
    })
}

pub fn upload(client: &Arc<Client>, request: &Request) -> Next {
    prepare(
        client,
        request,
        |client, request| async move { forward_upload(&client, &request).await },
    )
}

/// Forwards a command once its files have been checked. A person may take the tab meanwhile.
pub async fn forward_upload(client: &Client, request: &Request) -> Result<(), Refusal> {
    client.browser.check_uploads(request.command.clone()).await?;
    if request.session.tab.as_ref().is_some_and(|tab| client.browser.link.is_taken(tab)) {
        return Err(CallError::Taken.into());
    }
    client.forward(request);
    Ok(())
}

pub fn create_context(client: &Arc<Client>, request: &Request) -> Next {
    if request.command.params().raw("proxyServer").is_none() {
        return Next::Forward;
    }
    prepare(client, request, |client, request| async move {
        let reply = client.browser.link.relay(&request.session.id, &request.command);
        // The reply has its own task, because the context outlives a client that leaves at once.
        tokio::spawn(async move {
            let Ok(reply) = reply.await else { return };
            if let Some(context) = reply.members().object("result").text("browserContextId") {
                let provenance = &client.browser.interceptor.provenance;
                provenance.note_proxy(&client.browser.link, &ContextId::new(context));
                OptionFuture::from(provenance.saving()).await;
            }
            client.send(&request, request.readdress(reply));
        });
        Ok(())
    })
}

/// Forwards a command once the risk that it brings is on disk.
pub fn await_saved_risks(client: &Arc<Client>, request: &Request) -> Next {
    let Some(saved) = client.browser.interceptor.provenance.saving() else { return Next::Forward };
    prepare(client, request, |client, request| async move {
        saved.await;
        client.forward(&request);
        Ok(())
    })
}

/// Forwards a command that writes a document, and marks that document as client-authored. It keeps
/// the loader of the one that it replaces. The loader is recorded both before and after the
/// command, since the frame may be navigating.
pub fn write_document(client: &Arc<Client>, request: &Request) -> Next {
    let Some(tab) = request.session.tab.clone() else { return Next::Forward };
    prepare(client, request, |client, request| async move {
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
    })
}

/// Waits for the tab's lock, and keeps the client out of fillgate's own isolated worlds.
pub fn enter_world(client: &Arc<Client>, request: &Request, param: ContextParam) -> Next {
    let Some(tab) = &request.session.tab else { return Next::Forward };
    let contested = client.browser.tabs.find(tab).and_then(|tab| {
        let world = guard::context_named_by(&request.command, param)?;
        (tab.is_locked() || tab.made_world(&request.session.target, world)).then_some((tab, world))
    });
    if request.command.raw_params().contains(WRITES_DOCUMENT) {
        client.browser.interceptor.provenance.note_authored(Authored::BlankFrames(tab.clone()));
    }
    let has_placeholder = literal::is_in_script(&request.command);
    if contested.is_none() && !has_placeholder {
        return Next::Forward;
    }
    prepare(client, request, move |client, request| async move {
        let _turn = OptionFuture::from(contested.as_ref().map(|(tab, _)| tab.turn())).await;
        if let Some((tab, world)) = &contested
            && tab.owns_world(&client.browser.link, &request.session.target, *world).await
        {
            return Err(guard::OWN_WORLD.refusal(&request.command.method));
        }
        match has_placeholder {
            true => scripted::forward(client.clone(), request).await,
            false => client.forward(&request),
        }
        Ok(())
    })
}

pub fn await_tab_lock(client: &Arc<Client>, request: &Request) -> Next {
    let tab = request.session.tab.as_ref().and_then(|it| client.browser.tabs.find(it));
    let Some(tab) = tab.filter(|tab| tab.is_locked()) else { return Next::Forward };
    prepare(client, request, |client, request| async move {
        let _turn = tab.turn().await;
        client.forward(&request);
        Ok(())
    })
}

pub fn search(client: &Arc<Client>, request: &Request) -> Next {
    let session = &request.session;
    let Some(tab) = session.tab.clone().filter(|_| exposure(client, session).on_screen) else {
        return Next::Forward;
    };
    prepare(client, request, |client, mut request| async move {
        let lock = client.browser.tabs.lock(&tab.target()).await?;
        if Snapshot::holds_secret(&lock, client.services.masks.scrubber()).await? {
            let query = request.command.params().text("query").unwrap_or_default();
            let query = after_fill::as_element_search(&query, rand::random())?;
            request.command.set_param("query", &Value::from(query).to_string());
        }
        client.forward(&request);
        Ok(())
    })
}

pub fn capture(client: &Arc<Client>, request: &Request, medium: Medium) -> Next {
    let session = &request.session;
    let Some(tab) = session.tab.clone() else { return Next::Forward };
    if !may_show_secret(client, session) {
        capture::start_unmasked((client.clone(), request.clone()), tab, medium);
        return Next::Done;
    }
    prepare(client, request, |client, request| capture::start((client, request), tab, medium))
}

fn may_show_secret(client: &Client, session: &SessionInfo) -> bool {
    pictures::need_masking(&client.services.masks, session.context.as_ref())
}

pub fn prepare<W: Future<Output = Result<(), Refusal>> + Send + 'static>(
    client: &Arc<Client>,
    request: &Request,
    work: impl FnOnce(Arc<Client>, Request) -> W,
) -> Next {
    Next::Prepare(work(client.clone(), request.clone()).boxed())
}
