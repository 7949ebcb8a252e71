//! What a client has told its debugger, so that fillgate can mute it and put it back.

use fillgate_rules::cdp::Command;
use serde_json::{Value, json};

#[derive(Clone, Copy)]
pub struct Debugger {
    breakpoints: bool,
    pauses: bool,
}

impl Debugger {
    pub const MUTED: Self = Self { breakpoints: false, pauses: false };

    /// `None` is a debugger that is off.
    pub fn after(before: Option<Self>, command: &Command) -> Option<Self> {
        let flag = |name| command.params().get(name) == Some(true);
        match command.method.as_str() {
            "Debugger.enable" => before.or(Some(Self { breakpoints: true, pauses: true })),
            "Debugger.disable" => None,
            "Debugger.setBreakpointsActive" => {
                Some(Self { breakpoints: flag("active"), ..before? })
            }
            "Debugger.setSkipAllPauses" => Some(Self { pauses: !flag("skip"), ..before? }),
            _ => before,
        }
    }

    pub fn commands(self) -> [(&'static str, Value); 2] {
        [
            ("Debugger.setBreakpointsActive", json!({ "active": self.breakpoints })),
            ("Debugger.setSkipAllPauses", json!({ "skip": !self.pauses })),
        ]
    }
}
