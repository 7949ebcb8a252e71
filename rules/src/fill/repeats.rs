//! Ends a retry loop in which a secret is released, something is then refused, and the client's
//! library starts over.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use crate::model::{Code, Field, LoaderId, Refusal, TabId};

const MAX_ROUNDS: u8 = 2;
/// A later refusal does not belong to the same round.
const ROUND: Duration = Duration::from_secs(10);
const MAX_RECORDS: usize = 64;

/// One secret in one load of a page.
#[derive(Clone, PartialEq, Eq)]
pub struct Release {
    pub tab: TabId,
    pub page: LoaderId,
    pub handle: String,
    pub field: Field,
}

/// One client's recent releases, newest first.
#[derive(Default)]
pub struct Repeats(VecDeque<Record>);

struct Record {
    release: Release,
    /// This is set from the release until the next refusal.
    released: Option<Instant>,
    /// This many rounds in a row have ended in this refusal.
    rounds: Option<(u8, Refusal)>,
}

impl Repeats {
    /// Notes a release, or refuses it as the last rounds were refused.
    pub fn admit(&mut self, release: Release, now: Instant) -> Result<(), Refusal> {
        let known = self.0.iter().position(|record| record.release == release);
        let known = known.and_then(|index| self.0.remove(index));
        let rounds = known.filter(|record| record.released.is_none()).and_then(|it| it.rounds);
        let stop = rounds.clone().filter(|(count, _)| *count >= MAX_ROUNDS);
        self.0.truncate(MAX_RECORDS - 1);
        self.0.push_front(Record { release, released: stop.is_none().then_some(now), rounds });
        stop.map_or(Ok(()), |(_, mut refusal)| {
            refusal.detail += ". That has happened twice, so reload the page before you fill again";
            Err(refusal)
        })
    }

    pub fn note_refusal(&mut self, tab: &TabId, refusal: &Refusal, now: Instant) {
        let in_tab = self.0.iter_mut().filter(|record| record.release.tab == *tab);
        for record in in_tab.filter(|_| refusal.code != Code::Abandoned) {
            if record.released.take_if(|at| now - *at < ROUND).is_some() {
                let earlier = record.rounds.take().filter(|(_, last)| last == refusal);
                record.rounds = Some((earlier.map_or(1, |(count, _)| count + 1), refusal.clone()));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Plays `r` for a release, `R` for one on a new load, `a` and `b` for two refusals, and `.` for
    /// a pause. It returns whether the last release was admitted.
    #[expect(clippy::disallowed_methods, reason = "an `Instant` can't be made in another way")]
    fn ends_admitted(steps: &str) -> bool {
        let (mut repeats, mut now, mut is_admitted) = (Repeats::default(), Instant::now(), true);
        let tab = TabId::new("tab");
        for step in steps.chars() {
            let (page, handle) = (LoaderId::new(step.to_string()), "item".into());
            let release = Release { tab: tab.clone(), page, handle, field: Field::Password };
            match step {
                'r' | 'R' => is_admitted = repeats.admit(release, now).is_ok(),
                '.' => now += ROUND,
                _ => repeats.note_refusal(&tab, &Code::WrongField.because(step), now),
            }
        }
        is_admitted
    }

    #[test]
    fn only_two_like_rounds_in_a_row_stop_a_release() {
        for steps in ["rarar", "rararar", "rarar.r", "raararr", "rbrarar"] {
            assert!(!ends_admitted(steps), "{steps}");
        }
        for steps in ["rrrrrr", "raaar", "rarbr", "rar.ar", "raraR", "rarrar"] {
            assert!(ends_admitted(steps), "{steps}");
        }
    }
}
