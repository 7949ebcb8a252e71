//! The steps of a sign-up or a change of password. Each is saved whole or not at all.

use fillgate_rules::{Code, Item, Kind, Origin, Refusal, Secret};

use super::Contents;
use crate::error::VaultError;
use crate::item::Draft;
use crate::item::entry::Entry;
use crate::item::passwords::{PasswordBox, PasswordHistory, Revealed};

/// An agent needs no approval for a sign-up, so those that it leaves pending are limited.
const MAX_SIGN_UPS: usize = 100;

impl Contents {
    /// Adds a login that has only a pending password.
    pub fn sign_up(
        &mut self,
        name: String,
        origin: Origin,
        target: PasswordBox,
    ) -> Result<Item, VaultError> {
        let items = self.items();
        if items.iter().filter(|item| item.is_sign_up_of(&target.agent)).count() >= MAX_SIGN_UPS {
            return Err(VaultError::Refused(Code::LimitExceeded.because(format!(
                "{MAX_SIGN_UPS} sign-ups are pending; a person can see them with \
                 `fillgate vault passwords`"
            ))));
        }
        let mut entry = Entry::with_new_handle(Kind::Login);
        entry.prepare_password(target)?;
        let draft = Draft { name: Some(name), origins: Some(vec![origin]), ..Draft::default() };
        Ok(self.insert(entry.with(draft)?)?)
    }

    /// Makes sure of a pending password that fits a box, and returns its stand-in.
    pub fn prepare_password(
        &mut self,
        handle: &str,
        target: PasswordBox,
    ) -> Result<Secret, VaultError> {
        Ok(self.entry_mut(handle)?.prepare_password(target)?)
    }

    /// Notes that a pending password is about to leave. It must not leave unless this is saved.
    pub fn note_password_sent(
        &mut self,
        handle: &str,
        value: &Secret,
        username: Option<&str>,
    ) -> Result<(), VaultError> {
        Ok(self.entry_mut(handle)?.note_sent(value, username)?)
    }

    pub fn commit_password(&mut self, handle: &str) -> Result<(), VaultError> {
        Ok(self.entry_mut(handle)?.commit()?)
    }

    pub fn roll_back_password(&mut self, handle: &str, to: Option<u32>) -> Result<(), VaultError> {
        Ok(self.entry_mut(handle)?.roll_back(to)?)
    }

    pub fn forget_password(&mut self, handle: &str, number: u32) -> Result<(), VaultError> {
        Ok(self.entry_mut(handle)?.forget(number)?)
    }

    /// Returns generated passwords without a grant. It is for a person's own terminal, and the
    /// proxy's `clippy.toml` forbids any other use.
    pub fn expose_generated(
        &mut self,
        handle: &str,
        which: Revealed,
    ) -> Result<Vec<Secret>, VaultError> {
        Ok(self.entry_mut(handle)?.expose_generated(which)?)
    }

    pub fn password_history(&self, handle: &str) -> Result<PasswordHistory, VaultError> {
        self.entry(handle).map(Entry::password_history).ok_or(VaultError::NoSuchItem)
    }
}

impl From<Refusal> for VaultError {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

#[cfg(test)]
mod tests {
    use fillgate_rules::fill::generate::{Demands, Recipe};
    use fillgate_rules::{Field, LoaderId};
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};
    use serde_json::json;

    use super::*;

    fn target(page: usize, node: i64, length: usize) -> PasswordBox {
        let demands =
            Demands { min_length: Some(length), max_length: Some(length), ..Demands::default() };
        let random = &mut |below| rand::random_range(..below);
        let recipe = Recipe::fitting(std::slice::from_ref(&demands), random);
        let document = LoaderId::new(page.to_string());
        PasswordBox { agent: "default".into(), document, node, demands, recipe }
    }

    fn with_login() -> (Contents, String) {
        let login = json!({ "name": "shop", "origins": ["shop.example"], "password": "old" });
        let mut contents = Contents::default();
        let handle = contents.add(Draft::from_json(login).unwrap()).unwrap().handle;
        (contents, handle)
    }

    fn pending(contents: &Contents) -> Option<Secret> {
        contents.entries()[0].passwords.pending_value().cloned()
    }

    #[test]
    fn no_order_of_steps_loses_a_password_that_was_sent() {
        for seed in 0..40 {
            let (mut random, (mut contents, handle)) = (StdRng::seed_from_u64(seed), with_login());
            let mut sent = Vec::new();
            for step in 0..40 {
                let in_use = contents.entries()[0].values[&Field::Password].clone();
                let kind = random.random_range(0..10);
                match kind {
                    0..3 => {
                        let target = target(step / 3, kind, random.random_range(15..17));
                        contents.prepare_password(&handle, target).unwrap();
                    }
                    3..5 => sent.extend(pending(&contents).inspect(|value| {
                        contents.note_password_sent(&handle, value, Some("x")).unwrap();
                    })),
                    5 => sent.extend(contents.commit_password(&handle).map(|()| in_use.clone())),
                    6 => drop(contents.roll_back_password(&handle, None)),
                    7 => drop(contents.roll_back_password(&handle, Some(random.random_range(..9)))),
                    8 => sent.extend(
                        contents.expose_generated(&handle, Revealed::Newest).unwrap_or_default(),
                    ),
                    _ => {
                        // An edit overwrites a password that the person gave, as it always does.
                        let is_generated = contents.entries()[0].passwords.is_generated;
                        sent.retain(|value| is_generated || *value != in_use);
                        let edit = Draft::from_json(json!({ "password": step })).unwrap();
                        contents.edit(&handle, edit).unwrap();
                    }
                }
                let entry = &contents.entries()[0];
                let now = &entry.values[&Field::Password];
                assert!(kind >= 5 || *now == in_use, "seed {seed}, step {step}");
                let kept: Vec<_> = entry.passwords.to_mask().map(|it| it.1).chain([now]).collect();
                assert!(sent.iter().all(|value| kept.contains(&value)), "seed {seed}, step {step}");
            }
        }
    }

    #[test]
    fn a_full_history_stops_new_passwords_and_drops_none() {
        let (mut contents, handle) = with_login();
        for page in 0..100 {
            contents.prepare_password(&handle, target(page, 1, 20)).unwrap();
            contents.commit_password(&handle).unwrap();
        }
        let error = contents.prepare_password(&handle, target(100, 1, 20)).unwrap_err();
        assert!(error.to_string().contains("limit_exceeded"));
        assert_eq!(contents.entries()[0].passwords.to_mask().next().unwrap().1.expose(), "old");
        contents.forget_password(&handle, 2).unwrap();
        contents.prepare_password(&handle, target(100, 1, 20)).unwrap();
    }

    #[test]
    fn a_password_that_is_no_longer_pending_may_not_leave() {
        let (mut contents, handle) = with_login();
        contents.prepare_password(&handle, target(1, 1, 20)).unwrap();
        let first = pending(&contents).unwrap();
        contents.prepare_password(&handle, target(2, 1, 16)).unwrap();
        assert!(contents.note_password_sent(&handle, &first, None).is_err());
    }

    #[test]
    fn pending_sign_ups_are_limited() {
        let mut contents = Contents::default();
        let mut sign_up = |n: usize| {
            contents.sign_up(n.to_string(), "shop.example".parse().unwrap(), target(n, 1, 20))
        };
        assert!((0..100).all(|n| sign_up(n).is_ok()));
        assert!(sign_up(100).unwrap_err().to_string().contains("100 sign-ups are pending"));
    }
}
