//! Hides a sealed value in the events that report the headers which really crossed the network.

use std::collections::{BTreeMap, BTreeSet};

use base64::prelude::{BASE64_STANDARD, Engine};
use memchr::memmem;

use super::answer::without_members;
use crate::cdp::RawObject;

const HIDDEN: &str = "[hidden]";

/// Hides the credentials in an event's `Basic` or `Digest` header, whatever they are, so that no
/// mask confirms a guess. It returns `None` if the event can't be parsed.
pub fn without_basic_password(frame: &str) -> Option<String> {
    let event = RawObject::parse(frame)?;
    let params = event.object("params");
    // The two events of a WebSocket's handshake have the request's headers one level down.
    let inner = |outer: &str, name: &str| {
        let hidden = without_credentials(&params.object(outer), name)?;
        Some(params.with(outer, &RawObject::parse(&hidden)?.with("requestHeadersText", "\"\"")))
    };
    let hidden = without_credentials(&params, "headers")
        .or_else(|| inner("request", "headers"))
        .or_else(|| inner("response", "requestHeaders"));
    Some(hidden.map_or(frame.to_owned(), |params| event.with("params", &params)))
}

/// Returns `None` if the member `name` has no such header.
fn without_credentials(object: &RawObject<'_>, name: &str) -> Option<String> {
    let headers = object.object(name);
    let (header, raw) = headers.iter().find(|(it, _)| it.eq_ignore_ascii_case("authorization"))?;
    let is_used =
        |scheme: &&str| raw.to_ascii_lowercase().contains(&format!("{scheme} ").to_lowercase());
    let scheme = ["Digest", "Basic"].into_iter().find(is_used)?;
    Some(object.with(name, &headers.with(header, &format!("\"{scheme} {HIDDEN}\""))))
}

/// Hides each `Basic` token of one of `users` in any text, such as a page that repeats its request's
/// headers. The password does not matter, so no guess is confirmed. It returns `None` for no change.
pub fn without_basic_tokens(text: &str, users: &BTreeSet<String>) -> Option<String> {
    let (mut shown, mut copied) = (String::new(), 0);
    for start in memmem::find_iter(text.as_bytes(), "Basic ").map(|at| at + "Basic ".len()) {
        let is_base64 = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/=".contains(byte);
        let end = start + text.as_bytes()[start..].iter().take_while(|it| is_base64(it)).count();
        let whole_groups = &text[start..end - (end - start) % 4];
        let decoded = BASE64_STANDARD.decode(whole_groups).unwrap_or_default();
        if users.iter().any(|user| decoded.starts_with(format!("{user}:").as_bytes())) {
            shown.extend([&text[copied..start], HIDDEN]);
            copied = end;
        }
    }
    (copied > 0).then(|| shown + &text[copied..])
}

/// Hides the members of these names in each URL in an answer's raw headers. It returns `None` if
/// there is no such member.
pub fn without_redirect_members(frame: &str, names: &[String]) -> Option<String> {
    let event = RawObject::parse(frame)?;
    let params = event.object("params");
    let mut headers: BTreeMap<String, String> = params.get("headers")?;
    let mut has_changed = false;
    for value in headers.values_mut() {
        if let Some(hidden) = without_members(value, names, HIDDEN) {
            (*value, has_changed) = (hidden, true);
        }
    }
    let params = params.with("headers", &serde_json::to_string(&headers).ok()?);
    let params = RawObject::parse(&params)?.with("headersText", "\"\"");
    has_changed.then(|| event.with("params", &params))
}
