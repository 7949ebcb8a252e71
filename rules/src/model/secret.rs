//! Values that must not be printed.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use zeroize::Zeroizing;

/// A value that can't be printed or serialized by accident. Clones share one copy of the text,
/// which is wiped when the last of them is dropped.
///
/// Each accessor of the text has `expose` in its name, so a search for that word finds every use.
///
/// ```
/// serde_json::to_string(fillgate_rules::Secret::new("hunter2").expose()).unwrap();
/// ```
///
/// ```compile_fail,E0277
/// serde_json::to_string(&fillgate_rules::Secret::new("hunter2")).unwrap();
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Secret(Arc<Zeroizing<String>>);

impl Secret {
    pub fn new(value: impl Into<String>) -> Self {
        Self(Arc::new(Zeroizing::new(value.into())))
    }

    pub fn expose(&self) -> &str {
        &self.0
    }

    /// Serializes the text, as the `serialize_with` of a field in an encrypted file or a private
    /// message.
    pub fn expose_to<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.expose())
    }
}

impl<'de> Deserialize<'de> for Secret {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer).map(Self::new)
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Secret(..)")
    }
}

/// How hard a secret is to guess, which decides when and where it is masked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Strength {
    /// The secret is short or everyday text, which also occurs by chance.
    Common,
    /// The secret is distinctive, but a client could find it by echoing guesses and watching for a
    /// mask.
    Guessable,
    /// The secret can't be found by guessing.
    Strong,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn debug_hides_the_value() {
        assert_eq!(format!("{:#?}", Secret::new("hunter2")), "Secret(..)");
    }

    #[test]
    fn a_clone_makes_no_copy_of_the_text() {
        let secret = Secret::new("hunter2");
        assert!(std::ptr::eq(secret.clone().expose(), secret.expose()));
    }
}
