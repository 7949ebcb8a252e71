mod common;

use fillgate_rules::cdp::Command;
use fillgate_rules::fill::typing::{Action, Intent, Stroke, Typing};
use fillgate_rules::{Code, Field, Placeholder};
use proptest::prelude::*;

const PLACEHOLDER: &str = "{{vault:github.password}}";

/// A client's keyboard, and what the page gets from it.
#[derive(Default)]
struct Keyboard {
    typing: Typing<Stroke>,
    sent: Vec<Stroke>,
    page: Vec<Stroke>,
    intents: Vec<Intent>,
}

impl Keyboard {
    fn send(&mut self, stroke: Stroke) {
        self.sent.push(stroke.clone());
        let step = self.typing.feed(stroke.clone(), &stroke);
        self.page.extend(step.replay);
        match step.action {
            Action::Forward => self.page.push(stroke),
            Action::Hold => {}
            Action::Fill(intent) => self.intents.push(intent),
        }
    }

    /// Types as chromedriver does, which sends the most events for a character.
    fn type_keys(&mut self, text: &str) {
        for key in text.chars() {
            let shift = "{}:".contains(key).then_some(Stroke::Shift);
            let press = Stroke::Press { is_brace: key == '{' };
            let keys = [press, Stroke::Text(key.into()), Stroke::Release];
            shift.clone().into_iter().chain(keys).chain(shift).for_each(|stroke| self.send(stroke));
        }
    }

    fn idle(&mut self) {
        self.page.extend(self.typing.release());
    }

    fn page_text(&self) -> String {
        let texts = self.page.iter().filter_map(|stroke| match stroke {
            Stroke::Text(text) => Some(text.as_str()),
            _ => None,
        });
        texts.collect()
    }
}

fn github(shown: usize) -> Intent {
    Intent { placeholder: Ok(Placeholder::new("github", Field::Password)), shown }
}

#[test]
fn a_placeholder_never_reaches_the_page_and_shift_stays_balanced() {
    let mut keyboard = Keyboard::default();
    keyboard.type_keys(&format!("ab{PLACEHOLDER}c"));
    assert_eq!((keyboard.page_text().as_str(), &keyboard.intents[..]), ("abc", &[github(0)][..]));
    assert_eq!(keyboard.page.iter().filter(|stroke| **stroke == Stroke::Shift).count() % 2, 0);
}

#[test]
fn an_entry_is_judged_by_itself_after_a_stray_brace() {
    let mut keyboard = Keyboard::default();
    keyboard.type_keys("{");
    keyboard.send(Stroke::Text(PLACEHOLDER.into()));
    assert_eq!((keyboard.page_text().as_str(), &keyboard.intents[..]), ("{", &[github(0)][..]));
}

#[test]
fn mixed_or_malformed_text_is_a_bad_placeholder() {
    let mut keyboard = Keyboard::default();
    keyboard.send(Stroke::Text(format!("my {PLACEHOLDER}")));
    keyboard.type_keys("{{vault:github.}}");
    let codes = keyboard.intents.iter().map(|intent| intent.placeholder.as_ref().unwrap_err().code);
    assert_eq!(codes.collect::<Vec<_>>(), [Code::BadPlaceholder; 2]);
    assert_eq!(keyboard.page_text(), "");
}

#[test]
fn moving_the_focus_ends_a_placeholder() {
    let mut keyboard = Keyboard::default();
    keyboard.type_keys("{{vault:git");
    keyboard.send(Stroke::Other);
    keyboard.type_keys("hub.password}}");
    assert_eq!((keyboard.page, keyboard.intents.len()), (keyboard.sent, 0));
}

#[test]
fn key_events_are_read_as_each_client_sends_them() {
    let brace = Stroke::Press { is_brace: true };
    for (params, stroke) in [
        (r#"{"type":"keyDown","key":"{","text":"{"}"#, Stroke::Text("{".into())),
        (r#"{"type":"char","text":"a"}"#, Stroke::Text("a".into())),
        (r#"{"type":"keyDown","key":"[","modifiers":8}"#, brace.clone()),
        (r#"{"type":"rawKeyDown","text":"{"}"#, brace),
        (r#"{"type":"keyDown","key":"["}"#, Stroke::Press { is_brace: false }),
        (r#"{"type":"keyUp","text":"{"}"#, Stroke::Release),
        (r#"{"type":"keyUp","key":"Shift"}"#, Stroke::Shift),
        (r#"{"type":"rawKeyDown","key":"a","modifiers":2}"#, Stroke::Other),
        (r#"{"type":"rawKeyDown","key":"Tab"}"#, Stroke::Other),
    ] {
        let text = Command::encode(1, "Input.dispatchKeyEvent", params, None);
        assert_eq!(Stroke::of(&Command::parse(&text).unwrap()), stroke, "{params}");
    }
}

proptest! {
    #![proptest_config(common::seeded())]

    #[test]
    fn other_typing_reaches_the_page_unchanged_and_in_order(
        parts in prop::collection::vec(r"\{|\{\{|\{\{vault:|\}|vault|[a-z.:\n]", 0..12),
        pause in 0..12usize,
    ) {
        prop_assume!(!Placeholder::is_attempted_in(&parts.concat()));
        let mut keyboard = Keyboard::default();
        for (index, part) in parts.iter().enumerate() {
            keyboard.type_keys(part);
            if index == pause {
                keyboard.idle();
            }
        }
        keyboard.idle();
        prop_assert_eq!(keyboard.page, keyboard.sent);
    }

    #[test]
    fn a_pause_or_a_lead_in_never_hides_a_placeholder(
        lead in r"[a{v]{0,5}",
        pause in 0..PLACEHOLDER.len(),
    ) {
        let mut keyboard = Keyboard::default();
        keyboard.type_keys(&format!("{lead}{}", &PLACEHOLDER[..pause]));
        keyboard.idle();
        keyboard.type_keys(&PLACEHOLDER[pause..]);
        let shown = keyboard.page_text().len() - lead.len();
        prop_assert_eq!(keyboard.page_text(), format!("{lead}{}", &PLACEHOLDER[..shown]));
        prop_assert_eq!(keyboard.intents, [github(shown)]);
    }
}
