//! One item as it is stored, and how a draft becomes one.

use std::collections::BTreeMap;
use std::time::SystemTime;

use fillgate_rules::{Ask, Field, Item, Kind, Origin, Secret, Strength};
use serde::{Deserialize, Serialize};

use super::ordinary::Likeness;
use super::passwords::Passwords;
use super::sealing::Sealing;
use super::totp::{CodeLife, Totp};
use super::values::{check_name, check_replacement, check_text, is_required, normalise};
use super::{Draft, exposed, strength};
use crate::error::Invalid;

pub(crate) const MAX_ORIGINS: usize = 256;
pub(crate) const MAX_EXTRA_FIELDS: usize = 32;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub handle: String,
    pub name: String,
    pub kind: Kind,
    pub origins: Vec<Origin>,
    pub frame_origins: Vec<Origin>,
    pub label: Option<String>,
    pub note: Option<String>,
    pub ask: Ask,
    #[serde(flatten)]
    pub sealing: Sealing,
    #[serde(default)]
    pub no_codes: bool,
    #[serde(serialize_with = "exposed::map")]
    pub values: BTreeMap<Field, Secret>,
    /// Strengths are judged once, on saving, because zxcvbn is too slow to run on a whole vault at
    /// each start.
    pub strengths: BTreeMap<Field, Strength>,
    #[serde(default, skip_serializing_if = "Passwords::is_empty")]
    pub passwords: Passwords,
}

/// A value on its way to a page. Its field alone decides whether it is public or secret.
#[derive(Debug, PartialEq, Eq)]
pub enum Released {
    Public(String),
    Secret { value: Secret, strength: Strength },
}

impl Entry {
    pub fn new(draft: Draft) -> Result<Self, Invalid> {
        Self::with_new_handle(draft.kind.unwrap_or(Kind::Login)).with(draft)
    }

    pub fn with_new_handle(kind: Kind) -> Self {
        Self::blank(format!("vault_{}", hex::encode(rand::random::<[u8; 6]>())), kind)
    }

    pub fn blank(handle: String, kind: Kind) -> Self {
        Self {
            handle,
            name: String::new(),
            kind,
            origins: Vec::new(),
            frame_origins: Vec::new(),
            label: None,
            note: None,
            ask: Ask::default(),
            sealing: Sealing::default(),
            no_codes: false,
            values: BTreeMap::new(),
            strengths: BTreeMap::new(),
            passwords: Passwords::default(),
        }
    }

    /// Returns this entry with the draft applied, if the result is a valid item.
    pub fn with(mut self, draft: Draft) -> Result<Self, Invalid> {
        if draft.kind.is_some_and(|kind| kind != self.kind) {
            return Err(Invalid::new("an item's kind can't be changed; add a new item"));
        }
        self.check_replacements(&draft)?;
        self.sealing = self.sealing.with(&draft, self.kind)?;
        self.name = draft.name.map_or(self.name, |name| name.trim().to_owned());
        self.origins = draft.origins.map_or(self.origins, without_repeats);
        self.frame_origins = draft.frame_origins.map_or(self.frame_origins, without_repeats);
        self.label = draft.label.or(self.label).filter(|text| !text.is_empty());
        self.note = draft.note.or(self.note).filter(|text| !text.is_empty());
        self.ask = draft.ask.unwrap_or(self.ask);
        self.no_codes = draft.codes.map_or(self.no_codes, |codes| !codes);
        // A sign-up has no password in use until it is committed.
        let is_sign_up = !self.values.contains_key(&Field::Password) && !self.passwords.is_empty();
        if let Some(password) = draft.values.get(&Field::Password) {
            self.keep_if_generated(password);
        }
        for (field, value) in draft.values {
            self.set(field, value.expose())?;
            if field.is_extra() && !self.values.contains_key(&field) {
                self.sealing.forget(field);
            }
        }
        self.check(is_sign_up)?;
        Ok(self)
    }

    fn check_replacements(&self, draft: &Draft) -> Result<(), Invalid> {
        let texts = [("label", &self.label, &draft.label), ("note", &self.note, &draft.note)];
        for (key, stored, new) in texts {
            if let (Some(_), Some(new)) = (stored, new) {
                check_replacement(key, new)?;
            }
        }
        let mut values = draft.values.iter().filter(|(field, _)| self.values.contains_key(field));
        values.try_for_each(|(field, new)| check_replacement(field.name(), new.expose()))
    }

    pub fn set(&mut self, field: Field, value: &str) -> Result<(), Invalid> {
        self.values.remove(&field);
        self.strengths.remove(&field);
        let Some(value) = normalise(field, value)? else { return Ok(()) };
        if !self.kind.can_store(field) {
            let kind = self.kind.name();
            return Err(Invalid::new(format!("an item of kind {kind} has no {field}")));
        }
        if field.is_secret() {
            self.strengths.insert(field, strength::judge(field, value.expose()));
        }
        self.values.insert(field, value);
        Ok(())
    }

    fn check(&self, is_sign_up: bool) -> Result<(), Invalid> {
        check_name(&self.name)?;
        check_text("label", self.label.as_deref())?;
        check_text("note", self.note.as_deref())?;
        if self.origins.is_empty() {
            return Err(Invalid::new("origins is missing: an item needs a site to be filled on"));
        }
        if self.origins.len() + self.frame_origins.len() > MAX_ORIGINS {
            return Err(Invalid::new(format!("an item has at most {MAX_ORIGINS} origins")));
        }
        if self.values.keys().filter(|field| field.is_extra()).count() > MAX_EXTRA_FIELDS {
            let fault = format!("a login has at most {MAX_EXTRA_FIELDS} extra fields");
            return Err(Invalid::new(fault));
        }
        let mut fields =
            self.kind.stored_fields().iter().filter(|it| !is_sign_up || **it != Field::Password);
        match fields.find(|field| is_required(**field) && !self.values.contains_key(field)) {
            Some(field) => Err(Invalid::new(format!("{field} is missing"))),
            None => Ok(()),
        }
    }

    /// Returns the value of a field that is stored, or derived from those that are. A computed code
    /// comes with its life.
    pub fn value(&self, field: Field, now: SystemTime) -> Option<(Released, Option<CodeLife>)> {
        let stored = |field| self.values.get(&field).map(Secret::expose);
        let (value, life) = match field {
            Field::Otp => self.totp().map(|totp| (totp.code(now), Some(totp.life(now))))?,
            Field::NewPassword => {
                let value = self.passwords.pending_value()?.clone();
                return Some((Released::Secret { value, strength: Strength::Strong }, None));
            }
            Field::Expiry => {
                (Secret::new([stored(Field::ExpYear)?, stored(Field::ExpMonth)?].join("-")), None)
            }
            _ => (self.values.get(&field)?.clone(), None),
        };
        if !field.is_secret() {
            return Some((Released::Public(value.expose().to_owned()), life));
        }
        let mut strength = self.strength(field, &value);
        if field == Field::Password || field.is_custom() {
            strength = Likeness::of(value.expose(), &self.item()).limit(strength);
        }
        Some((Released::Secret { value, strength }, life))
    }

    /// An earlier version may have stored a key whose codes are of another kind. It counts as none.
    fn totp(&self) -> Option<Totp> {
        Totp::parse_standard(self.values.get(&Field::Totp)?.expose()).ok()
    }

    /// A field that was saved before it became secret has no stored strength, and is judged now.
    pub fn strength(&self, field: Field, value: &Secret) -> Strength {
        let stored = self.strengths.get(&field).copied();
        stored.unwrap_or_else(|| strength::judge(field, value.expose()))
    }

    pub fn item(&self) -> Item {
        let mut fields: Vec<_> = self.values.keys().copied().collect();
        fields.retain(|field| *field != Field::Totp);
        if fields.contains(&Field::ExpMonth) && fields.contains(&Field::ExpYear) {
            fields.push(Field::Expiry);
        }
        if self.totp().is_some() {
            fields.push(Field::Otp);
        }
        fields.sort();
        let Sealing { sealed, sealed_path, direct, sealed_members, boxes } = self.sealing.clone();
        Item {
            handle: self.handle.clone(),
            name: self.name.clone(),
            kind: self.kind,
            origins: self.origins.clone(),
            frame_origins: self.frame_origins.clone(),
            fields,
            username: self.values.get(&Field::Username).map(|name| name.expose().to_owned()),
            label: self.label.clone(),
            note: self.note.clone(),
            ask: self.ask,
            sealed,
            direct,
            sealed_members,
            boxes,
            sealed_path,
            codes: !self.no_codes,
            pending: self.passwords.pending(),
        }
    }
}

fn without_repeats(mut origins: Vec<Origin>) -> Vec<Origin> {
    let mut seen = std::collections::HashSet::new();
    origins.retain(|origin| seen.insert(origin.clone()));
    origins
}
