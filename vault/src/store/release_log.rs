//! What must be known of an upstream browser after a restart: which secrets it was given, and
//! where a client may read its traffic.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::time::{Duration, SystemTime};

use fillgate_rules::guard::interception::{self, InterceptionRisk};
use fillgate_rules::scrub::{MaskRule, MatchScope};
use fillgate_rules::{
    ContextId, Field, Item, Kind, Origin, Placeholder, Scope, Secret, Strength, TabId,
};
use serde::{Deserialize, Serialize};

use super::{Revision, Vault};
use crate::error::VaultError;
use crate::home::Home;
use crate::item::entry::Entry;
use crate::item::ordinary::{self, Likeness};
use crate::item::{exposed, strength};
use crate::key::cipher::{self, Document};

/// A browser that no fillgate has seen for this long is taken to have ended.
const RECORD_LIFETIME: Duration = Duration::from_secs(30 * 24 * 60 * 60);
/// Libraries make a profile for each launch, and delete it afterwards.
const DELETED_PROFILE_LIFETIME: Duration = Duration::from_secs(10 * 60);
const PROFILE: &str = "profile ";

/// How long a one-time code stays masked. One that came by mail or text may be valid for this long.
const CODE_LIFETIME: Duration = Duration::from_secs(15 * 60);

const MAX_LABELS: usize = 64;
/// Beyond this many tabs, a secret forgets those that closed long ago.
const MAX_TABS: usize = 2048;

/// One run of an upstream browser.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BrowserRun {
    pub id: String,
    /// The address is set if only one browser can be there, so a new run proves that the old has
    /// ended.
    pub sole_address: Option<String>,
}

/// The secrets that one browser has been given. Only the release log can serialize them:
///
/// ```compile_fail,E0277
/// serde_json::to_string(&fillgate_vault::Releases::default()).unwrap();
/// ```
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Releases {
    secrets: Vec<Release>,
    /// These browser contexts got at least one of the secrets.
    contexts: BTreeSet<ContextId>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Releases")]
struct StoredReleases {
    secrets: Vec<Release>,
    contexts: BTreeSet<ContextId>,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
struct Release {
    #[serde(serialize_with = "Secret::expose_to")]
    value: Secret,
    mask: Placeholder,
    /// The mask names its item only to an agent whose scope has this handle.
    #[serde(default)]
    handle: Option<String>,
    /// Only a common value has this. It is masked in these tabs and on its sites alone.
    tabs: Option<BTreeSet<TabId>>,
    /// The value went only into a request, so its fragments are not masked.
    #[serde(default)]
    sealed: bool,
    /// The site may show the value again, after one of these words. If the value is guessable and
    /// went only into a request, it is masked nowhere else.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    labels: Vec<String>,
    /// In these tabs, a card's groups and a secret's single characters are masked too.
    #[serde(default)]
    spread_in: BTreeSet<TabId>,
    /// These sites got the value. Each tab that shows one counts as one of `tabs` and `spread_in`.
    #[serde(default)]
    sites: BTreeSet<String>,
    #[serde(default, serialize_with = "exposed::list")]
    harmless: Vec<Secret>,
    /// The value was first released at this time. For a code, the last release counts.
    #[serde(default = "SystemTime::now")]
    at: SystemTime,
}

#[derive(Default, Serialize, Deserialize)]
struct ReleaseLog {
    browsers: Vec<BrowserRecord>,
}

#[derive(Serialize, Deserialize)]
struct BrowserRecord {
    run: BrowserRun,
    seen: SystemTime,
    #[serde(with = "StoredReleases")]
    releases: Releases,
    #[serde(default, rename = "taps")]
    risks: BTreeSet<InterceptionRisk>,
}

impl Document for ReleaseLog {
    const FILE: &'static str = "armed.enc";
    const VERSION: u32 = 3;

    fn place(home: &Home) -> Result<Home, VaultError> {
        home.runtime()
    }
}

impl BrowserRun {
    /// Stands for every run of a browser on a profile that outlives it.
    pub fn of_profile(folder: &Path) -> Self {
        Self { id: format!("{PROFILE}{}", folder.display()), sole_address: None }
    }

    /// Returns how long a record outlives the last sight of its browser. A profile holds what it was
    /// given for as long as it exists, however long it lies unused.
    fn lifetime(&self) -> Duration {
        match self.id.strip_prefix(PROFILE).map(|folder| Path::new(folder).exists()) {
            Some(true) => Duration::MAX,
            Some(false) => DELETED_PROFILE_LIFETIME,
            None => RECORD_LIFETIME,
        }
    }
}

impl Releases {
    pub fn of(
        value: &Secret,
        strength: Strength,
        mask: Placeholder,
        tab: &TabId,
        context: &ContextId,
    ) -> Self {
        let release = Release {
            value: value.clone(),
            tabs: (strength == Strength::Common).then(|| [tab.clone()].into()),
            sealed: false,
            labels: Vec::new(),
            spread_in: BTreeSet::new(),
            sites: BTreeSet::new(),
            harmless: Vec::new(),
            at: SystemTime::now(),
            handle: None,
            mask,
        };
        Self { secrets: vec![release], contexts: [context.clone()].into() }
    }

    /// Returns the masks for text that a person typed into a page of these origins.
    pub fn typed(
        value: &Secret,
        field: Field,
        origins: &[Origin],
        tab: &TabId,
        context: &ContextId,
    ) -> Self {
        let site = Entry { origins: origins.to_vec(), ..Entry::blank(String::new(), Kind::Login) };
        let (site, text) = (site.item(), value.expose());
        let likeness = Likeness::of(text, &site);
        let strength = likeness.limit(strength::judge(field, text));
        let mask = Placeholder::of(None, field);
        let mut typed = Self::of(value, strength, mask, tab, context).in_page(tab, origins);
        for release in typed.secrets.iter_mut().filter(|_| field.is_custom()) {
            // The parts of an address or a sentence are also in much that nobody typed.
            release.sealed = likeness != Likeness::None || text.contains(char::is_whitespace);
            release.harmless = ordinary::words_in(value);
        }
        if field == Field::Password { typed.of_item(&site) } else { typed }
    }

    /// Notes that the value itself went into a tab's page, on the sites of these origins.
    pub fn in_page<'a>(
        mut self,
        tab: &TabId,
        origins: impl IntoIterator<Item = &'a Origin>,
    ) -> Self {
        let sites: BTreeSet<_> = origins.into_iter().map(Origin::site).collect();
        for release in &mut self.secrets {
            release.sites.clone_from(&sites);
            release.spread_in.extend(release.tabs.is_none().then(|| tab.clone()));
        }
        self
    }

    /// Notes that a key or an extra field went only into a request to `origin`, whose site may show
    /// it again after one of `labels`.
    pub fn sent_to(mut self, origin: Option<&Origin>, labels: &[String]) -> Self {
        for release in &mut self.secrets {
            release.sealed = true;
            release.sites.extend(origin.map(Origin::site));
            release.labels = labels.to_vec();
        }
        self
    }

    /// Leaves the fragments of these values unmasked.
    pub fn only_whole(mut self) -> Self {
        self.secrets.iter_mut().for_each(|release| release.sealed = true);
        self
    }

    /// Counts a browser context as one that got these secrets, if there are any.
    pub fn in_context(mut self, context: &ContextId) -> Self {
        self.contexts.extend(self.has_received_secret(None).then(|| context.clone()));
        self
    }

    pub fn with_handle(mut self, handle: &str) -> Self {
        self.secrets.iter_mut().for_each(|release| release.handle = Some(handle.into()));
        self
    }

    /// Notes the item, and what a password shares with ordinary words and with the item's public
    /// fields.
    pub fn of_item(mut self, item: &Item) -> Self {
        let is_chosen = |field: Field| field == Field::Password || field.is_extra();
        for release in self.secrets.iter_mut().filter(|it| is_chosen(it.mask.field)) {
            let value = release.value.expose();
            release.harmless = ordinary::harmless(value, item, Likeness::of(value, item));
            if release.tabs.is_none() {
                release.harmless.extend(ordinary::words_in(&release.value));
            }
        }
        self.with_handle(&item.handle)
    }

    /// Merges in `newer`, whose masks win, and returns whether that changed anything.
    pub fn merge(&mut self, newer: Self) -> bool {
        let contexts = self.contexts.len();
        self.contexts.extend(newer.contexts);
        let mut changed = contexts != self.contexts.len();
        let known: HashMap<_, _> = self.secrets.iter().map(Release::key).zip(0_usize..).collect();
        let places: Vec<_> = newer.secrets.iter().map(|it| known.get(&it.key()).copied()).collect();
        for (mut release, place) in newer.secrets.into_iter().zip(places) {
            let Some(known) = place.map(|place| &mut self.secrets[place]) else {
                self.secrets.push(release);
                changed = true;
                continue;
            };
            release.tabs = release.tabs.zip(known.tabs.as_ref()).map(|(new, old)| &new | old);
            release.sealed &= known.sealed;
            release.labels.extend(known.labels.iter().cloned());
            release.labels.sort();
            release.labels.dedup();
            release.labels.truncate(MAX_LABELS);
            release.spread_in.extend(known.spread_in.iter().cloned());
            release.sites.extend(known.sites.iter().cloned());
            release.at = if release.is_code() { release.at.max(known.at) } else { known.at };
            if release.harmless.is_empty() {
                release.harmless.clone_from(&known.harmless);
            }
            changed |= *known != release;
            *known = release;
        }
        changed
    }

    /// Returns when the first of the codes expires.
    pub fn next_expiry(&self) -> Option<SystemTime> {
        self.secrets.iter().filter_map(Release::expiry).min()
    }

    /// Drops the codes that no site accepts any more, and returns whether there were any.
    pub fn forget_expired(&mut self, now: SystemTime) -> bool {
        let count = self.secrets.len();
        self.secrets.retain(|release| release.expiry().is_none_or(|expiry| now < expiry));
        self.secrets.len() < count
    }

    /// Drops the tabs that are no longer known, from each secret that has gone to very many.
    pub fn forget_tabs(&mut self, is_known: impl Fn(&TabId) -> bool) {
        let sets =
            self.secrets.iter_mut().flat_map(|it| it.tabs.iter_mut().chain([&mut it.spread_in]));
        for tabs in sets.filter(|tabs| tabs.len() > MAX_TABS) {
            // One stays, since an empty set means something else.
            let kept = tabs.pop_first();
            tabs.retain(&is_known);
            tabs.extend(kept);
        }
    }

    /// Returns whether a context got a secret or, for `None`, whether any did.
    pub fn has_received_secret(&self, context: Option<&ContextId>) -> bool {
        context.map_or(!self.contexts.is_empty(), |context| self.contexts.contains(context))
    }

    pub fn mask_rules(&self, named: &Scope) -> Vec<MaskRule> {
        let mut rules = Vec::new();
        for release in &self.secrets {
            let rule = |scope| release.rule(named, scope);
            let in_tabs = |tabs: &BTreeSet<TabId>| MatchScope::WholeValue {
                tabs: tabs.iter().cloned().collect(),
                sites: release.sites.iter().cloned().collect(),
            };
            let is_sent = release.sealed && !release.labels.is_empty();
            rules.push(rule(match &release.tabs {
                Some(tabs) if is_sent => MatchScope::Labelled {
                    tabs: tabs.iter().cloned().collect(),
                    sites: release.sites.iter().cloned().collect(),
                    labels: release.labels.clone(),
                },
                Some(tabs) => in_tabs(tabs),
                None if is_sent => MatchScope::Sent,
                None if release.sealed => MatchScope::Stored,
                None => MatchScope::Released,
            }));
            if !release.spread_in.is_empty() {
                rules.push(rule(in_tabs(&release.spread_in)));
            }
        }
        rules
    }
}

impl Release {
    fn key(&self) -> (&str, bool) {
        (self.value.expose(), self.is_code())
    }

    fn is_code(&self) -> bool {
        self.mask.field == Field::Otp
    }

    fn expiry(&self) -> Option<SystemTime> {
        self.is_code().then(|| self.at + CODE_LIFETIME)
    }

    fn rule(&self, named: &Scope, scope: MatchScope) -> MaskRule {
        let mut mask = self.mask.clone();
        mask.item.take_if(|_| !named.has_any(|handle| self.handle.as_deref() == Some(handle)));
        MaskRule::new(self.value.clone(), mask, scope).sparing(self.harmless.clone())
    }
}

impl Vault {
    pub fn released_to(&self, run: &BrowserRun) -> Result<Releases, VaultError> {
        Ok(self.record_of(run)?.map(|record| record.releases).unwrap_or_default())
    }

    pub fn risks_in(&self, run: &BrowserRun) -> Result<BTreeSet<InterceptionRisk>, VaultError> {
        Ok(self.record_of(run)?.map(|record| record.risks).unwrap_or_default())
    }

    pub fn record_releases(
        &self,
        run: &BrowserRun,
        releases: Releases,
        is_known: impl Fn(&TabId) -> bool,
    ) -> Result<(), VaultError> {
        self.record(run, |record| {
            record.releases.forget_tabs(is_known);
            record.releases.merge(releases);
        })
    }

    pub fn record_risks(
        &self,
        run: &BrowserRun,
        risks: &BTreeSet<InterceptionRisk>,
    ) -> Result<(), VaultError> {
        self.record(run, |record| {
            interception::narrow(&mut record.risks);
            record.risks.extend(risks.iter().cloned());
        })
    }

    fn record_of(&self, run: &BrowserRun) -> Result<Option<BrowserRecord>, VaultError> {
        let mut records = cipher::load::<ReleaseLog>(&self.keys)?.browsers.into_iter();
        Ok(records.find(|record| record.run.id == run.id))
    }

    /// Adds to a browser's record, notes that it is alive, and forgets those that have ended.
    fn record(
        &self,
        run: &BrowserRun,
        add: impl FnOnce(&mut BrowserRecord),
    ) -> Result<(), VaultError> {
        let seen = SystemTime::now();
        cipher::update(&self.keys, |ReleaseLog { browsers }| {
            let earlier = browsers.extract_if(.., |record| record.run.id == run.id).next();
            let (releases, risks) = earlier.map(|it| (it.releases, it.risks)).unwrap_or_default();
            let mut own = BrowserRecord { run: run.clone(), seen, releases, risks };
            add(&mut own);
            own.releases.forget_expired(seen);
            browsers.retain(|other| {
                let is_replaced =
                    run.sole_address.is_some() && other.run.sole_address == run.sole_address;
                let age = seen.duration_since(other.seen).unwrap_or_default();
                !is_replaced && age < other.run.lifetime()
            });
            if own.releases.has_received_secret(None) || !own.risks.is_empty() {
                browsers.push(own);
            }
            Ok(())
        })
    }

    pub fn releases_revision(&self) -> Revision {
        Revision::of(&self.home().runtime_path(ReleaseLog::FILE))
    }
}
