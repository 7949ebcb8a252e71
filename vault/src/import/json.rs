//! Recognizes which program wrote a JSON export, and holds what the JSON readers share.

use std::collections::BTreeMap;

use serde_json::value::RawValue;
use zeroize::Zeroizing;

use super::{Export, bitwarden_json, one_password, unreadable, wallet};
use crate::error::Invalid;
use crate::item::external::{ExternalItem, Unused};

/// An object's members. The values borrow from the export's text, which is wiped.
pub type Members<'a> = BTreeMap<String, &'a RawValue>;

/// The start of the line between two items of 1Password's older format.
const ONE_PIF_SEPARATOR: &str = "\n***5642bee8-";

/// The top-level members that identify other programs.
const OTHERS: [(&str, &str); 4] = [
    ("vaults", "Proton Pass's JSON export"),
    ("records", "Keeper's JSON export"),
    ("AUTHENTIFIANT", "Dashlane's JSON export"),
    ("logins", "Firefox's own store, which is encrypted"),
];

pub fn read(text: &str) -> Result<Export, Invalid> {
    let top: Members<'_> = serde_json::from_str(text).map_err(|error| {
        match text.contains(ONE_PIF_SEPARATOR) {
            true => {
                Invalid::new("this is 1Password's .1pif export; export as .1pux or CSV instead")
            }
            // Any object fits the type, so this is a syntax error, which quotes nothing.
            false => Invalid::new(format!("not valid JSON: {error}")),
        }
    })?;
    let other = |what: &str| Invalid::new(format!("this is {what}; export as CSV instead"));
    if let Some((_, what)) = OTHERS.iter().find(|(member, _)| top.contains_key(*member)) {
        return Err(other(what));
    }
    if top.get("encrypted").is_some_and(|flag| flag.get() == "true") {
        return Err(Invalid::new(
            "this Bitwarden export is encrypted; export again as plain \".json\"",
        ));
    }
    let items = top.get("items").and_then(|json| serde_json::from_str::<Vec<_>>(json.get()).ok());
    let is_enpass = |item: &&RawValue| {
        let item = members(item);
        item.contains_key("category") && item.contains_key("trashed")
    };
    let export = match items {
        Some(items) if items.iter().any(is_enpass) => return Err(other("Enpass's JSON export")),
        Some(items) => bitwarden_json::read(&items),
        None => (top.get("accounts").and_then(|accounts| one_password::read(accounts)))
            .or_else(|| wallet::read_safari(top.get("payment_cards")?)),
    };
    export.ok_or_else(|| Invalid::new(unreadable::OTHER_JSON))
}

/// Returns an object's members, or none for any other value.
pub fn members(json: &RawValue) -> Members<'_> {
    serde_json::from_str(json.get()).unwrap_or_default()
}

/// Returns a string's content, or a whole number's digits.
pub fn text(json: &RawValue) -> Option<Zeroizing<String>> {
    let number = || json.get().parse::<u64>().ok().map(|number| number.to_string());
    serde_json::from_str(json.get()).ok().or_else(number).map(Zeroizing::new)
}

pub fn is_empty(json: &RawValue) -> bool {
    let text = json.get();
    let inside = text.strip_prefix(['[', '{', '"']).and_then(|it| it.strip_suffix([']', '}', '"']));
    inside.map_or(matches!(text, "null" | "false" | "0"), |inside| inside.trim().is_empty())
}

/// Marks as unused each member that has a value and is not among those that were `read`.
pub fn mark_rest_unused(item: &mut ExternalItem, members: &Members<'_>, read: &str) {
    for (name, value) in members {
        if !is_empty(value) && !read.split(' ').any(|it| it == name) {
            item.mark_unused(Unused::named(name).unwrap_or_else(Unused::custom_field));
        }
    }
}
