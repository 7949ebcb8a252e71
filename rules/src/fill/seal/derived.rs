//! Detects values that a page has derived from the stand-in, such as hashes and signatures.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use md5::Md5;
use memchr::memmem;
use percent_encoding::percent_decode;
use sha1::Sha1;
use sha2::{Digest, Sha256, Sha512};

use super::names::leaf;
use super::request::{Member, Request};
use crate::fill::form::Words;

/// A stand-in of this length or more does not occur by chance in an id or a timestamp.
const BEYOND_CHANCE: usize = 12;
/// The start of a digest is enough to recognize it.
const DIGEST_BYTES: usize = 9;
const MIN_ENCLOSED_BYTES: usize = 6;
/// A password that an agent makes up is shorter than a hash.
const MIN_OPAQUE_BYTES: usize = 24;
const MIN_TOKEN_BYTES: usize = 16;
const MIN_SIGNATURE_BYTES: usize = 6;

const SIGNATURE: &str = "sig sign *signature hash hmac mac digest proof checksum";
const PASSWORD: &str = "*password *passwd *pwd pass pw";
const DERIVED: &str = "*hash *crypt enc *cipher *digest md sha rsa aes";

/// The usual unsalted digests of a stand-in, in hex and in base64.
pub(super) struct Digests {
    spellings: Vec<String>,
    /// The base64 of the stand-in itself is short, so it counts only as a whole value.
    encoded: String,
    /// The base64 of any text around the stand-in contains one of these, depending on the offset.
    enclosed: Vec<String>,
}

impl Digests {
    pub fn of(text: &str) -> Self {
        let digests: [&[u8]; 4] =
            [&Md5::digest(text), &Sha1::digest(text), &Sha256::digest(text), &Sha512::digest(text)];
        let spell = |digest: &[u8]| {
            let start = &digest[..DIGEST_BYTES];
            let [base64, url_safe] = [STANDARD_NO_PAD, URL_SAFE_NO_PAD].map(|it| it.encode(start));
            [hex::encode(start), hex::encode_upper(start), base64, url_safe]
        };
        let spellings = digests.into_iter().flat_map(spell).collect();
        let triples = (0..3).filter_map(|skip| {
            let rest = text.as_bytes().get(skip..)?;
            Some(&rest[..rest.len() / 3 * 3]).filter(|whole| whole.len() >= MIN_ENCLOSED_BYTES)
        });
        let enclosed = triples
            .flat_map(|it| [STANDARD_NO_PAD, URL_SAFE_NO_PAD].map(|how| how.encode(it)))
            .collect();
        Self { spellings, encoded: STANDARD_NO_PAD.encode(text), enclosed }
    }

    pub fn are_in(&self, request: &Request<'_>) -> bool {
        let is_encoded = |member: &Member| {
            let padding = member.value.strip_prefix(self.encoded.as_bytes());
            padding.is_some_and(|padding| padding.iter().all(|byte| *byte == b'='))
        };
        request.members.iter().any(is_encoded) || request.texts().any(|it| self.are_in_text(&it))
    }

    /// Returns whether the body has the stand-in somewhere inside base64.
    pub fn is_enclosed_in(&self, request: &Request<'_>) -> bool {
        let body: std::borrow::Cow<'_, [u8]> = percent_decode(request.sent.body).into();
        self.enclosed.iter().any(|piece| memmem::find(&body, piece.as_bytes()).is_some())
    }

    pub fn are_in_text(&self, text: &[u8]) -> bool {
        self.spellings.iter().any(|spelling| memmem::find(text, spelling.as_bytes()).is_some())
    }
}

/// Returns whether `text` has the stand-in. A short one must touch no letter or digit.
pub(super) fn holds(text: &[u8], stand_in: &str) -> bool {
    let is_in_word = |byte: Option<&u8>| byte.is_some_and(u8::is_ascii_alphanumeric);
    memmem::find_iter(text, stand_in).any(|at| {
        stand_in.len() >= BEYOND_CHANCE
            || !is_in_word(text[..at].last()) && !is_in_word(text.get(at + stand_in.len()))
    })
}

/// Returns whether a member has a name like `passwordHash` or `encrypted_pwd`, and a token's value.
pub(super) fn is_derived_password(member: &Member) -> bool {
    is_token(member, MIN_TOKEN_BYTES) && is_called(member, PASSWORD) && is_called(member, DERIVED)
}

pub(super) fn is_opaque(member: &Member) -> bool {
    is_token(member, MIN_OPAQUE_BYTES)
}

pub(super) fn is_proof(member: &Member) -> bool {
    is_called(member, "proof verifier hash digest")
}

pub(super) fn is_signature(member: &Member) -> bool {
    is_token(member, MIN_SIGNATURE_BYTES) && is_called(member, SIGNATURE)
}

fn is_token(member: &Member, length: usize) -> bool {
    member.value.len() >= length && member.value.iter().all(u8::is_ascii_graphic)
}

fn is_called(member: &Member, list: &str) -> bool {
    member.names.iter().any(|name| Words::of(&[leaf(name)]).has(list))
}
