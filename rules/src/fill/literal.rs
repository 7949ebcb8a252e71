//! Finds a placeholder that is about to reach a site as text, which would cost a sign-in attempt.

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode;
use serde_json::Value;

use super::seal::Outgoing;
use crate::cdp::Command;
use crate::cdp::methods::{Literal, Script};
use crate::model::{Code, Placeholder, Refusal};

const ADVICE: &str = "type it into the field, with fill() or type(), or call Vault.fill";

/// Refuses a command that would certainly send a placeholder as text.
pub fn check(command: &Command) -> Result<(), Refusal> {
    let why = match command.policy.literal {
        Literal::InUrl if command.params().text("url").is_some_and(|url| is_in_url(&url)) => {
            "a placeholder is not filled in a URL; for HTTP authentication give it as \
             httpCredentials or to authenticate(), and otherwise type it into the field"
        }
        Literal::InHeaders if is_in_params(command) => {
            "a placeholder is not filled in a header; for HTTP authentication give it as \
             httpCredentials or to authenticate()"
        }
        Literal::InPage if Placeholder::is_attempted_in(command.raw_params()) => {
            return Err(refusal("a placeholder is not filled by a drop or an input method"));
        }
        Literal::InDialog if Placeholder::is_attempted_in(command.raw_params()) => {
            "a placeholder is not filled in a prompt(), whose answer any script can read, so the \
             dialog was dismissed; a person must sign in here"
        }
        _ => return Ok(()),
    };
    Err(Code::BadPlaceholder.because(why))
}

/// Returns whether a command hands a placeholder to a script, which may only compare it or may send
/// it anywhere. A script can build a placeholder, so its opening is enough.
pub fn is_in_script(command: &Command) -> bool {
    command.policy.script != Script::None && command.raw_params().contains(Placeholder::OPEN)
}

/// Returns whether any parameter holds a placeholder, also as a body or as `Basic` credentials.
pub fn is_in_params(command: &Command) -> bool {
    let mut values = vec![serde_json::from_str(command.raw_params()).unwrap_or(Value::Null)];
    while let Some(value) = values.pop() {
        match value {
            Value::String(text) if is_in_value(&text) => return true,
            Value::Array(all) => values.extend(all),
            Value::Object(all) => values.extend(all.into_iter().map(|(_, value)| value)),
            _ => {}
        }
    }
    false
}

pub fn is_in_request(request: Outgoing<'_>) -> bool {
    is_in_url(request.url)
        || is_in(request.body)
        || request.headers.iter().any(|(_, value)| is_in_value(value))
}

pub fn in_field_refusal() -> Refusal {
    refusal(
        "a script put a placeholder in a field, where it is only text, so the field was emptied",
    )
}

pub fn in_request_refusal() -> Refusal {
    refusal(
        "a request was stopped, because a script or a route had put a placeholder in it as text",
    )
}

pub fn fetched_refusal() -> Refusal {
    Code::BadPlaceholder.because(
        "the client made this sign-in's request itself, as route.fetch() does, so the site got the \
         placeholder in place of the secret; use route.continue() for the sign-in, and fill again",
    )
}

fn refusal(what: &str) -> Refusal {
    Code::BadPlaceholder.because(format!("{what}; {ADVICE}"))
}

/// Only a web URL goes to a site, and its fragment stays behind.
fn is_in_url(url: &str) -> bool {
    let is_web = url.trim_start().get(..4).is_some_and(|start| start.eq_ignore_ascii_case("http"));
    is_web && is_in(url.split('#').next().unwrap_or(url).as_bytes())
}

fn is_in_value(text: &str) -> bool {
    let last_word = text.rsplit(' ').next().unwrap_or(text);
    is_in(text.as_bytes()) || BASE64_STANDARD.decode(last_word).is_ok_and(|bytes| is_in(&bytes))
}

fn is_in(bytes: &[u8]) -> bool {
    memchr::memmem::find(bytes, b"vault").is_some()
        && Placeholder::is_attempted_in(&percent_decode(bytes).decode_utf8_lossy())
}
