//! Keeps JSON valid around a replacement, without parsing it.

use std::ops::Range;

/// How far before a number the JSON around it is looked at.
const MAX_LOOKBACK: usize = 256;
/// The endings of the JSON values that are neither strings nor numbers.
const ENDINGS: [&[u8]; 5] = [b"}", b"]", b"true", b"false", b"null"];

/// Returns the position of the closing quote of the string whose content begins at `at`.
pub fn string_end(text: &[u8], mut at: usize) -> Option<usize> {
    loop {
        // Most strings are too short for a call to `memchr` to pay off.
        let rest = text.get(at..)?;
        let near = rest.iter().take(16).position(|&byte| byte == b'"');
        at += near.or_else(|| memchr::memchr(b'"', rest))?;
        if !is_escaped(text, at) {
            return Some(at);
        }
        at += 1;
    }
}

/// Moves the ends of a span so that it cuts no escape in two.
pub fn align_to_escapes(text: &[u8], span: Range<usize>, in_json_string: bool) -> Range<usize> {
    let start = escape_around(text, span.start).map_or(span.start, |escape| escape.start);
    let end = match escape_around(text, span.end) {
        Some(escape) if in_json_string => escape.end,
        // Outside a JSON string a backslash may be literal, but removing it might let a quote end a
        // string.
        Some(escape) if text[span.end] == b'"' => escape.start,
        _ => span.end,
    };
    start..end
}

/// A fragment may run on into the quote of the string that it was cut to. That quote stays.
pub fn without_outer_quotes(text: &[u8], span: Range<usize>) -> Range<usize> {
    let is_edge = |byte: &&u8| matches!(byte, b'"' | b'\\');
    let own = &text[span.clone()];
    let leading = own.iter().take_while(is_edge).count();
    let leading = own[..leading].iter().rposition(|&byte| byte == b'"').map_or(0, |at| at + 1);
    let trailing = own.iter().rev().take_while(is_edge).count();
    if leading + trailing >= own.len() { span } else { span.start + leading..span.end - trailing }
}

/// Returns the quote to put around a placeholder that replaces a JSON number, or else nothing.
pub fn quote_for_number(text: &[u8], span: &Range<usize>, in_json_string: bool) -> Vec<u8> {
    let after = &text[span.end..];
    let ends_value =
        matches!(after, [b',' | b'}' | b']' | b'\r' | b'\n', ..] | [b' ', b'}' | b']', ..])
            || (after.starts_with(b"\\") && super::escape::line_break(text, span.end).is_some());
    let is_number = ends_value && text[span.clone()].iter().all(u8::is_ascii_digit);
    match is_number.then(|| backslashes_of_a_quote(text, span, in_json_string)).flatten() {
        Some(backslashes) => [&b"\\".repeat(backslashes)[..], b"\""].concat(),
        None => Vec::new(),
    }
}

/// Returns how many backslashes a quote needs beside a number, or `None` if the number is not in
/// JSON. The nearest quote before it shows how deep the JSON is nested.
fn backslashes_of_a_quote(text: &[u8], span: &Range<usize>, in_json_string: bool) -> Option<usize> {
    let before = text[span.start.saturating_sub(MAX_LOOKBACK)..span.start].trim_ascii_end();
    let in_list = |byte: &&u8| byte.is_ascii_digit() || b"[,.- ".contains(byte);
    let (rest, list) =
        before.split_at(before.len() - before.iter().rev().take_while(in_list).count());
    let opens_list = list.contains(&b'[');
    let of_last_quote = |text: &[u8]| backslashes_before(text, text.len() - 1);
    match (rest, list.last()) {
        ([.., b'"', b':'], None) if !is_yaml(text, span) => {
            Some(of_last_quote(&rest[..rest.len() - 1]))
        }
        ([.., b'"', b':'], Some(b'[' | b',')) if opens_list => {
            Some(of_last_quote(&rest[..rest.len() - 1]))
        }
        ([.., b'"'], Some(b'[' | b',')) if list[0] == b'[' => Some(of_last_quote(rest) * 2 + 1),
        ([.., b'"'], Some(b'[' | b',')) if list[0] == b',' => Some(of_last_quote(rest)),
        (_, Some(b',')) if list[0] == b',' && ENDINGS.iter().any(|it| rest.ends_with(it)) => {
            let quote = memchr::memrchr(b'"', rest)?;
            matches!(rest[quote + 1], b':' | b',' | b'}' | b']')
                .then(|| of_last_quote(&rest[..=quote]))
        }
        ([] | [.., b'\n'], Some(b'[' | b',')) if opens_list => Some(in_json_string.into()),
        _ => None,
    }
}

/// In `- textbox "Card": 4242…` the quote closes a label, which follows a word and a space.
fn is_yaml(text: &[u8], span: &Range<usize>) -> bool {
    let line = super::escape::unescaped(&text[span.start.saturating_sub(128)..span.start]);
    let before_key = line.rsplit(|&byte| byte == b'"').nth(2).unwrap_or_default();
    matches!(before_key, [.., letter, b' '] if letter.is_ascii_alphabetic())
}

/// Returns the escape that `at` is strictly inside of.
pub fn escape_around(text: &[u8], at: usize) -> Option<Range<usize>> {
    let start = (at.saturating_sub(5)..at).rfind(|&at| text[at] == b'\\')?;
    let len = match text.get(start + 1..)? {
        _ if is_escaped(text, start) => return None,
        [b'u', digits @ ..] if digits.get(..4)?.iter().all(u8::is_ascii_hexdigit) => 6,
        [b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => 2,
        _ => return None,
    };
    (at < start + len).then_some(start..start + len)
}

fn is_escaped(text: &[u8], at: usize) -> bool {
    backslashes_before(text, at) % 2 == 1
}

fn backslashes_before(text: &[u8], at: usize) -> usize {
    text[..at].iter().rev().take_while(|&&byte| byte == b'\\').count()
}
