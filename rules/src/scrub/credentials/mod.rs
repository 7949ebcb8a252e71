//! Credentials that no vault knows, found in a log by their names (here, `cursor`), by their
//! `shapes`, or by both (`loose`, `cookies`).
//!
//! A log holds JSON nested to any depth, and is cut anywhere. So nothing is parsed: each rule reads
//! a little way from a name, and takes a quote with any number of backslashes before it. No value
//! goes past the end of a line, so a log can be written a line at a time.

mod cookies;
mod cursor;
mod loose;
mod shapes;
mod stems;

use std::mem;
use std::ops::Range;

use self::cursor::Cursor;

use crate::model::Placeholder;

pub const REDACTED: &str = "[redacted]";
/// How far before a credential its name may be.
pub const MAX_REACH: usize = 16 << 10;
/// How far a credential is followed. A SAML message may have tens of kilobytes.
pub const MAX_VALUE: usize = 64 << 10;
const MAX_NAME: usize = 64;
/// How many rejected values may lie one inside another.
const MAX_NESTING: usize = 8;

/// A name that has one of these anywhere is a password's.
const PARTS: [&str; 2] = ["passw", "passphrase"];
/// A name that ends in one of these, with or without `-` and `_`, is a credential's.
const ENDINGS: [&str; 21] = [
    "authorization",
    "cookie",
    "cookieline",
    "pwd",
    "secret",
    "token",
    "apikey",
    "privatekey",
    "secretkey",
    "secretaccesskey",
    "cvc",
    "cvv",
    "jsessionid",
    "phpsessid",
    "authcode",
    "authorizationcode",
    "codeverifier",
    "clientassertion",
    "samlrequest",
    "samlresponse",
    "samlart",
];
/// Each name that a rule reads has one of these in it.
const STEMS: [&str; 29] = [
    "passw",
    "passphrase",
    "authorization",
    "cookie",
    "pwd",
    "secret",
    "token",
    "apikey",
    "api-key",
    "api_key",
    "private",
    "cvc",
    "cvv",
    "jsessionid",
    "phpsessid",
    "code",
    "assertion",
    "saml",
    "value",
    KEY_OPENING,
    WEB_TOKEN,
    BEARER,
    CURL_COOKIES,
    CURL_USER,
    CURL_USER_LONG,
    SECURE_COLUMN,
    INSECURE_COLUMN,
    ENCODED_SCHEME,
    KEY_TYPE,
];
const KEY_OPENING: &str = "-begin";
const WEB_TOKEN: &str = "eyj";
const BEARER: &str = "bearer ";
const CURL_COOKIES: &str = " -b ";
const CURL_USER: &str = " -u ";
const CURL_USER_LONG: &str = " --user ";
const SECURE_COLUMN: &str = "\ttrue\t";
const INSECURE_COLUMN: &str = "\tfalse\t";
const ENCODED_SCHEME: &str = "%3a%2f%2f";
const KEY_TYPE: &str = "kty";

/// Returns the credentials that are not masked yet, sorted by start. They may overlap.
pub fn find(text: &[u8]) -> Vec<Range<usize>> {
    let found = shapes::url_passwords(text).collect();
    let mut scan = Scan { text, found, ..Scan::default() };
    stems::each_stem(text, |stem, span| scan.visit(stem, span));
    let mut found = scan.found;
    found.retain(|value| !is_masked(&text[value.clone()]));
    found.sort_by_key(|value| value.start);
    found
}

#[derive(Default)]
struct Scan<'a> {
    text: &'a [u8],
    found: Vec<Range<usize>>,
    /// The last name or value ended here.
    done: usize,
    /// A list of cookies is known to reach this far.
    jar: Option<usize>,
    /// The text was read this far as a private key, and as a web token.
    key_end: usize,
    token_end: usize,
    /// The rejected values that enclose this position end at these offsets.
    rejected: Vec<usize>,
    /// The buffers hold the last name in lower case, and its letters and digits alone.
    buffers: [Vec<u8>; 2],
}

impl<'a> Scan<'a> {
    fn visit(&mut self, stem: &str, span: Range<usize>) {
        let (text, after, known) = (self.text, self.at(span.end), self.found.len());
        match stem {
            KEY_OPENING if span.start >= self.key_end => {
                self.key_end = shapes::private_key(after, &mut self.found);
                return;
            }
            KEY_TYPE if span.start >= self.key_end && after.member().is_some() => {
                self.key_end = shapes::web_key(after, self.key_end, &mut self.found);
                return;
            }
            KEY_OPENING | KEY_TYPE => return,
            _ if span.start < self.done => return,
            WEB_TOKEN if span.start < self.token_end => return,
            WEB_TOKEN => match shapes::web_token(self.at(span.start)) {
                Ok(token) => self.found.push(token),
                Err(end) => self.token_end = end,
            },
            BEARER => {
                self.add_if(after, |it| Some(shapes::token(it)), |it| shapes::is_random(&text[it]));
            }
            CURL_COOKIES => {
                self.add_if(
                    after,
                    |it| Some(it.confined_string()?.0),
                    |it| cookies::is_pair(&text[it]),
                );
            }
            CURL_USER | CURL_USER_LONG => self.found.extend(shapes::user_option_password(after)),
            ENCODED_SCHEME => self.found.extend(shapes::encoded_url_password(after)),
            SECURE_COLUMN | INSECURE_COLUMN if cookies::ends_with_path(&text[..span.start]) => {
                self.found.extend(cookies::in_cookie_file(after));
            }
            SECURE_COLUMN | INSECURE_COLUMN => return,
            _ => return self.visit_name(name_around(text, span), stem),
        }
        self.done = self.found[known..].last().map_or(self.done, |value| value.end);
    }

    fn visit_name(&mut self, name: Range<usize>, stem: &str) {
        let (text, after, known) = (self.text, self.at(name.end), self.found.len());
        let [mut spelled, mut letters] = mem::take(&mut self.buffers);
        spelled.clear();
        spelled.extend(text[name.clone()].iter().map(u8::to_ascii_lowercase));
        letters.clear();
        letters.extend(spelled.iter().filter(|byte| byte.is_ascii_alphanumeric()));
        self.jar.take_if(|&mut open| {
            name.start.saturating_sub(open) >= MAX_REACH
                || cookies::closes_list(text.get(open..name.start).unwrap_or_default())
        });
        let before = &text[..name.start];
        match &letters[..] {
            b"value" => self.read_cookie_value(after, before),
            b"code" | b"devicecode" => {
                let is_code = |value| shapes::is_oauth_code(text, &name, &value);
                self.add_if(after, |it| it.value(before, &spelled), is_code);
            }
            // The signature is what makes a SAML message in plain XML worth anything.
            b"signaturevalue" if !before.ends_with(b"</") => {
                if let Some(content) = after.take(">") {
                    shapes::base64_lines(content.spaces(), &mut self.found);
                }
            }
            letters if is_credential(letters) => self.read_value(after, before, &spelled, stem),
            _ => {}
        }
        self.done = self.found[known..].last().map_or(name.end, |value| value.end);
        let opens_jar =
            spelled == b"cookies" && after.member().and_then(|it| it.take("[")).is_some();
        self.jar = (opens_jar || self.jar.is_some()).then_some(self.done);
        self.buffers = [spelled, letters];
    }

    fn read_cookie_value(&mut self, after: Cursor<'a>, before: &[u8]) {
        let start = after.member().map(Cursor::unwrapped).filter(|it| it.quote().is_some());
        let Some(start) = start else { return };
        let is_cookie = self.jar.is_some()
            || cookies::is_open(before)
            || self.passes(start, |it| {
                let end = it.string()?.1;
                Some((end.at, cookies::has_member_after(end)))
            });
        self.found.extend(is_cookie.then(|| start.confined_string()).flatten().map(|it| it.0));
    }

    fn read_value(&mut self, after: Cursor<'a>, before: &[u8], name: &[u8], stem: &str) {
        let (text, known) = (self.text, self.found.len());
        if let Some(value) = after.value(before, name) {
            let rest = Cursor { at: value.end, ..after };
            let may_wrap = stem == "saml" && value.len() >= shapes::MIN_KEY_LINE;
            self.found.push(value);
            if let Some(next) = rest.line_break().filter(|_| may_wrap) {
                shapes::wrapped_lines(next, &mut self.found);
            }
            return;
        }
        self.found.extend(after.strings());
        if self.found.len() == known {
            self.found
                .extend(loose::lone_word(after).or_else(|| loose::element_text(after, before)));
        }
        if self.found.len() == known {
            let is_credential = |value| loose::is_credential(name, &text[value]);
            self.add_if(after, |it| loose::candidate(it, before, name), is_credential);
        }
    }

    /// Adds the value that `read` returns, if `accepts` takes it for a credential.
    fn add_if(
        &mut self,
        start: Cursor<'a>,
        read: impl FnOnce(Cursor<'a>) -> Option<Range<usize>>,
        accepts: impl FnOnce(Range<usize>) -> bool,
    ) {
        let mut value = None;
        let passes = self.passes(start, |it| {
            value = read(it);
            value.clone().map(|value| (value.end, accepts(value)))
        });
        self.found.extend(value.filter(|_| passes));
    }

    /// Runs `test`, which returns how far it read and its verdict. A rejected value is searched for
    /// names too, so only the nesting limit keeps a line such as `?code=?code=…` from being read
    /// over and over.
    fn passes(
        &mut self,
        start: Cursor<'a>,
        test: impl FnOnce(Cursor<'a>) -> Option<(usize, bool)>,
    ) -> bool {
        self.rejected.retain(|&end| end > start.at);
        let outcome = (self.rejected.len() < MAX_NESTING).then(|| test(start)).flatten();
        self.rejected.extend(outcome.filter(|it| !it.1).map(|it| it.0));
        outcome.is_some_and(|it| it.1)
    }

    fn at(&self, at: usize) -> Cursor<'a> {
        Cursor { text: &self.text[..self.text.len().min(at + MAX_VALUE)], at }
    }
}

fn is_credential(name: &[u8]) -> bool {
    PARTS.iter().any(|part| name.windows(part.len()).any(|it| it == part.as_bytes()))
        || ENDINGS.iter().any(|ending| name.ends_with(ending.as_bytes()))
}

fn is_masked(value: &[u8]) -> bool {
    value.is_empty()
        || value == REDACTED.as_bytes()
        || str::from_utf8(value).ok().and_then(Placeholder::parse).is_some()
}

fn name_around(text: &[u8], stem: Range<usize>) -> Range<usize> {
    let in_name = |byte: &&u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_');
    let before = text[..stem.start].iter().rev().take(MAX_NAME).take_while(in_name).count();
    let after = text[stem.end..].iter().take(MAX_NAME).take_while(in_name).count();
    let start = stem.start - before;
    // The letters of a preceding escape are not part of the name.
    let escape = match (text[..start].last(), &text[start..stem.start]) {
        (Some(b'%'), [_, _, ..]) => 2,
        (Some(b'\\'), [b'u', _, _, _, _, ..]) => 5,
        (Some(b'\\'), [b'n', ..]) => 1,
        _ => 0,
    };
    start + escape..stem.end + after
}
