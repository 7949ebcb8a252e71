//! The vault as a running proxy sees it, and the scrubber that follows from it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use fillgate_rules::scrub::{Armed, Reach, Scrubber};
use fillgate_rules::{Code, Item, Placeholder, Refusal, Secret, Strength};
use fillgate_vault::{Contents, Revision, Vault, VaultError};
use parking_lot::Mutex;

/// How stale the scrubber's view of the vault may be. A fill always looks afresh.
const RECHECK: Duration = Duration::from_millis(2);

pub struct Secrets {
    vault: Vault,
    state: Mutex<State>,
}

pub struct Snapshot {
    pub contents: Contents,
    pub items: Vec<Item>,
}

struct State {
    revision: Revision,
    checked: Instant,
    /// `None` while the vault can't be read. What was armed stays armed.
    snapshot: Option<Arc<Snapshot>>,
    stored: Vec<Armed>,
    released: Vec<Armed>,
    scrubber: Arc<Scrubber>,
}

impl Secrets {
    pub fn open(vault: Vault) -> Result<Self, VaultError> {
        let mut state = State {
            revision: vault.revision(),
            checked: Instant::now(),
            snapshot: None,
            stored: Vec::new(),
            released: Vec::new(),
            scrubber: Arc::new(Scrubber::new([])),
        };
        state.adopt(vault.load()?);
        Ok(Self { vault, state: Mutex::new(state) })
    }

    pub fn scrubber(&self) -> Arc<Scrubber> {
        let mut state = self.state.lock();
        if state.checked.elapsed() >= RECHECK {
            state.refresh(&self.vault, false);
        }
        state.scrubber.clone()
    }

    pub fn snapshot(&self) -> Result<Arc<Snapshot>, Refusal> {
        let mut state = self.state.lock();
        let retry = state.snapshot.is_none();
        state.refresh(&self.vault, retry);
        state.snapshot.clone().ok_or_else(|| {
            Code::VaultUnavailable.because("the vault can't be read; fillgate's log says why")
        })
    }

    /// Masks a secret from now on, for every client, whatever becomes of its item.
    pub fn arm(&self, value: &Secret, strength: Strength, mask: Placeholder, tab: &str) {
        let mut state = self.state.lock();
        let index = state.released.iter().position(|armed| armed.secret == *value);
        let earlier = index.map(|index| state.released.remove(index));
        let reach = match (strength, earlier.as_ref().map(|armed| armed.reach.clone())) {
            (Strength::Common, None) => Reach::WholeValue { tabs: vec![tab.to_owned()] },
            (Strength::Common, Some(Reach::WholeValue { mut tabs })) => {
                tabs.retain(|known| known != tab);
                tabs.push(tab.to_owned());
                Reach::WholeValue { tabs }
            }
            _ => Reach::Released,
        };
        let is_known = earlier.is_some_and(|e| e.placeholder == mask && e.reach == reach);
        state.released.push(Armed {
            secret: Secret::new(value.expose()),
            placeholder: mask,
            reach,
        });
        if !is_known {
            state.rebuild();
        }
    }
}

impl State {
    fn refresh(&mut self, vault: &Vault, even_if_unchanged: bool) {
        self.checked = Instant::now();
        let revision = vault.revision();
        if revision == self.revision && !even_if_unchanged {
            return;
        }
        self.revision = revision;
        match vault.load() {
            Ok(contents) => self.adopt(contents),
            Err(error) => {
                tracing::error!("{error}");
                self.snapshot = None;
            }
        }
    }

    fn adopt(&mut self, contents: Contents) {
        self.stored = contents.armed_from_start();
        self.snapshot = Some(Arc::new(Snapshot { items: contents.items(), contents }));
        self.rebuild();
    }

    /// A released secret is masked as it was last typed, not under its stored name.
    fn rebuild(&mut self) {
        let is_released = |stored: &Armed| self.released.iter().any(|r| r.secret == stored.secret);
        let stored = self.stored.iter().filter(|stored| !is_released(stored));
        self.scrubber = Arc::new(Scrubber::new(self.released.iter().chain(stored)));
    }
}
