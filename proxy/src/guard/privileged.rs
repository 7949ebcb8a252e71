//! The targets that show the browser's own pages, DevTools or an extension right now.

use std::collections::HashMap;

use fillgate_rules::cdp::Message;
use fillgate_rules::{TargetId, guard};
use parking_lot::Mutex;

/// Each target maps to whether it is the PDF viewer.
#[derive(Default)]
pub struct Privileged(Mutex<HashMap<TargetId, bool>>);

impl Privileged {
    pub fn has(&self, target: &TargetId) -> bool {
        self.0.lock().contains_key(target)
    }

    pub fn is_pdf_viewer(&self, target: &TargetId) -> bool {
        self.0.lock().get(target) == Some(&true)
    }

    /// Updates the set from an event of a session that discovers targets.
    pub fn note(&self, event: &Message) {
        let Some(method) = event.method().filter(|it| it.starts_with("Target.")) else { return };
        let params = event.members().object("params");
        let mut targets = self.0.lock();
        let info = params.object("targetInfo");
        match (info.text("targetId").map(TargetId::new), info.text("url")) {
            (Some(id), Some(url)) if guard::is_privileged(&url) => {
                targets.insert(id, guard::is_pdf_viewer(&url))
            }
            (Some(id), _) => targets.remove(&id),
            _ if method == "Target.targetDestroyed" => {
                params.text("targetId").and_then(|id| targets.remove(id.as_str()))
            }
            _ => None,
        };
    }
}
