//! The method table's column for a tab that a person has taken. It is read only then, so it costs
//! other messages nothing.
//!
//! Clients still learn how the tab's frames come and go, as it happens, since their libraries lose
//! track of a page if they hear that late. They learn nothing of what is in those frames. A method
//! that is not named here waits if it is a command, and is dropped if it is an event.

use serde_json::Value;

use super::methods::{Handling, Recording, TypingRole};
use super::{Command, without_lone_surrogates};
use crate::model::Origin;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CommandRule {
    /// The command sets up a new frame, or answers what the client was asked before.
    Pass,
    Wait,
    /// Input was meant for the page as it was, so it is never carried out later.
    Refuse,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventRule {
    Drop,
    Pass,
    /// The event passes with its URLs cut to their origins, as do the next three.
    Cut,
    /// The frame's whole URL follows afterwards.
    Navigated,
    /// The target's whole description follows afterwards.
    TargetCreated,
    /// The target is also resumed, and a page is announced only afterwards.
    Attached,
    Detached,
    TargetDestroyed,
    /// The last such event of each target or frame is delivered afterwards.
    TargetChanged,
    Moved,
    /// The client is told afterwards that it must read the document again.
    DomChanged,
    /// The event is dropped, and its request stays unknown to clients for good.
    Request,
    Response,
    /// The page waits for an answer, which fillgate gives in the client's place.
    RequestPaused,
    Challenge,
    DebuggerPaused,
    ScreencastFrame,
}

/// Returns what becomes of a command for a taken tab.
pub fn command_rule(command: &Command) -> CommandRule {
    let passes = match command.policy.handling {
        Handling::Vault | Handling::AnswerPaused(_) | Handling::AnswerChallenge => true,
        Handling::AddScript => adds_no_code(command),
        _ => matches!(
            command.method.as_str(),
            "Emulation.setUserAgentOverride"
                | "Fetch.disable"
                | "Fetch.enable"
                | "Log.enable"
                | "Network.enable"
                | "Network.setCacheDisabled"
                | "Network.setUserAgentOverride"
                | "Page.createIsolatedWorld"
                | "Page.enable"
                | "Page.getFrameTree"
                | "Page.setLifecycleEventsEnabled"
                | "Runtime.enable"
                | "Runtime.runIfWaitingForDebugger"
                | "Target.detachFromTarget"
                | "Target.setAutoAttach"
        ),
    };
    match command.policy.typing {
        _ if passes => CommandRule::Pass,
        TypingRole::Input(_) => CommandRule::Refuse,
        _ => CommandRule::Wait,
    }
}

/// Returns what becomes of an event about a taken tab.
pub fn event_rule(method: &str) -> EventRule {
    match method {
        "Inspector.detached"
        | "Inspector.targetCrashed"
        | "Network.loadingFailed"
        | "Network.loadingFinished"
        | "Page.domContentEventFired"
        | "Page.frameDetached"
        | "Page.frameStartedLoading"
        | "Page.frameStoppedLoading"
        | "Page.frameSubtreeWillBeDetached"
        | "Page.lifecycleEvent"
        | "Page.loadEventFired"
        | "Runtime.executionContextDestroyed"
        | "Runtime.executionContextsCleared"
        // A trace is ended when the tab is taken.
        | "Tracing.dataCollected"
        | "Tracing.tracingComplete" => EventRule::Pass,
        "Browser.downloadWillBegin" | "Page.frameAttached" | "Runtime.executionContextCreated" => {
            EventRule::Cut
        }
        "Page.frameNavigated" => EventRule::Navigated,
        "Page.navigatedWithinDocument" => EventRule::Moved,
        "Target.attachedToTarget" => EventRule::Attached,
        "Target.detachedFromTarget" => EventRule::Detached,
        "Target.targetCreated" => EventRule::TargetCreated,
        "Target.targetDestroyed" => EventRule::TargetDestroyed,
        "Target.targetInfoChanged" => EventRule::TargetChanged,
        "Network.requestWillBeSent" => EventRule::Request,
        "Network.responseReceived" => EventRule::Response,
        "Fetch.requestPaused" => EventRule::RequestPaused,
        "Fetch.authRequired" => EventRule::Challenge,
        "Debugger.paused" => EventRule::DebuggerPaused,
        "Page.screencastFrame" => EventRule::ScreencastFrame,
        _ if method.starts_with("DOM.") => EventRule::DomChanged,
        _ => EventRule::Drop,
    }
}

impl Recording {
    /// Returns the command that ends the recording, which is sent when a tab is taken.
    pub fn stop_method(self) -> &'static str {
        match self {
            Self::Trace => "Tracing.end",
            Self::Video => "Page.stopScreenRecording",
        }
    }
}

/// Returns whether a script for new documents is empty or one comment. Libraries add such a script
/// to get an isolated world in each frame.
pub fn adds_no_code(command: &Command) -> bool {
    command.method == "Page.addScriptToEvaluateOnNewDocument"
        && command.params().text("source").is_some_and(|it| {
            it.is_empty() || it.starts_with("//") && it.is_ascii() && !it.contains(['\n', '\r'])
        })
}

/// Returns as much of a taken tab's URL as a client may know.
pub fn cut_url(url: &str) -> String {
    match Origin::of_url(url) {
        Some(origin) => format!("{origin}/"),
        None if ["", ":", "about:srcdoc"].contains(&url) => url.to_owned(),
        None => "about:blank".to_owned(),
    }
}

/// Returns JSON text with no titles and stack traces, and with each URL cut to its origin.
pub fn cut(json: &str) -> Option<String> {
    let mut value = serde_json::from_str(&without_lone_surrogates(json)).ok()?;
    cut_value(&mut value);
    Some(value.to_string())
}

fn cut_value(value: &mut Value) {
    match value {
        Value::Array(values) => values.iter_mut().for_each(cut_value),
        Value::Object(members) => {
            members.retain(|name, _| !matches!(name.as_str(), "stack" | "urlFragment"));
            for (name, member) in members {
                match (name.as_str(), &mut *member) {
                    ("url" | "unreachableUrl", Value::String(url)) => *url = cut_url(url),
                    ("title", Value::String(title)) => title.clear(),
                    _ => cut_value(member),
                }
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn rule(method: &str, params: Value) -> CommandRule {
        command_rule(
            &Command::parse(&Command::encode(1, method, &params.to_string(), None)).unwrap(),
        )
    }

    #[test]
    fn only_a_command_that_reads_nothing_and_runs_nothing_passes() {
        for method in ["Runtime.evaluate", "Page.captureScreenshot", "DOM.enable", "Future.method"]
        {
            assert_eq!(rule(method, json!({})), CommandRule::Wait, "{method}");
        }
        assert_eq!(rule("Fetch.getResponseBody", json!({})), CommandRule::Wait);
        assert_eq!(rule("Input.future", json!({})), CommandRule::Refuse);
        assert_eq!(rule("Fetch.continueRequest", json!({})), CommandRule::Pass);
        for (source, expected) in [
            ("", CommandRule::Pass),
            ("//# sourceURL=pptr:internal", CommandRule::Pass),
            ("//\nspy()", CommandRule::Wait),
            ("//\u{2028}spy()", CommandRule::Wait),
        ] {
            let method = "Page.addScriptToEvaluateOnNewDocument";
            assert_eq!(rule(method, json!({ "source": source })), expected, "{source}");
        }
        let disguised = json!({ "source": "", "scriptSource": "spy()" });
        assert_eq!(rule("Page.addScriptToEvaluateOnLoad", disguised), CommandRule::Wait);
    }

    #[test]
    fn an_unknown_event_is_dropped() {
        for method in ["Runtime.consoleAPICalled", "Runtime.bindingCalled", "Future.event"] {
            assert_eq!(event_rule(method), EventRule::Drop, "{method}");
        }
    }

    #[test]
    fn only_origins_are_left_at_any_depth() {
        let whole = json!({ "frames": [
            { "url": "https://u:p@shop.example/a?q=b", "urlFragment": "#c", "title": "d", "id": "1" },
            { "url": "data:text/html,e", "stack": { "url": "f" } },
        ] });
        let left: Value = serde_json::from_str(&cut(&whole.to_string()).unwrap()).unwrap();
        let first = json!({ "url": "https://shop.example/", "title": "", "id": "1" });
        assert_eq!(left, json!({ "frames": [first, { "url": "about:blank" }] }));
    }
}
