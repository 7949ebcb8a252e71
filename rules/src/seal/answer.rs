//! Puts the stand-in back where the answer to a sign-in repeats the value.
//!
//! A strong value is replaced anywhere. A guessable one is replaced only under the name of its box
//! or member, since a script could otherwise have the site repeat guesses, and see which changes.

use std::ops::Range;

use memchr::memmem;
use serde_json::Deserializer;
use serde_json::value::RawValue;
use zeroize::Zeroizing;

use super::Seal;
use super::markup::{self, Element};
use super::names::leaf;
use super::request::{Part, Request, Spelling, header, url_members};
use super::swap::{self, Placement};
use crate::{Secret, Strength, scrub};

/// Validators report a member's name in one place and its value under one of these.
const REJECTED: [&str; 4] = ["value", "input", "rejectedValue", "attemptedValue"];
const NO_TEXT: [&str; 7] = [
    "image/",
    "audio/",
    "video/",
    "font/",
    "application/pdf",
    "application/zip",
    "text/event-stream",
];

/// One value that went out, and the ways in which it could come back.
pub struct Echo {
    value: Secret,
    stand_in: String,
    is_strong: bool,
    /// The last parts of the names of the box and of the members that got the value.
    names: Vec<String>,
    /// The value as the server may have read it.
    spellings: Vec<Zeroizing<Vec<u8>>>,
    /// The request's other values under such names. They could be guesses, so they are replaced too.
    beside: Vec<(String, Vec<u8>)>,
    /// The `Authorization` header as it went out, and as the page wrote it.
    basic: Option<(Zeroizing<String>, String)>,
}

pub struct Answer {
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

type Changes = Vec<(Range<usize>, Zeroizing<Vec<u8>>)>;

/// Whether an answer should be held whole and searched. A stream never ends, and media hold no text.
pub fn may_hold_text(headers: &[(String, String)]) -> bool {
    let kind = header(headers, "content-type").unwrap_or_default().to_ascii_lowercase();
    kind.contains("svg") || !NO_TEXT.iter().any(|start| kind.starts_with(start))
}

impl Echo {
    pub fn new(
        seal: &Seal,
        request: &Request<'_>,
        placement: &Placement,
        value: &Secret,
        strength: Strength,
    ) -> Self {
        let swapped = || placement.slots.iter().map(|slot| &request.members[slot.member]);
        let names = swapped().flat_map(|member| &member.names).chain(seal.names.own());
        let names: Vec<_> = names.map(|name| leaf(name).to_owned()).collect();
        let is_watched = |name: &&str| is_among(&names, name) || is_among(&REJECTED, name);
        let beside = request.members.iter().flat_map(|member| {
            let names = member.names.iter().map(|name| leaf(name)).filter(is_watched);
            names.map(|name| (name.to_owned(), member.value.clone()))
        });
        let basic = swapped().find_map(|member| match member.part {
            Part::Basic(index) => Some(&request.sent.headers[index].1),
            _ => None,
        });
        let text = value.expose();
        Self {
            value: Secret::new(text),
            stand_in: seal.stand_in.expose().to_owned(),
            is_strong: strength == Strength::Strong,
            beside: beside.filter(|(_, value)| !value.is_empty()).collect(),
            spellings: vec![
                Zeroizing::new(text.trim().into()),
                swap::spelled(text.trim(), Spelling::Bare, placement.charset),
            ],
            basic: basic.map(|header| (swap::basic(header, text), header.clone())),
            names,
        }
    }

    /// True if the answer held the value.
    pub fn restore(&self, answer: &mut Answer) -> bool {
        let mut has_changed = false;
        // The browser has stored the cookies already, and the site needs them back as they are.
        for (name, value) in &mut answer.headers {
            if !name.eq_ignore_ascii_case("set-cookie")
                && let Some(restored) = self.restored(value.as_bytes(), self.in_url(value))
            {
                *value = String::from_utf8_lossy(&restored).into_owned();
                has_changed = true;
            }
        }
        let is_json = matches!(answer.body.trim_ascii_start().first(), Some(b'{' | b'['));
        let named = match is_json {
            true => self.in_json(&answer.body, 0..answer.body.len()),
            false => self.in_markup(&answer.body),
        };
        if let Some(restored) = self.restored(&answer.body, named) {
            answer.body = restored;
            has_changed = true;
        }
        has_changed
    }

    fn restored(&self, text: &[u8], named: Changes) -> Option<Vec<u8>> {
        let named = swap::spliced(text, named).map(|changed| changed.to_vec());
        let text = named.as_deref().unwrap_or(text);
        let anywhere = self.is_strong.then(|| scrub::substitute(text, &self.value, &self.stand_in));
        anywhere.flatten().or(named)
    }

    fn in_url(&self, url: &str) -> Changes {
        let members = url_members(url).into_iter().filter(|member| {
            member.names.iter().any(|name| self.is_named(name) && self.is_it(name, &member.value))
        });
        members.map(|member| self.change(member.span)).collect()
    }

    fn in_markup(&self, html: &[u8]) -> Changes {
        let mut changes = Vec::new();
        markup::each_element(html, |element| match &element.tag[..] {
            b"script" => changes.extend(self.in_json(html, element.text.span.clone())),
            _ => changes.extend(self.in_element(element)),
        });
        changes
    }

    /// A box has its name in an attribute, and a member of an XML answer in its tag.
    fn in_element(&self, element: &Element) -> Option<(Range<usize>, Zeroizing<Vec<u8>>)> {
        let attributes = ["name", "id"].into_iter().filter_map(|it| element.attribute(it));
        let names = attributes.map(|piece| &piece.value).chain([&element.tag]);
        let name = names.map(|it| String::from_utf8_lossy(it)).find(|name| self.is_named(name))?;
        let mut pieces = element.attribute("value").into_iter().chain([&element.text]);
        pieces.find(|piece| self.is_it(&name, &piece.value)).map(|it| self.change(it.span.clone()))
    }

    /// Goes by the text, so that it also finds JSON inside a script. A quote that is part of a
    /// string has a backslash before it, so no string can pose as a member.
    fn in_json(&self, text: &[u8], within: Range<usize>) -> Changes {
        let json = &text[within.clone()];
        let quoted = |name: &str| format!("\"{name}\"");
        let is_reported =
            self.names.iter().any(|it| memmem::find(json, quoted(it).as_bytes()).is_some());
        let names = self.names.iter().map(String::as_str);
        let mut changes = Vec::new();
        for name in names.chain(REJECTED.into_iter().filter(|_| is_reported)) {
            let key = quoted(name);
            for at in memmem::find_iter(json, &key).filter(|at| !json[..*at].ends_with(b"\\")) {
                let Some((span, value)) = string_after_key(json, at + key.len()) else { continue };
                let span = within.start + span.start..within.start + span.end;
                match &self.basic {
                    Some((sent, written)) if **sent == *value => {
                        changes.push((span, Zeroizing::new(written.clone().into())));
                    }
                    _ if self.is_it(name, value.as_bytes()) => changes.push(self.change(span)),
                    _ => {}
                }
            }
        }
        changes
    }

    fn is_named(&self, name: &str) -> bool {
        is_among(&self.names, leaf(name))
    }

    fn is_it(&self, name: &str, value: &[u8]) -> bool {
        // A server that reads another charset keeps the ASCII, and spoils the rest.
        let ascii = |text: &[u8]| {
            let kept = text.iter().filter(|byte| byte.is_ascii() && **byte != b'?');
            Zeroizing::new(kept.copied().collect::<Vec<_>>())
        };
        let is_spoiled = |own: &[u8]| {
            !own.is_ascii() && !ascii(own).is_empty() && ascii(own) == ascii(value.trim_ascii())
        };
        let is_beside = |(own, sent): &(String, Vec<u8>)| {
            own.eq_ignore_ascii_case(leaf(name)) && sent.trim_ascii() == value.trim_ascii()
        };
        !value.is_empty()
            && value != self.stand_in.as_bytes()
            && (self.spellings.iter().any(|own| **own == value.trim_ascii() || is_spoiled(own))
                || self.beside.iter().any(is_beside))
    }

    fn change(&self, span: Range<usize>) -> (Range<usize>, Zeroizing<Vec<u8>>) {
        (span, Zeroizing::new(self.stand_in.clone().into()))
    }
}

fn is_among(names: &[impl AsRef<str>], name: &str) -> bool {
    names.iter().any(|own| own.as_ref().eq_ignore_ascii_case(name))
}

/// The inside of the string that follows a key, which ends at `at`, and its decoded text.
fn string_after_key(json: &[u8], at: usize) -> Option<(Range<usize>, Zeroizing<String>)> {
    let rest = json[at..].trim_ascii_start().strip_prefix(b":")?.trim_ascii_start();
    let start = json.len() - rest.strip_prefix(b"\"")?.len();
    let raw = Deserializer::from_slice(rest).into_iter::<&RawValue>().next()?.ok()?.get();
    Some((start..start + raw.len() - 2, Zeroizing::new(serde_json::from_str(raw).ok()?)))
}
