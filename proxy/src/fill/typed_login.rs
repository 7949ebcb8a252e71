//! The saving of a password that a person has typed into a site themselves.

use fillgate_rules::{Field, Item, Origin, Secret};
use fillgate_vault::managers::Source;
use fillgate_vault::{Draft, Vault};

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
        let stored = caller.vaults.local.last_read().ok()?;
        let known = self.known(caller)?;
        if let Some(item) = &known {
            // A second login would make the site's placeholders ambiguous.
            let is_managed = Source::of_item(&item.handle).is_some();
            if is_managed || stored.has_password(&item.handle, &self.password) {
                return None;
            }
        }
        let username = known.as_ref().map_or(&self.username, |item| &item.username).clone();
        let replaces = known.map(|item| item.name);
        (!caller.vaults.is_read_only()).then_some(Question::KeepLogin { username, replaces })
    }

    /// Carries out a yes to `question`.
    pub async fn save(&self, caller: &Caller, question: &Question) -> Result<(), Rejection> {
        let (local, password) = (&caller.vaults.local, self.password.clone());
        if let Question::KeepLogin { replaces: Some(name), .. } = question.clone() {
            let draft = Draft { values: [(Field::Password, password)].into(), ..Draft::default() };
            let edit = move |vault: &Vault| vault.update(|all| all.edit(&name, draft).map(drop));
            return Ok(local.write(edit).await?);
        }
        let frame_origins = self.frame.iter().cloned().collect();
        let item = Item { frame_origins, ..first_login::unsaved(&self.page) };
        let agent = caller.services.agent.clone();
        let username = self.username.clone().unwrap_or_default();
        let add = move |vault: &Vault| {
            let conflict = |all: &[Item]| first_login::duplicate(all, &username);
            first_login::add(vault, &agent, &item, (&username, password), conflict)
        };
        local.write(add).await
    }

    /// Returns the saved login for the same account, if any, or `None` if the vault can't be read.
    /// With no username, a site's only login is taken to be that.
    fn known(&self, caller: &Caller) -> Option<Option<Item>> {
        let (own, others) = first_login::logins(caller, &self.page).ok()?;
        let mut all: Vec<_> = own.into_iter().chain(others).collect();
        all.retain(|item| item.origins.contains(&self.page));
        let Some(username) = &self.username else {
            return Some(all.pop().filter(|_| all.is_empty()));
        };
        Some(first_login::with_username(&all, username).cloned())
    }
}
