//! The members of a request's body, with their places in it, so that all else stays byte for byte.

use std::ops::Range;

use memchr::memmem;
use serde_json::value::RawValue;
use url::form_urlencoded;
use zeroize::Zeroizing;

use super::member::Member;
use crate::cdp::Members;

const MAX_JSON_DEPTH: usize = 32;

pub(super) struct Body {
    pub members: Vec<Member>,
    pub encode: fn(&str) -> Zeroizing<String>,
}

impl Body {
    /// Goes by the declared type, as the server will. Scripts often send JSON under another.
    pub fn read(content_type: &str, body: &[u8]) -> Self {
        let (essence, parameters) = content_type.split_once(';').unwrap_or((content_type, ""));
        match essence.trim().to_ascii_lowercase().as_str() {
            "application/x-www-form-urlencoded" => Self {
                members: body
                    .split(|byte| *byte == b'&')
                    .filter_map(|pair| form_member(body, pair))
                    .collect(),
                encode: |text| {
                    Zeroizing::new(form_urlencoded::byte_serialize(text.as_bytes()).collect())
                },
            },
            "multipart/form-data" => Self {
                members: multipart(body, parameters).unwrap_or_default(),
                encode: |text| Zeroizing::new(text.to_owned()),
            },
            _ => {
                // Servers differ on where a type ends, and some would read such a body as a form.
                let whole = content_type.to_ascii_lowercase();
                let may_be_form = whole.contains("urlencoded") || whole.contains("multipart");
                let json = str::from_utf8(body).ok().filter(|_| !may_be_form).unwrap_or_default();
                let mut members = Vec::new();
                walk(body, json.trim(), None, 0, &mut members);
                Self {
                    members,
                    encode: |text| Zeroizing::new(serde_json::to_string(text).unwrap_or_default()),
                }
            }
        }
    }
}

fn form_member(body: &[u8], pair: &[u8]) -> Option<Member> {
    let (name, value) = form_urlencoded::parse(pair).next()?;
    let span = span_of(body, &pair[memchr::memchr(b'=', pair)? + 1..]);
    Some(Member { names: vec![name.into()], value: value.as_bytes().to_vec(), span })
}

/// Takes only what a browser writes, which no server could split in another way.
fn multipart(body: &[u8], parameters: &str) -> Option<Vec<Member>> {
    let boundary = parameters.trim().strip_prefix("boundary=")?;
    let is_plain = boundary.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    let delimiter = is_plain.then(|| format!("--{boundary}"))?;
    let cuts: Vec<_> = memmem::find_iter(body, &delimiter).collect();
    let member = |cut: &[usize]| {
        let part = str::from_utf8(&body[cut[0] + delimiter.len()..cut[1]]).ok()?;
        let named = part.strip_prefix("\r\nContent-Disposition: form-data; name=\"")?;
        let (name, rest) = named.split_once('"')?;
        let value = rest.strip_prefix("\r\n\r\n")?.strip_suffix("\r\n")?.as_bytes();
        let starts_line = cut[0] == 0 || body[..cut[0]].ends_with(b"\r\n");
        starts_line.then(|| Member {
            names: vec![name.into()],
            value: value.to_vec(),
            span: span_of(body, value),
        })
    };
    Some(cuts.windows(2).filter_map(member).collect())
}

/// `query` is set while `json` is the variables of a GraphQL request.
fn walk(body: &[u8], json: &str, query: Option<&str>, depth: usize, found: &mut Vec<Member>) {
    if depth > MAX_JSON_DEPTH {
        return;
    }
    for element in serde_json::from_str::<Vec<&RawValue>>(json).unwrap_or_default() {
        walk(body, element.get(), None, depth + 1, found);
    }
    let object = Members::parse(json).unwrap_or_default();
    let own_query = object.text("query");
    for (key, raw) in object.iter() {
        match serde_json::from_str::<String>(raw) {
            Ok(value) => {
                let names =
                    query.map_or_else(|| vec![key.to_owned()], |query| arguments_given(query, key));
                found.push(Member {
                    names,
                    value: value.into_bytes(),
                    span: span_of(body, raw.as_bytes()),
                });
            }
            Err(_) => walk(
                body,
                raw,
                own_query.as_deref().filter(|_| key == "variables"),
                depth + 1,
                found,
            ),
        }
    }
}

/// The client names a variable as it likes. What counts is each argument that it is passed to.
fn arguments_given(query: &str, variable: &str) -> Vec<String> {
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let reference = format!("${variable}");
    let uses = query
        .match_indices(&reference)
        .map(|(at, _)| (&query[..at], &query[at + reference.len()..]));
    // A declaration is followed by its type.
    let uses = uses.filter(|(_, after)| {
        !after.starts_with(is_in_name) && !after.trim_start().starts_with(':')
    });
    let argument = |before: &str| {
        // A comment could put any name before the variable.
        let before =
            before.trim_end().strip_suffix(':').filter(|_| !query.contains('#'))?.trim_end();
        Some(before[before.trim_end_matches(is_in_name).len()..].to_owned())
    };
    uses.map(|(before, _)| argument(before).unwrap_or_default()).collect()
}

/// `part` is a slice of `body`.
fn span_of(body: &[u8], part: &[u8]) -> Range<usize> {
    let start = part.as_ptr().addr() - body.as_ptr().addr();
    start..start + part.len()
}
