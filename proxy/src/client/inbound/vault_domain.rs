//! The `Vault.*` commands, which fillgate answers itself.

use std::collections::HashMap;
use std::sync::Arc;

use fillgate_rules::cdp::error_code;
use fillgate_rules::{Code, Placeholder, Refusal, SessionId};
use fillgate_vault::managers::Source;
use serde_json::json;
use tokio::sync::watch;

use crate::client::{Client, Request};
use crate::fill::{self, FillRequest};
use crate::hand_over::{self, MAX_REASON_CHARS};

const MAX_NAME_BYTES: usize = 512;

/// The sessions that have a command under way. A client gives up on a fill by detaching.
#[derive(Default)]
pub struct ActiveCommands(HashMap<SessionId, watch::Sender<bool>>);

impl ActiveCommands {
    /// Returns a flag that turns true if the client detaches from the request's session.
    pub fn watch(&mut self, request: &Request) -> watch::Receiver<bool> {
        self.0.retain(|_, cancelled| !cancelled.is_closed());
        self.0.entry(request.session.id.clone()).or_default().subscribe()
    }

    pub fn note_detach(&mut self, request: &Request) {
        let session = request.command.params().text("sessionId").unwrap_or_default();
        if let Some(cancelled) = self.0.remove(session.as_str()) {
            cancelled.send_replace(true);
        }
    }
}

pub async fn answer(client: Arc<Client>, request: Request, cancelled: watch::Receiver<bool>) {
    let params = request.command.params();
    let item = params.text("item").filter(|name| name.len() <= MAX_NAME_BYTES);
    if item.is_none() && params.raw("item").is_some_and(|raw| raw != "null") {
        return client.fail(
            &request,
            error_code::INVALID_PARAMS,
            "item must be a name or a handle",
        );
    }
    let fill_request = match request.command.method.as_str() {
        "Vault.fill" => FillRequest::Form { item },
        "Vault.enterCode" => FillRequest::Code { item },
        "Vault.saveLogin" => FillRequest::Form { item: None },
        "Vault.list" => return client.conclude(&request, client.caller.list_items().await),
        "Vault.commit" => {
            let username = params.text("username").filter(|name| is_username(name));
            if username.is_none() && params.raw("username").is_some_and(|raw| raw != "null") {
                let message = "username must be one line of text, and no placeholder";
                return client.fail(&request, error_code::INVALID_PARAMS, message);
            }
            return match client.caller.commit(request.session.tab.as_ref(), item, username).await {
                Ok(result) => client.reply(&request, &result.to_string()),
                Err(refusal) => {
                    client.fail(&request, error_code::SERVER_ERROR, &refusal.to_string())
                }
            };
        }
        "Vault.unlock" => {
            let Some(source) = params.text("source").as_deref().and_then(Source::from_name) else {
                return client.fail(
                    &request,
                    error_code::INVALID_PARAMS,
                    "source must be op or bw",
                );
            };
            let unlocked = fill::unlock(client.caller.clone(), source, None).await;
            return client.conclude(&request, unlocked.map(|()| json!({})));
        }
        "Vault.handOver" => return hand_over(&client, &request, cancelled).await,
        "Vault.lastRefusal" => {
            let last =
                client.services.reporter.last(&client.caller.id, request.session.tab.as_ref());
            return client.reply(&request, &last.to_string());
        }
        method => {
            let message = format!("'{method}' wasn't found");
            return client.fail(&request, error_code::METHOD_NOT_FOUND, &message);
        }
    };
    let Some(tab) = &request.session.tab else {
        return client.refuse(&request, &needs_page());
    };
    match fill::run(&client.caller, tab, fill_request, cancelled).await {
        Ok(filled) => client.reply(&request, &json!(filled).to_string()),
        Err(refusal) => client.fail(&request, error_code::SERVER_ERROR, &refusal.to_string()),
    }
}

fn is_username(text: &str) -> bool {
    (1..=MAX_NAME_BYTES).contains(&text.trim().len())
        && !text.contains(char::is_control)
        && !Placeholder::is_attempted_in(text)
}

async fn hand_over(client: &Client, request: &Request, mut cancelled: watch::Receiver<bool>) {
    let fits = |it: &String| !it.trim().is_empty() && it.chars().count() <= MAX_REASON_CHARS;
    let Some(reason) = request.command.params().text("reason").filter(fits) else {
        let message = format!(
            "reason must tell the person what to do, in at most {MAX_REASON_CHARS} characters"
        );
        return client.fail(request, error_code::INVALID_PARAMS, &message);
    };
    let Some(tab) = &request.session.tab else { return client.refuse(request, &needs_page()) };
    let outcome = tokio::select! {
        outcome = hand_over::request(&client.hand_overs, &client.caller, tab, &reason) => outcome,
        Ok(_) = cancelled.wait_for(|cancelled| *cancelled) => {
            Err(Code::Abandoned.because("the client stopped waiting for the person"))
        }
    };
    client.conclude(request, outcome);
}

fn needs_page() -> Refusal {
    Code::NoField.because("send this on a page's session")
}

impl Client {
    fn conclude(&self, request: &Request, outcome: Result<impl ToString, Refusal>) {
        match outcome {
            Ok(result) => self.reply(request, &result.to_string()),
            Err(refusal) => self.refuse(request, &refusal),
        }
    }
}
