//! A client's answers to HTTP authentication, as `httpCredentials` and `authenticate()` send them.

use std::collections::VecDeque;
use std::sync::Arc;

use fillgate_rules::cdp::{RawObject, error_code};
use fillgate_rules::fill::Challenge;
use fillgate_rules::{Code, Field, Refusal, SessionId};
use serde_json::json;

use crate::client::{Client, Request};
use crate::fill;
use crate::services::audit::Subject;

/// A page may abandon a request, whose challenge is then never answered.
const MAX_CHALLENGES: usize = 1024;

/// The challenges that a client has been shown, by session and request id, newest first.
#[derive(Default)]
pub struct Challenges(VecDeque<(SessionId, String, Challenge)>);

impl Challenges {
    pub fn note(&mut self, session: &SessionId, event: &str) {
        let params = RawObject::parse(event).unwrap_or_default().object("params");
        let id = params.text("requestId").unwrap_or_default();
        self.0.truncate(MAX_CHALLENGES - 1);
        self.0.push_front((session.clone(), id, Challenge::of(&params)));
    }

    /// Returns the challenge that a command answers, and forgets it. A second answer could move
    /// the request on to a proxy's challenge while the first is being filled, so none is allowed.
    pub fn take(&mut self, Request { command, session, .. }: &Request) -> Option<Challenge> {
        let id = command.params().text("requestId")?;
        let index = self.0.iter().position(|it| it.0 == session.id && it.1 == id)?;
        self.0.remove(index).map(|(.., challenge)| challenge)
    }
}

/// Fills the answer's placeholders. After a refusal the challenge is cancelled, so that the page gets
/// the site's own 401.
pub async fn answer(client: Arc<Client>, mut request: Request, challenge: Challenge) {
    let (link, session) = (&client.browser.link, request.session.clone());
    let outcome = filled(&client, &request, challenge).await;
    let response = outcome.as_deref().unwrap_or(r#"{"response":"CancelAuth"}"#);
    request.command.set_param("authChallengeResponse", response);
    let Err(refusal) = outcome else { return client.forward(&request) };
    // Libraries ignore this command's error.
    if let Some(tab) = &session.tab {
        client.browser.interceptor.seals.notices.tell(tab, refusal.clone());
    }
    drop(link.relay(&session.id, &request.command));
    client.fail(&request, error_code::SERVER_ERROR, &refusal.to_string());
}

async fn filled(
    client: &Client,
    request: &Request,
    challenge: Challenge,
) -> Result<String, Refusal> {
    let session = &request.session;
    let Some(place) = session.tab.as_ref().zip(session.context.as_ref()) else {
        let refusal = Code::NoField.because("answer the challenge on a page's session");
        client.caller.report(session.tab.as_ref(), &refusal, &Subject::default());
        return Err(refusal);
    };
    let given = |field: Field| {
        let response = request.command.params().object("authChallengeResponse");
        let text = response.text(field.name()).unwrap_or_default();
        fill::credential(&client.caller, place, &challenge, field, text)
    };
    // The password comes last, so that nothing is awaited between its checks and its sending.
    let username = given(Field::Username).await?;
    let password = given(Field::Password).await?;
    let (username, password) = (username.expose(), password.expose());
    client.browser.interceptor.seals.raw.note_user(username);
    Ok(json!({ "response": "ProvideCredentials", "username": username, "password": password })
        .to_string())
}
