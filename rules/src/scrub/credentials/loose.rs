//! Pairs in forms that also occur in prose and source code, so the value must look like a
//! credential.

use std::ops::Range;

use super::cursor::Cursor;
use super::{cookies, shapes};

/// The words that a log, a schema or a form puts in a password's place to describe it.
const REMARKS: [&str; 9] =
    ["true", "false", "null", "none", "nil", "undefined", "string", "required", "invalid"];
/// The maximum length of an unquoted token.
const MAX_WORD: usize = 4 << 10;
/// How many of a control's `[ref=e4]` and `[active]` may stand before its value.
const MAX_STATES: usize = 4;

/// Returns the value that may belong to the name which ends at `end`, for [`is_credential`] to
/// judge.
pub fn candidate(end: Cursor<'_>, before_name: &[u8], name: &[u8]) -> Option<Range<usize>> {
    let after = end.quote().map_or(end, |it| it.1);
    if after.at > end.at
        && let Some(next) = after.take(",")
    {
        // Node and Python print headers as a list of names and values.
        let next = next.spaces();
        return Some(next.take("b").unwrap_or(next).confined_string()?.0);
    }
    if let Some(list) = end.take(":[") {
        // Go prints a map in this way.
        return Some(run(list, |byte| byte >= b' ' && !b"]\"\\".contains(&byte)));
    }
    let is_own_word = matches!(before_name, [] | [.., ..=b' ' | b'"'] | [.., b'\\', b'n']);
    if let Some(line) = end.take(":").filter(|_| is_own_word && name.ends_with(b"cookie")) {
        return Some(line.confined_line());
    }
    let flag = end.take(" ").filter(|_| name.starts_with(b"-"));
    let start = after.take(": ").or(end.take(" = ")).or(end.take("=")).or(flag)?;
    Some(start.confined_string().map_or_else(|| run(start, shapes::is_in_token), |it| it.0))
}

pub fn is_credential(name: &[u8], value: &[u8]) -> bool {
    let has_scheme = || {
        let scheme = value.iter().take_while(|byte| byte.is_ascii_alphabetic()).count();
        scheme > 0 && value.get(scheme) == Some(&b' ')
    };
    shapes::is_random(value)
        || (name.ends_with(b"cookie") && cookies::is_pair(value))
        || (name.ends_with(b"authorization") && has_scheme())
}

/// Returns a word that is the rest of its line, as in YAML and in Playwright's ARIA snapshots.
pub fn lone_word(end: Cursor<'_>) -> Option<Range<usize>> {
    let mut after = end.quote().map_or(end, |it| it.1);
    for _ in 0..MAX_STATES {
        let Some(state) = after.take(" [") else { break };
        let state = run(state, |byte| byte.is_ascii_alphanumeric() || byte == b'=');
        after = Cursor { at: state.end, ..end }.take("]")?;
    }
    let word = run(after.take(": ")?, |byte| byte > b' ' && !b"\"'\\<".contains(&byte));
    let padding = run(Cursor { at: word.end, ..end }, |byte| b" \t\r".contains(&byte));
    let (text, rest) = (&end.text[word.clone()], Cursor { at: padding.end, ..end });
    let ends_line = rest.rest().is_empty()
        || end.text[padding].contains(&b'\r')
        || rest.line_break().is_some()
        || rest.ends_string();
    let is_syntax = matches!(text, [] | [_] | [b'{' | b'[' | b'-', ..])
        || text.last().is_some_and(|byte| b",;:{[()]}".contains(byte));
    let is_remark = REMARKS.iter().any(|it| text.eq_ignore_ascii_case(it.as_bytes()));
    let is_json_number = after.at > end.at && text.iter().all(|it| b"0123456789.e".contains(it));
    (ends_line && !is_syntax && !is_remark && !is_json_number).then_some(word)
}

/// Returns all of an XML element's text.
pub fn element_text(end: Cursor<'_>, before_name: &[u8]) -> Option<Range<usize>> {
    let start = end.take(">").filter(|_| before_name.ends_with(b"<"))?;
    let text = run(start, |byte| byte >= b' ' && !b"<\"\\".contains(&byte));
    Cursor { at: text.end, ..end }.take("</").map(|_| text)
}

fn run(start: Cursor<'_>, holds: impl Fn(u8) -> bool) -> Range<usize> {
    let len = start.rest().iter().take(MAX_WORD).take_while(|&&byte| holds(byte)).count();
    start.at..start.at + len
}
