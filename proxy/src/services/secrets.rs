//! The secrets that one browser has been given, and the scrubber that its agent's clients get.

use std::collections::{HashSet, VecDeque};
use std::mem;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant, SystemTime};

use fillgate_rules::scrub::{MaskRule, Scrubber, TabSites};
use fillgate_rules::{Code, ContextId, Refusal, Scope};
use fillgate_vault::managers::Managers;
use fillgate_vault::{BrowserRun, Home, Releases, Revision, Vault, VaultError};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::agents::Agent;
use super::stored::{Stored, Stores};
use super::vault_cache::{ScopedVault, VaultCache};
use crate::os::threads::off_thread;

/// How long the scrubber may miss a change to the vault. A fill always checks the vault again.
const RECHECK: Duration = Duration::from_millis(2);
/// No message waits while a large vault is read, so a change must be noticed without one.
const POLL_INTERVAL: Duration = Duration::from_millis(250);
/// A vault that changes during each of this many readings is taken as the last one found it.
const MAX_READINGS: usize = 4;
/// Each sealed fill makes a new stand-in. They are no secrets, so the oldest can be dropped.
const MAX_STAND_INS: usize = 256;

pub struct Secrets {
    stores: Stores,
    state: Mutex<State>,
}

/// A view of [`Secrets`] that can mask values but can't release any.
#[derive(Clone)]
pub struct Masks(Arc<Secrets>);

struct State {
    checked: Instant,
    stored: Stored,
    /// Another thread is reading the stores until this is cancelled.
    reading: Option<CancellationToken>,
    /// The masks of released secrets name only the items in this scope.
    scope: Scope,
    released: Releases,
    /// This is set for an upstream browser or a kept profile, which may outlive this process or be
    /// shared with another.
    upstream: Option<(BrowserRun, Revision)>,
    /// This process has stored these releases for that browser. `released` also has those of
    /// earlier browsers.
    recorded: Releases,
    /// These runs of upstream browsers have received a secret.
    reached_runs: HashSet<String>,
    stand_ins: VecDeque<Releases>,
    /// The next one-time code stops being masked at this time.
    expiry: Option<SystemTime>,
    tab_sites: Arc<TabSites>,
    scrubber: Arc<Scrubber>,
}

impl Secrets {
    /// A large vault is not masked until [`Self::catch_up`] has returned.
    pub fn new(cache: Arc<VaultCache>, managers: Managers, agent: Arc<Agent>) -> Arc<Self> {
        let stores = Stores { cache, managers, agent };
        #[expect(clippy::disallowed_methods, reason = "it is replaced before any client comes")]
        let scrubber = Arc::new(Scrubber::new([]));
        let state = State {
            checked: Instant::now(),
            stored: stores.unread(),
            reading: None,
            scope: stores.agent.scope(),
            released: Releases::default(),
            upstream: None,
            recorded: Releases::default(),
            reached_runs: HashSet::new(),
            stand_ins: VecDeque::new(),
            expiry: None,
            tab_sites: Arc::default(),
            scrubber,
        };
        let secrets = Arc::new(Self { stores, state: Mutex::new(state) });
        secrets.state.lock().refresh(&secrets);
        tokio::spawn(poll(Arc::downgrade(&secrets)));
        secrets
    }

    pub fn home(&self) -> &Home {
        self.stores.cache.vault.home()
    }

    pub fn scope(&self) -> Scope {
        self.stores.agent.scope()
    }

    pub fn revision(&self) -> Revision {
        self.stores.cache.vault.revision()
    }

    /// Changes the encrypted files, on another thread.
    pub async fn write<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Vault) -> T + Send + 'static,
    ) -> T {
        self.stores.cache.write(work).await
    }

    /// Masks what this browser received before, and records what it receives from now on. What an
    /// earlier browser received stays masked, since its messages may still be on their way.
    pub async fn follow(
        &self,
        run: BrowserRun,
        kept_context: Option<&ContextId>,
    ) -> Result<(), VaultError> {
        let read = move |vault: &Vault| {
            if vault.releases_revision().exists() {
                vault.record_releases(&run, Releases::default(), |_| true)?;
            }
            Ok::<_, VaultError>((vault.releases_revision(), vault.released_to(&run)?, run))
        };
        let (revision, earlier, run) = self.write(read).await?;
        let earlier = kept_context.into_iter().fold(earlier, Releases::in_context);
        let mut state = self.state.lock();
        (state.upstream, state.recorded) = (Some((run, revision)), Releases::default());
        state.merge(earlier);
        Ok(())
    }

    /// Takes the current link's record of the sites that each tab has shown.
    pub fn follow_tabs(&self, tab_sites: Arc<TabSites>) {
        let mut state = self.state.lock();
        state.tab_sites = tab_sites;
        if state.released.has_received_secret(None) {
            state.rebuild();
        }
    }

    pub fn masks(self: &Arc<Self>) -> Masks {
        Masks(self.clone())
    }

    /// Waits until the vault and the managers' lists have been read as they are now, and returns
    /// false if they kept changing.
    pub async fn catch_up(self: &Arc<Self>) -> bool {
        for _ in 0..MAX_READINGS {
            let Some(reading) = self.state.lock().refresh(self) else { return true };
            reading.cancelled().await;
        }
        false
    }

    /// Returns the agent's items as they are now.
    pub async fn snapshot(self: &Arc<Self>) -> Result<ScopedVault, Refusal> {
        let asked_at = Instant::now();
        {
            let Stored { version, vault, .. } = &mut self.state.lock().stored;
            version.take_if(|_| !vault.is_readable);
        }
        let has_caught_up = self.catch_up().await;
        let (scope, stored) = (self.scope(), &self.state.lock().stored);
        let is_current = has_caught_up || stored.as_of >= asked_at;
        stored.vault.scoped(scope).filter(|_| is_current).ok_or_else(unreadable)
    }

    /// Returns the items as they were last read, whatever the agent's scope. They serve to word a
    /// question, and none outside the scope may be named to a client.
    pub fn last_read(&self) -> Result<ScopedVault, Refusal> {
        self.state.lock().stored.vault.scoped(Scope::All).ok_or_else(unreadable)
    }

    /// Makes a sealed fill's field read back as its placeholder.
    pub fn register_stand_in(&self, stand_in: Releases) {
        let mut state = self.state.lock();
        state.stand_ins.truncate(MAX_STAND_INS - 1);
        state.stand_ins.push_front(stand_in);
        state.rebuild();
    }

    /// Masks a secret from now on, for every client and after a restart, whatever becomes of its
    /// item.
    pub async fn register(&self, release: Releases) -> Result<(), Refusal> {
        self.record(release.clone()).await?;
        self.mask(release);
        Ok(())
    }

    /// Masks a secret for as long as this process lasts.
    pub fn mask(&self, release: Releases) {
        self.state.lock().merge(release);
    }

    /// Stores a release, if the browser may outlive this process.
    pub async fn record(&self, release: Releases) -> Result<(), Refusal> {
        let (run, tabs) = {
            let State { upstream, recorded, tab_sites, .. } = &*self.state.lock();
            match upstream {
                Some((run, _)) if recorded.clone().merge(release.clone()) => {
                    (run.clone(), tab_sites.clone())
                }
                _ => return Ok(()),
            }
        };
        let (own_run, own) = (run.clone(), release.clone());
        let record = move |vault: &Vault| vault.record_releases(&own_run, own, |it| tabs.knows(it));
        self.write(record).await.map_err(|error| {
            tracing::error!("{error}");
            Code::VaultUnavailable
                .because("what must stay masked can't be saved; fillgate's log says why")
        })?;
        let State { upstream, recorded, .. } = &mut *self.state.lock();
        if upstream.as_ref().is_some_and(|(now, _)| *now == run) {
            recorded.merge(release);
        }
        Ok(())
    }

    /// Reads the stores on this thread, which is not the relay's.
    fn read_large(&self) {
        let stored = self.stores.read();
        let mut state = self.state.lock();
        let replaced = (mem::replace(&mut state.stored, stored), state.scrubber.clone());
        state.rebuild();
        // Wiping the old index takes a while, so the lock is given up first.
        drop((state, replaced));
    }
}

async fn poll(secrets: Weak<Secrets>) {
    loop {
        tokio::time::sleep(POLL_INTERVAL).await;
        let Some(secrets) = secrets.upgrade() else { return };
        secrets.state.lock().refresh(&secrets);
    }
}

impl Masks {
    /// Returns a scrubber to search pages with. Text that leaves the process needs [`Self::live`].
    pub fn scrubber(&self) -> Arc<Scrubber> {
        let mut state = self.0.state.lock();
        if state.checked.elapsed() >= RECHECK {
            state.refresh(&self.0);
        }
        state.scrubber.clone()
    }

    /// Returns whether a secret was released in a browser context. `None` means any context of this
    /// browser.
    pub fn has_received_secret(&self, context: Option<&ContextId>) -> bool {
        let state = self.0.state.lock();
        match (context, &state.upstream) {
            (None, Some((run, _))) => state.reached_runs.contains(&run.id),
            _ => state.released.has_received_secret(context),
        }
    }

    /// Returns the mask rules for the secrets that were filled into a page.
    pub fn filled(&self) -> Vec<MaskRule> {
        let state = self.0.state.lock();
        state.released.mask_rules(&state.scope)
    }
}

impl State {
    /// Takes in what has changed. If another thread is reading the stores, it returns a token that
    /// is cancelled when that has ended.
    fn refresh(&mut self, secrets: &Arc<Secrets>) -> Option<CancellationToken> {
        let stores = &secrets.stores;
        self.checked = Instant::now();
        self.refresh_released(&stores.cache.vault);
        let now = stores.version();
        let mut must_rebuild = self.expiry.is_some_and(|expiry| expiry <= SystemTime::now());
        if now.scope != self.scope {
            (self.scope, must_rebuild) = (now.scope.clone(), true);
        }
        self.reading.take_if(|reading| reading.is_cancelled());
        if self.reading.is_none() && self.stored.version.as_ref() != Some(&now) {
            if stores.are_small(&now) {
                (self.stored, must_rebuild) = (stores.read(), true);
            } else {
                let secrets = secrets.clone();
                let ended = self.reading.insert(CancellationToken::new()).clone().drop_guard();
                drop(off_thread(move || {
                    let _ended = ended;
                    secrets.read_large();
                }));
            }
        }
        if must_rebuild {
            self.rebuild();
        }
        self.reading.clone()
    }

    /// Another process may be about to fill the same browser, so no message may pass before this.
    fn refresh_released(&mut self, vault: &Vault) {
        let Some((run, known)) = &mut self.upstream else { return };
        let revision = vault.releases_revision();
        if mem::replace(known, revision) == revision {
            return;
        }
        match vault.released_to(run) {
            Ok(releases) => self.merge(releases),
            Err(error) => tracing::error!("{error}"),
        }
    }

    fn merge(&mut self, releases: Releases) {
        if let Some((run, _)) =
            self.upstream.as_ref().filter(|_| releases.has_received_secret(None))
        {
            self.reached_runs.insert(run.id.clone());
        }
        if self.released.merge(releases) {
            self.rebuild();
        }
    }

    fn rebuild(&mut self) {
        let now = SystemTime::now();
        for releases in
            [&mut self.released, &mut self.recorded].into_iter().chain(&mut self.stand_ins)
        {
            releases.forget_expired(now);
            releases.forget_tabs(|tab| self.tab_sites.knows(tab));
        }
        let filled = || [&self.released].into_iter().chain(&self.stand_ins);
        self.expiry = filled().filter_map(Releases::next_expiry).min();
        let released: Vec<_> = filled().flat_map(|it| it.mask_rules(&self.scope)).collect();
        let scrubber = Scrubber::of_released_and_stored(&released, &self.stored.masks);
        self.scrubber = Arc::new(scrubber.with_tab_sites(self.tab_sites.clone()));
    }
}

fn unreadable() -> Refusal {
    Code::VaultUnavailable.because("the vault can't be read; fillgate's log says why")
}
