//! The file in which all processes of a state folder share their [`Allowance`]. It holds no secret.

use std::sync::Arc;
use std::time::UNIX_EPOCH;

use parking_lot::Mutex;

use super::ManagerError;
use super::allowance::{Allowance, Plan, Request};
use crate::error::VaultError;
use crate::home::Home;
use crate::key::cipher;

pub const FILE: &str = "op-requests.json";
const VERSION: u32 = 1;

#[derive(Clone)]
pub struct Ledger {
    folder: Home,
    plan: Plan,
    may_write: bool,
    own: Arc<Mutex<Own>>,
}

/// This process goes on from its own copy if the file can't be used.
#[derive(Clone, Default)]
struct Own {
    allowance: Allowance,
    is_unsaved: bool,
}

impl Ledger {
    pub fn new(home: &Home, plan: Plan, may_write: bool) -> Self {
        let folder = home.runtime().unwrap_or_else(|_| home.clone());
        Self { folder, plan, may_write, own: Arc::default() }
    }

    /// Runs `work` if the allowance has room for it. `cost` tells what an answer took, if that
    /// differs from the booking.
    pub async fn spend<T>(
        &self,
        request: Request,
        work: impl Future<Output = Result<T, ManagerError>>,
        cost: impl FnOnce(&T) -> Option<u32>,
    ) -> Result<T, ManagerError> {
        let plan = self.plan;
        let book = move |it: &mut Allowance, now| it.book(request, plan, now).map(|n| (n, now));
        let (booked, booked_at) = self.change(book).await??;
        let outcome = work.await;
        let (cost, error) = match &outcome {
            Ok(answer) => (cost(answer).unwrap_or(booked), None),
            Err(error) => (if error.is_before_request() { 0 } else { booked }, Some(*error)),
        };
        let pause = self.change(move |allowance, now| {
            allowance.settle(request, booked, cost, booked_at);
            match error {
                Some(ManagerError::Throttled(_)) => return Err(allowance.note_rate_limit(now)),
                Some(_) => {}
                None => allowance.note_answer(),
            }
            Ok(())
        });
        pause.await?.and(outcome)
    }

    /// Returns the requests of the last day as of this process's last one, and the plan's.
    pub fn usage(&self) -> (u32, u32) {
        (self.own.lock().allowance.spent_in_a_day(now()), self.plan.daily_requests)
    }

    /// The folder's lock and the disk may be slow, so this runs on another thread.
    async fn change<R: Send + 'static>(
        &self,
        change: impl FnOnce(&mut Allowance, u64) -> R + Send + 'static,
    ) -> Result<R, ManagerError> {
        let ledger = self.clone();
        let work = move || {
            let mut own = ledger.own.lock().clone();
            let outcome = ledger.change_file(&mut own, change);
            *ledger.own.lock() = own;
            outcome
        };
        tokio::task::spawn_blocking(work).await.map_err(|_| ManagerError::Failed)
    }

    fn change_file<R>(&self, own: &mut Own, change: impl FnOnce(&mut Allowance, u64) -> R) -> R {
        let lock = self.may_write.then(|| self.folder.lock()).transpose();
        let stored = read(&self.folder);
        if let Ok(stored) = &stored
            && !own.is_unsaved
        {
            own.allowance = stored.clone().unwrap_or_default();
        }
        let outcome = change(&mut own.allowance, now());
        let json = cipher::to_json(&own.allowance, VERSION);
        let saved = stored.and(lock).and_then(|it| it.map(|it| it.write(FILE, &json)).transpose());
        if let Err(error) = &saved
            && !own.is_unsaved
        {
            tracing::warn!("requests to 1Password are counted for this process only: {error}");
        }
        own.is_unsaved = !matches!(saved, Ok(Some(())));
        outcome
    }
}

fn read(folder: &Home) -> Result<Option<Allowance>, VaultError> {
    let Some(json) = folder.read(FILE)? else { return Ok(None) };
    match cipher::from_json(&json, VERSION, folder.path(FILE)) {
        // A count is not worth a repair by hand.
        Err(VaultError::Damaged(path)) => {
            tracing::warn!("{} is damaged, so its count begins again", path.display());
            Ok(None)
        }
        read => read.map(Some),
    }
}

fn now() -> u64 {
    UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}
