//! What a client has told its debugger, so that fillgate can mute it and put it back.

use fillgate_rules::SessionId;
use fillgate_rules::cdp::Command;
use futures_util::future::try_join;

use super::cdp::runtime::{SetBreakpointsActive, SetSkipAllPauses};
use super::link::CALL_TIMEOUT;
use super::{CallError, Link};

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
