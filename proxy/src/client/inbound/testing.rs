//! Requests and a clock for the tests of the state machines in this folder.

use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use fillgate_rules::cdp::Command;
use fillgate_rules::{SessionId, TabId, TargetId};
use serde_json::{Value, json};

use crate::browser::SessionInfo;
use crate::client::Request;

/// Returns the instant that is `milliseconds` after the start of the tests.
pub fn at(milliseconds: u64) -> Instant {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    *START + Duration::from_millis(milliseconds)
}

pub fn request_on(session: &str, id: i32, method: &str, params: Value) -> Request {
    let text = Command::encode(id, method, &params.to_string(), Some(session));
    let session = SessionInfo {
        id: SessionId::new(session),
        target: TargetId::new("tab"),
        tab: Some(TabId::new("tab")),
        context: None,
        is_root: false,
    };
    Request { command: Command::parse(&text).unwrap(), session: Arc::new(session), _share: None }
}

pub fn request(method: &str, params: Value) -> Request {
    request_on("session", 0, method, params)
}

pub fn key_down(text: &str) -> Request {
    request("Input.dispatchKeyEvent", json!({ "type": "keyDown", "key": text, "text": text }))
}

pub fn key_up(key: &str) -> Request {
    request("Input.dispatchKeyEvent", json!({ "type": "keyUp", "key": key }))
}

pub fn playwright_focus(object: &str) -> Request {
    let script = "(utilityScript, ...args) => utilityScript.evaluate(...args)";
    let inner = "([injected, node]) => injected.focusNode(node)";
    let arguments = json!([{ "objectId": "utility" }, { "value": inner }, { "objectId": object }]);
    request(
        "Runtime.callFunctionOn",
        json!({ "functionDeclaration": script, "arguments": arguments }),
    )
}

pub fn puppeteer_focus(object: &str) -> Request {
    let script =
        "box => { if (!box) throw new Error('Cannot focus non-HTMLElement'); box.focus() }";
    let arguments = json!([{ "objectId": object }]);
    request(
        "Runtime.callFunctionOn",
        json!({ "functionDeclaration": script, "arguments": arguments }),
    )
}

pub fn release_object(object: &str) -> Request {
    request("Runtime.releaseObject", json!({ "objectId": object }))
}
