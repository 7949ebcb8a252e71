//! A 1Password item as `op` prints it: in a list without its fields, alone with them.

use fillgate_rules::{Field, Kind};
use serde::Deserialize;
use serde_json::value::RawValue;
use zeroize::Zeroizing;

use super::listing::Found;
use crate::item::external::ExternalItem;

/// The start of the text that `op` prints in place of a concealed value.
const CONCEALED: &str = "[use 'op item get ";

#[derive(Deserialize)]
struct Item {
    id: String,
    title: Option<String>,
    category: String,
    vault: Vault,
    state: Option<String>,
    created_at: Option<String>,
    /// For a login this is the username, but for a card it has digits of the number.
    additional_information: Option<String>,
    urls: Option<Vec<Url>>,
    fields: Option<Vec<ItemField>>,
}

#[derive(Deserialize)]
struct Vault {
    id: String,
}

#[derive(Deserialize)]
struct Url {
    href: Option<String>,
}

#[derive(Deserialize)]
struct ItemField {
    id: Option<String>,
    r#type: Option<String>,
    purpose: Option<String>,
    label: Option<String>,
    value: Option<Zeroizing<String>>,
}

/// Returns `None` for an item that fillgate has no use for.
pub fn parse_item(json: &RawValue) -> Option<Found> {
    use Field::*;
    let printed: Item = serde_json::from_str(json.get()).ok()?;
    if matches!(printed.state.as_deref(), Some("ARCHIVED" | "DELETED")) {
        return None;
    }
    let (kind, possible): (_, &[Field]) = match printed.category.as_str() {
        "LOGIN" => (Kind::Login, &[Password, Otp]),
        "CREDIT_CARD" => (Kind::Payment, &[Number, ExpMonth, ExpYear, Expiry, Cvc, Holder]),
        "IDENTITY" => (Kind::Address, &[Line1]),
        "API_CREDENTIAL" => (Kind::Secret, &[Value]),
        _ => return None,
    };
    let mut item = ExternalItem::new(kind, printed.title.as_deref().unwrap_or_default());
    if matches!(kind, Kind::Login | Kind::Secret) {
        printed.urls.iter().flatten().flat_map(|url| &url.href).for_each(|href| item.bind(href));
    }
    let mut unread = Vec::new();
    match &printed.fields {
        // The fields are copied in reverse, so that the first of two authenticator keys wins.
        Some(fields) => fields.iter().rev().for_each(|field| field.copy_to(&mut item)),
        None => {
            // A dash stands for no username.
            let username = printed.additional_information.as_deref().filter(|text| *text != "—");
            item.set(Username, username.filter(|_| kind == Kind::Login));
            unread = possible.to_vec();
        }
    }
    printed.fields.iter().flatten().for_each(|field| field.copy_if_hidden(&mut item));
    let created = printed.created_at.unwrap_or_default();
    Some(Found { id: printed.id, vault: Some(printed.vault.id), created, item, unread })
}

impl ItemField {
    /// A concealed field with no purpose is one that a person has added.
    fn copy_if_hidden(&self, item: &mut ExternalItem) {
        if self.r#type.as_deref() == Some("CONCEALED")
            && self.purpose.as_deref().is_none_or(str::is_empty)
            && let Some(value) = self.value.as_ref().filter(|value| !value.starts_with(CONCEALED))
        {
            item.add_hidden(self.label.as_deref().unwrap_or_default(), value);
        }
    }

    fn copy_to(&self, item: &mut ExternalItem) {
        let Some(value) = self.value.as_ref().filter(|value| !value.starts_with(CONCEALED)) else {
            return;
        };
        let [id, r#type, purpose] = [&self.id, &self.r#type, &self.purpose].map(Option::as_deref);
        let field = match (item.kind, id, r#type, purpose) {
            (Kind::Login, _, _, Some("USERNAME")) => Field::Username,
            (Kind::Login, _, _, Some("PASSWORD")) => Field::Password,
            (Kind::Login, _, Some("OTP"), _) => Field::Totp,
            (Kind::Payment, Some("cardholder"), ..) => Field::Holder,
            (Kind::Payment, Some("ccnum"), ..) => Field::Number,
            (Kind::Payment, Some("cvv"), ..) => Field::Cvc,
            (Kind::Payment, Some("expiry"), ..) => return set_expiry(item, value),
            (Kind::Secret, Some("credential"), ..) => Field::Value,
            // `op` prints an address as one line, with nothing to tell its parts by.
            (Kind::Address, Some("address"), ..) => Field::Line1,
            _ => return,
        };
        item.set(field, Some(value));
    }
}

/// Reads an expiry written as `MM/YYYY` or `YYYYMM`.
fn set_expiry(item: &mut ExternalItem, value: &str) {
    let joined = || value.split_at_checked(4).map(|(year, month)| (month, year));
    let (month, year) = value.split_once('/').or_else(joined).unzip();
    item.set(Field::ExpMonth, month);
    item.set(Field::ExpYear, year);
}
