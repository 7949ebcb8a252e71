//! Finds the key itself in a PEM block. The rest of its base64 is the same in all keys of a type.

use std::iter;
use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use memchr::memmem;
use zeroize::Zeroizing;

const BEGIN: &str = "-----BEGIN ";
const END: &str = "-----END ";
const DASHES: &str = "-----";
const OPENSSH: &[u8] = b"openssh-key-v1\0";
/// A shorter value is a version, an exponent or the name of an algorithm.
const MIN_KEY_BYTES: usize = 16;
const INTEGER: u8 = 0x02;
const OCTET_STRING: u8 = 0x04;
const SEQUENCE: u8 = 0x30;
const CONSTRUCTED: u8 = 0x20;

/// Returns the next block from `at` on, and its body between the two lines of dashes.
pub fn next_block(text: &str, at: usize) -> Option<(Range<usize>, Range<usize>)> {
    let find = |what: &str, from: usize| Some(from + text[from..].find(what)?);
    let start = find(BEGIN, at)?;
    let body = find(DASHES, start + BEGIN.len())? + DASHES.len();
    let last_line = find(END, body)?;
    let end = find(DASHES, last_line + END.len())? + DASHES.len();
    Some((start..end, body..last_line))
}

/// Returns the ranges of a block's body that encode the key. In an unknown format, all of it does.
pub fn secret_parts(text: &str, body: Range<usize>) -> Vec<Range<usize>> {
    let places = base64_places(text, body);
    // The last characters are left out, since a changed key may not end as base64 must.
    let whole = &places[..places.len() / 4 * 4];
    let encoded = Zeroizing::new(whole.iter().map(|at| text.as_bytes()[*at]).collect::<Vec<_>>());
    let mut bytes = Zeroizing::new(STANDARD_NO_PAD.decode(&*encoded).unwrap_or_default());
    bytes.resize(places.len() * 3 / 4, 0);
    let keys = in_openssh(&bytes).or_else(|| in_der(&bytes)).filter(|keys| !keys.is_empty());
    let keys = keys.unwrap_or_else(|| iter::once(0..bytes.len()).collect());
    let runs = keys.into_iter().flat_map(|key| {
        let characters = (key.start * 4).div_ceil(3)..(key.end * 4).div_ceil(3).min(places.len());
        places.get(characters).unwrap_or_default().chunk_by(|one, next| one + 1 == *next)
    });
    runs.map(|run| run[0]..run[0] + run.len()).collect()
}

/// Skips headers such as `Proc-Type: 4,ENCRYPTED`, and the `\n` of a key that is inside JSON.
fn base64_places(text: &str, body: Range<usize>) -> Vec<usize> {
    let (mut places, mut at) = (Vec::new(), body.start);
    for line in text[body].split_inclusive('\n') {
        let is_header = line.contains(": ");
        let is_base64 = |&place: &usize| {
            let byte = text.as_bytes()[place];
            (byte.is_ascii_alphanumeric() || b"+/".contains(&byte))
                && text.as_bytes()[place - 1] != b'\\'
        };
        places.extend((at..at + line.len()).filter(|_| !is_header).filter(is_base64));
        at += line.len();
    }
    places
}

/// Returns the long values of a DER document, or `None` if the bytes don't start as one. In a
/// damaged document, all from the first long value on is the key.
fn in_der(bytes: &[u8]) -> Option<Vec<Range<usize>>> {
    let (_, all) = der_value(bytes, 0).filter(|(tag, _)| *tag == SEQUENCE)?;
    der_value(bytes, all.start).filter(|(tag, _)| matches!(*tag, INTEGER | SEQUENCE))?;
    let (mut keys, mut at) = (Vec::new(), 0);
    while let Some((tag, value)) = der_value(bytes, at) {
        // PKCS #8 wraps the algorithm's own document in a string.
        let wraps = tag == OCTET_STRING
            && der_value(bytes, value.start).is_some_and(|(tag, inner)| {
                matches!(tag, SEQUENCE | OCTET_STRING) && inner.end == value.end
            });
        if tag & CONSTRUCTED != 0 || wraps {
            at = value.start;
            continue;
        }
        at = value.end;
        if value.len() >= MIN_KEY_BYTES {
            keys.push(value.start + usize::from(bytes.get(value.start) == Some(&0))..value.end);
        }
    }
    if at != bytes.len() || all.end != bytes.len() {
        keys.truncate(1);
        keys.first_mut()?.end = bytes.len();
    }
    Some(keys)
}

/// Returns a value's tag, and the range that it claims.
fn der_value(bytes: &[u8], at: usize) -> Option<(u8, Range<usize>)> {
    let (tag, start, length) = match *bytes.get(at..)? {
        [tag, length @ ..=0x7f, ..] => (tag, at + 2, length.into()),
        [tag, 0x81, length, ..] => (tag, at + 3, length.into()),
        [tag, 0x82, high, low, ..] => (tag, at + 4, usize::from(u16::from_be_bytes([high, low]))),
        _ => return None,
    };
    Some((tag, start..start + length))
}

/// Returns the values of an OpenSSH key that are not in its public key, and are not its comment.
fn in_openssh(bytes: &[u8]) -> Option<Vec<Range<usize>>> {
    let string = |at: usize| {
        let length = u32::from_be_bytes(*bytes.get(at..)?.first_chunk()?) as usize;
        (length <= bytes.len() - at - 4).then(|| at + 4..at + 4 + length)
    };
    let cipher = string(OPENSSH.len()).filter(|_| bytes.starts_with(OPENSSH))?;
    let options = string(string(cipher.end)?.end)?;
    // The number of keys comes before the public key, and two check numbers before the private one.
    let public = string(options.end + 4)?;
    let private = string(public.end)?;
    if bytes[cipher] != *b"none" {
        return Some(vec![private]);
    }
    let is_public = |part: &[u8]| memmem::find(&bytes[public.clone()], part).is_some();
    let values = iter::successors(string(private.start + 8), |value| string(value.end));
    let keys = values.filter(|value| {
        let own = &bytes[value.clone()];
        own.len() >= MIN_KEY_BYTES && !own.is_ascii() && !is_public(own)
    });
    // The second half of an Ed25519 key is its public key.
    let without_public = |key: Range<usize>| {
        let middle = key.start + key.len() / 2;
        if is_public(&bytes[middle..key.end]) { key.start..middle } else { key }
    };
    Some(keys.map(without_public).collect())
}
