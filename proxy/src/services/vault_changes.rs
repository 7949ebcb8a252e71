//! Lets an open question follow the vault, which other agents, the console and the CLI change too.

use std::time::Duration;

use fillgate_rules::Item;
use fillgate_vault::managers::Source;

use super::Vaults;

/// Other processes write the vault, so its files are polled.
const POLL_INTERVAL: Duration = Duration::from_millis(200);

impl Vaults {
    /// Waits until `check` has a result. It is called at once, and then after each change.
    pub async fn until<T>(&self, check: impl Fn() -> Option<T>) -> T {
        let mut seen = None;
        loop {
            let now = Some((self.local.revision(), self.managers.revision()));
            if seen != now {
                self.local.catch_up().await;
                if let Some(result) = check() {
                    return result;
                }
            }
            seen = now;
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }

    /// Returns the agent's item as it was last read, or `Some(None)` if it has gone. While its vault
    /// can't be read or its manager has no list, nothing is known.
    pub fn current(&self, handle: &str) -> Option<Option<Item>> {
        let Some(source) = Source::of_item(handle) else {
            let item = self.local.last_read().ok()?.items().find(|it| it.handle == handle).cloned();
            return Some(item.filter(|_| self.local.scope().has(handle)));
        };
        let (managers, overrides) = self.managers.enabled().ok()?;
        let Some(manager) = managers.iter().find(|manager| manager.source() == source) else {
            return Some(None);
        };
        let items = self.managers.items(&*manager.cached()?, &overrides);
        Some(items.into_iter().find(|item| item.handle == handle))
    }

    /// Returns whether nothing can be saved, so that no question may offer to.
    pub fn is_read_only(&self) -> bool {
        self.local.home().is_read_only()
    }
}
