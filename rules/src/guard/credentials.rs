//! `hide_credentials`: a session cookie is as good as the password.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::cdp::{RawObject, without_lone_surrogates};
use crate::fill::seal;
use crate::scrub::Unscrubbable;

const HIDDEN: &str = "[hidden]";
const DOMAINS: [&str; 6] =
    ["Network.", "Fetch.", "Storage.", "Audits.", "CacheStorage.", "Page.getCookies"];
const HEADERS: [&str; 4] = ["cookie", "set-cookie", "authorization", "proxy-authorization"];
const RAW_TEXTS: [&str; 4] = ["cookieLine", "rawCookieLine", "headersText", "requestHeadersText"];

/// The frame with cookie values and authorization headers hidden, or `None` if it has none.
pub fn without_credentials(frame: &str, method: &str) -> Result<Option<String>, Unscrubbable> {
    if !DOMAINS.iter().any(|domain| method.starts_with(domain)) || method.ends_with("Body") {
        return Ok(None);
    }
    let mut message =
        serde_json::from_str(&without_lone_surrogates(frame)).map_err(|_| Unscrubbable)?;
    Ok(hide(&mut message).then(|| message.to_string()))
}

/// An event with the credentials of its `Basic` header hidden, whatever they are, so that no mask
/// confirms a guess. `None` if the event can't be read.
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

/// An answer's raw headers, with the members of these names hidden in each address that they give.
/// `None` if they have none.
pub fn without_redirect_members(frame: &str, names: &[String]) -> Option<String> {
    let event = RawObject::parse(frame)?;
    let params = event.object("params");
    let mut headers: BTreeMap<String, String> = params.get("headers")?;
    let mut has_changed = false;
    for value in headers.values_mut() {
        if let Some(hidden) = seal::without_members(value, names, HIDDEN) {
            (*value, has_changed) = (hidden, true);
        }
    }
    let params = params.with("headers", &serde_json::to_string(&headers).ok()?);
    let params = RawObject::parse(&params)?.with("headersText", "\"\"");
    has_changed.then(|| event.with("params", &params))
}

fn hide(value: &mut Value) -> bool {
    let is_header = |name: &str| HEADERS.iter().any(|header| header.eq_ignore_ascii_case(name));
    let mut changed = false;
    match value {
        Value::Array(all) => all.iter_mut().for_each(|each| changed |= hide(each)),
        Value::Object(members) => {
            let name = members.get("name").and_then(Value::as_str);
            let hides_value =
                name.is_some_and(|name| is_header(name) || members.contains_key("domain"));
            for (key, member) in members {
                let is_credential = is_header(key)
                    || RAW_TEXTS.contains(&key.as_str())
                    || hides_value && key == "value";
                if is_credential && member.is_string() {
                    (*member, changed) = (HIDDEN.into(), true);
                }
                changed |= hide(member);
            }
        }
        _ => {}
    }
    changed
}
