//! Keeps a flood of refusals from turning older rows out of the audit log.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use fillgate_rules::{Code, Refusal};
use parking_lot::Mutex;

const ROWS: usize = 120;
const WINDOW: Duration = Duration::from_secs(60);

/// Each code and rule has its own, so that a flood of one hides no other.
type Kind = (Code, Option<&'static str>);

#[derive(Default)]
pub struct RateLimiter(Mutex<HashMap<Kind, (Instant, usize)>>);

impl RateLimiter {
    pub fn allows(&self, refusal: &Refusal) -> bool {
        let mut windows = self.0.lock();
        windows.retain(|_, (start, _)| start.elapsed() < WINDOW);
        let (_, count) = windows.entry((refusal.code, refusal.rule)).or_insert((Instant::now(), 0));
        *count += 1;
        if *count == ROWS + 1 {
            tracing::warn!(
                "over {ROWS} refusals like the last in a minute; the rest are not logged"
            );
        }
        *count <= ROWS
    }
}
