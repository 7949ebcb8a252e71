//! Reads `export.data`, the list of items in 1Password's `.1pux`.

use fillgate_rules::{Field, Kind};
use serde::Deserialize;
use serde_json::value::RawValue;
use zeroize::Zeroizing;

use super::json::{self, Members};
use super::{Export, Row};
use crate::item::external::{ExternalItem, Unused};

/// The modes in which 1Password fills on a site. The only other mode is "never".
const FILLING_MODES: [&str; 3] = ["default", "host", "exact"];
const CHECKBOX: &str = "C";
const PASSWORD_BOX: &str = "P";

type Text = Option<Zeroizing<String>>;

#[derive(Deserialize)]
struct Account<'a> {
    #[serde(borrow)]
    vaults: Vec<Vault<'a>>,
}

#[derive(Deserialize)]
struct Vault<'a> {
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Item<'a> {
    category_uuid: String,
    state: Option<String>,
    trashed: Option<bool>,
    overview: Overview,
    #[serde(borrow)]
    details: &'a RawValue,
}

#[derive(Deserialize)]
struct Overview {
    title: Option<String>,
    url: Option<String>,
    urls: Option<Vec<Url>>,
    tags: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct Url {
    url: Option<String>,
    mode: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Details<'a> {
    password: Text,
    login_fields: Option<Vec<LoginField>>,
    #[serde(borrow)]
    sections: Option<Vec<Section<'a>>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct LoginField {
    value: Text,
    name: Option<String>,
    designation: Option<String>,
    field_type: Option<String>,
}

#[derive(Deserialize)]
struct Section<'a> {
    #[serde(borrow)]
    fields: Option<Vec<SectionField<'a>>>,
}

#[derive(Deserialize)]
struct SectionField<'a> {
    id: Option<String>,
    title: Option<String>,
    /// The object has one member, which is named for the value's type.
    #[serde(borrow)]
    value: Option<Members<'a>>,
    #[serde(borrow)]
    file: Option<&'a RawValue>,
}

/// Returns `None` if the accounts are some other program's. serde's errors quote values, so they
/// are dropped.
pub fn read(accounts: &RawValue) -> Option<Export> {
    let accounts: Vec<Account<'_>> = serde_json::from_str(accounts.get()).ok()?;
    let vaults = accounts.iter().flat_map(|account| &account.vaults);
    let rows =
        vaults.flat_map(|vault| vault.items.iter().flatten()).zip(1..).map(|(json, number)| {
            let item = parse::<Item<'_>>(json);
            Row {
                place: format!("item {number}"),
                title: item
                    .as_ref()
                    .ok()
                    .and_then(|it| it.overview.title.clone())
                    .unwrap_or_default(),
                item: item.and_then(|item| item.to_external()),
            }
        });
    Some(Export::new("1Password 1PUX", rows))
}

fn parse<'a, T: Deserialize<'a>>(json: &'a RawValue) -> Result<T, &'static str> {
    serde_json::from_str(json.get()).map_err(|_| "it is not laid out as a 1Password item")
}

impl Item<'_> {
    fn to_external(&self) -> Result<ExternalItem, &'static str> {
        match (self.state.as_deref(), self.trashed) {
            (None | Some("active"), None | Some(false)) => {}
            (Some("archived"), _) => return Err("it is archived"),
            _ => return Err("it is in the trash"),
        }
        let kind = match self.category_uuid.as_str() {
            // Category 005 is a password with no username.
            "001" | "005" => Kind::Login,
            "002" => Kind::Payment,
            "004" => Kind::Address,
            "112" => Kind::Secret,
            _ => return Err("it is not a login, a card or an address"),
        };
        let mut item = ExternalItem::new(kind, self.overview.title.as_deref().unwrap_or_default());
        let details: Details<'_> = parse(self.details)?;
        if matches!(kind, Kind::Login | Kind::Secret) {
            self.overview.bind(&mut item);
        }
        if kind == Kind::Login {
            details.copy_login(&mut item)?;
        }
        let sections = details.sections.iter().flatten();
        sections.flat_map(|it| it.fields.iter().flatten()).for_each(|it| it.copy_to(&mut item));
        let read = "password loginFields sections htmlForm";
        json::mark_rest_unused(&mut item, &json::members(self.details), read);
        if self.overview.tags.as_ref().is_some_and(|tags| !tags.is_empty()) {
            item.unused.extend(Unused::named("tags"));
        }
        Ok(item)
    }
}

impl Overview {
    fn bind(&self, item: &mut ExternalItem) {
        let urls = self.urls.as_deref().unwrap_or_default();
        // `url` repeats the first of the list, without its mode.
        if urls.is_empty() {
            item.bind(self.url.as_deref().unwrap_or_default());
        }
        for Url { url, mode } in urls {
            match mode.as_deref().is_none_or(|mode| FILLING_MODES.contains(&mode)) {
                true => item.bind(url.as_deref().unwrap_or_default()),
                false => item.mark_unused(Unused::url()),
            }
        }
    }
}

impl Details<'_> {
    fn copy_login(&self, item: &mut ExternalItem) -> Result<(), &'static str> {
        item.set(Field::Password, self.password.as_deref().map(String::as_str));
        let (mut others, mut hidden) = (Vec::new(), Vec::new());
        for LoginField { value, name, designation, field_type } in
            self.login_fields.iter().flatten()
        {
            let Some(value) = value.as_deref().filter(|value| !value.is_empty()) else { continue };
            match designation.as_deref() {
                Some("password") if item.value(Field::Password).is_some_and(|it| it != value) => {
                    return Err("it has two passwords; add this login by hand");
                }
                Some("password") => item.set(Field::Password, Some(value)),
                Some("username") if item.value(Field::Username).is_none() => {
                    item.set(Field::Username, Some(value));
                }
                _ if field_type.as_deref() == Some(CHECKBOX) => {}
                _ if field_type.as_deref() == Some(PASSWORD_BOX) => hidden.push((name, value)),
                _ => others.push(value),
            }
        }
        for (name, value) in hidden {
            item.add_hidden(name.as_deref().unwrap_or_default(), value);
        }
        if !others.into_iter().all(|value| item.has(value)) {
            item.mark_unused(Unused::described("saved form fields"));
        }
        Ok(())
    }
}

impl SectionField<'_> {
    fn copy_to(&self, item: &mut ExternalItem) {
        if self.file.is_some() {
            item.mark_unused(Unused::described("attached files"));
        }
        let id = self.id.as_deref().unwrap_or_default();
        for (r#type, value) in self.value.iter().flatten().filter(|(_, it)| !is_blank(it)) {
            let is_unset = |field| item.value(field).is_none();
            match (item.kind, id, r#type.as_str()) {
                (Kind::Login, _, "totp") if is_unset(Field::Totp) => set(item, Field::Totp, value),
                (Kind::Login, _, "concealed") => match json::text(value) {
                    Some(text) => item.add_hidden(self.title.as_deref().unwrap_or_default(), &text),
                    None => item.mark_unused(Unused::custom_field()),
                },
                (Kind::Secret, "credential", _) => set(item, Field::Value, value),
                (Kind::Payment, "cardholder", _) => set(item, Field::Holder, value),
                (Kind::Payment, "ccnum", _) => set(item, Field::Number, value),
                (Kind::Payment, "cvv", _) => set(item, Field::Cvc, value),
                (Kind::Payment, "expiry", _) => {
                    let (year, month) = value.get().split_at_checked(4).unzip();
                    item.set(Field::ExpYear, year);
                    item.set(Field::ExpMonth, month);
                }
                (Kind::Address, "address", "address") => set_address(item, &json::members(value)),
                // A field that a person added has a random id.
                _ => item.mark_unused(
                    Unused::named(id)
                        .filter(|_| item.kind != Kind::Login && id.len() < 20)
                        .unwrap_or_else(Unused::custom_field),
                ),
            }
        }
    }
}

/// An empty address or e-mail field is an object of empty parts.
fn is_blank(value: &RawValue) -> bool {
    match value.get().starts_with('{') {
        true => json::members(value).values().all(|part| json::is_empty(part)),
        false => json::is_empty(value),
    }
}

fn set(item: &mut ExternalItem, field: Field, value: &RawValue) {
    match parse::<Zeroizing<String>>(value) {
        Ok(text) => item.set(field, Some(&text)),
        Err(_) => item.mark_unused(Unused::described(field.name())),
    }
}

fn set_address(item: &mut ExternalItem, parts: &Members<'_>) {
    for (name, value) in parts.iter().filter(|(_, value)| !json::is_empty(value)) {
        match name.as_str() {
            "street" => {
                let street = parse::<Zeroizing<String>>(value).unwrap_or_default();
                let mut lines = street.lines();
                item.set(Field::Line1, lines.next());
                item.set(Field::Line2, Some(&lines.collect::<Vec<_>>().join(", ")));
            }
            "city" => set(item, Field::City, value),
            "state" => set(item, Field::State, value),
            "zip" => set(item, Field::PostalCode, value),
            "country" => set(item, Field::Country, value),
            _ => item.mark_unused(Unused::named(name).unwrap_or_else(Unused::custom_field)),
        }
    }
}
