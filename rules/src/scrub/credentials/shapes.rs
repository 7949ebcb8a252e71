//! Credentials that are known by how they look, since their names say little or nothing.

use std::ops::Range;

use memchr::memmem;

use super::cursor::Cursor;
use crate::scrub::json;

/// An RSA key of 8,192 bits fits in this.
const MAX_WEB_KEY: usize = 8 << 10;
const PRIVATE_MEMBERS: [&str; 7] = ["d", "p", "q", "dp", "dq", "qi", "k"];
const MAX_USERINFO: usize = 2 << 10;
/// From this length a random value can be told from a word without any context.
const MIN_TOKEN: usize = 16;
/// The shortest authorization code, and how far from it the rest of its exchange is looked for.
const MIN_CODE: usize = 6;
const NEARBY: usize = 256;
/// No word of a log's own prefix is this long, and each full line of a key is longer.
pub const MIN_KEY_LINE: usize = 40;
/// The shortest line of base64.
const QUAD: usize = 4;
/// How far a key is followed past its last full line, which leaves room for headers and prefixes.
const MAX_KEY_GAP: usize = 512;

/// Returns the `pass` of each `scheme://user:pass@`, or a token that stands there alone.
pub fn url_passwords(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    // A password may hold an `@` itself, so only the last of a run counts.
    let in_userinfo = |byte: &&u8| **byte > b' ' && !b"/\"<>\\".contains(byte);
    let mut done = text.len();
    memchr::memrchr_iter(b'@', text).filter_map(move |at| {
        if at >= done {
            return None;
        }
        done = at - text[..at].iter().rev().take(MAX_USERINFO).take_while(in_userinfo).count();
        let mut lead = text[..done].iter().rev().take(64).filter(|&&byte| byte != b'\\');
        if !text[..done].ends_with(b"/") || !b"//:".iter().all(|wanted| lead.next() == Some(wanted))
        {
            return None;
        }
        // People write `#` and `?` unescaped in a password, but after a host or a port they end it.
        if let Some(mark) = memchr::memchr2(b'?', b'#', &text[done..at])
            && (text[done..done + mark].splitn(2, |byte| *byte == b':').nth(1))
                .is_none_or(|port| port.iter().all(u8::is_ascii_digit) || text[done] == b'[')
        {
            return None;
        }
        match memchr::memchr(b':', &text[done..at]) {
            Some(colon)
                if colon + 1 < at - done && &text[done + colon..at] != b":x-oauth-basic" =>
            {
                Some(done + colon + 1..at)
            }
            colon => Some(done..colon.map_or(at, |it| done + it))
                .filter(|user| is_token(&text[user.clone()])),
        }
    })
}

/// Returns the `pass` of a percent-encoded `scheme://user:pass@`, from just after its `://`.
pub fn encoded_url_password(start: Cursor<'_>) -> Option<Range<usize>> {
    let in_url = |byte: &&u8| byte.is_ascii_alphanumeric() || b"%-._~!*'()+".contains(byte);
    let mut end = start.at + start.rest().iter().take(MAX_USERINFO).take_while(in_url).count();
    let is_at = |at: usize, escape: &[u8]| {
        start.text.get(at..at + 3).is_some_and(|it| it.eq_ignore_ascii_case(escape))
    };
    let ends_host = |at: &usize| [b"%2F", b"%3F", b"%23"].iter().any(|it| is_at(*at, *it));
    end = (start.at..end).find(ends_host).unwrap_or(end);
    let at_sign = (start.at..end).rfind(|&at| is_at(at, b"%40"))?;
    (start.at..at_sign).find(|&at| is_at(at, b"%3A")).map(|colon| colon + 3..at_sign)
}

/// Returns the `pass` of curl's `-u user:pass`, from just after the option.
pub fn user_option_password(start: Cursor<'_>) -> Option<Range<usize>> {
    let in_word = |byte: &&u8| **byte > b' ' && !b"\"'\\".contains(byte);
    let word = || start.at..start.at + start.rest().iter().take_while(in_word).count();
    let both = start.confined_string().map_or_else(word, |it| it.0);
    let user = start.text[both.clone()].split(|byte| *byte == b':').next()?;
    let password = both.start + user.len() + 1..both.end;
    // `docker run -u 1000:1000` names a group, and `git push -u https://…` a remote.
    let is_other = user.iter().all(u8::is_ascii_digit) || user.starts_with(b"$");
    (!password.is_empty() && !is_other && start.text[password.start] != b'/').then_some(password)
}

/// Adds the private members of the JSON Web Key whose `kty` ends here, and returns where it ends.
pub fn web_key(after: Cursor<'_>, from: usize, found: &mut Vec<Range<usize>>) -> usize {
    let from = from.max(after.at.saturating_sub(MAX_WEB_KEY));
    let start = from + memchr::memrchr(b'{', &after.text[from..after.at]).unwrap_or(0);
    let end = memchr::memchr(b'}', after.within(MAX_WEB_KEY).rest());
    let key = after.within(end.unwrap_or(MAX_WEB_KEY));
    for at in memchr::memchr2_iter(b'"', b'\'', &key.text[start..]) {
        let name = Cursor { at: start + at + 1, ..key };
        let value =
            |it: &&str| name.take(it)?.quote().and(name.take(it)?.member()?.confined_string());
        found.extend(PRIVATE_MEMBERS.iter().find_map(value).map(|it| it.0));
    }
    key.text.len()
}

/// Tells an authorization code from a country's, an error's or a key's.
pub fn is_oauth_code(text: &[u8], name: &Range<usize>, span: &Range<usize>) -> bool {
    let value = &text[span.clone()];
    let in_code = |byte: &u8| byte.is_ascii_alphanumeric() || b"-._~%/+=!*$\\".contains(byte);
    if value.len() < MIN_CODE || !value.iter().all(in_code) {
        return false;
    }
    let around = [
        &text[name.start.saturating_sub(NEARBY)..name.start],
        &text[span.end..text.len().min(span.end + NEARBY)],
    ];
    let holds = |parts: [&[u8]; 2], word: &str| {
        parts.iter().any(|part| memmem::find(part, word.as_bytes()).is_some())
    };
    let ends_url = |byte: &u8| *byte <= b' ' || *byte == b'"';
    let url = [around[0].rsplit(ends_url).next(), around[1].split(ends_url).next()];
    let url = url.map(Option::unwrap_or_default);
    let has_state = || holds(url, "state=") || holds(url, "state%3D") || holds(around, "\"state");
    let is_member = Cursor { text, at: name.end }.member().is_some();
    let is_word = changes(value) < 2 && !value.iter().any(u8::is_ascii_digit);
    is_token(value)
        || (!is_member && !is_word && (value.len() >= MIN_TOKEN || has_state()))
        || holds(around, "authorization_code")
}

/// Returns whether a value is surely no word, name or expression, even in source code.
pub fn is_random(value: &[u8]) -> bool {
    value.iter().all(|&byte| is_in_token(byte))
        && value.iter().filter(|byte| byte.is_ascii_digit()).count() >= 2
        && is_token(value)
}

pub fn is_in_token(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"-._~+/=%".contains(&byte)
}

pub fn token(start: Cursor<'_>) -> Range<usize> {
    start.at..start.at + start.rest().iter().take_while(|&&byte| is_in_token(byte)).count()
}

/// Returns the signed JSON Web Token that begins here. The error is where to look for the next.
pub fn web_token(start: Cursor<'_>) -> Result<Range<usize>, usize> {
    let part_end = |part: Cursor<'_>| {
        let in_part = |byte: &&u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_');
        Cursor { at: part.at + part.rest().iter().take_while(in_part).count(), ..start }
    };
    let header = part_end(start.take("eyJ").ok_or(start.at)?);
    let signature = header.take(".eyJ").and_then(|claims| part_end(claims).take("."));
    let end = signature.and_then(|it| Some(part_end(it).at).filter(|end| end - it.at >= MIN_TOKEN));
    end.map(|end| start.at..end).ok_or(header.at)
}

fn is_token(value: &[u8]) -> bool {
    let is_hex = value.iter().all(|byte| byte.is_ascii_hexdigit() || *byte == b'-');
    value.len() >= MIN_TOKEN && (is_hex || changes(value) >= 4)
}

/// Counts how often letters turn to digits or back, or small letters to capitals.
fn changes(value: &[u8]) -> usize {
    let changes = |pair: &&[u8]| {
        pair.iter().all(u8::is_ascii_alphanumeric)
            && (pair[0].is_ascii_digit() != pair[1].is_ascii_digit()
                || (pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase()))
    };
    value.windows(2).filter(changes).count()
}

/// Adds the lines of a private key whose `-----BEGIN` ends at `start`, and returns where it
/// stopped. The logger may have put a prefix before each line.
pub fn private_key(start: Cursor<'_>, found: &mut Vec<Range<usize>>) -> usize {
    let label = &start.rest()[..start.rest().len().min(64)];
    let len = memmem::find(label, b"-----");
    let Some(len) = len.filter(|&len| memmem::find(&label[..len], b"PRIVATE").is_some()) else {
        return start.at;
    };
    let mut rest = Cursor { at: start.at + len, ..start };
    // The last line is short, so it is known by following a full one and ending its own line.
    let (mut full_end, mut breaks, mut short) = (None, 0, None);
    while !rest.rest().is_empty() && rest.at < full_end.unwrap_or(start.at) + MAX_KEY_GAP {
        let word = rest.at..base64_end(rest);
        if rest.take("-----END").is_some() {
            found.extend(short.filter(|_| breaks == 0));
            return rest.at;
        } else if let Some(next) = rest.line_break() {
            // A line of source code has both an escaped break and a raw one.
            if short.is_some() || breaks == 0 {
                found.extend(short.take().filter(|_| breaks <= 1));
                breaks += 1;
            }
            rest = next;
        } else if word.len() >= MIN_KEY_LINE {
            (rest.at, full_end, breaks, short) = (word.end, Some(word.end), 0, None);
            found.push(word);
        } else if word.is_empty() || start.text[word.clone()] == *b"+" {
            // The letters of an escape begin no word.
            let escape = json::escape_around(start.text, rest.at + 1);
            rest.at = escape.map_or(rest.at + 1, |escape| escape.end);
        } else {
            rest.at = word.end;
            let ends_line = !matches!(rest.rest(), [b',' | b':' | b'}' | b']', ..]);
            short = full_end.and(Some(word)).filter(|it| ends_line && it.len() >= QUAD);
        }
    }
    found.extend(short.filter(|_| breaks <= 1 && rest.rest().is_empty()));
    rest.at
}

/// Adds the base64 that begins here, and each line in which it continues.
pub fn base64_lines(start: Cursor<'_>, found: &mut Vec<Range<usize>>) {
    let end = Cursor { at: base64_end(start), ..start };
    if end.at - start.at >= MIN_KEY_LINE {
        found.push(start.at..end.at);
        if let Some(next) = next_line(end) {
            wrapped_lines(next, found);
        }
    }
}

/// Adds each line from here on that is base64 up to its end, or to that of a string or an element.
pub fn wrapped_lines(mut line: Cursor<'_>, found: &mut Vec<Range<usize>>) {
    loop {
        let end = Cursor { at: base64_end(line), ..line };
        let next = next_line(end);
        if next.is_some() || matches!(end.rest(), [] | [b'"' | b'\'' | b'<' | b'\\', ..]) {
            found.push(line.at..end.at);
        }
        match next.filter(|_| end.at - line.at >= MIN_KEY_LINE) {
            Some(next) => line = next,
            None => return,
        }
    }
}

/// Java's XML writers end each line of base64 with an entity.
fn next_line(end: Cursor<'_>) -> Option<Cursor<'_>> {
    end.take("&#13;").or(end.take("&#xD;")).unwrap_or(end).line_break()
}

/// Returns the end of base64 that may be percent-encoded or have its slashes escaped.
fn base64_end(mut rest: Cursor<'_>) -> usize {
    loop {
        let backslashes = rest.rest().iter().take(8).take_while(|&&byte| byte == b'\\').count();
        rest.at += match rest.rest()[backslashes..] {
            [b'/', ..] => backslashes + 1,
            [b'u', b'0', b'0', b'2' | b'3', _, ..] if backslashes > 0 => backslashes + 5,
            [b'+' | b'=' | b'%', ..] if backslashes == 0 => 1,
            [byte, ..] if backslashes == 0 && byte.is_ascii_alphanumeric() => 1,
            _ => return rest.at,
        };
    }
}
