//! A Bitwarden item, which is the same in a JSON export and in what `bw` prints.

use fillgate_rules::{Ask, Field, Kind};
use serde::Deserialize;
use serde_json::value::RawValue;
use zeroize::Zeroizing;

use super::{ExternalItem, Unused};

const LOGIN: u32 = 1;
const NOTE: u32 = 2;
const CARD: u32 = 3;
const IDENTITY: u32 = 4;

/// The type of a custom field that Bitwarden shows as dots.
const HIDDEN: u32 = 1;

/// The last of the match rules domain, host, prefix and exact. The URI of a later rule is a regular
/// expression, or a place where the item must never be filled.
const LAST_PLAIN_MATCH: u32 = 3;

/// Older versions write `null` where newer ones leave the key out.
type Text = Option<Zeroizing<String>>;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Cipher {
    pub id: Option<String>,
    pub name: Option<String>,
    pub creation_date: Option<String>,
    r#type: u32,
    reprompt: Option<u32>,
    deleted_date: Option<String>,
    archived_date: Option<String>,
    login: Option<Login>,
    card: Option<Card>,
    identity: Option<Identity>,
    fields: Option<Vec<CustomField>>,
}

#[derive(Deserialize)]
struct CustomField {
    name: Option<String>,
    value: Text,
    r#type: Option<u32>,
}

#[derive(Deserialize)]
struct Login {
    username: Text,
    password: Text,
    totp: Text,
    uris: Option<Vec<Uri>>,
}

#[derive(Deserialize)]
struct Uri {
    uri: Text,
    r#match: Option<u32>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Card {
    cardholder_name: Text,
    number: Text,
    exp_month: Text,
    exp_year: Text,
    code: Text,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Identity {
    address1: Text,
    address2: Text,
    address3: Text,
    city: Text,
    state: Text,
    postal_code: Text,
    country: Text,
}

impl Cipher {
    /// serde's errors quote values, so they are dropped.
    pub fn parse(json: &RawValue) -> Option<Self> {
        serde_json::from_str(json.get()).ok()
    }

    /// The error says why fillgate has no use for the item.
    pub fn to_external(&self) -> Result<ExternalItem, &'static str> {
        if self.deleted_date.is_some() {
            return Err("it is in the trash");
        }
        if self.archived_date.is_some() {
            return Err("it is archived");
        }
        let title = self.name.as_deref().unwrap_or_default();
        let (hidden, others): (Vec<_>, Vec<_>) = (self.fields.iter().flatten())
            .filter(|field| text(&field.value).is_some_and(|value| !value.is_empty()))
            .partition(|field| field.r#type == Some(HIDDEN));
        let mut item = match (self.r#type, &self.login, &self.card, &self.identity) {
            (LOGIN, Some(login), ..) => login.to_external(title),
            (CARD, _, Some(card), _) => card.to_external(title),
            (IDENTITY, .., Some(identity)) => identity.to_external(title),
            // Bitwarden has no type for an API key, so people keep one in a note's hidden field.
            (NOTE, ..) if hidden.len() == 1 => ExternalItem::new(Kind::Secret, title),
            _ => return Err("it is not a login, a card or an address"),
        };
        for CustomField { name, value, .. } in hidden {
            match item.kind {
                Kind::Secret => item.set(Field::Value, text(value)),
                _ => item.add_hidden(
                    name.as_deref().unwrap_or_default(),
                    text(value).unwrap_or_default(),
                ),
            }
        }
        if !others.is_empty() {
            item.unused.extend(Unused::named("fields"));
        }
        if self.reprompt.is_some_and(|reprompt| reprompt != 0) {
            item.ask = Ask::Always;
        }
        Ok(item)
    }
}

impl Login {
    fn to_external(&self, title: &str) -> ExternalItem {
        let mut item = ExternalItem::new(Kind::Login, title);
        item.set(Field::Username, text(&self.username));
        item.set(Field::Password, text(&self.password));
        item.set(Field::Totp, text(&self.totp));
        for Uri { uri, r#match } in self.uris.iter().flatten() {
            if r#match.is_none_or(|rule| rule <= LAST_PLAIN_MATCH) {
                item.bind(text(uri).unwrap_or_default());
            } else {
                item.mark_unused(Unused::url());
            }
        }
        item
    }
}

impl Card {
    fn to_external(&self, title: &str) -> ExternalItem {
        let mut item = ExternalItem::new(Kind::Payment, title);
        item.set(Field::Holder, text(&self.cardholder_name));
        item.set(Field::Number, text(&self.number));
        item.set(Field::ExpMonth, text(&self.exp_month));
        item.set(Field::ExpYear, text(&self.exp_year));
        item.set(Field::Cvc, text(&self.code));
        item
    }
}

impl Identity {
    fn to_external(&self, title: &str) -> ExternalItem {
        let mut item = ExternalItem::new(Kind::Address, title);
        let further = [&self.address2, &self.address3].into_iter().filter_map(text);
        let line2 = further.filter(|line| !line.is_empty()).collect::<Vec<_>>().join(", ");
        item.set(Field::Line1, text(&self.address1));
        item.set(Field::Line2, Some(&line2));
        item.set(Field::City, text(&self.city));
        item.set(Field::State, text(&self.state));
        item.set(Field::PostalCode, text(&self.postal_code));
        item.set(Field::Country, text(&self.country));
        item
    }
}

fn text(value: &Text) -> Option<&str> {
    value.as_ref().map(|text| text.as_str())
}
