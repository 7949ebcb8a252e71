//! What may be known about a vault item without opening its secrets.

use std::ops::Deref;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Field, Kind, Origin, Placeholder};

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Item {
    pub handle: String,
    pub name: String,
    pub kind: Kind,
    /// The item may be filled on top pages of these origins.
    pub origins: Vec<Origin>,
    /// Frames of these further origins may get the item, inside one of those pages.
    pub frame_origins: Vec<Origin>,
    /// A placeholder can name these fields.
    pub fields: Vec<Field>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub username: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    pub ask: Ask,
    /// `None` follows the config, so lists show the value in [`Listed`] instead.
    #[serde(skip)]
    pub sealed: Option<bool>,
    /// A person has allowed these fields to be filled directly although the item is sealed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub direct: Vec<Field>,
    /// A person has confirmed these request members for the password. Each is `PATH MEMBER`, split
    /// at the first space. One for an extra field has that field's name and a space before it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sealed_members: Vec<String>,
    /// A person has said which field these boxes take. Each is `FIELD NAME`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub boxes: Vec<String>,
    /// If this is set, no other path may receive a sealed password.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sealed_path: Option<String>,
    /// One-time codes may be entered for this login.
    pub codes: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pending: Option<PendingPassword>,
}

/// What may be known about a generated password that has not been committed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct PendingPassword {
    /// The sign-up or the change began at this time.
    pub since: String,
    /// The agent that last filled it is not shown, since other agents may list the item.
    #[serde(skip)]
    pub agent: String,
    /// The site may have it.
    pub sent: bool,
}

/// An item just as the vault or a manager holds it. Anyone can make up an [`Item`], so only this
/// can be judged for a grant.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StoredItem(Arc<Item>);

impl StoredItem {
    /// Only the vault calls this: the proxy's `clippy.toml` forbids it. The vault also compares a
    /// grant's item with its own, so one that was made elsewhere releases nothing.
    pub fn from_vault(item: Item) -> Self {
        Self(Arc::new(item))
    }
}

impl Deref for StoredItem {
    type Target = Item;

    fn deref(&self) -> &Item {
        &self.0
    }
}

/// An item as each list shows it.
#[derive(Serialize)]
pub struct Listed<'a> {
    #[serde(flatten)]
    item: &'a Item,
    /// The config's default is applied. The item's `direct` names the exceptions.
    sealed: bool,
}

/// When a person must approve a fill. Cards always ask, whatever this says.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Ask {
    #[default]
    Never,
    Session,
    Always,
}

impl Ask {
    pub const ALL: [Self; 3] = [Self::Never, Self::Session, Self::Always];

    pub fn name(self) -> &'static str {
        match self {
            Self::Never => "never",
            Self::Session => "session",
            Self::Always => "always",
        }
    }
}

impl Item {
    pub fn answers_to(&self, name_or_handle: &str) -> bool {
        self.handle == name_or_handle || Self::same_name(&self.name, name_or_handle)
    }

    /// Returns whether this field's value stays out of the page, given the config's default.
    #[deny(clippy::wildcard_enum_match_arm, reason = "a new field must not be direct by default")]
    pub fn is_sealed(&self, field: Field, by_default: bool) -> bool {
        use Field::*;
        let can_be_sealed = match field {
            Password | NewPassword | Otp | Extra(_) => self.kind == Kind::Login,
            Value => self.kind == Kind::Secret,
            Username | Totp | Number | ExpMonth | ExpYear | Expiry | Cvc | Holder | PostalCode
            | Line1 | Line2 | City | State | Country => false,
        };
        can_be_sealed && self.sealed.unwrap_or(by_default) && !self.direct.contains(&field.base())
    }

    /// Returns whether this login has only a pending password.
    pub fn is_sign_up(&self) -> bool {
        self.pending.is_some() && !self.fields.contains(&Field::Password)
    }

    pub fn is_sign_up_of(&self, agent: &str) -> bool {
        self.is_sign_up() && self.pending.as_ref().is_some_and(|pending| pending.agent == agent)
    }

    pub fn listed(&self, sealed_by_default: bool) -> Listed<'_> {
        let sealed = self.kind.can_be_sealed() && self.sealed.unwrap_or(sealed_by_default);
        Listed { item: self, sealed }
    }

    /// Names ignore letter case.
    pub fn same_name(one: &str, other: &str) -> bool {
        one.chars().flat_map(char::to_lowercase).eq(other.chars().flat_map(char::to_lowercase))
    }

    /// Returns a key that two names share exactly if they are the [same](Self::same_name).
    pub fn name_key(name: &str) -> String {
        name.chars().flat_map(char::to_lowercase).collect()
    }

    /// Returns the mask for one of this item's secrets. It is the text that was `typed`, so that a
    /// client reads back what it wrote. If the name would break the markup, URL or string around
    /// the mask, the handle is used instead.
    pub fn mask(&self, typed: &Placeholder) -> Placeholder {
        match &typed.item {
            Some(name) if name.contains(['"', '\'', '\\', '<', '>', '&', '%']) => {
                Placeholder { item: Some(self.handle.clone()), ..typed.clone() }
            }
            _ => typed.clone(),
        }
    }

    /// Returns the command that edits this item, quoted so that it is safe to paste into a shell.
    pub fn edit_command(&self, flag: &str, value: &str) -> String {
        shlex::try_join(["fillgate", "vault", "edit", &self.name, flag, value]).unwrap_or_default()
    }
}
