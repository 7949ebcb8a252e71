//! What the person has chosen to rule out.

use std::path::PathBuf;

use super::sites::SitePattern;

#[derive(Clone, Default)]
pub struct Policy {
    /// `None` allows every site.
    pub allow: Option<Vec<SitePattern>>,
    pub deny: Vec<SitePattern>,
    /// A named agent's own list. A site must be on both this and `allow`.
    pub agent_sites: Option<Vec<SitePattern>>,
    pub block_private: bool,
    /// This is what `?local` would give a client that `block_private` has refused.
    pub local_browser: LocalBrowser,
    pub private_exceptions: Vec<SitePattern>,
    /// These paths have their links resolved.
    pub file_folders: Vec<PathBuf>,
    /// Each entry is `Domain.method` or `Domain.*`.
    pub denied_methods: Vec<String>,
    pub restrict_evaluate: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum LocalBrowser {
    /// The client's browser is already on this machine.
    #[default]
    InUse,
    ReachesPrivate,
    BlocksPrivate,
}

impl Policy {
    /// Returns whether each of the browser's requests must be checked.
    pub fn limits_sites(&self) -> bool {
        self.allow.is_some()
            || self.agent_sites.is_some()
            || !self.deny.is_empty()
            || self.block_private
    }

    pub(super) fn denies(&self, method: &str) -> bool {
        self.denied_methods.iter().any(|denied| match denied.strip_suffix('*') {
            Some(domain) => method.starts_with(domain),
            None => method == denied,
        })
    }
}
