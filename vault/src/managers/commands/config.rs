//! One `[sources.cmd.NAME]` table. No error quotes a value, since that could be a misplaced secret.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use fillgate_rules::{Field, Kind};
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::error::Invalid;
use crate::item::entry::{Entry, MAX_EXTRA_FIELDS, MAX_ORIGINS};
use crate::item::values::check_text;
use crate::item::{Draft, extra_field, is_required};

/// With its prefix, a name has the 64 characters of any item's.
const MAX_NAME_LENGTH: usize = 60;
const MAX_TIMEOUT: Duration = Duration::from_secs(3600);
/// A command gets these in any case, and an agent can't do without them.
const SHARED_VARIABLES: [&str; 2] = ["PATH", "HOME"];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct ItemName(pub(super) String);

#[derive(Clone, Deserialize)]
#[serde(try_from = "Value")]
pub struct ItemSettings {
    /// This has no name, no handle and no secret.
    pub(super) entry: Entry,
    /// Each is a program and its arguments.
    pub(super) commands: BTreeMap<Field, Vec<String>>,
    pub(super) stdin: Option<String>,
    pub(super) variables: Vec<String>,
    pub(super) private: Vec<String>,
    pub(super) timeout: Option<Duration>,
}

impl TryFrom<String> for ItemName {
    type Error = Invalid;

    fn try_from(name: String) -> Result<Self, Invalid> {
        let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "-_.".contains(c);
        match (1..=MAX_NAME_LENGTH).contains(&name.len()) && name.chars().all(is_plain) {
            true => Ok(Self(name)),
            false => Err(Invalid::new(format!(
                "a name is 1 to {MAX_NAME_LENGTH} lower-case letters, digits, hyphens, dots and \
                 underscores"
            ))),
        }
    }
}

impl TryFrom<Value> for ItemSettings {
    type Error = Invalid;

    fn try_from(table: Value) -> Result<Self, Invalid> {
        let mut table = as_table("an item", table)?;
        let mut take = |key| table.remove(key);
        let (stdin, timeout) = (take("stdin"), take("timeout"));
        let mut list = |key| take(key).map(|it| as_texts(key, it)).transpose();
        let (variables, private) = (list("variables")?, list("private")?);
        let (commands, public) = split(table)?;
        let settings = Self {
            entry: entry(&commands, Draft::from_json(public.into())?)?,
            commands,
            stdin: stdin.map(|it| as_text("stdin", it)).transpose()?,
            variables: variables.unwrap_or_default(),
            private: private.unwrap_or_default(),
            timeout: timeout.map(as_timeout).transpose()?,
        };
        let is_bad = |name: &String| {
            name.is_empty()
                || SHARED_VARIABLES.contains(&name.as_str())
                || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        if settings.variables.iter().any(is_bad) {
            return Err(Invalid::new("variables takes names only, and neither PATH nor HOME"));
        }
        Ok(settings)
    }
}

impl fmt::Debug for ItemSettings {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("ItemSettings").finish_non_exhaustive()
    }
}

type Table = Map<String, Value>;

/// Parts the secret fields' commands from the keys that `vault add` would take as they are.
fn split(table: Table) -> Result<(BTreeMap<Field, Vec<String>>, Table), Invalid> {
    let (mut commands, mut public) = (BTreeMap::new(), Table::new());
    for (key, value) in table {
        match (key.as_str(), Field::built_in(&key)) {
            ("extra", _) => {
                for (name, value) in as_table("extra", value)? {
                    let field = extra_field(&name)?;
                    commands.insert(field, as_command(field, value)?);
                }
            }
            (_, Some(Field::Totp)) => {
                return Err(Invalid::new(
                    "give otp a command that prints the code, in place of totp",
                ));
            }
            (_, Some(field)) if field.is_secret() => {
                commands.insert(field, as_command(field, value)?);
            }
            ("origins" | "label" | "note", _) | (_, Some(_)) => drop(public.insert(key, value)),
            _ => return Err(unknown_key(&key)),
        }
    }
    Ok((commands, public))
}

fn entry(commands: &BTreeMap<Field, Vec<String>>, draft: Draft) -> Result<Entry, Invalid> {
    let has = |kind: Kind, field: Field| {
        kind.can_store(field) || (kind, field) == (Kind::Login, Field::Otp)
    };
    if commands.is_empty() {
        return Err(Invalid::new("an item needs a command for password, otp, value or number"));
    }
    if commands.keys().filter(|field| field.is_extra()).count() > MAX_EXTRA_FIELDS {
        return Err(Invalid::new(format!("a login has at most {MAX_EXTRA_FIELDS} extra fields")));
    }
    let kind = Kind::ALL.into_iter().find(|kind| commands.keys().all(|field| has(*kind, *field)));
    let kind = kind.ok_or_else(|| {
        Invalid::new("these commands are for different kinds of item; give each its own table")
    })?;
    let origins = draft.origins.unwrap_or_default();
    if !(1..=MAX_ORIGINS).contains(&origins.len()) {
        return Err(Invalid::new(format!("origins must name 1 to {MAX_ORIGINS} sites")));
    }
    check_text("label", draft.label.as_deref())?;
    check_text("note", draft.note.as_deref())?;
    let (label, note) = (draft.label, draft.note);
    let mut entry = Entry { origins, label, note, ..Entry::blank(String::new(), kind) };
    draft.values.iter().try_for_each(|(field, value)| entry.set(*field, value.expose()))?;
    // A login may have a code or a PIN alone.
    let mut needed =
        kind.stored_fields().iter().filter(|it| kind != Kind::Login && is_required(**it));
    match needed.find(|it| !commands.contains_key(it) && !entry.values.contains_key(it)) {
        Some(field) => Err(Invalid::new(format!("{field} is missing"))),
        None => Ok(entry),
    }
}

fn as_table(what: &str, value: Value) -> Result<Table, Invalid> {
    match value {
        Value::Object(table) => Ok(table),
        _ => Err(Invalid::new(format!("{what} must be a table"))),
    }
}

fn as_text(key: &str, value: Value) -> Result<String, Invalid> {
    let text = value.as_str().filter(|text| !text.is_empty()).map(str::to_owned);
    text.ok_or_else(|| Invalid::new(format!("{key} must be a path")))
}

fn as_texts(key: &str, value: Value) -> Result<Vec<String>, Invalid> {
    serde_json::from_value(value)
        .map_err(|_| Invalid::new(format!("{key} must be a list of strings")))
}

fn as_command(field: Field, value: Value) -> Result<Vec<String>, Invalid> {
    let words = serde_json::from_value::<Vec<String>>(value).ok();
    words.filter(|words| words.first().is_some_and(|program| !program.is_empty())).ok_or_else(
        || {
            Invalid::new(format!(
                r#"{field} must be a program and its arguments, such as ["pass", "show", "github"]"#
            ))
        },
    )
}

fn as_timeout(value: Value) -> Result<Duration, Invalid> {
    let time = humantime_serde::deserialize::<Duration, _>(value).ok();
    let time = time.filter(|time| (Duration::from_secs(1)..=MAX_TIMEOUT).contains(time));
    time.ok_or_else(|| Invalid::new(r#"timeout must be a time from "1s" to "1h""#))
}

fn unknown_key(key: &str) -> Invalid {
    let is_plain = key.len() <= 16 && key.chars().all(|c| c.is_ascii_lowercase() || c == '_');
    let quoted = if is_plain { format!(" {key:?}") } else { String::new() };
    Invalid::new(format!(
        "unknown key{quoted}; an item takes its fields, and origins, label, note, extra, stdin, \
         variables, private and timeout, and `fillgate vault edit` sets its rules"
    ))
}
