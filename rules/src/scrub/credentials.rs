//! Credentials that no vault knows, found in a log by the names that they stand under.
//!
//! A log holds JSON nested to any depth, and is cut anywhere. So nothing is parsed: each rule reads
//! a little way from a name, and takes a quote with any number of backslashes before it.

use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::AhoCorasick;

use super::escape::{self, MAX_BACKSLASHES};
use crate::Placeholder;

pub const REDACTED: &str = "[redacted]";
/// How far from its name a credential is followed. Browsers keep a cookie under 4 KiB.
pub const MAX_REACH: usize = 16 << 10;
const MAX_NAME: usize = 64;

/// A name that has one of these anywhere is a password's.
const PARTS: [&str; 2] = ["passw", "passphrase"];
/// A name that ends in one of these is a credential's.
const ENDINGS: [&str; 11] = [
    "authorization",
    "cookie",
    "cookieline",
    "pwd",
    "secret",
    "token",
    "apikey",
    "api-key",
    "api_key",
    "cvc",
    "cvv",
];
/// What follows `value` in a cookie that CDP or Playwright describes.
const COOKIE_MEMBERS: [&str; 4] = ["domain", "path", "expires", "httpOnly"];

static KEYWORDS: LazyLock<AhoCorasick> = LazyLock::new(|| {
    let keywords = PARTS.iter().chain(&ENDINGS).chain(&["value"]);
    let finder = AhoCorasick::builder().ascii_case_insensitive(true).build(keywords);
    finder.expect("a few short words are within every limit")
});

/// The values of credentials that are not masked yet, in order.
pub fn find(text: &[u8]) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    // Where the last name or value ended, and how far a list of cookies is known to go.
    let (mut done, mut jar) = (0, None);
    for keyword in KEYWORDS.find_iter(text) {
        if keyword.start() < done {
            continue;
        }
        let name = name_around(text, keyword.range());
        let after = Cursor { text: &text[..text.len().min(name.end + MAX_REACH)], at: name.end };
        let spelled = text[name.clone()].to_ascii_lowercase();
        done = name.end;
        jar = jar
            .filter(|&open| name.start - open < MAX_REACH && !closes_list(&text[open..name.start]));
        let value = if spelled == b"value" {
            after
                .member()
                .and_then(Cursor::string)
                .filter(|(_, rest)| jar.is_some() || rest.is_in_cookie())
                .map(|it| it.0)
        } else if is_credential(&spelled) {
            after.value(&text[..name.start], &spelled)
        } else {
            None
        };
        done = value.as_ref().map_or(done, |value| value.end);
        let opens_jar =
            spelled == b"cookies" && after.member().and_then(|it| it.take("[")).is_some();
        jar = (opens_jar || jar.is_some()).then_some(done);
        found.extend(value.filter(|value| !is_masked(&text[value.clone()])));
    }
    found
}

fn is_credential(name: &[u8]) -> bool {
    PARTS.iter().any(|part| memchr::memmem::find(name, part.as_bytes()).is_some())
        || ENDINGS.iter().any(|ending| name.ends_with(ending.as_bytes()))
}

fn is_masked(value: &[u8]) -> bool {
    value.is_empty()
        || value == REDACTED.as_bytes()
        || str::from_utf8(value).ok().and_then(Placeholder::parse).is_some()
}

fn name_around(text: &[u8], keyword: Range<usize>) -> Range<usize> {
    let in_name = |byte: &&u8| byte.is_ascii_alphanumeric() || b"-_".contains(byte);
    let before = text[..keyword.start].iter().rev().take(MAX_NAME).take_while(in_name).count();
    let after = text[keyword.end..].iter().take(MAX_NAME).take_while(in_name).count();
    keyword.start - before..keyword.end + after
}

/// A bracket after a letter is in a cookie's name.
fn closes_list(between: &[u8]) -> bool {
    between.windows(2).any(|pair| matches!(pair, [b'}' | b'[' | b' ' | b'\n', b']']))
}

/// A place in a text. Each step gives the place after what it read, or `None` if that isn't there.
#[derive(Clone, Copy)]
struct Cursor<'a> {
    text: &'a [u8],
    at: usize,
}

impl<'a> Cursor<'a> {
    /// The value that belongs to the name which ends here, in any of the ways to write a pair.
    fn value(self, before_name: &[u8], name: &[u8]) -> Option<Range<usize>> {
        // `user[password]`
        let end = self.take("]").or(self.take("%5D")).unwrap_or(self);
        let is_header =
            name.contains(&b'-') || name.ends_with(b"cookie") || name.ends_with(b"authorization");
        let in_form = end.at > self.at
            || before_name.last().is_none_or(|byte| b"?#&;\"' \n".contains(byte))
            || before_name.ends_with(b"\\") && name.starts_with(b"u0026");
        let start = end.member().or(end.sibling_value()).or(end.take("="));
        // As in the label `"Password:"`.
        let start = start.filter(|it| end.quote().is_some() || !it.closes_string());
        (start.and_then(Self::string).map(|(value, _)| value))
            .or_else(|| start?.strings())
            .or_else(|| end.quote()?.1.take(":")?.spaces().digits())
            .or_else(|| Some(end.take(": ").filter(|_| is_header)?.line()))
            .or_else(|| Some(end.take("=").filter(|_| in_form)?.word()))
            // A part of a multipart form.
            .or_else(|| {
                Some(
                    end.quote()?
                        .1
                        .line_break()?
                        .line_break()
                        .filter(|_| before_name.ends_with(b"\""))?
                        .line(),
                )
            })
    }

    /// `": `, or only the colon, as after a key in JavaScript.
    fn member(self) -> Option<Self> {
        Some(self.quote().map_or(self, |it| it.1.spaces()).take(":")?.spaces())
    }

    /// Whether a quote is here, and ends a string that began before.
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

    /// A list of strings, as Node gives `Set-Cookie`, from the first's content to the last's.
    fn strings(self) -> Option<Range<usize>> {
        let (mut all, mut rest) = self.take("[")?.spaces().string()?;
        while let Some((next, after)) = rest.take(",").and_then(|it| it.spaces().string()) {
            (all.end, rest) = (next.end, after);
        }
        Some(all)
    }

    /// `", "value": ` in JSON, and `" value=` in HTML.
    fn sibling_value(self) -> Option<Self> {
        let after = self.quote()?.1;
        after.take(" value=").or_else(|| after.next_key()?.take("value")?.member())
    }

    fn is_in_cookie(self) -> bool {
        self.next_key().is_some_and(|key| {
            COOKIE_MEMBERS.iter().any(|name| key.take(name).and_then(Self::member).is_some())
        })
    }

    fn next_key(self) -> Option<Self> {
        let key = self.take(",")?.spaces();
        Some(key.quote().map_or(key, |it| it.1))
    }

    /// A quoted string's content, and the place after it. One that was cut off ends with its line.
    fn string(self) -> Option<(Range<usize>, Self)> {
        let (opening, content) = self.quote()?;
        let (mark, escapes) = (opening[opening.len() - 1], opening.len() - 1);
        let mut rest = content;
        while !matches!(rest.rest(), [] | [b'\r' | b'\n', ..]) {
            if let Some((quote, after)) = rest.quote().filter(|it| it.0.ends_with(&[mark])) {
                // Backslashes of the content come in multiples, before those of the closing quote.
                let count = quote.len() - 1;
                let closes = count % (2 * escapes + 2) == escapes && after.follows_string();
                if closes || count < escapes {
                    return Some((content.at..rest.at + count.saturating_sub(escapes), after));
                }
                rest = after;
            } else {
                rest.at += rest.backslashes().max(1);
            }
        }
        Some((content.at..rest.at, rest))
    }

    /// Up to a line break, or to the end of the string that the line is in.
    fn line(self) -> Range<usize> {
        let ends_string = |(_, after): (_, Self)| {
            matches!(after.rest(), [] | [b',' | b'}' | b']' | b'\r' | b'\n', ..])
        };
        let mut rest = self;
        while !rest.rest().is_empty()
            && rest.line_break().is_none()
            && !rest.quote().is_some_and(ends_string)
        {
            rest.at += rest.backslashes().max(1);
        }
        self.at..rest.at
    }

    /// A value in a form or a query, where all that would end it is percent-encoded.
    fn word(self) -> Range<usize> {
        // A second `=` is a comparison in a script.
        let rest = if self.take("=").is_some() { &[] } else { self.rest() };
        let len =
            rest.iter().take_while(|byte| **byte > b' ' && !b"&;#\"\\<>".contains(byte)).count();
        self.at..self.at + len
    }

    fn digits(self) -> Option<Range<usize>> {
        let len = self.rest().iter().take_while(|byte| byte.is_ascii_digit()).count();
        (len > 0 && matches!(self.rest()[len..], [b',' | b'}' | b'\r' | b'\n', ..]))
            .then_some(self.at..self.at + len)
    }

    fn follows_string(self) -> bool {
        self.rest().first().is_none_or(|byte| b",}]);:/>\\\"' \t\r\n".contains(byte))
    }

    /// A quote with its backslashes, and the place after it.
    fn quote(self) -> Option<(&'a [u8], Self)> {
        let len = self.backslashes() + 1;
        let quote = self.rest().get(..len).filter(|it| matches!(it, [.., b'"' | b'\'']))?;
        Some((quote, Self { at: self.at + len, ..self }))
    }

    fn backslashes(self) -> usize {
        self.rest().iter().take(MAX_BACKSLASHES).take_while(|&&byte| byte == b'\\').count()
    }

    fn spaces(mut self) -> Self {
        while let Some(next) = self.take(" ").or(self.take("\t")).or_else(|| self.line_break()) {
            self = next;
        }
        self
    }

    fn line_break(self) -> Option<Self> {
        escape::line_break(self.text, self.at).map(|at| Self { at, ..self })
    }

    fn take(self, wanted: &str) -> Option<Self> {
        self.rest()
            .starts_with(wanted.as_bytes())
            .then_some(Self { at: self.at + wanted.len(), ..self })
    }

    fn rest(self) -> &'a [u8] {
        &self.text[self.at..]
    }
}
