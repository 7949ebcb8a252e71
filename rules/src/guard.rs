//! Commands that would take a client round the proxy, or take the browser from other clients.

use crate::cdp::Command;
use crate::{Code, Refusal};

/// Starts the name of each of fillgate's own isolated worlds.
pub const WORLD_PREFIX: &str = "fillgate-world-";

pub struct Rule(&'static str, &'static str);

impl Rule {
    pub fn refusal(&self, what: &str) -> Refusal {
        let detail = format!("rule {}: {what} is refused: {}", self.0, self.1);
        Refusal { rule: Some(self.0), ..Code::Blocked.because(detail) }
    }
}

pub const OWN_WORLD: Rule = Rule("own_world", "that execution context is fillgate's own");

const BLOCKED: [(&str, &str); 4] = [
    ("Target.exposeDevToolsProtocol", "it gives a page an unscrubbed protocol channel"),
    ("Target.sendMessageToTarget", "wrapped commands can't be checked; attach with flatten: true"),
    ("Browser.crash", "other clients share this browser"),
    ("Browser.crashGpuProcess", "other clients share this browser"),
];

pub fn check(command: &Command) -> Result<(), Refusal> {
    match BLOCKED.iter().find(|(method, _)| *method == command.method) {
        Some((method, why)) => Err(Code::Blocked.because(format!("{method} is refused: {why}"))),
        None => Ok(()),
    }
}

/// The execution context that a command names by a number, which a client could guess.
pub fn context_named_by(command: &Command) -> Option<i32> {
    match command.method.as_str() {
        "Runtime.evaluate" => command.params().integer("contextId"),
        "DOM.resolveNode" => command.params().integer("executionContextId"),
        method if method.starts_with("Runtime.") => command.params().integer("executionContextId"),
        _ => None,
    }
}

/// Whether a command must wait while fillgate's own scripts run in its tab.
pub fn disturbs_visit(method: &str) -> bool {
    method.starts_with("Debugger.")
}
