//! The element that a client library is about to type into.
//!
//! Key events name no element, but Playwright and Puppeteer pass one to a script just before they
//! type. Knowing it shows when a page moved the focus. It also lets a refusal reach Playwright,
//! whose locators swallow a protocol error and retry, and report only a script's exception.

use std::time::{Duration, Instant};

use fillgate_rules::cdp::methods::{FocusRole, Handling};
use fillgate_rules::{Placeholder, Refusal};
use serde_json::json;

use crate::client::Request;
use crate::page::focus::FocusHint;

const TEXT_CHECKS: [&str; 2] = ["injected.fill(", "Element did not accept the value"];
const RETRY_WINDOW: Duration = Duration::from_secs(2);

struct Focused {
    element: FocusHint,
    is_playwright: bool,
}

#[derive(Default)]
pub struct FocusTracker {
    hint: Option<Focused>,
    /// Playwright is typing into this object. Unlike the hint, that outlasts a Tab or a fill, since
    /// Playwright would retry all of its text.
    typed_into: Option<String>,
    pending: Option<PendingRefusal>,
}

struct PendingRefusal {
    refusal: Refusal,
    object_id: String,
    /// A locator releases its element and then retries. A call on an element handle does neither.
    will_retry: bool,
    at: Instant,
}

pub enum FocusEvent {
    Nothing,
    NewFocus,
    /// The client has released the element that it focused.
    Release,
    /// The command begins a retry, and is answered with this result instead.
    Retry(String),
}

impl FocusTracker {
    pub fn current(&self) -> Option<&FocusHint> {
        self.hint.as_ref().map(|hint| &hint.element)
    }

    /// Forgets the hint, because other input may legitimately have moved the focus.
    pub fn clear(&mut self) {
        self.hint = None;
    }

    pub fn watch(&mut self, request: &Request, now: Instant) -> FocusEvent {
        match request.command.policy.focus {
            FocusRole::MayName => return self.watch_script(request, now),
            FocusRole::MayMove => (self.hint, self.typed_into) = (None, None),
            FocusRole::Releases
                if self.hint.is_some() || self.typed_into.is_some() || self.pending.is_some() =>
            {
                let released = request.command.params().text("objectId").unwrap_or_default();
                self.typed_into.take_if(|object| *object == released);
                if let Some(pending) = &mut self.pending {
                    pending.will_retry |= pending.object_id == released;
                }
                if self.hint.take_if(|hint| hint.element.object_id == released).is_some() {
                    return FocusEvent::Release;
                }
            }
            FocusRole::Releases | FocusRole::None => {}
        }
        FocusEvent::Nothing
    }

    pub fn refused(&mut self, refusal: &Refusal, now: Instant) {
        self.hint = None;
        self.pending = self.typed_into.take().map(|object_id| PendingRefusal {
            refusal: refusal.clone(),
            object_id,
            will_retry: false,
            at: now,
        });
    }

    fn watch_script(&mut self, request: &Request, now: Instant) -> FocusEvent {
        self.hint = Focused::of(request);
        let playwrights = self.hint.as_ref().filter(|hint| hint.is_playwright);
        self.typed_into = playwrights.map(|hint| hint.element.object_id.clone());
        let Some(hint) = &self.hint else { return FocusEvent::Nothing };
        match self.pending.take() {
            Some(pending)
                if hint.is_playwright && pending.will_retry && now - pending.at < RETRY_WINDOW =>
            {
                (self.hint, self.typed_into) = (None, None);
                FocusEvent::Retry(exception(&pending.refusal))
            }
            _ => FocusEvent::NewFocus,
        }
    }
}

impl Focused {
    fn of(request: &Request) -> Option<Self> {
        let script = request.command.raw_params();
        // A script is recognized by its arguments and actions, which are stable across versions.
        if !(script.contains(Placeholder::OPEN) || focuses_argument(script) || checks_text(request))
        {
            return None;
        }
        Some(Self {
            element: FocusHint {
                session: request.session.clone(),
                object_id: element_of(request)?,
            },
            is_playwright: is_playwright_script(request),
        })
    }
}

/// Returns whether a script calls a method whose name starts with `focus` on one of its parameters.
fn focuses_argument(script: &str) -> bool {
    let in_name = |it: char| it.is_ascii_alphanumeric() || "_$".contains(it);
    script.match_indices(".focus").any(|(at, _)| {
        let before = script[..at].trim_end_matches(in_name);
        // JSON escapes a line break as `\n`, and that letter is no part of the name.
        let name = &script[before.len() + usize::from(before.ends_with('\\'))..];
        let name = name.split('.').next().unwrap_or_default();
        let first_use = before.match_indices(name).map(|(at, _)| before.split_at(at)).find_map(
            |(left, rest)| {
                let right = &rest[name.len()..];
                (!left.ends_with(in_name) && !right.starts_with(in_name))
                    .then(|| right.trim_start())
            },
        );
        let is_parameter =
            |right: &str| right.starts_with([',', ')', ']']) || right.starts_with("=>");
        script[at + 1..].trim_start_matches(in_name).starts_with('(')
            && !name.is_empty()
            && !before.ends_with('.')
            && first_use.is_some_and(is_parameter)
    })
}

/// Returns the element's object id. Both libraries pass it as a script's last object argument.
pub fn element_of(request: &Request) -> Option<String> {
    let arguments = request.command.params().objects("arguments");
    arguments.iter().rev().find_map(|argument| argument.text("objectId"))
}

/// Returns whether the command runs a Playwright script. Playwright mistakes any protocol error on
/// such a command for a navigation.
pub fn is_playwright_script(Request { command, .. }: &Request) -> bool {
    command.policy.handling == Handling::CallFunction
        && command.raw_params().contains("utilityScript.evaluate(")
}

/// Returns whether a script only checks that a box could take the text, which the library then
/// types.
pub fn checks_text(request: &Request) -> bool {
    TEXT_CHECKS.iter().any(|known| request.command.raw_params().contains(known))
}

/// Returns the result of a script that threw the refusal.
pub fn exception(refusal: &Refusal) -> String {
    let error = json!({
        "type": "object", "subtype": "error", "className": "Error",
        "description": refusal.to_string(),
    });
    let details = json!({
        "exceptionId": 1, "text": "Uncaught", "lineNumber": 0, "columnNumber": 0, "exception": error,
    });
    json!({ "result": error, "exceptionDetails": details }).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::client::inbound::testing::*;

    #[test]
    fn a_script_names_an_element_only_if_it_focuses_what_it_is_given() {
        for script in [
            "e=>e.focus()",
            r"function (box) {\nbox.focus({ preventScroll: true }) }",
            "async ([helper, node]) => helper.focusNode(node)",
        ] {
            assert!(focuses_argument(script), "{script}");
        }
        for script in [
            "(box) => box.nextElementSibling.focus()",
            "(box) => { const next = box.form[1]; next.focus() }",
            "(box) => other.focus()",
            "(state) => state.focused",
            "(box) => find(box).focus()",
        ] {
            assert!(!focuses_argument(script), "{script}");
        }
    }

    #[test]
    fn the_hint_lasts_until_the_focus_may_have_moved() {
        let other = |method| request(method, json!({}));
        for (next, expected) in [
            (puppeteer_focus("next"), Some("next")),
            (release_object("other"), Some("box")),
            (other("DOM.getDocument"), Some("box")),
            (release_object("box"), None),
            (other("DOM.focus"), None),
            (other("Runtime.evaluate"), None),
            (other("Runtime.callFunctionOn"), None),
        ] {
            let mut tracker = FocusTracker::default();
            assert!(matches!(tracker.watch(&playwright_focus("box"), at(0)), FocusEvent::NewFocus));
            tracker.watch(&next, at(0));
            let hinted = tracker.current().map(|hint| hint.object_id.as_str());
            assert_eq!(hinted, expected, "{}", next.command.method);
        }
    }

    #[test]
    fn only_a_prompt_retry_of_a_playwright_locator_is_told_the_refusal() {
        let (playwright, puppeteer) = (&playwright_focus("box"), &puppeteer_focus("box"));
        let refusal = fillgate_rules::Code::Declined.because("a test says so");
        for (row, (first, released, second, time, is_told)) in [
            (playwright, "box", playwright, 1999, true),
            (playwright, "box", playwright, 2000, false),
            (playwright, "other", playwright, 1, false),
            (playwright, "box", puppeteer, 1, false),
            (puppeteer, "box", playwright, 1, false),
        ]
        .into_iter()
        .enumerate()
        {
            let mut tracker = FocusTracker::default();
            tracker.watch(first, at(0));
            tracker.refused(&refusal, at(0));
            tracker.watch(&release_object(released), at(0));
            let event = tracker.watch(second, at(time));
            let told = matches!(event, FocusEvent::Retry(result) if result == exception(&refusal));
            assert_eq!(told, is_told, "row {row}");
        }
    }
}
