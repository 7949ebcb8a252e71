//! Bitwarden's JSON export.

use serde_json::value::RawValue;

use super::{Export, Row, json};
use crate::item::external::ExternalItem;
use crate::item::external::bitwarden::Cipher;

/// The members that `Cipher` reads, of the item and of each of its parts.
const READ: &str = "name type reprompt login card identity fields secureNote";
const READ_OF_PARTS: [(&str, &str); 3] = [
    ("login", "username password totp uris"),
    ("card", "cardholderName number expMonth expYear code"),
    ("identity", "address1 address2 address3 city state postalCode country"),
];

/// Returns `None` if the items are some other program's.
pub fn read(items: &[&RawValue]) -> Option<Export> {
    if !items.is_empty() && !items.iter().any(|json| Cipher::parse(json).is_some()) {
        return None;
    }
    let rows = items.iter().zip(1..).map(|(json, number)| {
        let cipher = Cipher::parse(json).ok_or("it is not laid out as a Bitwarden item");
        Row {
            place: format!("item {number}"),
            title: cipher.as_ref().ok().and_then(|cipher| cipher.name.clone()).unwrap_or_default(),
            item: cipher.and_then(|cipher| cipher.to_external()).map(|it| with_unused(it, json)),
        }
    });
    Some(Export::new("Bitwarden JSON", rows))
}

fn with_unused(mut item: ExternalItem, original: &RawValue) -> ExternalItem {
    let members = json::members(original);
    json::mark_rest_unused(&mut item, &members, READ);
    for (name, read) in READ_OF_PARTS {
        if let Some(part) = members.get(name) {
            json::mark_rest_unused(&mut item, &json::members(part), read);
        }
    }
    item
}
