//! Puts the stand-in back where the answer to a sign-in repeats the value.
//!
//! A strong value is replaced anywhere. A guessable one is replaced only under the name of its box
//! or member, since a script could otherwise have the site repeat guesses, and see which changes.

use std::ops::Range;

use encoding_rs::UTF_8;
use memchr::memmem;
use serde_json::Deserializer;
use serde_json::value::RawValue;
use zeroize::Zeroizing;

use super::Seal;
use super::markup::{self, Element};
use super::names::{is_plain, leaf};
use super::request::{Part, Request, Spelling, header, url_members};
use super::swap::{self, Placement};
use crate::model::{Secret, Strength};
use crate::scrub;

/// The keys under which validators report a rejected value, beside the member's name.
const REJECTED: [&str; 4] = ["value", "input", "rejectedValue", "attemptedValue"];
const MAX_REPORT_BYTES: usize = 1024;
const MEDIA: [&str; 5] = ["image/", "audio/", "video/", "font/", "application/pdf"];
const STREAMS: [&str; 6] =
    ["event-stream", "ndjson", "jsonl", "json-seq", "stream+json", "x-mixed"];
/// Above this size, an answer that is not HTML, JSON or XML counts as a download.
const MAX_OTHER_BYTES: u64 = 16 << 20;

/// One value that went out, and the ways in which it could come back.
pub struct Echo {
    value: Secret,
    stand_in: String,
    is_strong: bool,
    /// These are the last parts of the names of the box and of the members that got the value.
    names: Vec<String>,
    /// The server may have read the value as any of these.
    spellings: Vec<Zeroizing<Vec<u8>>>,
    /// The request had these other values under such names. They could be guesses, so they are
    /// replaced too.
    beside: Vec<(String, Vec<u8>)>,
    /// One of the request's values contains such a name, so JSON inside a string could be a guess.
    may_nest_guesses: bool,
    /// The pair is the `Authorization` header as it was sent, and as the page wrote it.
    basic: Option<(Zeroizing<String>, String)>,
}

pub struct Answer {
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

type Changes = Vec<(Range<usize>, Zeroizing<Vec<u8>>)>;

/// When an answer is buffered whole and searched for the value.
#[derive(Debug, PartialEq, Eq)]
pub enum Buffering {
    Always,
    /// The answer may be a download or a stream, so it is buffered only if it answers the sign-in.
    AtSignIn,
    Never,
}

pub fn buffering(headers: &[(String, String)]) -> Buffering {
    let kind = header(headers, "content-type").unwrap_or_default().to_ascii_lowercase();
    let has = |words: &[&str]| words.iter().any(|word| kind.contains(word));
    let length = header(headers, "content-length").and_then(|text| text.parse::<u64>().ok());
    match () {
        () if has(&STREAMS) && length.is_none() || has(&MEDIA) && !has(&["svg"]) => {
            Buffering::Never
        }
        () if has(&["html", "json", "xml"]) => Buffering::Always,
        () if length.is_some_and(|length| length <= MAX_OTHER_BYTES) => Buffering::Always,
        () => Buffering::AtSignIn,
    }
}

/// Returns the URL with `with` as the value of each member of these names, whatever it held, or
/// `None` if there is no such member.
pub fn without_members(url: &str, names: &[String], with: &str) -> Option<String> {
    let members = url_members(url).into_iter();
    let named = members.filter(|it| it.names.iter().any(|name| is_among(names, leaf(name))));
    let changes = named.map(|member| (member.span, Zeroizing::new(with.into()))).collect();
    swap::spliced(url.as_bytes(), changes).map(|url| String::from_utf8_lossy(&url).into_owned())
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
        let names = swapped().flat_map(|member| &member.names).chain(seal.names.fitting());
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
        let may_nest_guesses = request.members.iter().any(|member| {
            let value = member.value.to_ascii_lowercase();
            let is_in =
                |name: &String| memmem::find(&value, name.to_lowercase().as_bytes()).is_some();
            matches!(member.part, Part::Body | Part::Url)
                && value.contains(&b'{')
                && names.iter().any(is_in)
        });
        let text = value.expose();
        Self {
            value: Secret::new(whole_lines(text)),
            stand_in: whole_lines(seal.stand_in.expose()).to_owned(),
            is_strong: strength == Strength::Strong,
            beside: beside.filter(|(_, value)| !value.is_empty()).collect(),
            spellings: vec![
                Zeroizing::new(text.trim().into()),
                Zeroizing::new(text.trim().replace('\n', "\r\n").into()),
                swap::spelled(text.trim(), Spelling::Bare, placement.charset),
            ],
            basic: basic.map(|header| (swap::basic(header, text), header.clone())),
            may_nest_guesses,
            names,
        }
    }

    /// Returns whether `other` has the same value under the same names.
    pub fn is_like(&self, other: &Self) -> bool {
        self.value == other.value && self.names == other.names
    }

    /// Returns the names under which the value could come back.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// Replaces the value with the stand-in, and returns whether the answer held it.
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
            true => self.in_json(&answer.body, 0..answer.body.len(), false),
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
        members.map(|member| self.change(member.span, "%0A")).collect()
    }

    fn in_markup(&self, html: &[u8]) -> Changes {
        let mut changes = Vec::new();
        markup::each_element(html, |element| match &element.tag[..] {
            b"script" => changes.extend(self.in_json(html, element.text.span.clone(), false)),
            _ => changes
                .extend(self.in_element(element).into_iter().chain(self.in_attributes(element))),
        });
        changes
    }

    /// A box has its name in an attribute, and a member of an XML answer in its tag.
    fn in_element(&self, element: &Element) -> Option<(Range<usize>, Zeroizing<Vec<u8>>)> {
        let attribute = element.attribute("name").or(element.attribute("id"));
        let tag = Some(&element.tag).filter(|tag| is_plain(&String::from_utf8_lossy(tag)));
        let names = attribute.map(|piece| &piece.value).into_iter().chain(tag);
        let name = names.map(|it| String::from_utf8_lossy(it)).find(|name| self.is_named(name))?;
        let mut pieces = element.attribute("value").into_iter().chain([&element.text]);
        pieces
            .find(|piece| self.is_it(&name, &piece.value))
            .map(|it| self.change(it.span.clone(), "\n"))
    }

    /// Frameworks keep a page's state in an attribute, as JSON.
    fn in_attributes(&self, element: &Element) -> Changes {
        let changed = element.values().filter_map(|piece| {
            let json = self.restored_inside(&piece.value)?;
            let escaped = html_escape::encode_quoted_attribute(&json).into_owned();
            Some((piece.span.clone(), Zeroizing::new(escaped.into())))
        });
        changed.collect()
    }

    /// Replaces the value in `text`, which is a whole string or attribute. It returns `None` unless
    /// the text is JSON that held the value.
    fn restored_inside(&self, text: &[u8]) -> Option<String> {
        text.first().filter(|first| b"{[".contains(first))?;
        let restored = swap::spliced(text, self.in_json(text, 0..text.len(), true))?;
        String::from_utf8(restored.to_vec()).ok()
    }

    /// Searches the raw text, so that it also finds JSON inside a script. A quote that is part of a
    /// string has a backslash before it, so no string can pose as a member.
    fn in_json(&self, text: &[u8], within: Range<usize>, is_nested: bool) -> Changes {
        let json = &text[within.clone()];
        let keys = |name: &str| {
            let key = format!("\"{name}\"");
            let found = memmem::find_iter(json, &key).filter(|at| !json[..*at].ends_with(b"\\"));
            found.map(|at| at..at + key.len()).collect::<Vec<_>>()
        };
        let mut changes = Vec::new();
        let names = self.names.iter().map(|name| (name.as_str(), false));
        for (name, is_rejected) in names.chain(REJECTED.map(|name| (name, true))) {
            for key in keys(name) {
                let Some((span, value)) = string_after_key(json, key.end) else { continue };
                if is_rejected && !self.is_named_around(json, key.start..span.end) {
                    continue;
                }
                // The length is no secret, so replacing by length confirms no guess.
                let is_as_long = value.encode_utf16().count() == self.stand_in.len();
                match &self.basic {
                    Some((sent, written)) if **sent == *value => {
                        changes.push((span, Zeroizing::new(written.clone().into())));
                    }
                    _ if is_nested && self.may_nest_guesses && is_as_long => {
                        changes.push(self.change(span, r"\n"));
                    }
                    _ if self.is_it(name, value.as_bytes()) => {
                        changes.push(self.change(span, r"\n"))
                    }
                    _ => {}
                }
            }
        }
        if !is_nested {
            changes.extend(self.in_strings(json));
        }
        let moved = |span: Range<usize>| within.start + span.start..within.start + span.end;
        changes.into_iter().map(|(span, with)| (moved(span), with)).collect()
    }

    /// Searches the members whose strings are themselves JSON.
    fn in_strings(&self, json: &[u8]) -> Changes {
        let (mut changes, mut end) = (Vec::new(), 0);
        for quote in memmem::find_iter(json, r#""{\""#) {
            let before = json[..quote].trim_ascii_end();
            let key_end = before.len().checked_sub(1).filter(|_| quote >= end);
            let Some((span, inner)) = key_end.and_then(|at| string_after_key(json, at)) else {
                continue;
            };
            end = span.end;
            let restored = self.restored_inside(inner.as_bytes());
            let with = restored.map(|json| swap::spelled(&json, Spelling::JsonString, UTF_8));
            changes.extend(with.map(|with| (span.start - 1..span.end + 1, with)));
        }
        changes
    }

    /// Returns whether the object around a member has one of the names as another of its strings.
    fn is_named_around(&self, json: &[u8], member: Range<usize>) -> bool {
        let before = &json[member.start.saturating_sub(MAX_REPORT_BYTES)..member.start];
        let after = &json[member.end..json.len().min(member.end + MAX_REPORT_BYTES)];
        let is_brace = |byte: &u8| b"{}".contains(byte);
        let sides = [before.rsplit(is_brace).next(), after.split(is_brace).next()];
        let is_in = |side, name| memmem::find(side, format!("\"{name}\"").as_bytes()).is_some();
        sides.into_iter().flatten().any(|side| self.names.iter().any(|name| is_in(side, name)))
    }

    fn is_named(&self, name: &str) -> bool {
        is_among(&self.names, leaf(name))
    }

    fn is_it(&self, name: &str, value: &[u8]) -> bool {
        // A server that reads another charset keeps the ASCII, and garbles the rest.
        let ascii = |text: &[u8]| {
            let kept = text.iter().filter(|byte| byte.is_ascii() && **byte != b'?');
            Zeroizing::new(kept.copied().collect::<Vec<_>>())
        };
        let is_garbled = |own: &[u8]| {
            !own.is_ascii() && !ascii(own).is_empty() && ascii(own) == ascii(value.trim_ascii())
        };
        let is_beside = |(own, sent): &(String, Vec<u8>)| {
            own.eq_ignore_ascii_case(leaf(name)) && sent.trim_ascii() == value.trim_ascii()
        };
        !value.is_empty()
            && value != self.stand_in.as_bytes()
            && (self.spellings.iter().any(|own| **own == value.trim_ascii() || is_garbled(own))
                || self.beside.iter().any(is_beside))
    }

    fn change(&self, span: Range<usize>, line_break: &str) -> (Range<usize>, Zeroizing<Vec<u8>>) {
        (span, Zeroizing::new(self.stand_in.replace('\n', line_break).into()))
    }
}

/// A site may or may not keep the line breaks around several lines, so they are left as they come.
fn whole_lines(text: &str) -> &str {
    text.trim_matches('\n')
}

fn is_among(names: &[impl AsRef<str>], name: &str) -> bool {
    names.iter().any(|own| own.as_ref().eq_ignore_ascii_case(name))
}

/// Returns the span and the decoded text of the string after the key that ends at `at`.
fn string_after_key(json: &[u8], at: usize) -> Option<(Range<usize>, Zeroizing<String>)> {
    let rest = json[at..].trim_ascii_start().strip_prefix(b":")?.trim_ascii_start();
    let start = json.len() - rest.strip_prefix(b"\"")?.len();
    let raw = Deserializer::from_slice(rest).into_iter::<&RawValue>().next()?.ok()?.get();
    Some((start..start + raw.len() - 2, Zeroizing::new(serde_json::from_str(raw).ok()?)))
}
