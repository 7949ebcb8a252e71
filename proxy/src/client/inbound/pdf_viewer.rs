//! The viewer that Chrome puts inside each PDF's frame. It is an extension that can open the
//! browser's own pages, so no client's script may run in it. Yet a script that visits each frame of
//! a page must not fail, so it runs in the PDF's own frame.

use std::collections::HashMap;
use std::sync::Arc;

use fillgate_rules::cdp::methods::Redirect;
use fillgate_rules::cdp::{Message, error_code, taken};
use fillgate_rules::{FrameId, Refusal, SessionId, TargetId};
use serde_json::{Map, Value};

use super::prepare::{Next, prepare};
use crate::browser::cdp::page::CreateIsolatedWorld;
use crate::browser::cdp::target::GetTargetInfo;
use crate::browser::{CallError, Lease, Link};
use crate::client::{Client, Request};
use crate::page::frame_record;

const CONTEXT_PARAMS: [&str; 3] = ["contextId", "executionContextId", "uniqueContextId"];

/// For each of a client's sessions on a viewer, the world in which its scripts run.
#[derive(Default)]
pub struct Substitutes(HashMap<SessionId, Arc<World>>);

struct World {
    session: SessionId,
    context: i32,
    _lease: Lease,
}

pub fn redirect(client: &Arc<Client>, request: &Request) -> Next {
    prepare(client, request, |client, mut request| async move {
        let world = world_for(&client, &request).await?;
        let mut params: Map<String, Value> =
            serde_json::from_str(request.command.raw_params()).map_err(|_| CallError::Malformed)?;
        params.retain(|name, _| !CONTEXT_PARAMS.contains(&name.as_str()));
        let param = match request.command.policy.redirect {
            Redirect::ToObjectOrContext(_) if params.contains_key("objectId") => None,
            Redirect::ToContext(param) | Redirect::ToObjectOrContext(param) => Some(param),
            Redirect::ToObject | Redirect::Never => None,
        };
        params.extend(param.map(|param| (param.name().into(), world.context.into())));
        request.command.set_params(Value::Object(params).to_string());
        let reply = client.browser.link.relay(&world.session, &request.command);
        tokio::spawn(async move {
            let reply = reply.await.ok();
            let members = reply.as_ref().map(Message::members).unwrap_or_default();
            let reason = members.object("error").text("message");
            match members.raw("result") {
                Some(result) => client.reply(&request, result),
                None => {
                    client.fail(&request, error_code::SERVER_ERROR, &reason.unwrap_or_default())
                }
            }
        });
        Ok(())
    })
}

/// Forwards a script for new documents, unless it is for a privileged target or for a viewer that
/// has yet to load. Libraries send theirs to each target, so it is acknowledged all the same.
pub fn add_script(client: &Arc<Client>, request: &Request) -> Next {
    let session = &request.session;
    let is_empty = taken::adds_no_code(&request.command);
    let is_frame = session.tab.is_some() && session.own_tab().is_none();
    if is_empty || !is_frame && !client.browser.is_privileged(&session.target) {
        return Next::Forward;
    }
    prepare(client, request, |client, request| async move {
        let (link, target) = (&client.browser.link, &request.session.target);
        let is_in_pdf = async {
            let (holder, frame) = parent_of(link, target).await?;
            let record = frame_record(link, &link.own_session_on(&holder).await?, &frame).await?;
            Ok::<_, CallError>(record.is_some_and(|parent| parent.mime_type.ends_with("/pdf")))
        };
        let is_in_pdf = match is_in_pdf.await {
            Err(CallError::Timeout) => return Err(CallError::Timeout.into()),
            // A frame whose parent has gone loads nothing more.
            other => other.unwrap_or(false),
        };
        match is_in_pdf || client.browser.is_privileged(target) {
            true => client.reply(&request, r#"{"identifier":"0"}"#),
            false => client.forward(&request),
        }
        Ok(())
    })
}

async fn world_for(client: &Client, request: &Request) -> Result<Arc<World>, Refusal> {
    let link = &client.browser.link;
    if let Some(known) = client.pdf_viewers.lock().0.get(&request.session.id) {
        return Ok(known.clone());
    }
    let (holder, frame_id) = &parent_of(link, &request.session.target).await?;
    let lease = Lease::take(link.clone()).await?;
    let session = link.attach(&lease.session, holder).await?;
    let made = link.call(&session, CreateIsolatedWorld { frame_id, world_name: "" }).await?;
    let world = Arc::new(World { session, context: made.execution_context_id, _lease: lease });
    let all = &mut client.pdf_viewers.lock().0;
    all.retain(|session, _| link.is_attached(session));
    all.insert(request.session.id.clone(), world.clone());
    Ok(world)
}

/// Returns the frame above a frame's target, and the target that holds it.
async fn parent_of(link: &Link, target_id: &TargetId) -> Result<(TargetId, FrameId), CallError> {
    let info = link.call_browser(GetTargetInfo { target_id }).await?.target_info;
    let frame = info.parent_frame_id.ok_or(CallError::Refused)?;
    Ok((info.parent_id.unwrap_or(frame.as_target()), frame))
}
