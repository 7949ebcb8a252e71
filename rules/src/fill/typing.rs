//! Spots a placeholder in what a client types, at once or key by key.
//!
//! From a `{` on, events are held for as long as the text could become a placeholder. If it does
//! not, they are replayed in order. Held events may also be released early, when the client goes
//! idle or looks at the page; the match goes on, and counts the characters that the page was shown.

use std::mem;

use crate::cdp::Command;
use crate::cdp::methods::{Input, TypingRole};
use crate::model::{Code, Placeholder, Refusal};

/// Above this length, text that began like a placeholder is ordinary typing.
const MAX_PLACEHOLDER_BYTES: usize = 512;
const MAX_HELD_EVENTS: usize = 4096;

const SHIFT: i32 = 8;

/// What an `Input.*` command does to the text being typed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stroke {
    Text(String),
    /// A printing key goes down, and its character follows in an event of its own.
    Press {
        is_brace: bool,
    },
    Release,
    Shift,
    /// The command can move the focus or the caret, as the mouse, Tab or a shortcut can.
    Other,
}

impl Stroke {
    pub fn of(command: &Command) -> Self {
        match command.policy.typing {
            TypingRole::Input(Input::Key) => Self::of_key(command),
            TypingRole::Input(Input::Text) => {
                Self::Text(command.params().text("text").unwrap_or_default())
            }
            _ => Self::Other,
        }
    }

    fn of_key(command: &Command) -> Self {
        let params = command.params();
        let text = params.text("text").unwrap_or_default();
        let key = params.text("key").unwrap_or_default();
        let modifiers = params.integer("modifiers").unwrap_or(0);
        let prints = key.chars().count() == 1 || text.contains(|c: char| !c.is_control());
        match params.text("type").as_deref() {
            _ if key == "Shift" || params.integer("windowsVirtualKeyCode") == Some(16) => {
                Self::Shift
            }
            Some("keyUp") => Self::Release,
            Some("keyDown" | "char") if !text.is_empty() => Self::Text(text),
            Some("keyDown" | "rawKeyDown") if prints && modifiers & !SHIFT == 0 => {
                let is_shifted_bracket = key == "[" && modifiers == SHIFT;
                Self::Press { is_brace: key == "{" || text == "{" || is_shifted_bracket }
            }
            _ => Self::Other,
        }
    }
}

impl TypingRole {
    /// Returns whether a page may be stalled until it gets the command, which then must never wait
    /// for held keys.
    pub fn unblocks_page(self) -> bool {
        match self {
            Self::UnblocksPage | Self::AnswersPage => true,
            Self::None | Self::Input(_) | Self::ObservesPage => false,
        }
    }
}

/// What to do for one event: first send `replay` to the page, then take the `action`.
#[derive(Debug, PartialEq, Eq)]
pub struct Step<E> {
    pub replay: Vec<E>,
    pub action: Action,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Action {
    Forward,
    /// The event is held back, and the caller acknowledges it.
    Hold,
    /// The event completes an intent to fill, and is answered with the outcome.
    Fill(Intent),
}

#[derive(Debug, PartialEq, Eq)]
pub struct Intent {
    pub placeholder: Result<Placeholder, Refusal>,
    /// This many characters reached the page early, and a refusal must erase them.
    pub shown: usize,
}

pub struct Typing<E> {
    matched: String,
    shown: usize,
    held: Vec<(Stroke, E)>,
}

impl<E> Default for Typing<E> {
    fn default() -> Self {
        Self { matched: String::new(), shown: 0, held: Vec::new() }
    }
}

impl<E: Clone> Typing<E> {
    pub fn feed(&mut self, stroke: Stroke, event: &E) -> Step<E> {
        let holds = match &stroke {
            _ if self.held.len() >= MAX_HELD_EVENTS => return self.give_up(),
            Stroke::Other => return self.give_up(),
            Stroke::Text(text) if Placeholder::is_attempted_in(text) => {
                return Step { replay: self.reset(), action: fill(text, 0) };
            }
            Stroke::Text(text) => {
                let typed = format!("{}{text}", self.matched);
                if typed.starts_with(Placeholder::OPEN) && Placeholder::is_attempted_in(&typed) {
                    return self.complete(&typed);
                }
                if !could_become_placeholder(&typed) {
                    return self.restart(&typed, text);
                }
                self.matched = typed;
                true
            }
            Stroke::Press { is_brace } => {
                *is_brace || self.is_holding() || !self.matched.is_empty()
            }
            Stroke::Release | Stroke::Shift => self.is_holding(),
        };
        if holds {
            self.held.push((stroke, event.clone()));
        }
        Step { replay: Vec::new(), action: if holds { Action::Hold } else { Action::Forward } }
    }

    pub fn is_holding(&self) -> bool {
        !self.held.is_empty()
    }

    /// Returns the held events for replay, and keeps matching.
    pub fn release(&mut self) -> Vec<E> {
        self.shown = self.matched.chars().count();
        self.held.drain(..).map(|(_, event)| event).collect()
    }

    /// Returns the held events for replay, and forgets the text, as when the client turns to
    /// another field.
    pub fn reset(&mut self) -> Vec<E> {
        self.matched.clear();
        self.release()
    }

    fn give_up(&mut self) -> Step<E> {
        Step { replay: self.reset(), action: Action::Forward }
    }

    /// Only the Shift events are replayed, so that each press that the page saw has its release.
    fn complete(&mut self, typed: &str) -> Step<E> {
        let Self { held, shown, .. } = mem::take(self);
        let shifts = held.into_iter().filter(|(stroke, _)| *stroke == Stroke::Shift);
        Step { replay: shifts.map(|(_, event)| event).collect(), action: fill(typed, shown) }
    }

    /// After a mismatch a placeholder may still have begun, as in `{{{vault:`.
    fn restart(&mut self, typed: &str, text: &str) -> Step<E> {
        let braces = if typed.ends_with("{{") { "{{" } else { "{" };
        self.matched = if text == "{" { braces.to_owned() } else { String::new() };
        Step { replay: self.release(), action: Action::Forward }
    }
}

fn could_become_placeholder(typed: &str) -> bool {
    match typed.strip_prefix(Placeholder::OPEN) {
        Some(inner) => typed.len() <= MAX_PLACEHOLDER_BYTES && !inner.contains(char::is_control),
        None => !typed.is_empty() && Placeholder::OPEN.starts_with(typed),
    }
}

fn fill(typed: &str, shown: usize) -> Action {
    let placeholder = Placeholder::parse(typed).filter(|_| typed.len() <= MAX_PLACEHOLDER_BYTES);
    let placeholder = placeholder.ok_or_else(|| {
        Code::BadPlaceholder.because(
            "enter {{vault:ITEM.FIELD}} on its own, with a FIELD such as username or password",
        )
    });
    Action::Fill(Intent { placeholder, shown })
}
