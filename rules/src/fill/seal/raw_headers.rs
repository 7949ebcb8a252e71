//! Hides a sealed value in the events that report the headers which really crossed the network.

use std::collections::BTreeMap;

use super::answer::without_members;
use crate::cdp::RawObject;

const HIDDEN: &str = "[hidden]";

/// Hides the credentials in an event's `Basic` header, whatever they are, so that no mask confirms
/// a guess. It returns `None` if the event can't be parsed.
pub fn without_basic_password(frame: &str) -> Option<String> {
    let event = RawObject::parse(frame)?;
    let params = event.object("params");
    let headers = params.object("headers");
    let is_basic = |(name, raw): &(&str, &str)| {
        name.eq_ignore_ascii_case("authorization") && raw.to_ascii_lowercase().contains("basic ")
    };
    let Some((name, _)) = headers.iter().find(is_basic) else { return Some(frame.to_owned()) };
    let headers = headers.with(name, &format!("\"Basic {HIDDEN}\""));
    Some(event.with("params", &params.with("headers", &headers)))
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
