//! Which member of a request belongs to the password field.
//!
//! A script can rename the field, so its name counts only if it is a password's name.

use std::ops::Range;

use crate::form::Words;

/// Right for any password field, since scripts often send one under a name of their own.
const PLAIN: [&str; 4] = ["password", "passwd", "pwd", "pass"];
const PASSWORD: &str = "*password *passwd *pwd pass pw psw *passphrase *passcode pin secret credential \
    credentials *passwort *kennwort *motdepasse mdp *contrasena clave senha *wachtwoord haslo *losenord";
const NOT_FOR_SIGN_IN: &str =
    "new *newpass *confirm *repeat *hint *reminder *question *comment note";

pub(super) struct Member {
    /// The names that the server will know it by: one, unless GraphQL passes it to several arguments.
    pub names: Vec<String>,
    pub value: Vec<u8>,
    /// Where the encoded value stands in the body.
    pub span: Range<usize>,
}

impl Member {
    pub fn is_for_password(&self, field_names: &[String]) -> bool {
        let fits = |name: &String| {
            let (words, leaf) = (Words::of(&[name]), leaf(name));
            let is_own = field_names.is_empty()
                || field_names.iter().any(|own| leaf.eq_ignore_ascii_case(self::leaf(own)));
            let is_plain = PLAIN.iter().any(|plain| plain.eq_ignore_ascii_case(leaf));
            (is_plain || is_own && Words::of(&[leaf]).has(PASSWORD)) && !words.has(NOT_FOR_SIGN_IN)
        };
        !self.names.is_empty() && self.names.iter().all(fits)
    }
}

/// The last part of a name such as `user[password]` or `login.password`.
fn leaf(name: &str) -> &str {
    name.rsplit(['[', ']', '.', '$', ':']).find(|part| !part.is_empty()).unwrap_or(name)
}
