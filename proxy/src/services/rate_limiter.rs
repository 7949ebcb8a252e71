//! Keeps a flood of refusals from rotating older rows out of the audit log.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use fillgate_rules::{Code, Refusal};
use parking_lot::Mutex;

const ROWS: usize = 120;
const WINDOW: Duration = Duration::from_secs(60);

/// Each code and rule has its own window, so that a flood of one hides no other.
type Kind = (Code, Option<&'static str>);

#[derive(Default)]
pub struct RateLimiter(Mutex<HashMap<Kind, (Instant, usize)>>);

impl RateLimiter {
    pub fn allows(&self, refusal: &Refusal, now: Instant) -> bool {
        let mut windows = self.0.lock();
        windows.retain(|_, (start, _)| now - *start < WINDOW);
        let (_, count) = windows.entry((refusal.code, refusal.rule)).or_insert((now, 0));
        *count += 1;
        if *count == ROWS + 1 {
            tracing::warn!(
                "over {ROWS} refusals like the last in a minute; the rest are not logged"
            );
        }
        *count <= ROWS
    }
}

#[cfg(test)]
mod tests {
    use fillgate_rules::guard;

    use super::*;

    #[test]
    fn each_code_and_rule_has_its_own_rows_in_each_minute() {
        let (limiter, start) = (RateLimiter::default(), Instant::now());
        for (refusal, seconds, expected) in [
            (guard::PRIVILEGED.refusal("a"), 0, ROWS),
            (guard::PRIVILEGED.refusal("b"), 59, 0),
            (guard::OWN_WORLD.refusal("a"), 59, ROWS),
            (Code::NoField.because("a"), 59, ROWS),
            (guard::PRIVILEGED.refusal("a"), 60, ROWS),
            (guard::OWN_WORLD.refusal("a"), 60, 0),
        ] {
            let now = start + Duration::from_secs(seconds);
            let allowed = (0..2 * ROWS).filter(|_| limiter.allows(&refusal, now)).count();
            assert_eq!(allowed, expected, "{refusal} at {seconds}");
        }
    }
}
