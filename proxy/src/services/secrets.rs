//! The secrets that one browser has been given, and the scrubber that its agent's clients get.

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use fillgate_rules::scrub::{MaskRule, Scrubber, StoredMasks, TabSites};
use fillgate_rules::{Code, ContextId, Item, Refusal, Scope};
use fillgate_vault::managers::Managers;
use fillgate_vault::{BrowserRun, Releases, Revision, Vault, VaultError};
use parking_lot::Mutex;

use super::agents::Agent;
use super::vault_cache::{ScopedVault, Snapshot, VaultCache};

/// How stale the scrubber's view of the vault may be. A fill always checks the vault again.
const RECHECK: Duration = Duration::from_millis(2);
/// Each sealed fill makes a new stand-in. They are no secrets, so the oldest can be dropped.
const MAX_STAND_INS: usize = 256;

pub struct Secrets {
    pub vault: Vault,
    cache: Arc<VaultCache>,
    agent: Arc<Agent>,
    state: Mutex<State>,
}

/// A view of [`Secrets`] that can mask values but can't release any.
#[derive(Clone)]
pub struct Masks(Arc<Secrets>);

struct State {
    checked: Instant,
    /// `stored` was made from these two.
    snapshot: Arc<Snapshot>,
    scope: Scope,
    stored: Vec<MaskRule>,
    /// This has `stored` and the managers' secrets. It is `None` once either has changed.
    indexed: Option<StoredMasks>,
    /// The number is the managers' revision when `indexed` was built.
    managers: (Managers, u64),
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
    pub fn new(cache: Arc<VaultCache>, managers: Managers, agent: Arc<Agent>) -> Self {
        let (snapshot, scope) = (cache.last_readable(), agent.scope());
        #[expect(clippy::disallowed_methods, reason = "it is replaced before anything can use it")]
        let scrubber = Arc::new(Scrubber::new([]));
        let mut state = State {
            checked: Instant::now(),
            stored: snapshot.contents.masks_from_start(&scope),
            snapshot,
            scope,
            indexed: None,
            managers: (managers, 0),
            released: Releases::default(),
            upstream: None,
            recorded: Releases::default(),
            reached_runs: HashSet::new(),
            stand_ins: VecDeque::new(),
            expiry: None,
            tab_sites: Arc::default(),
            scrubber,
        };
        state.rebuild();
        Self { vault: cache.vault.clone(), cache, agent, state: Mutex::new(state) }
    }

    /// Masks what this browser received before, and records what it receives from now on. What an
    /// earlier browser received stays masked, since its messages may still be on their way.
    pub fn follow(
        &self,
        run: BrowserRun,
        kept_context: Option<&ContextId>,
    ) -> Result<(), VaultError> {
        if self.vault.releases_revision().exists() {
            self.vault.record_releases(&run, Releases::default())?;
        }
        let mut state = self.state.lock();
        let revision = self.vault.releases_revision();
        let earlier = self.vault.released_to(&run)?;
        let earlier = kept_context.into_iter().fold(earlier, Releases::in_context);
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

    pub fn snapshot(&self) -> Result<ScopedVault, Refusal> {
        let scoped = self.cache.scoped(self.agent.scope());
        self.state.lock().refresh(self);
        scoped.ok_or_else(unreadable)
    }

    /// Returns the vault's items whatever the agent's scope, so none may be named to a client.
    pub fn items_for_person(&self) -> Result<Vec<Item>, Refusal> {
        Ok(self.cache.scoped(Scope::All).ok_or_else(unreadable)?.items().cloned().collect())
    }

    /// Makes a sealed fill's field read back as its placeholder.
    pub fn register_stand_in(&self, stand_in: Releases) {
        let mut state = self.state.lock();
        state.stand_ins.truncate(MAX_STAND_INS - 1);
        state.stand_ins.push_front(stand_in);
        state.rebuild();
    }

    /// Masks a secret from now on, for every client, whatever becomes of its item.
    pub fn register(&self, release: Releases) -> Result<(), Refusal> {
        let mut state = self.state.lock();
        let mut recorded = state.recorded.clone();
        if let Some((run, _)) = &state.upstream
            && recorded.merge(release.clone())
        {
            self.vault.record_releases(run, release.clone()).map_err(|error| {
                tracing::error!("{error}");
                Code::VaultUnavailable
                    .because("what must stay masked can't be saved; fillgate's log says why")
            })?;
        }
        state.recorded = recorded;
        state.merge(release);
        Ok(())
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
    fn refresh(&mut self, Secrets { vault, cache, agent, .. }: &Secrets) {
        self.checked = Instant::now();
        self.refresh_released(vault);
        let (snapshot, scope) = (cache.last_readable(), agent.scope());
        let has_changed = !Arc::ptr_eq(&snapshot, &self.snapshot) || scope != self.scope;
        if has_changed {
            self.stored = snapshot.contents.masks_from_start(&scope);
            (self.snapshot, self.scope, self.indexed) = (snapshot, scope, None);
        }
        let has_expired = self.expiry.is_some_and(|expiry| expiry <= SystemTime::now());
        if has_changed || has_expired || self.managers.0.revision() != self.managers.1 {
            self.rebuild();
        }
    }

    fn refresh_released(&mut self, vault: &Vault) {
        let Some((run, known)) = &mut self.upstream else { return };
        let revision = vault.releases_revision();
        if std::mem::replace(known, revision) == revision {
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
        }
        let filled = || [&self.released].into_iter().chain(&self.stand_ins);
        self.expiry = filled().filter_map(Releases::next_expiry).min();
        let released: Vec<_> = filled().flat_map(|it| it.mask_rules(&self.scope)).collect();
        let revision = self.managers.0.revision();
        if std::mem::replace(&mut self.managers.1, revision) != revision {
            self.indexed = None;
        }
        let indexed = self.indexed.get_or_insert_with(|| {
            let managed = self.managers.0.masks_from_start(&self.scope);
            StoredMasks::new(self.stored.iter().chain(&managed))
        });
        let scrubber = Scrubber::of_released_and_stored(&released, indexed);
        self.scrubber = Arc::new(scrubber.with_tab_sites(self.tab_sites.clone()));
    }
}

fn unreadable() -> Refusal {
    Code::VaultUnavailable.because("the vault can't be read; fillgate's log says why")
}
