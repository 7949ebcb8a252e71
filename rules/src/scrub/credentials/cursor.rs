//! Reads the value that follows a name, in any of the ways to write a pair.

use std::ops::Range;

use super::{MAX_REACH, cookies};
use crate::scrub::escape::{self, MAX_BACKSLASHES};
use crate::scrub::json;

/// How many attributes may stand between an element's `name` and its `value`.
const MAX_ATTRIBUTES: usize = 4;
const MAX_ATTRIBUTE: usize = 1 << 10;
/// Most values end within this many bytes.
const NEAR: usize = 256;

/// A position in a text. Each step returns the position after what it read, or `None` on a
/// mismatch.
#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    pub text: &'a [u8],
    pub at: usize,
}

impl<'a> Cursor<'a> {
    /// Returns the value that belongs to the name which ends here, in any of the ways to write a
    /// pair.
    pub fn value(self, before_name: &[u8], name: &[u8]) -> Option<Range<usize>> {
        // The name may be in brackets, as in `user[password]`.
        let end = self.take("]").or(self.take("%5D")).unwrap_or(self);
        let is_cookie = name.ends_with(b"cookie");
        let is_header = is_cookie || name.contains(&b'-') || name.ends_with(b"authorization");
        let in_form = end.at > self.at
            || before_name.last().is_none_or(|byte| *byte <= b' ' || b"?#&;\"'".contains(byte))
            || [r"\u0026", r"\n", "\u{feff}"].iter().any(|it| before_name.ends_with(it.as_bytes()));
        // The name may be in a URL that is itself a value in a query.
        let in_encoded_form =
            ["%3F", "%26", "%23"].iter().any(|it| before_name.ends_with(it.as_bytes()));
        let start = end.member().or(end.sibling_value()).or(end.take("=")).or(end.take(" = "));
        // The quote may end a label such as `"Password:"`, and then it opens no value.
        let start = start.filter(|it| end.quote().is_some() || !it.closes_string());
        (start.and_then(Self::confined_string).map(|(value, _)| value))
            .or_else(|| end.quote()?.1.take(":")?.spaces().digits())
            .or_else(|| Some(end.take(": ").filter(|_| is_header)?.confined_line()))
            .or_else(|| Some(end.take("=").filter(|_| in_form && is_cookie)?.cookie_pairs()))
            .or_else(|| Some(end.take("=").filter(|_| in_form)?.word()))
            .or_else(|| Some(end.take("%3D").filter(|_| in_encoded_form)?.encoded_word()))
            // The name may be that of a part of a multipart form.
            .or_else(|| {
                Some(
                    end.quote()?
                        .1
                        .line_break()?
                        .line_break()
                        .filter(|_| before_name.ends_with(b"\""))?
                        .confined_line(),
                )
            })
    }

    /// Steps over `": `, or over only the colon, as after a key in JavaScript.
    pub fn member(self) -> Option<Self> {
        Some(self.quote().map_or(self, |it| it.1.spaces()).take(":")?.spaces())
    }

    /// Ends the text at the end of the enclosing JSON string, if there is one. A quote in that
    /// string may have no partner, and a mask that ran on to the next quote would break the JSON.
    fn confined(self) -> Self {
        let before = &self.text[self.at.saturating_sub(MAX_REACH / 2)..self.at];
        let line_start = memchr::memrchr(b'\n', before).map(|at| at + 1);
        let line = &before[line_start.unwrap_or(0)..];
        let is_whole_line = line_start.is_some() || before.len() == self.at;
        let mut quotes = memchr::memrchr_iter(b'"', line)
            .filter(|&at| line[..at].iter().rev().take_while(|it| **it == b'\\').count() % 2 == 0);
        let is_inside = match quotes.next() {
            Some(at) => {
                matches!(line[..at].trim_ascii_end(), [] | [.., b':' | b',' | b'[' | b'{'])
                    && (!is_whole_line || quotes.count() % 2 == 0)
            }
            None => !is_whole_line && self.take("\"").is_none(),
        };
        let end = is_inside.then(|| json::string_end(self.text, self.at)).flatten();
        let end = end.filter(|&end| {
            matches!(self.text[end + 1..], [] | [b',' | b':' | b'}' | b']' | b'\r' | b'\n', ..])
        });
        Self { text: &self.text[..end.unwrap_or(self.text.len())], ..self }
    }

    pub fn confined_string(self) -> Option<(Range<usize>, Self)> {
        self.confined_for(|it| Some(it.string()?.1.at))?.string()
    }

    pub fn confined_line(self) -> Range<usize> {
        self.confined_for(|it| Some(it.line().end)).unwrap_or(self).line()
    }

    /// Confines the cursor only if a string could end before `read` does, to save the search around
    /// it. It reads in growing steps, since an unconfined value may seem to have no end at all.
    fn confined_for(self, read: impl Fn(Self) -> Option<usize>) -> Option<Self> {
        let mut reach = NEAR;
        loop {
            let near = self.within(reach);
            let end = read(near)?;
            if json::string_end(&self.text[..end], self.at).is_some() {
                return Some(self.confined());
            }
            if end + MAX_BACKSLASHES < near.text.len() || near.text.len() == self.text.len() {
                return Some(self);
            }
            reach *= 4;
        }
    }

    pub fn within(self, reach: usize) -> Self {
        Self { text: &self.text[..self.text.len().min(self.at + reach)], ..self }
    }

    /// Returns whether a quote is here, and ends a string that began before.
    fn closes_string(self) -> bool {
        let Some((quote, after)) = self.quote() else { return false };
        let before = &self.text[self.at.saturating_sub(MAX_REACH / 2)..self.at];
        let escapes = |at: usize| before[..at].iter().rev().take_while(|it| **it == b'\\').count();
        let own_depth = memchr::memrchr_iter(quote[quote.len() - 1], before)
            .find(|&at| escapes(at) < quote.len())
            .filter(|&at| escapes(at) == quote.len() - 1);
        let opens = |at: usize| {
            let lead = before[..at - escapes(at)].iter().rfind(|byte| **byte != b' ');
            lead.is_none_or(|byte| b":,[{=(\n".contains(byte))
        };
        after.follows_string() && own_depth.is_some_and(opens)
    }

    /// Returns each string of a list that belongs to the name, as when Node prints `Set-Cookie`.
    pub fn strings(self) -> impl Iterator<Item = Range<usize>> {
        let list = self.member().or_else(|| self.sibling_value()).or(self.take("="));
        let first = list.and_then(|it| it.take("[")?.spaces().confined_string());
        std::iter::successors(first, |(_, rest)| rest.take(",")?.spaces().string()).map(|it| it.0)
    }

    /// Steps over `", "value": ` in JSON, and over `" value=` in HTML.
    fn sibling_value(self) -> Option<Self> {
        let after = self.quote()?.1;
        (std::iter::successors(Some(after), |it| it.attribute()).take(MAX_ATTRIBUTES + 1))
            .find_map(|it| it.spaces().take("value="))
            .or_else(|| {
                // Playwright writes a script's result as pairs of `k` and `v`.
                let mut keys =
                    std::iter::successors(after.next_key(), |it| it.string_member()?.next_key())
                        .take(MAX_ATTRIBUTES + 1);
                keys.find_map(|key| {
                    Some(key.take("value").or(key.take("v"))?.member()?.unwrapped())
                })
            })
    }

    /// Steps over a member that has a string for its value, from the start of its key.
    fn string_member(self) -> Option<Self> {
        let key = self.rest().iter().take_while(|byte| byte.is_ascii_alphabetic()).count();
        let end = Self { at: self.at + key, ..self }.member()?.within(MAX_ATTRIBUTE).string()?.1;
        Some(Self { at: end.at, ..self })
    }

    /// Steps over the `{"type":"string","value":` that CDP and BiDi may put before a string.
    pub fn unwrapped(self) -> Self {
        let inner = || {
            let kind = self.take("{")?.spaces().quote()?.1.take("type")?.member()?;
            kind.quote()?.1.take("string")?.quote()?.1.next_key()?.take("value")?.member()
        };
        inner().unwrap_or(self)
    }

    fn attribute(self) -> Option<Self> {
        let name = self.take(" ")?.spaces();
        let in_name = |byte: &&u8| byte.is_ascii_alphabetic() || **byte == b'-';
        let at = name.at + name.rest().iter().take_while(in_name).count();
        let end = Self { at, ..self }.take("=")?.within(MAX_ATTRIBUTE).string()?.1;
        Some(Self { at: end.at, ..self })
    }

    pub fn next_key(self) -> Option<Self> {
        let key = self.take(",")?.spaces();
        Some(key.quote().map_or(key, |it| it.1))
    }

    /// Returns a quoted string's content, and the position after it. A truncated string ends with
    /// its line.
    pub fn string(self) -> Option<(Range<usize>, Self)> {
        let (opening, content) = self.quote()?;
        let (mark, escapes) = (opening[opening.len() - 1], opening.len() - 1);
        let mut rest = content;
        while let Some(len) = memchr::memchr3(mark, b'\r', b'\n', rest.rest()) {
            let at = rest.at + len;
            if self.text[at] != mark {
                return Some((content.at..at, Self { at, ..self }));
            }
            // Backslashes of the content come in multiples, before those of the closing quote.
            let count = rest.rest()[..len].iter().rev().take_while(|it| **it == b'\\').count();
            rest.at = at + 1;
            if (count % (2 * escapes + 2) == escapes && rest.follows_string()) || count < escapes {
                return Some((content.at..at - count.min(escapes), rest));
            }
        }
        Some((content.at..self.text.len(), Self { at: self.text.len(), ..self }))
    }

    /// Returns the range up to a line break, or to the end of the string that the line is in.
    fn line(self) -> Range<usize> {
        // A header may quote parts of its own value, as in `Digest realm="a", response="b"`.
        let (mut rest, mut open) = (self, None);
        while !rest.rest().is_empty() && rest.line_break().is_none() {
            match rest.quote() {
                Some((quote, after)) if open == Some(quote) => (open, rest) = (None, after),
                Some(_) if rest.ends_string() => break,
                Some((quote, after)) => (open, rest) = (open.or(Some(quote)), after),
                None => rest.at += rest.backslashes().max(1),
            }
        }
        self.at..rest.at
    }

    pub fn ends_string(self) -> bool {
        self.quote().is_some_and(|(_, after)| {
            matches!(after.rest(), [] | [b',' | b'}' | b']' | b'\r' | b'\n', ..])
        })
    }

    /// Returns a value in a form or a query, where any byte that would end it is percent-encoded.
    fn word(self) -> Range<usize> {
        // A second `=` is a comparison in a script.
        let rest = if self.take("=").is_some() { &[] } else { self.rest() };
        let len = rest.iter().take_while(|&&byte| is_in_word(byte)).count();
        self.at..self.at + len
    }

    /// Returns a word, with each `; name=value` that follows it.
    fn cookie_pairs(self) -> Range<usize> {
        let next = |word: &Range<usize>| {
            let pair = Self { at: word.end, ..self }.take(";")?;
            Some(pair.take(" ").unwrap_or(pair).word())
                .filter(|pair| cookies::is_pair(&self.text[pair.clone()]))
        };
        self.at..std::iter::successors(Some(self.word()), next).last().map_or(self.at, |it| it.end)
    }

    fn encoded_word(self) -> Range<usize> {
        let mut rest = self;
        while rest.rest().first().is_some_and(|&byte| is_in_word(byte))
            && rest.take("%26").is_none()
        {
            rest.at += 1;
        }
        self.at..rest.at
    }

    fn digits(self) -> Option<Range<usize>> {
        let len = self.rest().iter().take_while(|byte| byte.is_ascii_digit()).count();
        (len > 0 && matches!(self.rest()[len..], [b',' | b'}' | b'\r' | b'\n', ..]))
            .then_some(self.at..self.at + len)
    }

    fn follows_string(self) -> bool {
        self.rest().first().is_none_or(|byte| b",}]);:/>\\\"' \t\r\n".contains(byte))
    }

    /// Returns a quote with its backslashes, and the position after it.
    pub fn quote(self) -> Option<(&'a [u8], Self)> {
        let len = self.backslashes() + 1;
        let quote = self.rest().get(..len).filter(|it| matches!(it, [.., b'"' | b'\'']))?;
        Some((quote, Self { at: self.at + len, ..self }))
    }

    fn backslashes(self) -> usize {
        self.rest().iter().take(MAX_BACKSLASHES).take_while(|&&byte| byte == b'\\').count()
    }

    pub fn spaces(mut self) -> Self {
        while let [b' ' | b'\t' | b'\r' | b'\n' | b'\\', ..] = self.rest()
            && let Some(next) =
                self.take(" ").or(self.take("\t")).or(self.take("\r")).or_else(|| self.line_break())
        {
            self = next;
        }
        self
    }

    pub fn line_break(self) -> Option<Self> {
        escape::line_break(self.text, self.at).map(|at| Self { at, ..self })
    }

    pub fn take(self, wanted: &str) -> Option<Self> {
        self.rest()
            .starts_with(wanted.as_bytes())
            .then_some(Self { at: self.at + wanted.len(), ..self })
    }

    pub fn rest(self) -> &'a [u8] {
        &self.text[self.at..]
    }
}

fn is_in_word(byte: u8) -> bool {
    byte > b' ' && !b"&;#\"\\<>".contains(&byte)
}
