//! Which boxes and request members are for a secret's value or an extra field, going by their
//! words. The lists are read as those in `purpose` are.

use super::Control;
use super::purpose::{Purpose, Words};
use crate::model::Field;

/// The words of a place whose text a site shows to others, or repeats.
const OPEN: &str = "*search q query *comment *message msg reply chat post tweet review feedback \
    note notes remark remarks bio subject *kommentar *suche *nachricht *recherche buscar *busqueda \
    *mensaje *comentario";
/// Of those, the words that leave no doubt in a URL's path.
const OPEN_PATH: &str = "search comment comments messages reply chat feedback";
const KEY: &str = "*apikey *apitoken *accesskey *secretkey *privatekey *privkey *licensekey \
    *licencekey *productkey *signingkey *sshkey *authkey *appkey *accesstoken *authtoken \
    *clientsecret *apisecret token secret credential credentials pem *apischlussel *cleapi";
/// The keys and tokens that are no secret of a person's.
const OTHER_KEY: &str = "*csrf *xsrf *authenticity *captcha *verificationtoken public publishable";
/// A text that ends in one of these is about the value, as `Token name` is.
const ABOUT: &str = "name title label description id hint question reminder url type scope \
    scopes expiry expiration prefix";
/// The last word of a name such as `customer_number`, which sites spell in any of these ways.
const NUMBER: &str = "number no num nr id";
/// Each word of a field's name, with the other words that sites use for it.
const SYNONYMS: [(&str, &str); 3] = [
    ("pin", "pin *pincode *pinnumber passcode geheimzahl"),
    ("answer", "answer *securityanswer *secretanswer antwort reponse respuesta"),
    ("customer", "*kundennummer *numeroclient *numerodeclient *klantnummer"),
];
/// A longer text is a sentence, in which any word may occur.
const MAX_NAME_WORDS: usize = 5;
const MAX_LABELS: usize = 16;

/// What words say of a place, from least to most. The most that any of a box's texts says counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Says {
    Nothing,
    /// The place is plainly for the field.
    Field,
    /// The words point both ways, so a person must decide.
    Both,
    /// The place is a comment, a search or the like.
    Open,
}

impl Says {
    /// Judges one name or label. With `is_roomy`, the place suits a key, so `key` alone is enough.
    /// Elsewhere that is as often the name of a variable.
    pub fn of(text: &str, field: Field, is_roomy: bool) -> Self {
        let words = Words::of(&[text]);
        let is_named = match field {
            Field::Value => words.has(KEY) || is_roomy && words.has("key"),
            _ => names_extra(&words, field),
        };
        let own = Words::of(&[field.name()]);
        let is_sentence = words.all().len() > MAX_NAME_WORDS;
        let is_about = words.all().last().is_some_and(|last| {
            let last = Words::of(&[last]);
            last.has(ABOUT) && !own.has(last.joined()) && !(last.has(NUMBER) && own.has(NUMBER))
        });
        match (is_named, words.has(OPEN)) {
            (false, true) if !is_sentence => Self::Open,
            (_, true) => Self::Both,
            (true, _) if is_about && !is_sentence || words.has(OTHER_KEY) => Self::Both,
            (true, _) => Self::Field,
            (false, _) => Self::Nothing,
        }
    }
}

impl Control {
    /// Returns whether this is a comment box, a search box or the like.
    pub(crate) fn is_open_text(&self, field: Field) -> bool {
        self.says(field) == Says::Open
    }

    /// Returns whether this is a comment or a search whose title, such as `text`, does not say so.
    /// A person who confirmed that title meant another box.
    pub(super) fn only_shares_title(&self, field: Field) -> bool {
        field.is_custom()
            && self.is_open_text(field)
            && Says::of(self.title(), field, false) != Says::Open
    }

    /// Returns whether the box is one that a person could vouch for.
    pub(super) fn may_take_custom(&self, field: Field) -> bool {
        use Field::*;
        let is_for_other = match self.purpose() {
            Some(Purpose::For(own)) => !matches!(own, Username | Password | Otp),
            Some(Purpose::Other) => true,
            _ => false,
        };
        let says = self.says(field);
        says == Says::Both || says != Says::Open && !is_for_other
    }

    pub(crate) fn suits_custom(&self, field: Field) -> bool {
        let has_room = self.takes_digits() || self.kind == "textarea" && field == Field::Value;
        if self.confirmed == Some(field) {
            return has_room || matches!(self.kind.as_str(), "textarea" | "url");
        }
        has_room && self.says(field) == Says::Field && !self.is_for_code()
    }

    fn says(&self, field: Field) -> Says {
        if self.in_search || self.kind == "search" {
            return Says::Open;
        }
        let is_roomy = matches!(self.kind.as_str(), "textarea" | "password");
        // The boxes of a row share the label of their group.
        let group = self.in_series.then_some(&self.group);
        let texts = [&self.name, &self.id, &self.label, &self.hint].into_iter().chain(group);
        texts.map(|text| Says::of(text, field, is_roomy)).max().unwrap_or(Says::Nothing)
    }
}

/// Returns whether a request's path ends as that of a comment or a search does.
pub(crate) fn is_open_path(path: &str) -> bool {
    Words::of(&[path.trim_end_matches('/').rsplit('/').next().unwrap_or_default()]).has(OPEN_PATH)
}

/// Returns the words after which a site may show the field's value. `texts` are what the site has
/// called it so far.
pub(crate) fn labels_of<'a>(field: Field, texts: impl Iterator<Item = &'a str>) -> Vec<String> {
    let main_word = |text: &str| {
        let words = Words::of(&[text]);
        let is_main = |word: &&String| !Words::of(&[word]).has(&format!("{NUMBER} code value"));
        let word =
            words.all().iter().rfind(is_main).filter(|_| words.all().len() <= MAX_NAME_WORDS);
        word.filter(|word| word.len() > 1).cloned()
    };
    let known = match field {
        Field::Value => "key token secret",
        _ => synonyms(field).unwrap_or_default(),
    };
    let known = known.split(' ').map(|word| word.trim_start_matches('*').to_owned());
    let own = [field.name().replace('_', "")].into_iter().filter(|_| field.is_extra());
    let mut labels: Vec<_> = known.chain(own).chain(main_word(field.name())).collect();
    labels.extend(texts.filter_map(main_word));
    labels.retain(|label| !label.is_empty());
    labels.truncate(MAX_LABELS);
    labels.sort();
    labels.dedup();
    labels
}

fn names_extra(words: &Words, field: Field) -> bool {
    let own = Words::of(&[field.name()]);
    let has = |word: &String| match Words::of(&[word]).has(NUMBER) && own.all().len() > 1 {
        true => words.has(NUMBER),
        false => words.all().contains(word) || words.has(word),
    };
    own.all().iter().all(has)
        || words.has(own.joined())
        || words.all().iter().any(|word| word == own.joined())
        || synonyms(field).is_some_and(|list| words.has(list))
}

/// A name with a number, such as `answer_2`, is one of several, so only its own words count.
fn synonyms(field: Field) -> Option<&'static str> {
    let own = Words::of(&[field.name()]);
    let found = SYNONYMS.into_iter().find(|(word, _)| own.has(word));
    found.map(|(_, list)| list).filter(|_| !field.name().contains(char::is_numeric))
}
