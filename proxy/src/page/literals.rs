//! Fields in which a script has left a placeholder as text.

use std::time::Duration;

use fillgate_rules::{FrameId, Placeholder};

use super::snapshot::Snapshot;
use super::{Argument, Document, TabLock};
use crate::browser::CallError;

const FRAME_TIMEOUT: Duration = Duration::from_secs(1);

/// Empties each such field of a tab, and returns whether there was one.
pub async fn erase(lock: &TabLock) -> Result<bool, CallError> {
    let mut was_found = false;
    for snapshot in Snapshot::of_page(&lock.link, &lock.id, Some(FRAME_TIMEOUT)).await? {
        for record in &snapshot.documents {
            let values = snapshot.values(record);
            let holders: Vec<_> = values.filter(|it| Placeholder::is_attempted_in(it.1)).collect();
            if holders.is_empty() {
                continue;
            }
            was_found = true;
            let frame = FrameId::new(snapshot.text(record.frame_id));
            let document = Document::enter(lock, &snapshot.target, &frame).await?;
            for (node, _) in holders {
                let field = document.resolve(node).await?;
                document.value::<()>("erase", [Argument::Object(&field)]).await?;
            }
        }
    }
    Ok(was_found)
}
