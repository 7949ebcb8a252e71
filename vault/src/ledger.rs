//! What must be known of an upstream browser after a restart: which secrets it was given, and
//! where a client may read its traffic.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use fillgate_rules::scrub::{Armed, Reach};
use fillgate_rules::trust::{self, Tap};
use fillgate_rules::{Placeholder, Secret, Strength};
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use crate::cipher::{self, Document};
use crate::{Home, Revision, Vault, VaultError};

/// A browser that no fillgate has seen for this long is taken to have ended.
const KEPT_FOR: Duration = Duration::from_secs(30 * 24 * 60 * 60);

/// One run of an upstream browser.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BrowserRun {
    pub id: String,
    /// Set if only one browser can be there, so that a new run proves that the old one has ended.
    pub sole_address: Option<String>,
}

/// The secrets that one browser has been given.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Releases {
    secrets: Vec<Release>,
    /// The browser contexts that got any of them.
    contexts: BTreeSet<String>,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
struct Release {
    value: Zeroizing<String>,
    mask: Placeholder,
    /// Only for a common value, which is masked in these tabs alone.
    tabs: Option<BTreeSet<String>>,
    /// It went only into a request, so no part of it is masked.
    #[serde(default)]
    sealed: bool,
}

#[derive(Default, Serialize, Deserialize)]
struct Ledger {
    browsers: Vec<Account>,
}

#[derive(Serialize, Deserialize)]
struct Account {
    run: BrowserRun,
    seen: SystemTime,
    releases: Releases,
    #[serde(default)]
    taps: BTreeSet<Tap>,
}

impl Document for Ledger {
    const FILE: &'static str = "armed.enc";
    const VERSION: u32 = 2;

    fn place(home: &Home) -> Result<Home, VaultError> {
        home.runtime()
    }
}

impl Releases {
    pub fn of(
        value: &Secret,
        strength: Strength,
        mask: Placeholder,
        tab: &str,
        context: &str,
    ) -> Self {
        let tabs = (strength == Strength::Common).then(|| [tab.to_owned()].into());
        let release =
            Release { value: Zeroizing::new(value.expose().to_owned()), mask, tabs, sealed: false };
        Self { secrets: vec![release], contexts: [context.to_owned()].into() }
    }

    /// For a password that never enters the page.
    pub fn sealed(mut self) -> Self {
        self.secrets.iter_mut().for_each(|release| release.sealed = true);
        self
    }

    /// Takes in `newer`, whose masks win. True if that changed anything.
    pub fn absorb(&mut self, newer: Self) -> bool {
        let contexts = self.contexts.len();
        self.contexts.extend(newer.contexts);
        let mut changed = contexts != self.contexts.len();
        for mut release in newer.secrets {
            let Some(known) = self.secrets.iter_mut().find(|known| known.value == release.value)
            else {
                self.secrets.push(release);
                changed = true;
                continue;
            };
            release.tabs = release.tabs.zip(known.tabs.as_ref()).map(|(new, old)| &new | old);
            release.sealed &= known.sealed;
            changed |= *known != release;
            *known = release;
        }
        changed
    }

    /// Whether a context got a secret, or with `None` whether any did.
    pub fn reached(&self, context: Option<&str>) -> bool {
        context.map_or(!self.contexts.is_empty(), |context| self.contexts.contains(context))
    }

    pub fn armed(&self) -> Vec<Armed> {
        let arm = |Release { value, mask, tabs, sealed }: &Release| Armed {
            secret: Secret::new(value.as_str()),
            placeholder: mask.clone(),
            reach: match tabs {
                Some(tabs) => Reach::WholeValue { tabs: tabs.iter().cloned().collect() },
                None if *sealed => Reach::Stored,
                None => Reach::Released,
            },
        };
        self.secrets.iter().map(arm).collect()
    }
}

impl Vault {
    pub fn released_to(&self, run: &BrowserRun) -> Result<Releases, VaultError> {
        Ok(self.account_of(run)?.map(|account| account.releases).unwrap_or_default())
    }

    pub fn taps_in(&self, run: &BrowserRun) -> Result<BTreeSet<Tap>, VaultError> {
        Ok(self.account_of(run)?.map(|account| account.taps).unwrap_or_default())
    }

    pub fn record_releases(&self, run: &BrowserRun, releases: Releases) -> Result<(), VaultError> {
        self.record(run, |account| account.releases.absorb(releases))
    }

    pub fn record_taps(&self, run: &BrowserRun, taps: &BTreeSet<Tap>) -> Result<(), VaultError> {
        self.record(run, |account| {
            trust::narrow(&mut account.taps);
            account.taps.extend(taps.iter().cloned());
            true
        })
    }

    fn account_of(&self, run: &BrowserRun) -> Result<Option<Account>, VaultError> {
        let mut accounts = cipher::load::<Ledger>(self.home())?.browsers.into_iter();
        Ok(accounts.find(|account| account.run.id == run.id))
    }

    /// Adds to a browser's record, notes that it is alive, and forgets those that have ended.
    fn record(
        &self,
        run: &BrowserRun,
        add: impl FnOnce(&mut Account) -> bool,
    ) -> Result<(), VaultError> {
        let seen = SystemTime::now();
        cipher::update(self.home(), |Ledger { browsers }| {
            let earlier = browsers.extract_if(.., |account| account.run.id == run.id).next();
            let (releases, taps) = earlier.map(|it| (it.releases, it.taps)).unwrap_or_default();
            let mut own = Account { run: run.clone(), seen, releases, taps };
            add(&mut own);
            browsers.retain(|other| {
                let is_replaced =
                    run.sole_address.is_some() && other.run.sole_address == run.sole_address;
                !is_replaced && seen.duration_since(other.seen).unwrap_or_default() < KEPT_FOR
            });
            if own.releases.reached(None) || !own.taps.is_empty() {
                browsers.push(own);
            }
            Ok(())
        })
    }

    pub fn releases_revision(&self) -> Revision {
        Revision::of(&self.home().runtime_path(Ledger::FILE))
    }
}
