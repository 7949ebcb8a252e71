//! How often 1Password may be asked. It has no I/O and no clock: times are seconds since 1970.
//!
//! Each list adds its requests to a balance, which falls by a third of the plan's daily requests in
//! a day. The more a list is needed, the higher the balance may be, so an agent that lists in a loop
//! can't take the list that a fill needs.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::ManagerError;

const HOUR: u64 = 3600;
const DAY: u64 = 24 * HOUR;
const LISTS_SHARE: f64 = 1.0 / 3.0;
/// Once this share of the day's requests is spent, no list is renewed.
const RENEWAL_LIMIT: f64 = 0.75;
const FIRST_PAUSE: u64 = 60;
const LONGEST_PAUSE: u64 = HOUR;
/// A list costs one request, and one more for each vault.
const LEAST_LIST_COST: u32 = 2;

/// How much depends on a list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    /// Nobody waits for it, or an older one will do.
    Spare,
    /// The list in memory lacks the item that a fill asks for.
    Missing,
    /// An agent wants to see the items, and there is no list.
    First,
    /// A fill or a person can't go on without it.
    Required,
}

#[derive(Clone, Copy, Debug)]
pub enum Request {
    List(Need),
    /// This many requests read items. They are counted, and only a pause holds them back.
    Reads(u32),
}

#[derive(Clone, Copy)]
pub struct Plan {
    pub daily_requests: u32,
    /// 1Password sets a daily limit only for service accounts.
    pub is_service_account: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Allowance {
    /// The requests of each hour, by the time at which it began.
    hours: BTreeMap<u64, u32>,
    balance: f64,
    balance_at: u64,
    list_cost: u32,
    /// 1Password has answered with its rate limit this many times in a row.
    refusals: u32,
    paused_until: u64,
}

impl Need {
    /// Returns the highest balance for such a list, as a share of the day's requests.
    fn ceiling(self) -> f64 {
        match self {
            Self::Spare => 0.05,
            Self::Missing => 0.1,
            Self::First => 0.2,
            Self::Required => 0.3,
        }
    }
}

impl Allowance {
    /// Books a request before it is made, since the process may not live to see its end. It
    /// returns the cost that it booked.
    pub fn book(&mut self, request: Request, plan: Plan, now: u64) -> Result<u32, ManagerError> {
        self.advance(plan, now);
        if self.paused_until > now {
            return Err(ManagerError::Throttled(minutes(self.paused_until - now)));
        }
        let cost = match request {
            Request::Reads(count) => count,
            Request::List(need) => self.book_list(need, plan, now)?,
        };
        self.count(i64::from(cost), now);
        Ok(cost)
    }

    /// Corrects a booking to what the request is known to have cost.
    pub fn settle(&mut self, request: Request, booked: u32, cost: u32, booked_at: u64) {
        let difference = i64::from(cost) - i64::from(booked);
        self.count(difference, booked_at);
        if matches!(request, Request::List(_)) {
            self.balance = (self.balance + difference as f64).max(0.0);
            self.list_cost = if cost > 0 { cost } else { self.list_cost };
        }
    }

    pub fn note_answer(&mut self) {
        self.refusals = 0;
    }

    /// Begins a pause that is twice as long as the last, and returns the error that says so.
    pub fn note_rate_limit(&mut self, now: u64) -> ManagerError {
        // Several proxies may hear of the same limit at once.
        if self.paused_until <= now {
            self.paused_until = now + (FIRST_PAUSE << self.refusals.min(16)).min(LONGEST_PAUSE);
            self.refusals = self.refusals.saturating_add(1);
        }
        ManagerError::Throttled(minutes(self.paused_until - now))
    }

    pub fn spent_in_a_day(&self, now: u64) -> u32 {
        let recent = self.hours.iter().filter(|(start, _)| is_recent(**start, now));
        recent.fold(0, |sum, (_, count)| sum.saturating_add(*count))
    }

    fn book_list(&mut self, need: Need, plan: Plan, now: u64) -> Result<u32, ManagerError> {
        let (cost, daily) = (self.list_cost.max(LEAST_LIST_COST), f64::from(plan.daily_requests));
        let ceiling = (need.ceiling() * daily).max(f64::from(cost));
        let excess = self.balance + f64::from(cost) - ceiling;
        if excess > 0.0 && (plan.is_service_account || need < Need::First) {
            return Err(ManagerError::ListedTooOften(minutes((excess / rate(plan)) as u64)));
        }
        if need < Need::First && f64::from(self.spent_in_a_day(now)) >= RENEWAL_LIMIT * daily {
            return Err(ManagerError::ListedTooOften(minutes(HOUR - now % HOUR)));
        }
        self.balance = (self.balance + f64::from(cost)).min(ceiling.max(self.balance));
        Ok(cost)
    }

    /// A clock that was set back must not make a pause or a count last longer.
    fn advance(&mut self, plan: Plan, now: u64) {
        let passed = now.saturating_sub(std::mem::replace(&mut self.balance_at, now));
        self.balance = (self.balance - passed as f64 * rate(plan)).max(0.0);
        self.paused_until = self.paused_until.min(now + LONGEST_PAUSE);
        self.hours.retain(|start, _| is_recent(*start, now));
    }

    fn count(&mut self, requests: i64, now: u64) {
        let count = self.hours.entry(now - now % HOUR).or_default();
        *count = u32::try_from((i64::from(*count) + requests).max(0)).unwrap_or(u32::MAX);
    }
}

/// Returns by how many requests the balance falls in a second.
fn rate(plan: Plan) -> f64 {
    f64::from(plan.daily_requests) * LISTS_SHARE / DAY as f64
}

fn is_recent(hour: u64, now: u64) -> bool {
    hour.abs_diff(now) < DAY + HOUR
}

fn minutes(seconds: u64) -> u64 {
    seconds.div_ceil(60).max(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: u64 = 500_000 * HOUR;
    const PERSONAL: Plan = Plan { daily_requests: 1000, is_service_account: true };
    const NEEDS: [Need; 4] = [Need::Spare, Need::Missing, Need::First, Need::Required];

    /// Tries a list every 20 s, and returns the requests that it cost.
    fn poll(allowance: &mut Allowance, need: Need, cost: u32, plan: Plan, seconds: u64) -> u32 {
        let list = |now| {
            let booked = allowance.book(Request::List(need), plan, now).ok()?;
            allowance.settle(Request::List(need), booked, cost, now);
            Some(cost)
        };
        (START..START + seconds).step_by(20).filter_map(list).sum()
    }

    #[test]
    fn lists_never_spend_the_day_and_never_stop_for_good() {
        for (need, cost) in NEEDS.into_iter().flat_map(|need| [2, 6, 40].map(|it| (need, it))) {
            let spent = |time| poll(&mut Allowance::default(), need, cost, PERSONAL, time);
            assert!(spent(3 * HOUR) <= 342, "{need:?} {cost}");
            assert!((300..=634).contains(&spent(DAY)), "{need:?} {cost}");
        }
    }

    #[test]
    fn a_loop_of_lists_leaves_room_for_each_greater_need_and_for_reads() {
        for pair in NEEDS.windows(2) {
            let (mut allowance, end) = (Allowance::default(), START + 3 * HOUR - 20);
            poll(&mut allowance, pair[0], 2, PERSONAL, 3 * HOUR);
            let mut book = |request| allowance.book(request, PERSONAL, end);
            assert!(matches!(book(Request::List(pair[0])), Err(ManagerError::ListedTooOften(_))));
            assert_eq!(book(Request::List(pair[1])), Ok(2));
            assert_eq!(book(Request::Reads(1)), Ok(1));
        }
    }

    #[test]
    fn a_person_s_own_account_always_gets_a_first_list() {
        let own = Plan { is_service_account: false, ..PERSONAL };
        assert_eq!(poll(&mut Allowance::default(), Need::First, 2, own, HOUR), 360);
        assert!(poll(&mut Allowance::default(), Need::Missing, 2, own, HOUR) < 120);
    }

    #[test]
    fn no_list_is_renewed_when_the_day_is_nearly_spent() {
        let (mut allowance, spare) = (Allowance::default(), Request::List(Need::Spare));
        allowance.book(Request::Reads(750), PERSONAL, START).unwrap();
        assert!(allowance.book(spare, PERSONAL, START + DAY).is_err());
        assert!(allowance.book(Request::List(Need::First), PERSONAL, START + DAY).is_ok());
        assert!(allowance.book(spare, PERSONAL, START + DAY + HOUR).is_ok());
        assert_eq!(allowance.spent_in_a_day(START + DAY + HOUR), 4);
    }

    #[test]
    fn a_pause_doubles_up_to_an_hour_and_an_answer_resets_it() {
        let (mut allowance, mut now) = (Allowance::default(), START);
        for pause in [1, 2, 4, 8, 16, 32, 60, 60] {
            for _proxy in 0..2 {
                assert_eq!(allowance.note_rate_limit(now), ManagerError::Throttled(pause));
            }
            now += pause * 60;
            let mut read = |now| allowance.book(Request::Reads(1), PERSONAL, now);
            assert_eq!((read(now - 1), read(now)), (Err(ManagerError::Throttled(1)), Ok(1)));
        }
        allowance.note_answer();
        assert_eq!(allowance.note_rate_limit(now), ManagerError::Throttled(1));
    }

    #[test]
    fn a_clock_that_is_set_back_does_not_lengthen_a_pause() {
        let (mut allowance, earlier) = (Allowance::default(), START - 30 * DAY);
        allowance.note_rate_limit(START);
        assert!(allowance.book(Request::Reads(1), PERSONAL, earlier).is_err());
        assert!(allowance.book(Request::Reads(1), PERSONAL, earlier + HOUR).is_ok());
    }
}
