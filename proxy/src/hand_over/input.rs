//! The person's mouse and keyboard, as the console sends them.

use std::time::Duration;

use fillgate_rules::{Origin, Secret, SessionId, TabId};
use serde::Deserialize;
use tokio::time::timeout;

use super::HandOver;
use crate::browser::cdp::Call;
use crate::browser::cdp::input::{InsertText, Key, Mouse};
use crate::browser::cdp::page::HandleDialog;

/// Each event waits for the one before, so that a key follows its click into a frame. A page that
/// opens a dialog acknowledges nothing.
const EVENT_TIMEOUT: Duration = Duration::from_secs(5);
/// Shorter text is sent as keys, so that a pasted code moves along a row of boxes.
const MAX_KEYED_CHARS: usize = 64;
const CONTROL_OR_META: u8 = 2 | 4;
const SHIFT: u8 = 8;

/// A place is given as a share of the frame's width and height. Modifiers are CDP's bits.
#[derive(Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Input {
    Mouse { action: Action, x: f64, y: f64, button: u8, buttons: u8, count: u8, modifiers: u8 },
    Wheel { x: f64, y: f64, across: f64, down: f64 },
    Key { is_down: bool, key: Secret, code: Secret, number: u16, modifiers: u8, types: bool },
    Text { text: Secret },
    Dialog { accept: bool, text: Option<Secret> },
}

#[derive(Clone, Copy, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Down,
    Up,
    Move,
}

impl HandOver {
    /// Sends input to a page for as long as that shows `origin`, which is what the person saw.
    /// Returns false if some text was not sent.
    pub async fn send(&self, tab: &TabId, origin: Option<&Origin>, inputs: Vec<Input>) -> bool {
        let mut is_whole = true;
        for input in inputs {
            let page = self.page(tab).filter(|page| page.origin.as_ref() == origin);
            match page.filter(|_| !self.closing.is_cancelled()) {
                Some(page) => {
                    self.note_activity();
                    let place = page.focus.or(page.origin);
                    self.send_one(tab, &page.session, place.as_ref(), &input).await;
                }
                None => is_whole &= !input.is_text(),
            }
        }
        is_whole
    }

    async fn send_one(&self, tab: &TabId, to: &SessionId, place: Option<&Origin>, input: &Input) {
        let size = self.view.borrow().frame.as_ref().map(|frame| (frame.width, frame.height));
        let at = |x: f64, y: f64| {
            let (width, height) = size?;
            let (x, y) = (x.clamp(0.0, 1.0) * width, y.clamp(0.0, 1.0) * height);
            let (modifiers, buttons, click_count, delta_x, delta_y) = Default::default();
            let (r#type, button) = ("mouseWheel", "none");
            Some(Mouse { r#type, x, y, modifiers, button, buttons, click_count, delta_x, delta_y })
        };
        match *input {
            Input::Mouse { action, x, y, button, buttons, count, modifiers } => {
                let Some(mouse) = at(x, y) else { return };
                let (r#type, button) = match action {
                    Action::Down => ("mousePressed", button_name(button)),
                    Action::Up => ("mouseReleased", button_name(button)),
                    Action::Move => ("mouseMoved", if buttons & 1 == 0 { "none" } else { "left" }),
                };
                if action == Action::Down {
                    self.typed.lock().end_run();
                }
                let mouse =
                    Mouse { r#type, button, buttons, click_count: count, modifiers, ..mouse };
                self.dispatch(to, mouse).await;
            }
            Input::Wheel { x, y, across, down } => {
                let Some(mouse) = at(x, y) else { return };
                self.dispatch(to, Mouse { delta_x: across, delta_y: down, ..mouse }).await;
            }
            Input::Key { is_down, ref key, ref code, number, modifiers, types } => {
                let key = key.expose();
                if is_down {
                    self.typed.lock().note_key(tab, place, key, types);
                }
                let text = if key == "Enter" { Some("\r") } else { types.then_some(key) };
                let text = text.filter(|_| is_down);
                let commands = command_for(key, modifiers).filter(|_| is_down).map(|it| [it]);
                let r#type = match (is_down, text) {
                    (false, _) => "keyUp",
                    (true, None) => "rawKeyDown",
                    (true, Some(_)) => "keyDown",
                };
                let (code, windows_virtual_key_code) = (code.expose(), number);
                let key =
                    Key { r#type, modifiers, key, code, windows_virtual_key_code, text, commands };
                self.dispatch(to, key).await;
            }
            Input::Text { ref text } => {
                self.typed.lock().note_key(tab, place, text.expose(), true);
                self.send_text(to, text.expose()).await;
            }
            Input::Dialog { accept, ref text } => {
                let prompt_text = text.as_ref().map(Secret::expose);
                let mut typed = self.typed.lock();
                typed.end_run();
                typed.note_key(tab, place, prompt_text.unwrap_or_default(), true);
                typed.end_run();
                self.link().notify(to, HandleDialog { accept, prompt_text });
            }
        }
    }

    async fn send_text(&self, to: &SessionId, text: &str) {
        if text.chars().count() > MAX_KEYED_CHARS || text.contains(char::is_control) {
            return self.dispatch(to, InsertText { text }).await;
        }
        for (at, character) in text.char_indices() {
            let key = &text[at..at + character.len_utf8()];
            let number = character.is_ascii_alphanumeric().then(|| character.to_ascii_uppercase());
            let windows_virtual_key_code = number.map_or(0, |it| it as u16);
            for (r#type, text) in [("keyDown", Some(key)), ("keyUp", None)] {
                let (modifiers, code, commands) = Default::default();
                let key =
                    Key { r#type, modifiers, key, code, windows_virtual_key_code, text, commands };
                self.dispatch(to, key).await;
            }
        }
    }

    async fn dispatch(&self, to: &SessionId, call: impl Call) {
        let has_dialog = |view: &super::View| view.pages.iter().any(|page| page.dialog.is_some());
        let mut views = self.view.subscribe();
        let stalled = async { views.wait_for(has_dialog).await.is_ok() };
        let done = self.link().call_untimed(to, call);
        let _ = timeout(EVENT_TIMEOUT, async {
            tokio::select! { _ = done => {}, _ = stalled => {} }
        })
        .await;
    }
}

impl Input {
    fn is_text(&self) -> bool {
        matches!(self, Self::Text { .. } | Self::Key { types: true, is_down: true, .. })
    }
}

/// Takes the number that the DOM gives to a button.
fn button_name(button: u8) -> &'static str {
    ["left", "middle", "right"].get(usize::from(button)).copied().unwrap_or("none")
}

fn command_for(key: &str, modifiers: u8) -> Option<&'static str> {
    match key {
        _ if modifiers & CONTROL_OR_META == 0 => None,
        "a" | "A" => Some("selectAll"),
        "z" | "Z" if modifiers & SHIFT != 0 => Some("redo"),
        "z" | "Z" => Some("undo"),
        _ => None,
    }
}
