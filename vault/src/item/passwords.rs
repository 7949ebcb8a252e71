//! A login's passwords besides the one in use: one that is pending, and earlier ones.
//!
//! Only a site knows which password it has. So one that may have reached it is never dropped by any
//! step here but [`Entry::forget`], which only a person can take.

use std::time::SystemTime;

use fillgate_rules::fill::generate::{Demands, Recipe};
use fillgate_rules::{Code, Field, LoaderId, PendingPassword, Refusal, Secret, Strength};
use humantime_serde::re::humantime::format_rfc3339_millis;
use serde::{Deserialize, Serialize};

use super::entry::Entry;
use super::exposed;
use super::values::normalise;
use crate::error::Invalid;

/// At this count no further password is generated, so an agent can't push an old one out.
const MAX_EARLIER: usize = 100;
const MAX_STAND_INS: usize = 16;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Passwords {
    pending: Option<Pending>,
    /// The oldest comes first.
    earlier: Vec<Earlier>,
    /// An earlier password's number is never used again.
    last_number: u32,
    /// The password in use was generated, so it may exist nowhere else.
    pub is_generated: bool,
    /// These stood in for pending passwords. A site has one as the password if it was sent where
    /// fillgate could not stop it.
    #[serde(serialize_with = "exposed::list")]
    stand_ins: Vec<Secret>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Pending {
    #[serde(serialize_with = "Secret::expose_to")]
    value: Secret,
    recipe: Recipe,
    since: String,
    agent: String,
    /// This is on disk before the value is in a request, in a page or on a terminal.
    sent: bool,
    pages: Vec<FilledPage>,
}

/// The first box of a document that got the pending password.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct FilledPage {
    document: LoaderId,
    node: i64,
    #[serde(serialize_with = "Secret::expose_to")]
    stand_in: Secret,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Earlier {
    #[serde(serialize_with = "Secret::expose_to")]
    value: Secret,
    strength: Strength,
    #[serde(flatten)]
    about: EarlierPassword,
}

/// What may be shown of an earlier password.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct EarlierPassword {
    pub number: u32,
    pub until: String,
    pub fate: Fate,
    pub generated: bool,
    pub username: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fate {
    /// It was the password in use.
    Replaced,
    /// It was pending, and was sent, and a later attempt took its place.
    Retried,
    RolledBack,
}

/// What may be shown of a login's passwords.
#[derive(Serialize)]
pub struct PasswordHistory {
    pub pending: Option<PendingPassword>,
    /// This is `None` if no password is in use.
    pub generated: Option<bool>,
    /// The newest comes first.
    pub earlier: Vec<EarlierPassword>,
}

/// A box that is about to get a new password.
pub struct PasswordBox {
    pub agent: String,
    pub document: LoaderId,
    pub node: i64,
    pub demands: Demands,
    /// This fits the box, and is used if the pending password does not.
    pub recipe: Result<Recipe, Refusal>,
}

/// Which of a login's generated texts a person asks to see.
#[derive(Clone, Copy)]
pub enum Revealed {
    /// This is the pending password, or else the one in use.
    Newest,
    InUse,
    Earlier(u32),
    StandIns,
}

impl Passwords {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn pending(&self) -> Option<PendingPassword> {
        let Pending { since, agent, sent, .. } = self.pending.as_ref()?;
        Some(PendingPassword { since: since.clone(), agent: agent.clone(), sent: *sent })
    }

    pub fn pending_value(&self) -> Option<&Secret> {
        self.pending.as_ref().map(|pending| &pending.value)
    }

    /// Returns each password with the field that its mask names.
    pub fn to_mask(&self) -> impl Iterator<Item = (Field, &Secret, Strength)> {
        let pending = self.pending_value().map(|it| (Field::NewPassword, it, Strength::Strong));
        let earlier = self.earlier.iter().map(|it| (Field::Password, &it.value, it.strength));
        pending.into_iter().chain(earlier)
    }

    fn check_room(&self, name: &str) -> Result<(), Refusal> {
        if self.earlier.len() < MAX_EARLIER {
            return Ok(());
        }
        Err(Code::LimitExceeded.because(format!(
            "{name:?} has {MAX_EARLIER} earlier passwords; a person can remove some with \
             `fillgate vault passwords --forget`"
        )))
    }
}

impl Entry {
    /// Makes sure of a pending password that fits a box, and returns its stand-in in that document.
    /// A retry gets the same password, since the site may have taken it already.
    pub fn prepare_password(&mut self, target: PasswordBox) -> Result<Secret, Refusal> {
        let PasswordBox { agent, document, node, demands, recipe } = target;
        let random = &mut |below| rand::random_range(..below);
        let fits = |pending: &Pending| {
            // A page may give the confirmation box a pattern that is made from the stand-in.
            let is_confirmation =
                pending.pages.iter().any(|page| page.document == document && page.node != node);
            let Demands { min_length, max_length, .. } = demands;
            let lengths = Demands { min_length, max_length, ..Demands::default() };
            pending.recipe.covers(if is_confirmation { &lengths } else { &demands })
        };
        let mut pending = match self.passwords.pending.clone() {
            Some(pending) if fits(&pending) => Pending { agent, ..pending },
            unfit => {
                let recipe = recipe?;
                self.passwords.check_room(&self.name)?;
                let value = recipe.draw(random)?;
                let since = unfit.as_ref().map_or_else(now, |old| old.since.clone());
                if let Some(old) = unfit.filter(|old| old.sent) {
                    self.keep(old.value, Fate::Retried, true);
                }
                Pending { value, recipe, since, agent, sent: false, pages: Vec::new() }
            }
        };
        let stand_in = match pending.pages.iter().find(|page| page.document == document) {
            Some(page) => page.stand_in.clone(),
            None => {
                let stand_in = pending.recipe.draw(random)?;
                push_recent(&mut self.passwords.stand_ins, stand_in.clone());
                let page = FilledPage { document, node, stand_in: stand_in.clone() };
                push_recent(&mut pending.pages, page);
                stand_in
            }
        };
        self.passwords.pending = Some(pending);
        Ok(stand_in)
    }

    /// Notes that `value` is about to leave, or refuses if it is no longer the pending password. A
    /// sign-up takes the username that goes with it.
    pub fn note_sent(&mut self, value: &Secret, username: Option<&str>) -> Result<(), Refusal> {
        let Some(pending) = self.passwords.pending.as_mut().filter(|it| it.value == *value) else {
            return Err(Code::VaultUnavailable.because(format!(
                "the new password of {:?} has changed since the fill; fill it again",
                self.name
            )));
        };
        let was_sent = std::mem::replace(&mut pending.sent, true);
        let username = username.and_then(|name| normalise(Field::Username, name).ok().flatten());
        let known = self.values.get(&Field::Username);
        if let Some(username) = username.filter(|name| Some(name) != known)
            && !self.values.contains_key(&Field::Password)
        {
            // The site may have made an account for the first name too.
            if was_sent && known.is_some() {
                self.passwords.check_room(&self.name)?;
                self.keep(value.clone(), Fate::Retried, true);
            }
            self.values.insert(Field::Username, username);
        }
        Ok(())
    }

    /// Puts the pending password in use.
    pub fn commit(&mut self) -> Result<(), Invalid> {
        let pending = self.passwords.pending.take();
        let pending = pending.ok_or_else(|| self.lacks("pending password"))?;
        self.replace_password(pending.value, Strength::Strong, true);
        Ok(())
    }

    /// Puts the earlier password `to` in use. With no number, it undoes the last step: it sets a
    /// pending password aside, or else goes back to the password that was last in use.
    pub fn roll_back(&mut self, to: Option<u32>) -> Result<(), Invalid> {
        let is_meant = |it: &&Earlier| match to {
            Some(number) => it.about.number == number,
            None => it.about.fate == Fate::Replaced && self.passwords.pending.is_none(),
        };
        let earlier = self.passwords.earlier.iter().rfind(is_meant).cloned();
        if earlier.is_none() && (to.is_some() || self.passwords.pending.is_none()) {
            return Err(self.lacks(match to {
                Some(_) => "earlier password of that number",
                None => "pending password, and had no other in use",
            }));
        }
        if let Some(pending) = self.passwords.pending.take() {
            self.keep(pending.value, Fate::RolledBack, true);
        }
        if let Some(Earlier { value, strength, about }) = earlier {
            self.forget(about.number)?;
            self.replace_password(value, strength, about.generated);
            // An attempt at a sign-up goes with the name that it was sent with.
            if let Some(name) = about.username.filter(|_| about.fate == Fate::Retried) {
                self.values.insert(Field::Username, Secret::new(name));
            }
        }
        Ok(())
    }

    pub fn forget(&mut self, number: u32) -> Result<(), Invalid> {
        let index = self.passwords.earlier.iter().position(|it| it.about.number == number);
        let index = index.ok_or_else(|| self.lacks("earlier password of that number"))?;
        self.passwords.earlier.remove(index);
        Ok(())
    }

    /// Keeps a generated password that an edit is about to overwrite.
    pub fn keep_if_generated(&mut self, new: &Secret) {
        let old = self.values.get(&Field::Password).filter(|old| *old != new).cloned();
        if let Some(old) = old.filter(|_| self.passwords.is_generated) {
            self.keep(old, Fate::Replaced, true);
            self.passwords.is_generated = false;
        }
    }

    /// Returns generated text only. A person may give a pending password to the site themselves.
    pub fn expose_generated(&mut self, which: Revealed) -> Result<Vec<Secret>, Invalid> {
        let passwords = &mut self.passwords;
        let found = match (which, &mut passwords.pending) {
            (Revealed::StandIns, _) if !passwords.stand_ins.is_empty() => {
                return Ok(passwords.stand_ins.iter().rev().cloned().collect());
            }
            (Revealed::StandIns, _) => None,
            (Revealed::Newest, Some(pending)) => {
                pending.sent = true;
                Some((&pending.value, true))
            }
            (Revealed::Newest | Revealed::InUse, _) => {
                self.values.get(&Field::Password).map(|value| (value, passwords.is_generated))
            }
            (Revealed::Earlier(number), _) => {
                let earlier = passwords.earlier.iter().find(|it| it.about.number == number);
                earlier.map(|it| (&it.value, it.about.generated))
            }
        };
        match found {
            Some((value, true)) => Ok(vec![value.clone()]),
            Some(_) => Err(Invalid::new("fillgate shows only the passwords that it generated")),
            None => Err(self.lacks("such password")),
        }
    }

    pub fn password_history(&self) -> PasswordHistory {
        PasswordHistory {
            pending: self.passwords.pending(),
            generated: self.values.get(&Field::Password).map(|_| self.passwords.is_generated),
            earlier: self.passwords.earlier.iter().rev().map(|it| it.about.clone()).collect(),
        }
    }

    fn replace_password(&mut self, value: Secret, strength: Strength, is_generated: bool) {
        if let Some(old) = self.values.get(&Field::Password).cloned() {
            self.keep(old, Fate::Replaced, self.passwords.is_generated);
        }
        self.values.insert(Field::Password, value);
        self.strengths.insert(Field::Password, strength);
        self.passwords.is_generated = is_generated;
    }

    /// A value that was not generated is the password in use, so its strength is the stored one.
    fn keep(&mut self, value: Secret, fate: Fate, generated: bool) {
        let strength =
            if generated { Strength::Strong } else { self.strength(Field::Password, &value) };
        let username = self.values.get(&Field::Username).map(|name| name.expose().to_owned());
        self.passwords.last_number += 1;
        let number = self.passwords.last_number;
        let about = EarlierPassword { number, until: now(), fate, generated, username };
        self.passwords.earlier.push(Earlier { value, strength, about });
    }

    fn lacks(&self, what: &str) -> Invalid {
        let name = &self.name;
        Invalid::new(format!(
            "{name:?} has no {what}; `fillgate vault passwords` lists what it has"
        ))
    }
}

fn push_recent<T>(recent: &mut Vec<T>, new: T) {
    recent.push(new);
    recent.drain(..recent.len().saturating_sub(MAX_STAND_INS));
}

fn now() -> String {
    format_rfc3339_millis(SystemTime::now()).to_string()
}
