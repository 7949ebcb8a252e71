//! The supported password managers.

use std::fmt;

use fillgate_rules::Scope;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Source {
    #[serde(rename = "op", alias = "1password", alias = "onepassword")]
    OnePassword,
    #[serde(rename = "bw", alias = "bitwarden")]
    Bitwarden,
    /// The items are in the config, each with programs that print its secrets.
    #[serde(rename = "cmd")]
    Command,
}

impl Source {
    pub const ALL: [Self; 3] = [Self::OnePassword, Self::Bitwarden, Self::Command];
    /// These are programs that fillgate looks for, and that a master password unlocks.
    pub const PROGRAMS: [Self; 2] = [Self::OnePassword, Self::Bitwarden];

    /// Returns the prefix of its items' names and handles, which is also its program's name.
    pub fn name(self) -> &'static str {
        match self {
            Self::OnePassword => "op",
            Self::Bitwarden => "bw",
            Self::Command => "cmd",
        }
    }

    /// Returns where a person changes its items.
    pub fn place(self) -> String {
        if self == Self::Command { "config.toml".into() } else { self.to_string() }
    }

    /// Accepts the program's name or the product's.
    pub fn from_name(name: &str) -> Option<Self> {
        serde_json::from_value(name.to_lowercase().into()).ok()
    }

    /// Returns the manager that an item's name or handle belongs to.
    pub fn of_item(name_or_handle: &str) -> Option<Self> {
        let (prefix, _) = name_or_handle.split_once(':')?;
        Self::ALL.into_iter().find(|source| source.name().eq_ignore_ascii_case(prefix))
    }

    /// Returns whether `scope` has any of this manager's items.
    pub fn is_in(self, scope: &Scope) -> bool {
        scope.has_any(|handle| Self::of_item(handle) == Some(self))
    }

    /// Returns an item's name without its manager's prefix, if it has one.
    pub fn unprefixed(name: &str) -> &str {
        Self::of_item(name).and(name.split_once(':')).map_or(name, |(_, rest)| rest)
    }

    pub fn prefixed(self, text: &str) -> String {
        format!("{}:{text}", self.name())
    }
}

impl fmt::Display for Source {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::OnePassword => "1Password",
            Self::Bitwarden => "Bitwarden",
            Self::Command => "the command source",
        })
    }
}
