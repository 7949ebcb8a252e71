//! Rewrites a CDP message token by token, so that its shape can't change.
//!
//! The message is first searched as flat text. Only if that finds something is it walked, and only
//! the tokens under a hit are searched again, each with its role in the protocol.

use std::ops::Range;

use super::context::{Place, Role};
use super::edit::{self, Edit};
use super::search::Search;
use super::{Unscrubbable, accessibility, json, numbers, snapshot, spread, vocabulary};
use crate::cdp::methods::Payload;

/// Chrome's own limit is 300, and a DOM tree takes two levels for each of its own.
const MAX_DEPTH: usize = 10_000;

/// Returns the scrubbed frame, or `None` if it needs no change.
pub fn scrub(
    search: &Search<'_>,
    frame: &str,
    payload: Payload,
) -> Result<Option<String>, Unscrubbable> {
    let mut masked = spread::mask(search, frame, payload);
    if payload.is_accessibility() {
        masked = accessibility::mask_numbers(search, masked.as_deref().unwrap_or(frame)).or(masked);
    }
    let scrubbed = scrub_tokens(search, masked.as_deref().unwrap_or(frame), payload)?.or(masked);
    Ok(scrubbed.map(|scrubbed| match payload {
        Payload::Snapshot => snapshot::restore_markup(search, frame, scrubbed),
        _ => scrubbed,
    }))
}

fn scrub_tokens(
    search: &Search<'_>,
    frame: &str,
    payload: Payload,
) -> Result<Option<String>, Unscrubbable> {
    let text = frame.as_bytes();
    let picture = picture(text, payload).unwrap_or(text.len()..text.len());
    let mut spans = search.locate(&text[..picture.start], 0);
    if picture.end < text.len() {
        let after = search.locate(&text[picture.end..], 0).into_iter();
        spans.extend(after.map(|span| span.start + picture.end..span.end + picture.end));
    }
    let mut edits = Vec::new();
    if !spans.is_empty() {
        // A whole tree also has the text that its lines were cut from.
        let may_wrap = payload.is_accessibility()
            && (payload != Payload::AccessibilityTree || search.holds_released(text));
        let (spans, open) = (&spans[..], Vec::new());
        edits = Walk { search, text, spans, in_strings: 0, open, edits, may_wrap, in_line: false }
            .run()?;
    }
    numbers::spare(search.index, frame, payload, &mut edits);
    Ok((!edits.is_empty()).then(|| edit::apply_to_str(frame, &edits)))
}

fn picture(text: &[u8], payload: Payload) -> Option<Range<usize>> {
    let key = match payload {
        Payload::Picture => "\"data\":\"",
        Payload::FramePicture => "\"screenshotData\":\"",
        _ => return None,
    };
    let start = memchr::memmem::find(text, key.as_bytes())? + key.len();
    // An error's `data` is text. These are the signatures of PNG, JPEG and WebP.
    let is_picture = ["iVBOR", "/9j/", "UklGR"].map(|it| text[start..].starts_with(it.as_bytes()));
    is_picture.contains(&true).then_some(start..json::string_end(text, start)?)
}

/// An object or array that the walk is inside of.
#[derive(Default)]
struct Container<'a> {
    is_array: bool,
    /// The array has `"o"`, then keys and values in turn, which is how Playwright returns an
    /// object.
    is_pairs: bool,
    /// The page chose its keys.
    page_data: bool,
    /// The key is the current member's or, in an array, the array's own.
    key: &'a [u8],
    /// This many keys and values have been read.
    tokens: usize,
    /// `kind` is the `type` member, and `name` is the `name` member or the previous element.
    kind: &'a [u8],
    name: &'a [u8],
}

impl Container<'_> {
    fn expects_key(&self) -> bool {
        let even = self.tokens.is_multiple_of(2);
        if self.is_array { self.is_pairs && !even } else { even }
    }
}

struct Walk<'a> {
    search: &'a Search<'a>,
    text: &'a [u8],
    /// The walk has not yet passed these located spans.
    spans: &'a [Range<usize>],
    /// This many of the spans that it has passed lay inside one string.
    in_strings: usize,
    open: Vec<Container<'a>>,
    edits: Vec<Edit>,
    /// A secret may be wrapped over the frame's lines of text.
    may_wrap: bool,
    /// The accessibility node that the walk is in is such a line.
    in_line: bool,
}

impl<'a> Walk<'a> {
    fn run(mut self) -> Result<Vec<Edit>, Unscrubbable> {
        let text = self.text;
        let (located, mut at) = (self.spans.len(), 0);
        while let Some(&byte) = text.get(at).filter(|_| !self.spans.is_empty()) {
            at = match byte {
                b'"' => {
                    let end = json::string_end(text, at + 1).ok_or(Unscrubbable)?;
                    self.token(at + 1..end, true);
                    end + 1
                }
                b'{' | b'[' => {
                    self.enter(byte == b'[')?;
                    at + 1
                }
                b'}' | b']' => {
                    self.open.pop().ok_or(Unscrubbable)?;
                    at + 1
                }
                b',' | b':' | b' ' | b'\t' | b'\r' | b'\n' => at + 1,
                _ => self.scalar(at)?,
            };
        }
        // A hit that spans tokens is masked in none. That is right only if they really are tokens.
        if self.in_strings < located {
            serde_json::from_slice::<serde::de::IgnoredAny>(text).map_err(|_| Unscrubbable)?;
        }
        Ok(self.edits)
    }

    fn enter(&mut self, is_array: bool) -> Result<(), Unscrubbable> {
        if self.open.len() == MAX_DEPTH {
            return Err(Unscrubbable);
        }
        let mut container = Container { is_array, ..Container::default() };
        if let Some(parent) = self.open.last_mut() {
            parent.tokens += 1;
            container.key = parent.key;
            container.page_data = parent.page_data
                || (parent.key == b"value" && parent.kind == b"object")
                || (!is_array && !parent.is_array && parent.key.ends_with(b"eaders"));
        }
        self.open.push(container);
        Ok(())
    }

    fn scalar(&mut self, at: usize) -> Result<usize, Unscrubbable> {
        let in_scalar = |byte: &&u8| byte.is_ascii_alphanumeric() || b"+-.".contains(byte);
        let end = at + self.text[at..].iter().take_while(in_scalar).count();
        if end == at {
            return Err(Unscrubbable);
        }
        self.token(at..end, false);
        Ok(end)
    }

    fn token(&mut self, span: Range<usize>, is_string: bool) {
        let token = &self.text[span.clone()];
        while self.spans.first().is_some_and(|first| first.end <= span.start) {
            self.spans = &self.spans[1..];
        }
        if self.spans.first().is_some_and(|first| first.start < span.end) {
            let is_member = self.scrub_labelled_member(span.clone(), is_string);
            if is_string {
                let touching = self.spans.iter().take_while(|it| it.start < span.end);
                self.in_strings +=
                    touching.filter(|it| span.start <= it.start && it.end <= span.end).count();
            }
            match (is_member, is_string) {
                (true, _) => {}
                (false, true) => self.scrub_string(span),
                (false, false) => self.scrub_number(span),
            }
        }
        let Some(container) = self.open.last_mut() else { return };
        if self.may_wrap
            && container.key == b"value"
            && !container.expects_key()
            && matches!(container.kind, b"role" | b"internalRole")
            && is_string
        {
            self.in_line = token == b"InlineTextBox";
        }
        if container.is_array && container.tokens == 0 && container.page_data && token == b"o" {
            container.is_pairs = true;
        } else if container.expects_key() {
            container.key = token;
        } else if container.is_array && !container.is_pairs {
            container.name = token;
        } else if container.key == b"type" {
            container.kind = token;
        } else if matches!(container.key, b"name" | b"k") {
            container.name = token;
        }
        container.tokens += 1;
    }

    /// Masks a labelled value whose label is its key or its name, and returns whether it did.
    fn scrub_labelled_member(&mut self, span: Range<usize>, is_string: bool) -> bool {
        let Some(container) = self.open.last() else { return false };
        let name = match container.key {
            _ if container.expects_key() && !container.is_array => return false,
            b"value" | b"v" if !container.is_pairs => container.name,
            key if container.page_data && !container.expects_key() => key,
            _ => return false,
        };
        let token = &self.text[span.clone()];
        let Some(found) = self.search.labelled().find(|it| it.is_member(name, token)) else {
            return false;
        };
        let quote = if is_string { "" } else { "\"" };
        let with = [quote, &self.search.index.masks[found.mask].placeholder, quote].concat();
        self.edits.push(Edit { span, with: with.into(), masks: vec![found.mask] });
        true
    }

    fn scrub_string(&mut self, span: Range<usize>) {
        let token = &self.text[span.clone()];
        let Some(role) = self.string_role(token) else { return };
        let labelled = self.open.last().is_some_and(|it| {
            vocabulary::names_secret(it.key) || vocabulary::names_secret(it.name)
        });
        let place =
            Place { role, in_json_string: true, labelled, wrapped: self.in_line, ..Place::TEXT };
        self.edits.extend(self.search.edits(token, place).into_iter().map(|edit| Edit {
            span: edit.span.start + span.start..edit.span.end + span.start,
            ..edit
        }));
    }

    /// A number that holds a secret becomes a string. A short value counts only under a name such
    /// as `cvc`.
    fn scrub_number(&mut self, span: Range<usize>) {
        let token = &self.text[span.clone()];
        if token[0].is_ascii_alphabetic() || self.is_envelope() {
            return;
        }
        let role = match self.open.last() {
            Some(it) if it.page_data && vocabulary::names_secret(it.key) => Role::Content,
            Some(it) if it.page_data || it.key == b"value" => Role::PageKey,
            _ => Role::Id,
        };
        let edits = self.search.edits(token, Place { role, ..Place::TEXT });
        if let Some(&mask) = edits.first().and_then(|edit| edit.masks.first()) {
            let with = format!("\"{}\"", self.search.index.masks[mask].placeholder).into_bytes();
            self.edits.push(Edit { span, with, masks: vec![mask] });
        }
    }

    fn is_envelope(&self) -> bool {
        matches!(&self.open[..], [top] if !top.is_array
            && top.tokens % 2 == 1
            && matches!(top.key, b"id" | b"method" | b"sessionId"))
    }

    /// Returns a string's role, or `None` for a string that is never rewritten.
    fn string_role(&self, token: &[u8]) -> Option<Role> {
        let Some(container) = self.open.last() else { return Some(Role::Content) };
        let Container { is_array, page_data, key, kind, name, .. } = *container;
        let even = container.tokens.is_multiple_of(2);
        if page_data && is_array && container.tokens == 0 && matches!(token, b"o" | b"a") {
            return None;
        }
        if container.expects_key() {
            return (page_data || !vocabulary::is_protocol_key(token)).then_some(Role::PageKey);
        }
        if self.is_envelope() || (!page_data && vocabulary::is_enum_value(key, token)) {
            return None;
        }
        let is_id = key == b"id" || key.ends_with(b"Id") || key.ends_with(b"Ids") || key == b"guid";
        let looks_made_up = token.iter().all(|b| b.is_ascii_hexdigit() || b".-:".contains(b));
        let is_cookie =
            matches!(&self.open[..], [.., outer, _] if matches!(outer.key, b"cookies" | b"cookie"));
        Some(match key {
            b"domain" | b"host" if !page_data => Role::Name,
            b"Host" | b":authority" => Role::Name,
            b"name" if is_cookie => Role::Name,
            _ if is_id && looks_made_up && !page_data => Role::Id,
            b"attributes" if is_array && (even || vocabulary::holds_markup(name)) => Role::Markup,
            b"value" if matches!(kind, b"role" | b"internalRole" | b"token") => Role::Markup,
            b"value" | b"v" if vocabulary::holds_markup(name) => Role::PageKey,
            b"value" | b"description" if kind == b"number" => Role::PageKey,
            b"name" | b"k" => Role::PageKey,
            _ if !is_id && !vocabulary::holds_markup(key) => Role::Content,
            _ if page_data => Role::PageKey,
            _ => Role::Markup,
        })
    }
}
