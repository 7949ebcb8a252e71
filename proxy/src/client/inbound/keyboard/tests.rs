use fillgate_rules::Code;
use serde_json::json;

use super::state::{Effect, Fill, Finished, Job, Keyboard, Outcome};
use crate::client::Request;
use crate::client::inbound::testing::*;

const PLACEHOLDER: &str = "{{vault:shop.password}}";

fn insert(text: &str) -> Request {
    request("Input.insertText", json!({ "text": text }))
}

fn command(method: &str) -> Request {
    request(method, json!({}))
}

/// Names a request by its text, its key or its method.
fn name(Request { command, .. }: &Request) -> String {
    let params = command.params();
    params.text("text").or(params.text("key")).unwrap_or(command.method.clone())
}

fn names(requests: &[Request]) -> String {
    requests.iter().map(name).collect::<Vec<_>>().join(" ")
}

fn describe(effect: &Effect) -> String {
    match effect {
        Effect::Wait => "wait".into(),
        Effect::Execute(_) => "execute".into(),
        Effect::Reply(_, result) if result == "{}" => "acknowledge".into(),
        Effect::Reply(..) => "throw".into(),
        Effect::Refuse(_, refusal) => format!("refuse {}", refusal.code),
        Effect::Fail(request, refusal) => format!("fail {} {}", name(request), refusal.code),
        Effect::Start(Job::Replay { held, then: None }) => format!("replay {}", names(held)),
        Effect::Start(Job::Replay { held, then: Some(then) }) => {
            format!("replay {} then {}", names(held), name(then))
        }
        Effect::Start(Job::Fill(_)) => "fill".into(),
    }
}

impl Keyboard {
    /// Each row is a time, a request, and its expected effect.
    #[track_caller]
    fn expect<const N: usize>(&mut self, rows: [(u64, Request, &str); N]) {
        for (row, (time, request, expected)) in rows.into_iter().enumerate() {
            assert_eq!(describe(&self.receive(request, at(time))), expected, "row {row}");
        }
    }

    /// Types the text key by key at time 0, and returns the fill that its last key starts.
    fn fill_by_keys(&mut self, text: &str) -> Fill {
        let effects = text.chars().map(|key| self.receive(key_down(&key.to_string()), at(0)));
        as_fill(effects.collect::<Vec<_>>().pop().unwrap())
    }

    /// Ends the fill, and returns the answers and the names of the requests that are freed.
    fn end(&mut self, fill: &Fill, refusal: Option<Code>, time: u64) -> (Vec<String>, String) {
        let result = refusal.map_or(Ok(()), |code| Err(code.because("a test says so")));
        let Finished { answers, freed } =
            self.finish(Outcome::Filled(fill.request.clone(), result), at(time));
        (answers.iter().map(describe).collect(), names(&freed))
    }
}

fn as_fill(effect: Effect) -> Fill {
    match effect {
        Effect::Start(Job::Fill(fill)) => fill,
        other => panic!("no fill began: {}", describe(&other)),
    }
}

#[test]
fn keys_that_turn_out_to_be_no_placeholder_reach_the_page_in_order() {
    let mut keyboard = Keyboard::default();
    keyboard.expect([
        (0, key_down("a"), "execute"),
        (0, key_down("{"), "acknowledge"),
        (0, command("Network.enable"), "execute"),
        (0, key_down("b"), "replay { then b"),
        (0, key_down("c"), "wait"),
        (0, command("Network.enable"), "wait"),
        (0, command("Page.handleJavaScriptDialog"), "execute"),
        (0, command("Debugger.resume"), "execute"),
    ]);
    assert_eq!(names(&keyboard.finish(Outcome::Replayed, at(0)).freed), "c Network.enable");
    keyboard.expect([(0, key_down("c"), "execute")]);
}

#[test]
fn held_keys_reach_the_page_before_a_look_at_it() {
    let mut keyboard = Keyboard::default();
    keyboard
        .expect([(0, key_down("{"), "acknowledge"), (0, command("DOM.getDocument"), "replay {")]);
    assert_eq!(keyboard.release_at(), None);
    assert_eq!(names(&keyboard.finish(Outcome::Replayed, at(0)).freed), "DOM.getDocument");
}

#[test]
fn held_keys_are_due_a_second_after_the_last_and_can_still_become_a_fill() {
    let mut keyboard = Keyboard::default();
    keyboard.expect([(0, key_down("{"), "acknowledge"), (700, key_down("{"), "acknowledge")]);
    assert_eq!(keyboard.release_at(), Some(at(1700)));
    assert_eq!(describe(&Effect::Start(keyboard.release())), "replay { {");
    assert!(keyboard.is_busy() && keyboard.release_at().is_none());
    keyboard.finish(Outcome::Replayed, at(1700));
    let fill = keyboard.fill_by_keys(&PLACEHOLDER[2..]);
    assert_eq!(fill.intent.placeholder.unwrap().to_string(), PLACEHOLDER);
    assert_eq!(fill.intent.shown, 2);
}

#[test]
fn only_input_waits_for_a_fill() {
    let mut keyboard = Keyboard::default();
    let fill = keyboard.fill_by_keys(PLACEHOLDER);
    keyboard.expect([
        (1, key_down("Enter"), "wait"),
        (1, command("Input.dispatchMouseEvent"), "wait"),
        (1, command("Page.captureScreenshot"), "execute"),
    ]);
    let (answers, freed) = keyboard.end(&fill, None, 2);
    assert_eq!(answers, ["acknowledge"]);
    assert_eq!(freed, "Enter Input.dispatchMouseEvent");
    assert!(!keyboard.is_busy());
}

#[test]
fn an_enter_that_was_sent_along_with_a_refused_placeholder_fails_with_it() {
    let mut keyboard = Keyboard::default();
    let fill = keyboard.fill_by_keys(PLACEHOLDER);
    keyboard.expect([(1, key_down("Enter"), "wait")]);
    let (answers, freed) = keyboard.end(&fill, Some(Code::OriginMismatch), 2);
    assert_eq!(answers, ["fail } origin_mismatch", "fail Enter origin_mismatch"]);
    assert_eq!(freed, "");
    keyboard
        .expect([(3, key_down("x"), "fail x origin_mismatch"), (2002, key_down("y"), "execute")]);
}

#[test]
fn a_late_key_cancels_a_fill_and_does_not_share_its_end() {
    let mut keyboard = Keyboard::default();
    let fill = keyboard.fill_by_keys(PLACEHOLDER);
    keyboard.expect([(250, key_down("Enter"), "wait")]);
    assert!(!*fill.cancelled.borrow());
    keyboard.expect([(251, key_down("a"), "wait"), (252, key_down("b"), "wait")]);
    assert!(*fill.cancelled.borrow());
    let (answers, freed) = keyboard.end(&fill, Some(Code::Abandoned), 253);
    assert_eq!(answers, ["fail } abandoned", "fail Enter abandoned"]);
    assert_eq!(freed, "a b");
    keyboard.expect([(254, key_up("a"), "execute")]);
}

#[test]
fn a_fill_is_cancelled_when_the_client_turns_from_its_element() {
    for (request, cancels) in [
        (release_object("box"), true),
        (playwright_focus("other"), true),
        (release_object("other"), false),
        (command("DOM.getDocument"), false),
    ] {
        let mut keyboard = Keyboard::default();
        keyboard.expect([(0, playwright_focus("box"), "execute")]);
        let fill = as_fill(keyboard.receive(insert(PLACEHOLDER), at(0)));
        assert_eq!(fill.hint.unwrap().object_id, "box");
        keyboard.expect([(1, request, "execute")]);
        assert_eq!(*fill.cancelled.borrow(), cancels);
    }
}

#[test]
fn a_fill_has_no_hint_after_input_that_could_move_the_focus() {
    let mut keyboard = Keyboard::default();
    keyboard.expect([
        (0, playwright_focus("box"), "execute"),
        (0, command("Input.dispatchMouseEvent"), "execute"),
    ]);
    assert!(as_fill(keyboard.receive(insert(PLACEHOLDER), at(0))).hint.is_none());
}

#[test]
fn playwright_s_retry_hears_the_refusal() {
    let mut keyboard = Keyboard::default();
    keyboard.expect([(0, playwright_focus("box"), "execute")]);
    let fill = as_fill(keyboard.receive(insert(PLACEHOLDER), at(0)));
    keyboard.end(&fill, Some(Code::Declined), 10);
    keyboard.expect([
        (11, release_object("box"), "execute"),
        (12, playwright_focus("again"), "throw"),
        (13, playwright_focus("again"), "execute"),
    ]);
}

#[test]
fn the_input_that_waits_is_bounded() {
    let mut keyboard = Keyboard::default();
    keyboard.fill_by_keys(PLACEHOLDER);
    let key = key_down("a");
    (0..10_000).for_each(|_| keyboard.expect([(0, key.clone(), "wait")]));
    keyboard.expect([(0, key, "refuse limit_exceeded")]);
}
