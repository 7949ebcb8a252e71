//! Parses a request's body into members with their offsets, so that a swap changes no other byte.

use std::collections::HashMap;
use std::ops::Range;

use memchr::memmem;
use serde_json::value::RawValue;

use super::request::{Member, Spelling, form_members};
use crate::cdp::RawObject;

const MAX_JSON_DEPTH: usize = 32;
/// A body with more members is not a sign-in, and is treated as having none.
const MAX_MEMBERS: usize = 10_000;
const MAX_ARGUMENTS: usize = 8;
const MAX_LABEL_BYTES: usize = 1024;
/// The label of a body that is one value.
const WHOLE: &str = "(the whole body)";

/// Parses a body by its declared type, as the server will. Scripts often send JSON under another
/// type, so an unknown type is tried as JSON.
pub(super) fn members(content_type: &str, body: &[u8]) -> Vec<Member> {
    let (essence, parameters) = content_type.split_once(';').unwrap_or((content_type, ""));
    // Servers differ on where a type ends, and some would read an odd one as a form's.
    let lower = content_type.to_ascii_lowercase();
    let may_be_form = lower.contains("urlencoded") || lower.contains("multipart");
    let members = match essence.trim().to_ascii_lowercase().as_str() {
        "application/x-www-form-urlencoded" if starts_like_form(body) => {
            form_members(body, body).take(MAX_MEMBERS + 1).collect()
        }
        "multipart/form-data" => multipart(body, parameters).unwrap_or_default(),
        _ if may_be_form || body.is_empty() => Vec::new(),
        _ => json_or_text(body),
    };
    if members.len() > MAX_MEMBERS { Vec::new() } else { members }
}

/// Returns whether a body starts as a form does. Some servers read JSON or XML whatever the
/// declared type, and a `name=value` pair could then be part of one of its strings.
fn starts_like_form(body: &[u8]) -> bool {
    body.first().is_some_and(|byte| byte.is_ascii_alphanumeric() || b"_%$.*&=-".contains(byte))
}

/// Parses only the layout that a browser writes, which no server could split in another way.
fn multipart(body: &[u8], parameters: &str) -> Option<Vec<Member>> {
    let boundary = parameters.trim().strip_prefix("boundary=")?;
    let is_plain = boundary.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    let delimiter = is_plain.then(|| format!("--{boundary}"))?;
    body.trim_ascii_start().starts_with(delimiter.as_bytes()).then_some(())?;
    let cuts: Vec<_> = memmem::find_iter(body, &delimiter).collect();
    let member = |cut: &[usize]| {
        let part = &body[cut[0] + delimiter.len()..cut[1]];
        let named = part.strip_prefix(b"\r\nContent-Disposition: form-data; name=\"")?;
        let (name, rest) = named.split_at(memchr::memchr(b'"', named)?);
        let value = rest.strip_prefix(b"\"\r\n\r\n")?.strip_suffix(b"\r\n")?;
        let starts_line = cut[0] == 0 || body[..cut[0]].ends_with(b"\r\n");
        let (name, span) = (String::from_utf8_lossy(name), span_of(body, value));
        starts_line.then(|| Member::named(&name, value.to_vec(), span, Spelling::Bare))
    };
    Some(cuts.windows(2).filter_map(member).take(MAX_MEMBERS + 1).collect())
}

fn json_or_text(body: &[u8]) -> Vec<Member> {
    // Digits alone are a box's text, in which a leading zero counts.
    let is_digits = body.iter().all(u8::is_ascii_digit);
    match serde_json::from_slice::<&RawValue>(body).ok().filter(|_| !is_digits) {
        Some(json) => {
            let mut walk = Walk { body, found: Vec::new() };
            walk.value(json.get(), &At::default());
            walk.found
        }
        None if body.len() > MAX_LABEL_BYTES => Vec::new(),
        None => {
            let whole = Member::named(WHOLE, body.to_vec(), 0..body.len(), Spelling::Bare);
            vec![Member { names: Vec::new(), ..whole }]
        }
    }
}

/// A map from each GraphQL variable to the arguments that it is passed to.
type Arguments = HashMap<String, Vec<String>>;

struct Walk<'a> {
    body: &'a [u8],
    found: Vec<Member>,
}

/// The position of a value in a JSON document.
#[derive(Default)]
struct At<'a> {
    depth: usize,
    path: String,
    key: Option<&'a str>,
    /// The enclosing object calls this remote procedure. `params[0]` means nothing without it.
    procedure: &'a str,
    /// Only the `variables` object of a GraphQL request has this.
    query: Option<&'a Arguments>,
    /// Only a member of that object has this.
    arguments: Option<Vec<String>>,
}

impl Walk<'_> {
    fn value(&mut self, json: &str, at: &At<'_>) {
        let is_too_far = at.path.len() + at.procedure.len() > MAX_LABEL_BYTES;
        if at.depth > MAX_JSON_DEPTH || is_too_far || self.found.len() > MAX_MEMBERS {
            return;
        }
        match json.bytes().next() {
            Some(b'{') => self.object(&RawObject::parse(json).unwrap_or_default(), at),
            Some(b'[') => {
                let elements: Vec<&RawValue> = serde_json::from_str(json).unwrap_or_default();
                for (index, element) in elements.into_iter().enumerate() {
                    self.value(element.get(), &at.below(format!("{}[{index}]", at.path)));
                }
            }
            Some(b'"') => {
                let text: String = serde_json::from_str(json).unwrap_or_default();
                self.push(json, text.into_bytes(), Spelling::JsonString, at);
            }
            Some(b'0'..=b'9') => self.push(json, json.into(), Spelling::JsonNumber, at),
            _ => {}
        }
    }

    fn object(&mut self, object: &RawObject<'_>, at: &At<'_>) {
        let own_query = object.text("query").filter(|_| object.raw("variables").is_some());
        let own_query = own_query.map(|query| arguments_given(&query));
        // Servers differ on which of two such members counts, so the label has both.
        let methods = object.iter().filter(|(key, _)| key.eq_ignore_ascii_case("method"));
        let methods: Vec<_> = methods.map(|(_, raw)| raw.trim_matches('"')).collect();
        let procedure = match at.procedure {
            "" => &methods.join(" and "),
            outer => outer,
        };
        for (key, raw) in object.iter() {
            let dot = if at.path.is_empty() { "" } else { "." };
            let inner = At {
                key: Some(key),
                procedure,
                query: own_query.as_ref().filter(|_| key == "variables"),
                arguments: at.query.map(|query| query.get(key).cloned().unwrap_or_default()),
                ..at.below(format!("{}{dot}{key}", at.path))
            };
            self.value(raw, &inner);
        }
    }

    fn push(&mut self, json: &str, value: Vec<u8>, spelling: Spelling, at: &At<'_>) {
        let mut label = if at.path.is_empty() { WHOLE.to_owned() } else { at.path.clone() };
        if let Some(arguments) = &at.arguments {
            label += &format!(" as {}", arguments.join(" and "));
        }
        if !at.procedure.is_empty() {
            label += &format!(" of {}", at.procedure);
        }
        let own = || at.key.map(str::to_owned).into_iter().collect();
        let names = at.arguments.clone().unwrap_or_else(own);
        let span = span_of(self.body, json.as_bytes());
        self.found.push(Member { names, ..Member::named(&label, value, span, spelling) });
    }
}

impl<'a> At<'a> {
    fn below(&self, path: String) -> Self {
        Self { depth: self.depth + 1, path, procedure: self.procedure, ..Self::default() }
    }
}

/// Returns the arguments that each variable is passed to. A variable's own name proves nothing,
/// since the client chooses it.
fn arguments_given(query: &str) -> Arguments {
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
    // A comment could put any name before a variable.
    let has_comment = query.contains('#');
    let mut arguments = Arguments::new();
    for (at, _) in query.match_indices('$') {
        let (before, rest) = (&query[..at], &query[at + 1..]);
        let (variable, after) = rest.split_at(rest.find(|c| !is_in_name(c)).unwrap_or(rest.len()));
        // A declaration is followed by its type.
        if after.trim_start().starts_with(':') {
            continue;
        }
        let before = before.trim_end().strip_suffix(':').filter(|_| !has_comment);
        let before = before.unwrap_or_default().trim_end();
        let argument = &before[before.trim_end_matches(is_in_name).len()..];
        let known = arguments.entry(variable.to_owned()).or_default();
        match known.len() < MAX_ARGUMENTS && argument.len() <= MAX_LABEL_BYTES {
            true => known.push(argument.to_owned()),
            // An empty name never counts as a password's.
            false => *known = vec![String::new()],
        }
    }
    arguments
}

/// Returns the range of `part`, which must be a slice of `body`.
pub(super) fn span_of(body: &[u8], part: &[u8]) -> Range<usize> {
    let start = part.as_ptr().addr() - body.as_ptr().addr();
    start..start + part.len()
}
