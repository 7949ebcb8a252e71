//! 1Password and Bitwarden, through their command-line programs, and any other by a command.

mod allowance;
mod bitwarden;
mod child;
mod commands;
mod driver;
mod error;
mod ledger;
mod listing;
mod manager;
mod one_password;
mod one_password_item;
mod session;
mod settings;

use std::sync::Arc;

use fillgate_rules::Scope;
use fillgate_rules::scrub::MaskRule;

pub use commands::{CommandError, Commands};
pub use error::ManagerError;
pub use ledger::FILE as REQUESTS_FILE;
pub use listing::Listing;
pub use manager::{Manager, Purpose};
pub use settings::Settings;

use crate::home::Home;
pub use crate::item::source::Source;
pub use crate::store::overrides::ManagerOverrides;

/// The managers whose programs are installed.
#[derive(Clone, Default)]
pub struct Managers(Vec<Arc<Manager>>);

impl Managers {
    /// Looks for the programs, and starts none.
    pub fn find(settings: &Settings, home: &Home) -> Self {
        let found =
            Source::ALL.into_iter().filter_map(|source| Manager::find(source, settings, home));
        Self(found.map(Arc::new).collect())
    }

    pub fn get(&self, source: Source) -> Option<&Arc<Manager>> {
        self.0.iter().find(|manager| manager.source() == source)
    }

    /// Returns the sources whose state a person is shown. Most people have no commands.
    pub fn shown(&self) -> Vec<Source> {
        Source::PROGRAMS
            .into_iter()
            .chain(self.get(Source::Command).map(|it| it.source()))
            .collect()
    }

    pub fn installed(&self) -> &[Arc<Manager>] {
        &self.0
    }

    /// Returns a number that changes whenever [`Self::masks_from_start`] may.
    pub fn revision(&self) -> u64 {
        self.0.iter().map(|manager| manager.revision()).sum()
    }

    pub fn masks_from_start(&self, scope: &Scope) -> Vec<MaskRule> {
        let listings = self.0.iter().filter_map(|manager| manager.cached());
        listings.flat_map(|listing| listing.contents.masks_from_start(scope)).collect()
    }

    /// Returns the managers that are turned on. The others forget their items and their sessions.
    pub fn enabled(&self, overrides: &ManagerOverrides) -> Vec<Arc<Manager>> {
        let (on, off): (Vec<_>, _) =
            self.0.iter().cloned().partition(|manager| overrides.is_enabled(manager.source()));
        off.iter().for_each(|manager| manager.lock());
        on
    }
}
