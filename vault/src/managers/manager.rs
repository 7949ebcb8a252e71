//! One manager as a process knows it: its session, and its list.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant, SystemTime};

use fillgate_rules::fill::Grant;
use fillgate_rules::{Field, Secret};
use parking_lot::{Mutex, MutexGuard};

use super::allowance::Need;
use super::driver::Driver;
use super::session::{Idleness, Token};
use super::{CommandError, Commands, Listing, ManagerError, Settings};
use crate::home::Home;
use crate::item::{Source, strength};
use crate::store::TypedCode;

/// How long the result of a request for the list is cached, even if it is an error. This keeps a
/// client's retries from starting the program again and again.
const LIST_TTL: Duration = Duration::from_secs(20);
const IDLE_CHECK: Duration = Duration::from_secs(10);

pub struct Manager {
    driver: Driver,
    /// The program runs once at a time, because `bw` rewrites its data file, and an unlock
    /// invalidates the previous token.
    turn: tokio::sync::Mutex<()>,
    state: Mutex<State>,
}

/// What a list is for, which decides whether it is worth some of 1Password's daily requests.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Nothing depends on it yet.
    Ahead,
    /// An agent wants to see the items.
    Browse,
    /// A fill or a person needs an item.
    Use,
}

#[derive(Default)]
struct State {
    /// Only an unlock by fillgate sets this. A session from the environment is the person's to end.
    session: Option<(Arc<Token>, Idleness)>,
    listing: Option<Arc<Listing>>,
    /// The list was last requested at this time, with this result.
    answer: Option<(Instant, Result<(), ManagerError>)>,
    asking_since: Option<Instant>,
    revision: u64,
}

impl Manager {
    pub(super) fn find(source: Source, settings: &Settings, home: &Home) -> Option<Self> {
        let driver = Driver::find(source, settings, home)?;
        let manager = Self { driver, turn: Default::default(), state: Default::default() };
        manager.state.lock().listing = manager.commands().map(|it| Arc::new(it.listing()));
        Some(manager)
    }

    pub fn source(&self) -> Source {
        self.driver.source()
    }

    pub fn commands(&self) -> Option<&Commands> {
        let Driver::Commands(commands) = &self.driver else { return None };
        Some(commands)
    }

    /// Runs the command that `grant` is for. A code that `take_code` accepts is returned. Any other
    /// value goes into the list, where it is masked and released like a manager's.
    pub async fn run_command(
        &self,
        grant: Grant,
        take_code: impl Fn(&Secret) -> bool,
    ) -> Result<Option<TypedCode>, CommandError> {
        let (item, field) = (grant.item().clone(), grant.field());
        let value = self.commands().ok_or(CommandError::NoCommand)?.run(grant, take_code).await?;
        if field == Field::Otp {
            return Ok(Some(TypedCode::new(&item, value)));
        }
        let judge = move || (strength::judge(field, value.expose()), value);
        let judged = tokio::task::spawn_blocking(judge).await;
        let (strength, value) = judged.map_err(|_| CommandError::Killed)?;
        let mut state = self.state.lock();
        let listing = state.listing.as_ref().ok_or(CommandError::NoCommand)?;
        if let Some(updated) = listing.with_value((&item.handle, field), value, strength) {
            state.keep(Some(Arc::new(updated)));
        }
        Ok(None)
    }

    /// Returns a number that changes whenever [`Self::cached`] does.
    pub fn revision(&self) -> u64 {
        self.state.lock().revision
    }

    /// Returns the list in memory, however old it is.
    pub fn cached(&self) -> Option<Arc<Listing>> {
        self.state_now().listing.clone()
    }

    /// Returns why there is no list in memory, if there is none.
    pub fn error(&self) -> Option<ManagerError> {
        let state = self.state_now();
        let last = state.answer.and_then(|(_, answer)| answer.err());
        state.listing.is_none().then_some(last.unwrap_or(ManagerError::Slow))
    }

    /// Marks the session as in use, unless it has expired already.
    pub fn touch(&self) {
        if let Some((_, idleness)) = &mut self.state_now().session {
            *idleness = Idleness::since(SystemTime::now());
        }
    }

    /// Returns why the last sync failed, if it did. The items may then be out of date.
    pub fn sync_error(&self) -> Option<ManagerError> {
        let Driver::Bitwarden(bw) = &self.driver else { return None };
        bw.sync_error()
    }

    /// Returns the requests that fillgate has made in the last day, and how many the plan has.
    pub fn usage(&self) -> Option<(u32, u32)> {
        let Driver::OnePassword(op) = &self.driver else { return None };
        Some(op.ledger.usage())
    }

    pub async fn list(self: &Arc<Self>) -> Result<Arc<Listing>, ManagerError> {
        self.list_for(Purpose::Use).await
    }

    /// Returns a fresh list. The request runs to its end even if the caller stops waiting.
    pub async fn list_for(
        self: &Arc<Self>,
        purpose: Purpose,
    ) -> Result<Arc<Listing>, ManagerError> {
        if let Some(answer) = self.state_now().fresh_answer() {
            return answer;
        }
        self.state.lock().asking_since.get_or_insert_with(Instant::now);
        let manager = self.clone();
        let request = tokio::spawn(async move {
            let _turn = manager.turn.lock().await;
            let fresh = manager.state.lock().fresh_answer();
            let answer = match fresh {
                Some(answer) => answer,
                None => manager.list_if_worth_it(purpose).await,
            };
            manager.state.lock().asking_since = None;
            answer
        });
        request.await.unwrap_or(Err(ManagerError::Failed))
    }

    /// Runs the program even if its last answer is fresh, because a person has asked for that.
    pub async fn refresh(self: &Arc<Self>) -> Result<Arc<Listing>, ManagerError> {
        let manager = self.clone();
        let request = tokio::spawn(async move {
            let _turn = manager.turn.lock().await;
            manager.list_now().await
        });
        request.await.unwrap_or(Err(ManagerError::Failed))
    }

    /// Gives up once the manager has taken `timeout`, counted from when anyone asked it, so that
    /// a hung one costs one wait and not one for each caller.
    pub async fn list_within(
        self: &Arc<Self>,
        timeout: Duration,
        purpose: Purpose,
    ) -> Result<Arc<Listing>, ManagerError> {
        let waited = self.state.lock().asking_since.map(|since| since.elapsed());
        let rest = timeout.saturating_sub(waited.unwrap_or_default());
        tokio::time::timeout(rest, self.list_for(purpose)).await.unwrap_or(Err(ManagerError::Slow))
    }

    /// Returns the list with all its secrets, and does not cache it.
    pub async fn list_whole(&self) -> Result<Listing, ManagerError> {
        let _turn = self.turn.lock().await;
        self.driver.list_whole(self.token().as_deref()).await
    }

    /// Reads one item of the cached list again. That runs to its end even if the caller stops
    /// waiting.
    pub async fn read(self: &Arc<Self>, handle: &str) -> Result<(), ManagerError> {
        let (manager, handle) = (self.clone(), handle.to_owned());
        let request = tokio::spawn(async move { manager.read_now(&handle).await });
        request.await.unwrap_or(Err(ManagerError::Failed))
    }

    async fn read_now(&self, handle: &str) -> Result<(), ManagerError> {
        let _turn = self.turn.lock().await;
        let token = self.token();
        let listing = self.cached().ok_or(ManagerError::Locked)?;
        let address = listing.address(handle).ok_or(ManagerError::NoSuchItem)?;
        let fresh = self.driver.get(address, token.as_deref()).await;
        let fresh = fresh.inspect_err(|error| self.state.lock().note(*error))?;
        if let Some(updated) = listing.updated(handle, fresh) {
            self.state.lock().keep(Some(Arc::new(updated)));
        }
        Ok(())
    }

    pub async fn unlock(self: &Arc<Self>, password: Secret) -> Result<Arc<Listing>, ManagerError> {
        let _turn = self.turn.lock().await;
        if let Some(token) = self.driver.unlock(password).await?.map(Arc::new) {
            tokio::spawn(expire_when_idle(Arc::downgrade(self), Arc::downgrade(&token)));
            self.state.lock().session = Some((token, Idleness::since(SystemTime::now())));
        }
        self.list_with(Need::Required).await
    }

    /// Forgets the session and the items. Commands have no session, and their items are the
    /// config's.
    pub fn lock(&self) {
        if self.commands().is_none() {
            self.state.lock().forget();
        }
    }

    async fn list_if_worth_it(&self, purpose: Purpose) -> Result<Arc<Listing>, ManagerError> {
        let need = match (purpose, self.cached()) {
            (Purpose::Ahead, _) | (Purpose::Browse, Some(_)) => Need::Spare,
            (Purpose::Use, Some(_)) => Need::Missing,
            (Purpose::Browse, None) => Need::First,
            (Purpose::Use, None) => Need::Required,
        };
        match self.list_with(need).await {
            Err(error @ ManagerError::ListedTooOften(_)) => self.cached().ok_or(error),
            listed => listed,
        }
    }

    async fn list_now(&self) -> Result<Arc<Listing>, ManagerError> {
        if let Driver::Bitwarden(bw) = &self.driver {
            bw.forget_sync();
        }
        self.list_with(Need::Required).await
    }

    async fn list_with(&self, need: Need) -> Result<Arc<Listing>, ManagerError> {
        // A new list would lack the values that stand-ins wait for.
        if let Some(listing) = self.commands().and(self.cached()) {
            return Ok(listing);
        }
        let listed = self.driver.list(need, self.token().as_deref()).await.map(Arc::new);
        let mut state = self.state.lock();
        match &listed {
            Ok(listing) => state.keep(Some(listing.clone())),
            Err(error) => state.note(*error),
        }
        state.answer = Some((Instant::now(), listed.clone().map(drop)));
        listed
    }

    fn token(&self) -> Option<Arc<Token>> {
        self.state_now().session.as_ref().map(|(token, _)| token.clone())
    }

    fn state_now(&self) -> MutexGuard<'_, State> {
        let mut state = self.state.lock();
        state.expire_if_idle(SystemTime::now());
        state
    }
}

/// Wipes an idle token even if nothing asks for it again.
async fn expire_when_idle(manager: Weak<Manager>, token: Weak<Token>) {
    while token.strong_count() > 0 {
        tokio::time::sleep(IDLE_CHECK).await;
        manager.upgrade().inspect(|manager| drop(manager.state_now()));
    }
}

impl State {
    fn fresh_answer(&self) -> Option<Result<Arc<Listing>, ManagerError>> {
        match self.answer.filter(|(time, _)| time.elapsed() < LIST_TTL)? {
            (_, Ok(())) => self.listing.clone().map(Ok),
            // That cost no run, and a greater need may get another answer.
            (_, Err(ManagerError::ListedTooOften(_))) => None,
            (_, Err(error)) => Some(Err(error)),
        }
    }

    fn keep(&mut self, listing: Option<Arc<Listing>>) {
        self.revision += u64::from(self.listing.is_some() || listing.is_some());
        self.listing = listing;
    }

    fn note(&mut self, error: ManagerError) {
        if error.ends_access() {
            self.forget();
            self.answer = Some((Instant::now(), Err(error)));
        }
    }

    fn expire_if_idle(&mut self, now: SystemTime) {
        if self.session.as_ref().is_some_and(|(_, idleness)| idleness.is_over_limit(now)) {
            self.note(ManagerError::Locked);
        }
    }

    fn forget(&mut self) {
        (self.session, self.answer) = (None, None);
        self.keep(None);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_token_and_the_items_go_after_thirty_idle_minutes() {
        let start = SystemTime::now();
        let token = Token::printed("BW_SESSION".into(), b"key").unwrap().unwrap();
        let session = Some((Arc::new(token), Idleness::since(start)));
        let mut state = State { session, ..State::default() };
        state.keep(Some(Arc::new(Listing::new(Source::Bitwarden, Vec::new()))));
        let revision = state.revision;

        state.expire_if_idle(start + Duration::from_secs(30 * 60 - 1));
        assert!(state.session.is_some() && state.listing.is_some());
        state.expire_if_idle(start + Duration::from_secs(30 * 60));
        assert!(state.session.is_none() && state.listing.is_none());
        assert_ne!(state.revision, revision);
    }
}
