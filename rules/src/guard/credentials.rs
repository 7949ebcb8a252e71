//! Implements `hide_credentials`, since a session cookie is as good as the password.

use serde_json::Value;

use crate::cdp::methods::Credentials;
use crate::cdp::without_lone_surrogates;
use crate::scrub::Unscrubbable;

const HIDDEN: &str = "[hidden]";
const HEADERS: [&str; 4] = ["cookie", "set-cookie", "authorization", "proxy-authorization"];
const RAW_TEXTS: [&str; 4] = ["cookieLine", "rawCookieLine", "headersText", "requestHeadersText"];

/// Returns the frame with cookie values and authorization headers hidden, or `None` if it has none.
pub fn without_credentials(
    frame: &str,
    credentials: Credentials,
) -> Result<Option<String>, Unscrubbable> {
    if credentials == Credentials::None {
        return Ok(None);
    }
    let mut message =
        serde_json::from_str(&without_lone_surrogates(frame)).map_err(|_| Unscrubbable)?;
    Ok(hide(&mut message).then(|| message.to_string()))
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
