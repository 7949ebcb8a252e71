//! A client's debugger settings, which are tracked so that fillgate can mute and restore them.

use fillgate_rules::SessionId;
use fillgate_rules::cdp::Command;
use fillgate_rules::cdp::methods::DebuggerSetting;
use futures_util::future::try_join;

use super::cdp::runtime::{SetBreakpointsActive, SetSkipAllPauses};
use super::link::CALL_TIMEOUT;
use super::{CallError, Link};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Debugger {
    breakpoints: bool,
    pauses: bool,
}

impl Debugger {
    pub const MUTED: Self = Self { breakpoints: false, pauses: false };

    /// Returns the state after a client's command. `None` means that the debugger is off.
    pub fn after(
        before: Option<Self>,
        setting: DebuggerSetting,
        command: &Command,
    ) -> Option<Self> {
        let flag = |name| command.params().get(name) == Some(true);
        match setting {
            DebuggerSetting::On => before.or(Some(Self { breakpoints: true, pauses: true })),
            DebuggerSetting::Off => None,
            DebuggerSetting::Breakpoints => Some(Self { breakpoints: flag("active"), ..before? }),
            DebuggerSetting::SkipPauses => Some(Self { pauses: !flag("skip"), ..before? }),
        }
    }

    /// Puts a session's debugger in this state. The calls are sent before this returns.
    pub fn apply(
        self,
        link: &Link,
        session: &SessionId,
    ) -> impl Future<Output = Result<(), CallError>> + use<> {
        let breakpoints =
            link.call_untimed(session, SetBreakpointsActive { active: self.breakpoints });
        let pauses = link.call_untimed(session, SetSkipAllPauses { skip: !self.pauses });
        async {
            tokio::time::timeout(CALL_TIMEOUT, try_join(breakpoints, pauses))
                .await
                .map_err(|_| CallError::Timeout)?
                .map(drop)
        }
    }
}
