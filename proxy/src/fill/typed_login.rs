//! The saving of a password that a person has typed into a site themselves.

use fillgate_rules::{Field, Item, Origin, Secret};
use fillgate_vault::Draft;
use fillgate_vault::managers::Source;

use super::{Caller, first_login};
use crate::services::approval::{Question, Rejection};

pub struct TypedLogin {
    pub page: Origin,
    /// The password went into a frame of this other origin.
    pub frame: Option<Origin>,
    pub username: Option<String>,
    pub password: Secret,
}

impl TypedLogin {
    /// Returns the offer to save this, or `None` if there is nothing that could be saved.
    pub fn question(&self, caller: &Caller) -> Option<Question> {
        let vault = &caller.vaults.local.vault;
        let known = self.known(caller)?;
        if let Some(item) = &known {
            // A second login would make the site's placeholders ambiguous.
            let is_managed = Source::of_item(&item.handle).is_some();
            if is_managed || vault.load().ok()?.has_password(&item.handle, &self.password) {
                return None;
            }
        }
        let username = known.as_ref().map_or(&self.username, |item| &item.username).clone();
        let replaces = known.map(|item| item.name);
        (!vault.home().is_read_only()).then_some(Question::KeepLogin { username, replaces })
    }

    /// Carries out a yes to `question`.
    pub fn save(&self, caller: &Caller, question: &Question) -> Result<(), Rejection> {
        let password = self.password.clone();
        if let Question::KeepLogin { replaces: Some(name), .. } = question {
            let draft = Draft { values: [(Field::Password, password)].into(), ..Draft::default() };
            return Ok(caller.vaults.local.vault.update(|all| all.edit(name, draft).map(drop))?);
        }
        let frame_origins = self.frame.iter().cloned().collect();
        let item = Item { frame_origins, ..first_login::unsaved(&self.page) };
        let username = self.username.as_deref().unwrap_or_default();
        first_login::add(caller, &item, username, password, |all| {
            first_login::duplicate(all, username)
        })
    }

    /// Returns the saved login for the same account, if any, or `None` if the vault can't be read.
    /// With no username, a site's only login is taken to be that.
    fn known(&self, caller: &Caller) -> Option<Option<Item>> {
        let (own, others) = first_login::logins(caller).ok()?;
        let mut all: Vec<_> = own.into_iter().chain(others).collect();
        all.retain(|item| item.origins.contains(&self.page));
        let Some(username) = &self.username else {
            return Some(all.pop().filter(|_| all.is_empty()));
        };
        Some(first_login::with_username(&all, username).cloned())
    }
}
