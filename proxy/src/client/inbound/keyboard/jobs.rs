//! The work that a keyboard waits for: a replay of held keys, or a fill.

use fillgate_rules::cdp::methods::{Input, TypingRole};
use fillgate_rules::{Code, TabId, guard};

use super::state::{Fill, Job, Outcome};
use crate::browser::CallError;
use crate::browser::cdp::page::DispatchKeyEvent;
use crate::client::inbound::prepare::forward_upload;
use crate::client::{Client, Request};
use crate::fill::{self, FillRequest};
use crate::services::audit::Subject;

pub async fn run(client: &Client, tab: &TabId, job: Job) -> Outcome {
    match job {
        Job::Replay { held, then } => {
            send_in_turn(client, tab, held).await;
            match then {
                Some(request) if client.browser.link.is_taken(tab) => {
                    client.refuse(&request, &CallError::Taken.into());
                }
                // A drop of files is input too.
                Some(request) if guard::has_uploads(&request.command) => {
                    if let Err(refusal) = forward_upload(client, &request).await {
                        client.refuse(&request, &refusal);
                    }
                }
                Some(request) => client.forward(&request),
                None => {}
            }
            Outcome::Replayed
        }
        Job::Fill(fill) => fill_or_erase(client, tab, fill).await,
    }
}

/// Sends events that were already acknowledged, each after the page has handled the previous one.
async fn send_in_turn(client: &Client, tab: &TabId, events: Vec<Request>) {
    for Request { command, session, .. } in events {
        if client.browser.link.is_taken(tab) {
            return client.caller.report(Some(tab), &CallError::Taken.into(), &Subject::default());
        }
        let _ = client.browser.link.relay(&session.id, &command).await;
    }
}

/// Runs the fill. After a refusal, it erases whatever part of the placeholder reached the page.
async fn fill_or_erase(client: &Client, tab: &TabId, fill: Fill) -> Outcome {
    let Fill { held, request, intent, hint, cancelled } = fill;
    send_in_turn(client, tab, held).await;
    let result = match intent.placeholder {
        Ok(placeholder) => {
            let by_keys = request.command.policy.typing == TypingRole::Input(Input::Key);
            let typed = FillRequest::Typed { placeholder, hint, by_keys };
            fill::run(&client.caller, tab, typed, cancelled).await.map(drop)
        }
        Err(refusal) => {
            client.caller.report(Some(tab), &refusal, &Subject::default());
            Err(refusal)
        }
    };
    if result.as_ref().is_err_and(|refusal| refusal.code != Code::Abandoned) {
        for kind in ["rawKeyDown", "keyUp"].into_iter().cycle().take(2 * intent.shown) {
            // The keys would erase what the person is typing.
            if client.browser.link.is_taken(tab) {
                break;
            }
            let key = DispatchKeyEvent {
                r#type: kind,
                key: "Backspace",
                code: "Backspace",
                windows_virtual_key_code: 8,
            };
            let _ = client.browser.link.call(&request.session.id, key).await;
        }
    }
    Outcome::Filled(request, result)
}
