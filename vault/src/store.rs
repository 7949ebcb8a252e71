//! The vault on disk.

use std::path::Path;

use crate::cipher::{self, Document};
use crate::managers::{Choices, Source};
use crate::{Contents, Exception, Home, VaultError, unix};

#[derive(Clone, Debug)]
pub struct Vault {
    home: Home,
}

/// Differs whenever a file was replaced or touched.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Revision(Option<unix::Stamp>);

impl Vault {
    pub fn new(home: Home) -> Self {
        Self { home }
    }

    pub fn home(&self) -> &Home {
        &self.home
    }

    pub fn load(&self) -> Result<Contents, VaultError> {
        cipher::load(&self.home)
    }

    /// Applies all of `change` or none of it.
    pub fn update<R>(
        &self,
        change: impl FnOnce(&mut Contents) -> Result<R, VaultError>,
    ) -> Result<R, VaultError> {
        cipher::update(&self.home, change)
    }

    /// Keeps a person's yes, for an item of the vault's or a manager's. It runs no manager.
    pub fn allow(&self, handle: &str, exception: Exception) -> Result<(), VaultError> {
        match Source::of_item(handle) {
            Some(_) => Choices::update(&self.home, |choices| Ok(choices.allow(handle, exception)?)),
            None => self.update(|contents| contents.allow(handle, exception)),
        }
    }

    /// One `stat`, cheap enough to ask often.
    pub fn revision(&self) -> Revision {
        Revision::of(&self.home.path(Contents::FILE))
    }
}

impl Revision {
    pub fn of(path: &Path) -> Self {
        Self(path.metadata().ok().as_ref().map(unix::stamp))
    }

    pub fn exists(self) -> bool {
        self.0.is_some()
    }
}
