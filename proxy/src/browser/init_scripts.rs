//! The scripts that a client has added for new documents. Chrome can't suspend them, so for a
//! person's fresh load they are removed, and later added again under new identifiers.

use fillgate_rules::cdp::{Command, Message, RawObject};
use serde_json::Value;

/// The limit is for one session.
pub const MAX_SCRIPT_BYTES: usize = 64 << 20;

#[derive(Default)]
pub(super) struct InitScripts(Vec<Script>);

struct Script {
    /// The id of the client's command pairs the script with a reply.
    command: i32,
    method: String,
    params: String,
    /// The client knows the script by this identifier.
    first: Option<String>,
    state: State,
}

#[derive(PartialEq, Eq)]
enum State {
    Adding,
    Added(String),
    Suspended,
}

impl InitScripts {
    pub fn bytes(&self) -> usize {
        self.0.iter().map(|script| script.params.len()).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn add(&mut self, command: &Command) {
        let (method, params) = (command.method.clone(), command.raw_params().to_owned());
        self.0.push(Script {
            command: command.id,
            method,
            params,
            first: None,
            state: State::Adding,
        });
    }

    pub fn note_reply(&mut self, command: i32, reply: &Message) {
        let is_it = |it: &Script| it.command == command && it.state == State::Adding;
        let Some(index) = self.0.iter().position(is_it) else { return };
        match reply.members().object("result").text("identifier") {
            Some(identifier) => {
                self.0[index].first.get_or_insert_with(|| identifier.clone());
                self.0[index].state = State::Added(identifier);
            }
            None => drop(self.0.remove(index)),
        }
    }

    /// Forgets the script that a command removes, and returns the parameters that name it now.
    pub fn remove(&mut self, command: &Command) -> Option<String> {
        let params = command.params();
        let named = params.text("identifier")?;
        let index = self.0.iter().position(|script| script.first.as_ref() == Some(&named))?;
        let State::Added(now) = self.0.remove(index).state else { return None };
        Some(params.with("identifier", &Value::from(now).to_string()))
    }

    /// Returns the identifiers to remove.
    pub fn suspend(&mut self) -> Vec<String> {
        let added = self.0.iter_mut().filter(|script| script.state != State::Adding);
        let identifiers = added.filter_map(|script| {
            match std::mem::replace(&mut script.state, State::Suspended) {
                State::Added(identifier) => Some(identifier),
                _ => None,
            }
        });
        identifiers.collect()
    }

    /// Returns the command id, method and parameters of each script to add again. They run at once,
    /// since the client expects to find their work in the page.
    pub fn resume(&mut self) -> Vec<(i32, String, String)> {
        let suspended = self.0.iter_mut().filter(|script| script.state == State::Suspended);
        let commands = suspended.filter_map(|script| {
            script.state = State::Adding;
            let params = RawObject::parse(&script.params)?.with("runImmediately", "true");
            Some((script.command, script.method.clone(), params))
        });
        commands.collect()
    }
}
