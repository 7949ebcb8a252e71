//! Tells the `value` of an object that describes a cookie or a credential from any other.

use std::ops::Range;

use super::cursor::Cursor;
use super::is_credential;

/// The members that follow `value` in a cookie that CDP or Playwright describes.
const NEXT_MEMBERS: [&str; 5] = ["domain", "path", "expires", "httpOnly", "url"];
/// The members that may come before `value`. WebDriver sorts it last, and a script may use any
/// order.
const EARLIER_MEMBERS: [&str; 6] = ["domain", "expir", "httpOnly", "sameSite", "secure", "url"];
/// The room for all of a cookie's other members, on lines of their own.
const MAX_OBJECT: usize = 1 << 10;

/// Returns whether the members after the value, which ends at `end`, mark a cookie or a credential.
pub fn has_member_after(end: Cursor<'_>) -> bool {
    fn next_member<'a>(end: Cursor<'a>, name: &str) -> Option<Cursor<'a>> {
        end.next_key()?.take(name)?.member()
    }
    let is_cookie = |end| NEXT_MEMBERS.iter().any(|name| next_member(end, name).is_some());
    let name = next_member(end.within(MAX_OBJECT), "name").and_then(Cursor::string);
    is_cookie(end)
        || name.is_some_and(|(name, after)| {
            let letters = end.text[name].iter().filter(|byte| byte.is_ascii_alphanumeric());
            is_cookie(after)
                || is_credential(&letters.map(u8::to_ascii_lowercase).collect::<Vec<_>>())
        })
}

/// Returns whether the members so far mark the object that is open at the end of `text` as a
/// cookie.
pub fn is_open(text: &[u8]) -> bool {
    let near = &text[text.len().saturating_sub(MAX_OBJECT)..];
    let Some(start) = memchr::memrchr2(b'{', b'}', near).filter(|&at| near[at] == b'{') else {
        return false;
    };
    let (lead, members) = near.split_at(start);
    let is_earlier_member = |at: usize| {
        let rest = &members[at..];
        let begins =
            |name: &str| name.as_bytes()[0] == rest[0] && rest.starts_with(name.as_bytes());
        EARLIER_MEMBERS.into_iter().any(begins) && {
            let len = rest.iter().take_while(|it| it.is_ascii_alphabetic()).count();
            Cursor { text: members, at: at + len }.member().is_some()
        }
    };
    let key_end = lead.iter().rposition(|byte| !b" :\"'\\".contains(byte)).map_or(0, |at| at + 1);
    lead[..key_end].ends_with(b"cookie") || (0..members.len()).any(is_earlier_member)
}

/// Returns whether a list has ended. A bracket after a letter is in a cookie's name.
pub fn closes_list(between: &[u8]) -> bool {
    between.windows(2).any(|pair| matches!(pair, [b'}' | b'[' | b' ' | b'\n', b']']))
}

/// Returns whether a text begins as the `name=value` of a `Cookie` header does.
pub fn is_pair(text: &[u8]) -> bool {
    let in_name = |byte: &&u8| byte.is_ascii_alphanumeric() || b"-_.%$".contains(byte);
    let len = text.iter().take_while(in_name).count();
    len > 0 && matches!(text[len..], [b'=', next, ..] if next != b'=' && next != b'>')
}

/// Returns the value in a row of curl's or wget's cookie file, from just after its `secure` column.
pub fn in_cookie_file(start: Cursor<'_>) -> Option<Range<usize>> {
    let expiry = start.rest().iter().take_while(|byte| byte.is_ascii_digit()).count();
    let name = Cursor { at: start.at + expiry, ..start }.take("\t").filter(|_| expiry > 0)?;
    let len = name.within(MAX_OBJECT).rest().iter().take_while(|byte| **byte > b' ').count();
    Some(Cursor { at: name.at + len, ..name }.take("\t").filter(|_| len > 0)?.confined_line())
}

/// Returns whether the last column so far is a path, as in a row of a cookie file.
pub fn ends_with_path(row: &[u8]) -> bool {
    let near = &row[row.len().saturating_sub(MAX_OBJECT)..];
    memchr::memrchr(b'\t', near).is_some_and(|tab| near[tab..].starts_with(b"\t/"))
}
