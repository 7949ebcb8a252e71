//! Decides which names in a request belong to a password box, or to another secret's box.
//!
//! A script can rename the box, so its name counts only if it looks like a password's, or if it is
//! in the server's own markup.

use crate::fill::form::custom::{self, Says};
use crate::fill::form::{Control, Words};
use crate::model::Field;

/// The names that fit any password box, since scripts often send one under a name of their own.
const PLAIN: [&str; 5] = ["password", "passwd", "pwd", "pass", "pw"];
/// The words that may come before and after one of those names.
const BEFORE: &str = "user login signin current old account your plain txt input j confirm \
    repeat retype re";
const AFTER: &str = "field input text value confirm confirmation repeat again";
const PASSWORD: &str = "*password *passwd *pwd pass pw psw *passphrase *passcode pin secret credential \
    credentials *passwort *kennwort *motdepasse mdp *contrasena clave senha *wachtwoord haslo *losenord";
const NEW: &str = "new *newpass *newpw";
/// The names that scripts give to a new password's confirmation.
const CONFIRMATION: &str = "confirm confirmation repeat retype again verify";
const USERNAME: &str = "username user userid login loginname accountname";
/// The words that mark a value which a site shows again.
const READABLE: &str = "*hint *reminder *question *comment note";

pub(super) struct Names {
    /// These are the box's `name` and `id`.
    own: Vec<String>,
    served: Vec<String>,
    is_for_new_password: bool,
    is_generated: bool,
    /// This is set for a secret's value or an extra field, with the box's label.
    custom: Option<(Field, String)>,
}

impl Names {
    pub fn of(control: &Control, is_name_served: bool) -> Self {
        let Control { name, id, label, hint, autocomplete, .. } = control;
        Self {
            own: [name, id].into_iter().filter(|name| !name.is_empty()).cloned().collect(),
            served: is_name_served.then(|| name.clone()).into_iter().collect(),
            is_for_new_password: Words::of(&[name, id, label, hint, autocomplete]).has(NEW),
            is_generated: false,
            custom: None,
        }
    }

    /// Returns the names for any field. A name that a person has confirmed counts as a served one.
    pub fn of_field(field: Field, control: &Control, is_name_served: bool) -> Self {
        let mut names = Self::of(control, is_name_served);
        // A generated password is new in any box.
        names.is_generated = field == Field::NewPassword;
        names.is_for_new_password |= names.is_generated;
        if field.is_custom() {
            names.custom = Some((field, control.label.clone()));
            let is_confirmed = control.confirmed == Some(field);
            names.served.extend(is_confirmed.then(|| control.title().to_owned()));
        }
        names
    }

    /// Returns whether a name is that of a comment, a search or the like. Only a secret's value and
    /// an extra field are judged so.
    pub fn is_open(&self, name: &str) -> bool {
        let says = |field| Says::of(leaf(name), field, false).max(Says::of(name, field, false));
        self.custom.as_ref().is_some_and(|(field, _)| says(*field) == Says::Open)
    }

    /// Returns the words after which a site may show the value that it got under these names.
    pub fn labels<'a>(&'a self, sent_as: impl Iterator<Item = &'a String>) -> Vec<String> {
        let Some((field, label)) = &self.custom else { return Vec::new() };
        let names = sent_as.chain(self.fitting()).map(|name| leaf(name));
        custom::labels_of(*field, names.chain([label.as_str()]))
    }

    pub fn add(&mut self, other: &Self) {
        for (all, more) in [(&mut self.own, &other.own), (&mut self.served, &other.served)] {
            all.extend_from_slice(more);
            all.sort();
            all.dedup();
        }
        self.is_for_new_password |= other.is_for_new_password;
    }

    pub fn is_own(&self, name: &str) -> bool {
        self.own.iter().any(|own| leaf(name).eq_ignore_ascii_case(leaf(own)))
    }

    pub fn fits(&self, name: &str) -> bool {
        if self.served.iter().any(|served| served == name) {
            return true;
        }
        if let Some((field, _)) = self.custom {
            let says = |text| Says::of(text, field, self.is_own(name));
            return says(leaf(name)) == Says::Field && says(name) == Says::Field;
        }
        let (words, last) = (Words::of(&[name]), Words::of(&[leaf(name)]));
        let may_be_own = self.own.is_empty() || self.is_own(name);
        let is_confirmation =
            self.is_generated && CONFIRMATION.split(' ').any(|it| it == last.joined());
        (is_confirmation || is_plain(last.joined()) || may_be_own && last.has(PASSWORD))
            && !words.has(READABLE)
            && (self.is_for_new_password || !words.has(NEW))
    }

    /// Returns those of the box's names that a script can't have chosen freely.
    pub fn fitting(&self) -> impl Iterator<Item = &String> {
        self.own.iter().filter(|name| self.fits(name))
    }
}

/// Returns whether a name is plainly a password's, such as `password`, `1_password`, `oldpassword`,
/// `newpassword2` or `passwordconfirmation`.
pub(super) fn is_plain(joined: &str) -> bool {
    let name = joined.trim_matches(char::is_numeric).replacen("new", "", 1);
    let is_among = |list: &str, part: &str| part.is_empty() || list.split(' ').any(|it| it == part);
    let mut splits = PLAIN.iter().filter_map(|word| name.split_once(word));
    splits.any(|(before, after)| is_among(BEFORE, before) && is_among(AFTER, after))
}

/// Returns how well a member serves as an account's name. The lowest rank is the best.
pub(super) fn username_rank(name: &str, value: &str) -> Option<u8> {
    let words = Words::of(&[leaf(name)]);
    match () {
        () if value.is_empty() => None,
        () if USERNAME.split(' ').any(|it| it == words.joined()) => Some(0),
        () => (words.has("*mail") && value.contains('@')).then_some(1),
    }
}

/// Returns the last part of a name such as `user[password]` or `login.password`.
pub(super) fn leaf(name: &str) -> &str {
    name.rsplit(['[', ']', '.', '$', ':']).find(|part| !part.is_empty()).unwrap_or(name)
}
