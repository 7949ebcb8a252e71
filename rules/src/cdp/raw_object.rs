//! One level of a JSON object, with its keys decoded and its values left raw.

use std::borrow::Cow;
use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

#[derive(Default)]
pub struct RawObject<'a>(Vec<(Cow<'a, str>, &'a RawValue)>);

impl<'a> RawObject<'a> {
    /// Returns `None` unless `json` is one valid object.
    pub fn parse(json: &'a str) -> Option<Self> {
        serde_json::from_str(json).ok()
    }

    /// Returns the last member of that name, since that is the one that Chrome keeps.
    pub fn raw(&self, key: &str) -> Option<&'a str> {
        self.0.iter().rev().find(|(name, _)| name == key).map(|(_, value)| value.get())
    }

    pub fn get<T: Deserialize<'a>>(&self, key: &str) -> Option<T> {
        serde_json::from_str(self.raw(key)?).ok()
    }

    /// Returns a string member, with U+FFFD for a lone surrogate.
    pub fn text(&self, key: &str) -> Option<String> {
        self.get::<LossyString>(key).map(|text| text.0.into_owned())
    }

    /// Returns the strings in an array member, with U+FFFD for a lone surrogate.
    pub fn texts(&self, key: &str) -> Vec<String> {
        let all: Vec<&RawValue> = self.get(key).unwrap_or_default();
        let texts = all.iter().flat_map(|raw| serde_json::from_str::<LossyString>(raw.get()));
        texts.map(|text| text.0.into_owned()).collect()
    }

    /// Returns an int32 member in any spelling that Chrome accepts, `1.0` and `1e2` included.
    pub fn integer(&self, key: &str) -> Option<i32> {
        let number: f64 = self.get(key)?;
        (f64::from(number as i32) == number).then_some(number as i32)
    }

    /// Returns an object member, or an empty object if there is none.
    pub fn object(&self, key: &str) -> RawObject<'a> {
        self.get(key).unwrap_or_default()
    }

    /// Returns the objects in an array member.
    pub fn objects(&self, key: &str) -> Vec<RawObject<'a>> {
        self.get(key).unwrap_or_default()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &'a str)> {
        self.0.iter().map(|(name, value)| (&**name, value.get()))
    }

    /// Returns the object's text, with the member `key` set to the JSON text `value`.
    pub fn with(&self, key: &str, value: &str) -> String {
        let replaced = self.iter().map(|(name, old)| (name, if name == key { value } else { old }));
        let members: Vec<_> = replaced
            .chain(self.raw(key).is_none().then_some((key, value)))
            .map(|(name, value)| format!("{}:{value}", super::quoted(name)))
            .collect();
        format!("{{{}}}", members.join(","))
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for RawObject<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct ObjectVisitor;

        impl<'de> Visitor<'de> for ObjectVisitor {
            type Value = RawObject<'de>;

            fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.write_str("an object")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
                let mut members = Vec::new();
                while let Some((LossyString(key), value)) = map.next_entry()? {
                    members.push((key, value));
                }
                Ok(RawObject(members))
            }
        }

        deserializer.deserialize_map(ObjectVisitor)
    }
}

struct LossyString<'a>(Cow<'a, str>);

impl<'de> Deserialize<'de> for LossyString<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct BytesVisitor;

        impl<'de> Visitor<'de> for BytesVisitor {
            type Value = LossyString<'de>;

            fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.write_str("a string")
            }

            fn visit_borrowed_bytes<E>(self, bytes: &'de [u8]) -> Result<Self::Value, E> {
                Ok(LossyString(String::from_utf8_lossy(bytes)))
            }

            fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Self::Value, E> {
                Ok(LossyString(String::from_utf8_lossy(bytes).into_owned().into()))
            }
        }

        // serde_json accepts a lone surrogate only in a string that is read as bytes.
        deserializer.deserialize_bytes(BytesVisitor)
    }
}
