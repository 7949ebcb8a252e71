//! The keys that follow a refusal from a client that does not wait for answers, as chromedriver.
//!
//! They may arrive after the refusal has gone out. An Enter among them must not submit the form,
//! and the last of them must fail, since that is the one answer that such a client reads.

use std::time::{Duration, Instant};

use fillgate_rules::Refusal;
use fillgate_rules::cdp::Command;
use fillgate_rules::cdp::methods::{Input, TypingRole};
use fillgate_rules::fill::typing::Stroke;

const KEY_EVENT: TypingRole = TypingRole::Input(Input::Key);
const LONGEST: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct TrailingKeys(Option<Refused>);

struct Refused {
    refusal: Refusal,
    at: Instant,
    is_blind: bool,
}

impl TrailingKeys {
    /// `is_blind` if more keys had already come when `last` was refused.
    pub fn after(last: &Command, refusal: &Refusal, is_blind: bool) -> Self {
        let refused = || Refused { refusal: refusal.clone(), at: Instant::now(), is_blind };
        Self((last.policy.typing == KEY_EVENT).then(refused))
    }

    /// The refusal that a command inherits. A client that read the error has stopped with its key
    /// down, so one that lets the key up has not read it. Any other command ends the burst.
    pub fn refusal_for(&mut self, command: &Command) -> Option<Refusal> {
        if command.policy.typing.unblocks_page() {
            return None;
        }
        self.0 = self.0.take().filter(|refused| {
            command.policy.typing == KEY_EVENT
                && refused.at.elapsed() < LONGEST
                && (refused.is_blind || Stroke::of(command) == Stroke::Release)
        });
        let refused = self.0.as_mut()?;
        refused.is_blind = true;
        Some(refused.refusal.clone())
    }
}
