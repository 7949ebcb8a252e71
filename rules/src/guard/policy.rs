//! What the person has chosen to rule out.

use std::path::PathBuf;

use super::sites::SitePattern;

#[derive(Default)]
pub struct Policy {
    /// `None` allows every site.
    pub allow: Option<Vec<SitePattern>>,
    pub deny: Vec<SitePattern>,
    pub block_private: bool,
    pub private_exceptions: Vec<SitePattern>,
    /// These paths have their links resolved.
    pub file_folders: Vec<PathBuf>,
    /// Each entry is `Domain.method` or `Domain.*`.
    pub denied_methods: Vec<String>,
    pub restrict_evaluate: bool,
}

impl Policy {
    /// Returns whether each of the browser's requests must be checked.
    pub fn limits_sites(&self) -> bool {
        self.allow.is_some() || !self.deny.is_empty() || self.block_private
    }

    pub(super) fn denies(&self, method: &str) -> bool {
        self.denied_methods.iter().any(|denied| match denied.strip_suffix('*') {
            Some(domain) => method.starts_with(domain),
            None => method == denied,
        })
    }
}
