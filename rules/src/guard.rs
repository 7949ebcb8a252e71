//! Commands that would take a client round the proxy, or take the browser from other clients.

use crate::cdp::Command;
use crate::{Code, Refusal};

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
