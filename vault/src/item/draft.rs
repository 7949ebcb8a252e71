//! An item, or a change to one, as a person or a script entered it.

use std::collections::BTreeMap;

use fillgate_rules::{Ask, ExtraName, Field, Kind, Origin, Secret};
use serde_json::{Deserializer, Value};
use zeroize::Zeroizing;

use crate::error::Invalid;

/// A new item, or an edit. A part that is `None` or absent stays as it was. Empty text clears an
/// optional part, and white space never does.
#[derive(Debug, Default)]
pub struct Draft {
    pub kind: Option<Kind>,
    pub name: Option<String>,
    pub origins: Option<Vec<Origin>>,
    pub frame_origins: Option<Vec<Origin>>,
    pub label: Option<String>,
    pub note: Option<String>,
    pub ask: Option<Ask>,
    pub sealed: Option<bool>,
    pub direct: Option<Vec<Field>>,
    pub sealed_members: Option<Vec<String>>,
    pub boxes: Option<Vec<String>>,
    pub sealed_path: Option<String>,
    pub codes: Option<bool>,
    pub values: BTreeMap<Field, Secret>,
}

impl Draft {
    /// Reads JSON Lines, and returns each draft with the line on which it starts. An object may
    /// span lines, and objects may stand in an array.
    pub fn read_all(bytes: &[u8]) -> Result<Vec<(usize, Self)>, Invalid> {
        let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
        if is_malformed {
            return Err(Invalid::new("the input is not UTF-8; save it as UTF-8 and try again"));
        }
        let text = Zeroizing::new(text.into_owned());
        let mut stream = Deserializer::from_str(&text).into_iter::<Value>();
        let (mut drafts, mut line, mut counted) = (Vec::new(), 1, 0);
        loop {
            let start = text.len() - text[stream.byte_offset()..].trim_start().len();
            line += text[counted..start].matches('\n').count();
            counted = start;
            let values = match stream.next() {
                None => return Ok(drafts),
                Some(Ok(Value::Array(values))) => values,
                Some(Ok(value)) => vec![value],
                // A syntax error gives a place and a cause, and quotes nothing.
                Some(Err(error)) => return Err(Invalid::new(format!("not valid JSON: {error}"))),
            };
            for value in values {
                let draft =
                    Self::from_json(value).map_err(|e| e.at(format_args!("line {line}")))?;
                drafts.push((line, draft));
            }
        }
    }

    pub fn from_json(value: Value) -> Result<Self, Invalid> {
        let Value::Object(members) = value else {
            return Err(Invalid::new("an item must be a JSON object"));
        };
        let mut draft = Self::default();
        for (key, value) in members {
            let must_be = |what: &str| Invalid::new(format!("{key} must be {what}"));
            let text = |value| as_text(value).ok_or_else(|| must_be("a string"));
            let texts = |value| {
                let all = as_list(value).into_iter().map(|it| it.as_str().map(str::to_owned));
                all.collect::<Option<Vec<_>>>().ok_or_else(|| must_be("a list of strings"))
            };
            match key.as_str() {
                "kind" => {
                    let kind = Kind::from_name(&text(value)?.trim().to_lowercase());
                    draft.kind =
                        Some(kind.ok_or_else(|| must_be("login, secret, payment or address"))?);
                }
                "ask" => {
                    let name = text(value)?.trim().to_lowercase();
                    let ask = Ask::ALL.into_iter().find(|ask| ask.name() == name);
                    draft.ask = Some(ask.ok_or_else(|| must_be("never, session or always"))?);
                }
                "sealed" => {
                    draft.sealed = Some(value.as_bool().ok_or_else(|| must_be("true or false"))?);
                }
                "codes" => {
                    draft.codes = Some(value.as_bool().ok_or_else(|| must_be("true or false"))?);
                }
                "direct" => {
                    let field = |value: &Value| Field::from_name(value.as_str()?);
                    let fields = as_list(value).iter().map(field).collect::<Option<_>>();
                    draft.direct =
                        Some(fields.ok_or_else(|| {
                            must_be("a list of fields, such as password and otp")
                        })?);
                }
                "sealed_members" => draft.sealed_members = Some(texts(value)?),
                "boxes" => draft.boxes = Some(texts(value)?),
                "sealed_path" => draft.sealed_path = Some(text(value)?),
                "name" => draft.name = Some(text(value)?),
                "label" => draft.label = Some(text(value)?),
                "note" => draft.note = Some(text(value)?),
                "origins" => draft.origins = Some(as_origins(&key, value)?),
                "frame_origins" => draft.frame_origins = Some(as_origins(&key, value)?),
                "extra" => draft.values.extend(as_extra(value)?),
                _ => {
                    let field = Field::built_in(&key).ok_or_else(|| unknown_key(&key))?;
                    draft.values.insert(field, Secret::new(text(value)?));
                }
            }
        }
        Ok(draft)
    }
}

fn as_text(value: Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text),
        Value::Number(number) if number.is_u64() => Some(number.to_string()),
        Value::Null => Some(String::new()),
        _ => None,
    }
}

fn as_list(value: Value) -> Vec<Value> {
    match value {
        Value::Array(values) => values,
        Value::Null => Vec::new(),
        single => vec![single],
    }
}

fn as_origins(key: &str, value: Value) -> Result<Vec<Origin>, Invalid> {
    let parse = |(index, value): (usize, &Value)| {
        let place = format!("entry {} of {key}", index + 1);
        let text = value.as_str().ok_or_else(|| Invalid::new("it must be a string").at(&place))?;
        text.parse::<Origin>().map_err(|error| Invalid::new(error.to_string()).at(&place))
    };
    as_list(value).iter().enumerate().map(parse).collect()
}

/// A name could be a value in the wrong place, so a bad one is not quoted.
fn as_extra(value: Value) -> Result<Vec<(Field, Secret)>, Invalid> {
    let Value::Object(members) = value else {
        return Err(Invalid::new(r#"extra must be an object, such as {"pin":"..."}"#));
    };
    let parse = |(name, value): (String, Value)| {
        let field = extra_field(&name)?;
        let text = as_text(value).ok_or_else(|| Invalid::new(format!("{field} must be a string")));
        Ok((field, Secret::new(text?)))
    };
    members.into_iter().map(parse).collect()
}

pub fn extra_field(name: &str) -> Result<Field, Invalid> {
    let name = ExtraName::parse(name);
    name.map(Field::Extra).map_err(|fault| Invalid::new(format!("an extra field's name {fault}")))
}

/// A value in a key's place could be a secret, so only what looks like a key is quoted.
fn unknown_key(key: &str) -> Invalid {
    let is_plain = key.len() <= 16 && key.chars().all(|c| c.is_ascii_alphabetic() || c == '_');
    let quoted = if is_plain { format!(" {key:?}") } else { String::new() };
    Invalid::new(format!("unknown key{quoted}; `fillgate vault add --help` lists the keys"))
}
