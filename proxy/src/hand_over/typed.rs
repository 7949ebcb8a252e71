//! What the person has typed, and the masks for it.
//!
//! A script in each page reports each box's text. A page could hide its events from that script, so
//! the keys that came from the console are kept too, and masked if no report had them.

use std::collections::HashMap;

use fillgate_rules::{Field, Origin, Secret, SessionId, TabId};
use fillgate_vault::Releases;
use serde::Deserialize;
use tokio::task::JoinSet;
use zeroize::Zeroizing;

use super::{Ending, HandOver};

/// A mask on shorter text would change much that the person never typed.
const MIN_CHARS: usize = 3;
const MAX_TEXTS: usize = 1000;
const CARD_DIGITS: std::ops::RangeInclusive<usize> = 13..=19;

/// A session, and an execution context in it.
type World = (SessionId, i32);

#[derive(Default)]
pub struct Typed {
    /// The person may still be typing these.
    open: HashMap<World, Text>,
    /// These are masked. The oldest comes first.
    pub done: Vec<Text>,
    runs: Vec<Run>,
    is_run_open: bool,
    /// Each task stores the masks of one text, and returns whether it could.
    saving: JoinSet<bool>,
}

pub struct Text {
    pub tab: TabId,
    pub page: Option<Origin>,
    pub frame: Option<Origin>,
    pub edit: Edit,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Edit {
    pub text: Secret,
    pub kind: Kind,
    /// A password's form holds this name.
    pub username: Option<String>,
    /// The box is marked as one for a username.
    pub is_name: bool,
    is_done: bool,
}

#[derive(Clone, Copy, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Password,
    Code,
    Text,
}

/// With no edit, the report says that the focus has moved into the document.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Report {
    origin: Option<String>,
    typed: Option<Edit>,
    #[serde(default)]
    is_press: bool,
}

/// Keys that were typed one after another.
struct Run {
    tab: TabId,
    place: Option<Origin>,
    text: Zeroizing<String>,
}

impl Typed {
    pub fn note_key(&mut self, tab: &TabId, place: Option<&Origin>, key: &str, types: bool) {
        let run = self.runs.last_mut().filter(|run| self.is_run_open && run.tab == *tab);
        match (run, key) {
            (Some(run), _) if types => run.text.push_str(key),
            (None, _) if types => {
                let (tab, place, text) = (tab.clone(), place.cloned(), key.to_owned().into());
                self.runs.push(Run { tab, place, text });
                self.is_run_open = true;
            }
            (Some(run), "Backspace") => drop(run.text.pop()),
            (_, "Shift" | "AltGraph" | "Alt" | "CapsLock" | "Dead") => {}
            _ => self.end_run(),
        }
    }

    pub fn end_run(&mut self) {
        self.is_run_open = false;
        self.runs.pop_if(|run| run.text.chars().count() < MIN_CHARS);
    }
}

impl HandOver {
    pub(super) fn take_report(&self, tab: &TabId, world: World, report: &str) {
        let Ok(Report { origin, typed, is_press }) = serde_json::from_str(report) else { return };
        // A page can move the focus by itself, and would keep its tab taken for ever.
        if is_press || typed.is_some() {
            self.note_activity();
        }
        let (frame, page) = (origin.as_deref().and_then(Origin::of_url), self.page(tab));
        let (focus, page) = page.map(|page| (page.focus, page.origin)).unwrap_or_default();
        let other = frame.clone().filter(|_| frame != page);
        // The last report of a box that was left can come after that of the frame that was entered.
        if typed.is_none() && other != focus {
            self.change_page(tab, |page| page.focus = other);
        }
        let Some(edit) = typed else { return };
        let text = Text { tab: tab.clone(), page, frame, edit };
        self.typed.lock().open.remove(&world);
        match text.edit.is_done {
            true => self.mask(text),
            false => drop(self.typed.lock().open.insert(world, text)),
        }
    }

    /// Masks what was being typed in a world that has gone, or with `None` in any of a session.
    pub(super) fn finish_edits(&self, session: &SessionId, world: Option<i32>) {
        let is_gone =
            |(by, id): &World, _: &mut Text| by == session && world.is_none_or(|it| it == *id);
        let gone: Vec<_> = self.typed.lock().open.extract_if(is_gone).collect();
        gone.into_iter().for_each(|(_, text)| self.mask(text));
    }

    pub(super) fn mask_the_rest(&self) {
        let runs = std::mem::take(&mut self.typed.lock().runs);
        for Run { tab, place, text } in runs {
            if !self.typed.lock().done.iter().any(|known| known.edit.text.expose().contains(&*text))
            {
                let text = Secret::new(text.as_str());
                let edit =
                    Edit { text, kind: Kind::Text, username: None, is_name: false, is_done: true };
                self.mask(Text { tab, page: place.clone(), frame: place, edit });
            }
        }
    }

    fn mask(&self, text: Text) {
        let Text { tab, page, frame, edit } = &text;
        let whole = edit.text.expose();
        let shortest = if edit.kind == Kind::Password { 1 } else { MIN_CHARS };
        let origins: Vec<_> = page.iter().chain(frame).cloned().collect();
        let mut all = Releases::default();
        // A page may show a line alone, and a form sends other line ends.
        let lines =
            whole.lines().map(|line| if edit.kind == Kind::Text { line.trim() } else { line });
        for line in lines.filter(|line| line.chars().count() >= shortest).take(MAX_TEXTS) {
            let digits = Secret::new(line.replace([' ', '-'], ""));
            let is_card = CARD_DIGITS.contains(&digits.expose().len())
                && digits.expose().bytes().all(|byte| byte.is_ascii_digit());
            let (value, field) = match edit.kind {
                Kind::Password => (Secret::new(line), Field::Password),
                Kind::Code => (Secret::new(line), Field::Otp),
                Kind::Text if is_card => (digits, Field::Number),
                Kind::Text => (Secret::new(line), typed_field()),
            };
            all.merge(Releases::typed(&value, field, &origins, tab, &self.context));
        }
        if !all.has_received_secret(None) {
            return;
        }
        let (secrets, end) = (self.host.vaults.local.clone(), self.ender());
        secrets.mask(all.clone());
        let mut typed = self.typed.lock();
        typed.saving.spawn(async move {
            secrets.record(all).await.inspect_err(|_| end(Ending::Unmaskable)).is_ok()
        });
        typed.done.push(text);
        if typed.done.len() >= MAX_TEXTS {
            self.end(Ending::Lapsed);
        }
    }

    /// Waits until a restart would still mask all that was typed, and returns false if it would not.
    pub(super) async fn masks_saved(&self) -> bool {
        let mut saving = std::mem::take(&mut self.typed.lock().saving);
        while let Some(is_saved) = saving.join_next().await {
            if !is_saved.unwrap_or(false) {
                return false;
            }
        }
        true
    }
}

/// Other text reads as `{{vault:typed}}`.
fn typed_field() -> Field {
    Field::from_name("typed").unwrap_or(Field::Value)
}
