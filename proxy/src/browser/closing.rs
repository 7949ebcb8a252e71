//! Closing a tab that is navigating.
//!
//! Chrome asks the tab's current document to close. With no back-forward cache, it forgets the
//! request if a new document replaces that one first, and a library's `page.close()` never returns.

use std::sync::Arc;
use std::time::Duration;

use fillgate_rules::TargetId;

use super::cdp::target::{CloseTarget, GetTargetInfo};
use super::{CallError, Link};

/// Chrome gives a page's unload handlers the same time.
const PAUSE: Duration = Duration::from_millis(500);
const MAX_REPEATS: usize = 10;

/// Repeats a close that has been asked for, until the tab is gone.
pub fn repeat_close(link: &Arc<Link>, target: TargetId) {
    let link = link.clone();
    tokio::spawn(async move {
        let target_id = &target;
        for _ in 0..MAX_REPEATS {
            tokio::time::sleep(PAUSE).await;
            let info = link.call_browser(GetTargetInfo { target_id }).await?.target_info;
            // A service worker that was stopped may have been started again on purpose.
            if !info.is_page() && info.r#type != "tab" {
                break;
            }
            link.call_browser(CloseTarget { target_id }).await?;
        }
        Ok::<_, CallError>(())
    });
}
