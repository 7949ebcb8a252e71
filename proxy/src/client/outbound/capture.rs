//! A client's screenshot or PDF of a tab that may show a secret.

use std::sync::Arc;

use fillgate_rules::cdp::methods::Medium;
use fillgate_rules::{Refusal, TabId};
use tokio::sync::oneshot;

use crate::browser::cdp::browser::CloseStream;
use crate::browser::session_not_found;
use crate::client::{Client, Request};
use crate::page::pictures::{Hold, need_masking};

/// Sends a capture as it is. If the first fill comes before the picture, it is taken again masked.
pub fn start_unmasked((client, request): (Arc<Client>, Request), tab: TabId, medium: Medium) {
    let reply = client.browser.link.relay(&request.session.id, &request.command);
    tokio::spawn(async move {
        let Request { command, session, .. } = &request;
        let Ok(reply) = reply.await else {
            return client.send(&request, session_not_found(command.id));
        };
        if !need_masking(&client.services.masks, session.context.as_ref())
            && !client.browser.link.is_taken(&tab)
        {
            return client.send(&request, request.readdress(reply));
        }
        if let Some(handle) = reply.members().object("result").text("stream") {
            client.browser.link.notify(&session.id, CloseStream { handle: &handle });
        }
        if let Err(refusal) = start((client.clone(), request.clone()), tab, medium).await {
            client.refuse(&request, &refusal);
        }
    });
}

/// Starts a masked capture. It returns once the command is sent, since a hidden tab's picture may
/// wait for a later command.
pub async fn start(
    (client, request): (Arc<Client>, Request),
    tab: TabId,
    medium: Medium,
) -> Result<(), Refusal> {
    let is_print = medium == Medium::Print;
    let hold =
        Hold::begin(&client.browser.tabs, &client.services.masks, &tab.target(), is_print).await?;
    let before = hold.prepare().await?;
    let (sent, is_sent) = oneshot::channel::<()>();
    tokio::spawn(async move {
        let (Request { command, session, .. }, link) = (&request, &client.browser.link);
        let mut sent = Some(sent);
        let streams = parking_lot::Mutex::new(Vec::new());
        let capture = || {
            let reply = link.relay(&session.id, command);
            sent.take();
            async {
                let reply = reply.await.ok()?;
                let stream = is_print.then(|| reply.members().object("result").text("stream"));
                streams.lock().push(stream.flatten());
                Some(reply)
            }
        };
        let outcome = hold.take(before, capture).await;
        drop(hold);
        let mut discarded = streams.into_inner();
        discarded.pop_if(|_| matches!(outcome, Ok(Some(_))));
        for handle in discarded.into_iter().flatten() {
            link.notify(&session.id, CloseStream { handle: &handle });
        }
        match outcome {
            Ok(Some(reply)) => {
                client.send(&request, request.readdress(reply));
            }
            Err(refusal) if link.is_attached(&session.id) => client.refuse(&request, &refusal),
            _ => client.send(&request, session_not_found(command.id)),
        }
    });
    let _ = is_sent.await;
    Ok(())
}
