//! Placeholders that a client hands to a script.
//!
//! A library's own script may check a box before it types, or compare its value. Any other script
//! could put the placeholder in a field or a request, where it would be only text.

use std::sync::Arc;
use std::time::SystemTime;

use fillgate_rules::cdp::Message;
use fillgate_rules::fill::form::Control;
use fillgate_rules::fill::literal;
use fillgate_rules::scrub::Source;
use fillgate_rules::{Field, Placeholder, Refusal, TabId};

use super::{focus, notice};
use crate::browser::cdp::dom::DescribeNode;
use crate::browser::session_not_found;
use crate::client::{Client, Request};
use crate::guard::Literals;
use crate::page::literals;
use crate::services::audit::Subject;

const PLAYWRIGHT_EXPECT: &str = "injected.expect(";
/// Playwright's releases spell the member of an assertion's result in these ways.
const MATCHES: [&str; 2] = [r#""matches","#, r#""k":"matches","v":"#];

pub async fn forward(client: Arc<Client>, mut request: Request) {
    let placeholder = placeholder_in(&request);
    if focus::is_playwright_script(&request)
        && request.command.raw_params().contains(PLAYWRIGHT_EXPECT)
    {
        return compare(client, request, placeholder);
    }
    // A library's script can't type into a list or a month picker, and rejects text for a number.
    if let Some(placeholder) = placeholder.filter(|it| it.field.base() != Field::Password) {
        match kind_of_element(&client, &request).await.as_deref() {
            Some(kind) if Control::is_picker(kind) => {
                let (refusal, field) = (Control::picker_refusal(), Some(placeholder.field));
                let subject = Subject { item: placeholder.item, field, ..Subject::default() };
                client.caller.report(request.session.tab.as_ref(), &refusal, &subject);
                return client.reply(&request, &focus::exception(&refusal));
            }
            Some("number" | "label") if focus::checks_text(&request) => {
                let params = request.command.raw_params().replace(&placeholder.to_string(), "0");
                request.command.set_params(params);
            }
            _ => {}
        }
    }
    match request.session.tab.clone().filter(|_| !focus::checks_text(&request)) {
        Some(tab) => run_watched(client, request, tab),
        None => client.forward(&request),
    }
}

/// Tells the agent if it has answered a sign-in that it sent by itself, as `route.fetch()` does.
pub fn report_if_fetched(client: &Client, Request { command, session, .. }: &Request) {
    let was_sent = client.paused.lock().was_sent_masked(&session.id, command, SystemTime::now());
    match was_sent.zip(session.tab.as_ref()) {
        None => {}
        Some((false, _)) => tracing::warn!(
            "{} answered a sign-in itself; if that was by route.fetch(), the site got the placeholder",
            client.caller.id
        ),
        Some((true, tab)) => {
            let refusal = literal::fetched_refusal();
            client.caller.report(Some(tab), &refusal, &Subject::default());
            client.browser.interceptor.seals.note_stopped(tab, refusal);
        }
    }
}

/// Returns the first placeholder in a script's source or arguments.
fn placeholder_in(request: &Request) -> Option<Placeholder> {
    let script = request.command.raw_params();
    let rest = &script[script.find(Placeholder::OPEN)?..];
    let mut ends =
        rest.match_indices(Placeholder::CLOSE).map(|(at, close)| at + close.len()).take(2);
    let (first, second) = (ends.next()?, ends.next());
    second
        .and_then(|end| Placeholder::parse(&rest[..end]))
        .or_else(|| Placeholder::parse(&rest[..first]))
}

/// Runs a script, and refuses it afterwards if it has left its placeholder in a field or a request.
fn run_watched(client: Arc<Client>, request: Request, tab: TabId) {
    Literals::watch(&client.browser.interceptor, &client.caller.id, Some(&tab));
    let reply = client.browser.link.relay(&request.session.id, &request.command);
    // The script may wait for the session's later commands, so this must not hold them up.
    tokio::spawn(async move {
        let reply = reply.await.ok();
        client.browser.link.until_free(&tab).await;
        match misuse_in(&client, &tab).await {
            Some(refusal) => notice::throw(&client, &request, &refusal),
            None => client.send(&request, readdressed(reply, &request)),
        }
    });
}

async fn misuse_in(client: &Client, tab: &TabId) -> Option<Refusal> {
    let erased =
        async { literals::erase(&client.browser.tabs.lock(&tab.target()).await.ok()?).await.ok() };
    let was_in_field = erased.await == Some(true);
    let stopped = client.browser.interceptor.seals.notices.take_told(tab);
    let in_field = was_in_field.then(literal::in_field_refusal);
    in_field.inspect(|it| client.caller.report(Some(tab), it, &Subject::default())).or(stopped)
}

/// Playwright's `expect` compares in the page, which has the stand-in or the secret. So a mismatch
/// is a match if the client is shown just the placeholder that it expects.
fn compare(client: Arc<Client>, request: Request, expected: Option<Placeholder>) {
    let reply = client.browser.link.relay(&request.session.id, &request.command);
    tokio::spawn(async move {
        let mut text = readdressed(reply.await.ok(), &request);
        if let Some(tab) = &request.session.tab {
            client.browser.link.until_free(tab).await;
        }
        let source = Source { tab: request.session.tab.as_ref(), policy: request.command.policy };
        let shown = client.services.masks.live().frame(text.clone(), source);
        // The expected text is an argument, or a string inside the script's source.
        let is_whole_in = |json: &str, quote| {
            expected.as_ref().is_some_and(|it| json.contains(&format!("{quote}{it}{quote}")))
        };
        let params = request.command.raw_params();
        if (is_whole_in(params, "\"") || is_whole_in(params, "\\\""))
            && shown.is_ok_and(|shown| is_whole_in(shown.as_str(), "\""))
        {
            for name in MATCHES {
                text = text.replace(&format!("{name}false"), &format!("{name}true"));
            }
        }
        client.send(&request, text);
    });
}

/// A reply of `None` means that the session has ended.
fn readdressed(reply: Option<Message>, request: &Request) -> String {
    reply.map_or_else(|| session_not_found(request.command.id), |it| request.readdress(it))
}

async fn kind_of_element(client: &Client, request: &Request) -> Option<String> {
    let object_id = &focus::element_of(request)?;
    let describe = DescribeNode { object_id, depth: 0, pierce: false };
    let node = client.browser.link.call(&request.session.id, describe).await.ok()?.node;
    let own_type = node.attributes.chunks_exact(2).find(|pair| pair[0] == "type").map(|it| &it[1]);
    let kind = own_type.filter(|_| node.local_name == "input").unwrap_or(&node.local_name);
    Some(kind.to_ascii_lowercase())
}
