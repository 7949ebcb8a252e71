//! Implements `restrict_evaluate` as a search for names, which a script can evade by building them.

use serde_json::Value;

use crate::cdp::methods::Script;
use crate::cdp::{Command, without_lone_surrogates};

const RESTRICTED: [&str; 15] = [
    "document.cookie",
    "['cookie']",
    "[\"cookie\"]",
    "cookieStore",
    "localStorage",
    "sessionStorage",
    "indexedDB",
    "caches.",
    "navigator.clipboard",
    "fetch(",
    "XMLHttpRequest",
    "WebSocket",
    "EventSource",
    "sendBeacon",
    "RTCPeerConnection",
];

pub(super) fn restricted_name_in(command: &Command) -> Option<&'static str> {
    let has_script = match command.policy.script {
        Script::None | Script::InMarkup => false,
        Script::InParams => true,
        Script::InUrl => super::has_script_url(command),
    };
    if !has_script {
        return None;
    }
    // Playwright passes the agent's code as an argument, so each string counts.
    match serde_json::from_str(&without_lone_surrogates(command.raw_params())) {
        Ok(params) => name_in_strings(&params),
        Err(_) => name_in(command.raw_params()),
    }
}

fn name_in_strings(value: &Value) -> Option<&'static str> {
    match value {
        Value::String(text) => name_in(text),
        Value::Array(all) => all.iter().find_map(name_in_strings),
        Value::Object(all) => all.values().find_map(name_in_strings),
        _ => None,
    }
}

fn name_in(text: &str) -> Option<&'static str> {
    RESTRICTED.into_iter().find(|name| {
        let mut places = text.match_indices(name);
        places.any(|(at, _)| name.starts_with('[') || !text[..at].ends_with(char::is_alphanumeric))
    })
}
