//! The keys that follow a refusal, from a client such as chromedriver that does not wait for
//! replies.
//!
//! They may arrive after the refusal has gone out. An Enter among them must not submit the form,
//! and the last of them must fail, since that is the one answer that such a client reads.

use std::time::{Duration, Instant};

use fillgate_rules::Refusal;
use fillgate_rules::cdp::Command;
use fillgate_rules::cdp::methods::{Input, TypingRole};
use fillgate_rules::fill::typing::Stroke;

const KEY_EVENT: TypingRole = TypingRole::Input(Input::Key);
const MAX_DURATION: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct TrailingKeys(Option<Refused>);

struct Refused {
    refusal: Refusal,
    at: Instant,
    is_pipelined: bool,
}

impl TrailingKeys {
    /// A client is pipelined if more keys had already come when `last` was refused.
    pub fn after(last: &Command, refusal: &Refusal, is_pipelined: bool, now: Instant) -> Self {
        let refused = || Refused { refusal: refusal.clone(), at: now, is_pipelined };
        Self((last.policy.typing == KEY_EVENT).then(refused))
    }

    /// Returns the refusal that a command inherits. A client that has read the error stops with its
    /// key down, so one that sends the key-up has not read it. Any other command ends the run of
    /// keys.
    pub fn refusal_for(&mut self, command: &Command, now: Instant) -> Option<Refusal> {
        if command.policy.typing.unblocks_page() {
            return None;
        }
        self.0 = self.0.take().filter(|refused| {
            command.policy.typing == KEY_EVENT
                && now - refused.at < MAX_DURATION
                && (refused.is_pipelined || Stroke::of(command) == Stroke::Release)
        });
        let refused = self.0.as_mut()?;
        refused.is_pipelined = true;
        Some(refused.refusal.clone())
    }
}

#[cfg(test)]
mod tests {
    use fillgate_rules::Code;
    use serde_json::json;

    use super::*;
    use crate::client::inbound::testing::{at, key_down, key_up, request};

    #[test]
    fn only_keys_that_were_sent_without_reading_the_refusal_inherit_it() {
        let (down, up) = (&key_down("Enter"), &key_up("}"));
        let [text, dialog, script] =
            &["Input.insertText", "Page.handleJavaScriptDialog", "Runtime.evaluate"]
                .map(|method| request(method, json!({})));
        // Each step is a time, a command, and whether it fails.
        let cases = [
            (down, true, vec![(0, down, true), (1999, up, true), (2000, down, false)]),
            (down, false, vec![(0, up, true), (1, down, true)]),
            (down, false, vec![(0, down, false), (1, up, false)]),
            (down, true, vec![(0, dialog, false), (1, down, true)]),
            (down, true, vec![(0, script, false), (1, down, false)]),
            (text, true, vec![(0, up, false)]),
        ];
        let refusal = Code::Declined.because("a test says so");
        for (case, (last, is_pipelined, steps)) in cases.into_iter().enumerate() {
            let mut keys = TrailingKeys::after(&last.command, &refusal, is_pipelined, at(0));
            for (time, request, fails) in steps {
                let inherited = keys.refusal_for(&request.command, at(time));
                assert_eq!(inherited, fails.then(|| refusal.clone()), "case {case} at {time}");
            }
        }
    }
}
