//! Chrome lists each browser-level session as a target. A client that has a browser to itself sees
//! one, so a client here sees one too.

use std::collections::HashSet;

use fillgate_rules::TargetId;
use fillgate_rules::cdp::RawObject;

/// The targets that a client has not been told of.
#[derive(Default)]
pub struct Hidden(HashSet<String>);

impl Hidden {
    /// Returns a list or an event about targets with no browser but `shown`, or `None` to drop it.
    pub fn filter(&mut self, text: String, shown: &TargetId) -> Option<String> {
        let Some(message) = RawObject::parse(&text) else { return Some(text) };
        let is_hidden = |info: &RawObject<'_>| {
            info.text("type").is_some_and(|kind| kind == "browser")
                && info.text("targetId").is_some_and(|id| id != shown.as_str())
        };
        let (params, result) = (message.object("params"), message.object("result"));
        if is_hidden(&params.object("targetInfo")) {
            self.0.extend(params.object("targetInfo").text("targetId"));
            return None;
        }
        if params.text("targetId").is_some_and(|closed| self.0.remove(&closed)) {
            return None;
        }
        let Some(all) = result.get::<Vec<&serde_json::value::RawValue>>("targetInfos") else {
            return Some(text);
        };
        let kept = all.iter().map(|info| info.get());
        let kept: Vec<_> =
            kept.filter(|it| !RawObject::parse(it).is_some_and(|it| is_hidden(&it))).collect();
        Some(message.with("result", &result.with("targetInfos", &format!("[{}]", kept.join(",")))))
    }
}
