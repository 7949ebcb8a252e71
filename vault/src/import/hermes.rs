//! The vault folder of the Hermes agent. It is only ever read.

use std::collections::HashMap;
use std::path::Path;

use fillgate_rules::{Field, Kind};
use serde::Deserialize;
use serde_json::value::RawValue;
use url::form_urlencoded::Serializer;
use zeroize::Zeroizing;

use super::{Export, Row, budget, json, read_file};
use crate::error::{Invalid, VaultError};
use crate::item::external::{ExternalItem, Unused};
use crate::key::Key;

const VERSION: u32 = 1;

const FIELDS: [(Kind, &str, Field); 13] = [
    (Kind::Login, "password", Field::Password),
    (Kind::Payment, "card_number", Field::Number),
    (Kind::Payment, "exp_month", Field::ExpMonth),
    (Kind::Payment, "exp_year", Field::ExpYear),
    (Kind::Payment, "cvc", Field::Cvc),
    (Kind::Payment, "cardholder_name", Field::Holder),
    (Kind::Payment, "billing_postal_code", Field::PostalCode),
    (Kind::Address, "address_line1", Field::Line1),
    (Kind::Address, "address_line2", Field::Line2),
    (Kind::Address, "city", Field::City),
    (Kind::Address, "state", Field::State),
    (Kind::Address, "postal_code", Field::PostalCode),
    (Kind::Address, "country", Field::Country),
];

#[derive(Deserialize)]
struct File<'a> {
    version: u32,
    #[serde(borrow)]
    items: Vec<&'a RawValue>,
}

#[derive(Deserialize)]
struct Item<'a> {
    kind: String,
    label: Option<String>,
    origin: Option<String>,
    identifier: Option<String>,
    #[serde(borrow, default)]
    secret: HashMap<String, &'a RawValue>,
}

pub fn read(folder: &Path) -> Result<Export, VaultError> {
    let plain = decrypt(folder)?;
    budget::Values::default().add(&plain)?;
    let items = match serde_json::from_slice(&plain) {
        Ok(File { version: VERSION, items }) => items,
        _ => return Err(fault("this Hermes vault is not in format version 1")),
    };
    let rows = items.into_iter().zip(1..).map(|(json, number)| {
        let item = serde_json::from_str::<Item<'_>>(json.get());
        let item = item.map_err(|_| "it is not laid out as a Hermes item");
        Row {
            place: format!("item {number}"),
            title: item.as_ref().ok().and_then(|item| item.label.clone()).unwrap_or_default(),
            item: item.and_then(|item| item.to_external()),
        }
    });
    Ok(Export { is_plaintext: false, ..Export::new("Hermes vault", rows) })
}

fn decrypt(folder: &Path) -> Result<Zeroizing<Vec<u8>>, VaultError> {
    let (key, vault) = (folder.join("vault.key"), folder.join("vault.json.enc"));
    if !vault.exists() {
        return Err(fault(
            "this folder has no vault.json.enc, so it holds no Hermes items; \
             give Hermes's vault folder, such as ~/.hermes/vault, or an exported file",
        ));
    }
    if !key.exists() && folder.join("vault.keyref").exists() {
        return Err(fault(
            "Hermes keeps this vault's key in the OS keychain; fillgate needs it in vault.key",
        ));
    }
    let token = read_file(&vault)?;
    if token.trim_ascii().is_empty() {
        return Err(fault("this Hermes vault holds no items"));
    }
    let key = Key::parse(&read_file(&key)?).ok_or(VaultError::BadKey(key))?;
    key.decrypt(&token).ok_or(VaultError::Undecryptable(vault))
}

impl Item<'_> {
    fn to_external(&self) -> Result<ExternalItem, &'static str> {
        let kind = Kind::from_name(&self.kind).filter(|kind| *kind != Kind::Secret);
        let kind = kind.ok_or("it is not a login, a card or an address")?;
        let mut item = ExternalItem::new(kind, self.label.as_deref().unwrap_or_default());
        item.bind(self.origin.as_deref().unwrap_or_default());
        for (_, key, field) in FIELDS.into_iter().filter(|(owner, ..)| *owner == kind) {
            item.set(field, self.value(key).as_deref().map(String::as_str));
        }
        if kind == Kind::Login {
            item.set(Field::Username, self.identifier.as_deref());
            item.set(
                Field::Totp,
                self.value("otp_secret").map(totp).as_deref().map(String::as_str),
            );
        }
        for (key, value) in &self.secret {
            let is_read = FIELDS.iter().any(|(owner, name, _)| *owner == kind && name == key);
            if !(is_read || key == "otp_secret" || json::is_empty(value)) {
                item.mark_unused(Unused::named(key).unwrap_or_else(Unused::custom_field));
            }
        }
        Ok(item)
    }

    fn value(&self, key: &str) -> Option<Zeroizing<String>> {
        json::text(self.secret.get(key)?)
    }
}

/// Hermes writes a key that has settings of its own as `SEED|digits|period|ALGORITHM`.
fn totp(stored: Zeroizing<String>) -> Zeroizing<String> {
    if !stored.contains('|') {
        return stored;
    }
    let pairs = ["secret", "digits", "period", "algorithm"].into_iter().zip(stored.split('|'));
    let query = Zeroizing::new(Serializer::new(String::new()).extend_pairs(pairs).finish());
    Zeroizing::new(["otpauth://totp/?", &query].concat())
}

fn fault(reason: &str) -> VaultError {
    Invalid::new(reason).into()
}
