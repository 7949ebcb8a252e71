//! Tells a secret from text that only looks like it, by what stands around a hit.
//!
//! A whole, distinctive secret is masked wherever it is. The rules here are for hits that turn up
//! by chance: short or common values, everyday words, and plain fragments.

use std::ops::Range;

use super::index::{Index, Mask};
use super::matcher::Hit;
use super::needle::Needle;
use super::ordinary::{self, Piece};
use super::{MatchScope, escape, short, vocabulary};
use crate::model::{Field, Placeholder};

/// How many bytes on each side of a hit are looked at.
const SURROUNDINGS: usize = 128;
/// The longest placeholder: a name of 64 four-byte characters, with the longest field.
pub const MAX_PLACEHOLDER: usize = 291;
/// A whole secret of this length or more does not occur by chance in an id or a timestamp.
const BEYOND_CHANCE: usize = 12;

/// The role that a text has in the protocol.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Content,
    /// The text is a key in page data. It is content, but never counts as a whole value.
    PageKey,
    /// The text is a tag or attribute name, a value of `type`, or an enum value.
    Markup,
    /// The text is a host, or a cookie's name.
    Name,
    /// The text is an id, or a number that the protocol reports.
    Id,
}

/// What the caller knows about a text's surroundings.
#[derive(Clone, Copy)]
pub struct Place {
    pub role: Role,
    /// The text is the inside of a JSON string, with its escapes.
    pub in_json_string: bool,
    /// This many layers of base64 were decoded to get the text.
    pub depth: usize,
    pub picture: bool,
    /// The text may be an accident of decoding.
    pub doubtful: bool,
    /// More text follows, which is not yet available.
    pub open_ended: bool,
    /// What ends before this offset has already been dealt with.
    pub from: usize,
    /// The text is the value of a member such as `password`.
    pub labelled: bool,
    /// The text is one line of a wrapped text that may hold a whole secret.
    pub wrapped: bool,
}

impl Place {
    pub const TEXT: Self = Self {
        role: Role::Content,
        in_json_string: false,
        depth: 0,
        picture: false,
        doubtful: false,
        open_ended: false,
        from: 0,
        labelled: false,
        wrapped: false,
    };
}

pub fn admits(index: &Index, text: &[u8], hit: &Hit, place: Place) -> bool {
    hit.span.end > place.from
        && is_secret(index, text, hit, place)
        && !is_in_placeholder(index, text, hit)
}

fn is_secret(index: &Index, text: &[u8], hit: &Hit, place: Place) -> bool {
    let (needle, mask) = (&index.needles[hit.needle], index.mask_of(hit.needle));
    let whole_value = matches!(mask.scope, MatchScope::WholeValue { .. });
    let whole = hit.part.len() == needle.bytes.len();
    let mut part = without_zeros(needle.bytes[hit.part.clone()].to_vec());
    let (start, end) = (hit.span.start, hit.span.end);
    let left = without_zeros(escape::unescaped(&text[start.saturating_sub(SURROUNDINGS)..start]));
    let right =
        without_zeros(escape::unescaped(&text[end..text.len().min(end + SURROUNDINGS / 4)]));

    let may_be_name =
        !whole || whole_value || (mask.scope == MatchScope::Released && !is_distinctive(&part));
    if may_be_name && (place.role == Role::Name || ordinary::is_in_name(&left, &part, &right)) {
        return false;
    }
    if whole && !whole_value && !mask.everyday {
        return place.role != Role::Id || part.len() >= BEYOND_CHANCE;
    }
    if place.role == Role::Id {
        return false;
    }
    if !whole && !place.wrapped {
        let before = without_zeros(needle.bytes[..hit.part.start].to_vec());
        let after = without_zeros(needle.bytes[hit.part.end..].to_vec());
        let piece = Piece { before: &before, text: &part, after: &after };
        if piece.is_ordinary(&mask.harmless) && !piece.was_cut(&left, &right) {
            return false;
        }
    }
    if !whole && is_recased(&text[hit.span.clone()], &part) {
        // `JohnSmith85!` shares words with a username or a host, which lack its capitals.
        let had_capitals = lower_initials(&mut part);
        if had_capitals && !part.iter().any(u8::is_ascii_uppercase) && !is_distinctive(&part) {
            return false;
        }
    }
    if !whole && is_distinctive(&part) {
        return true;
    }
    if place.role == Role::Markup
        || place.picture
        || place.doubtful
        || is_in_binary(text, &hit.span, needle.utf16)
    {
        return false;
    }
    if whole_value {
        let is_in_card = mask.field == Field::Number
            && short::adjoins_group(index.value_of(mask), &left, &part, &right);
        return place.role == Role::Content
            && (is_in_card || is_short_value(mask, &left, &part, &right, place));
    }
    if is_markup(&left, &right) {
        return false;
    }
    if whole {
        return true;
    }
    let (from_start, to_end) = (hit.part.start == 0, hit.part.end == needle.bytes.len());
    // A card of more than 16 digits loses its last ones as a number.
    let rounded_card = from_start
        && part.len() >= 15
        && part.iter().all(u8::is_ascii_digit)
        && !left.last().is_some_and(|byte| byte.is_ascii_digit() || *byte == b'.');
    let in_number = |byte: Option<&u8>| byte.is_some_and(u8::is_ascii_digit);
    let part_of_card =
        is_varied_card(needle, &part) && !in_number(left.last()) && !in_number(right.first());
    rounded_card
        || part_of_card
        || ((from_start || is_cut(left.iter().rev()))
            && (to_end || is_cut(right.iter()))
            && !vocabulary::is_everyday(trim_to_word(&part)))
}

fn without_zeros(mut bytes: Vec<u8>) -> zeroize::Zeroizing<Vec<u8>> {
    bytes.retain(|&byte| byte != 0);
    bytes.into()
}

/// Returns whether a card's digits are too varied to be in a page by chance, as `00000000` can be.
fn is_varied_card(needle: &Needle, part: &[u8]) -> bool {
    needle.may_be_grouped && (b'0'..=b'9').filter(|digit| part.contains(digit)).count() >= 4
}

fn is_short_value(mask: &Mask, left: &[u8], value: &[u8], right: &[u8], place: Place) -> bool {
    let in_base64 = place.depth > 0;
    if mask.is_public {
        let follows_user = left.ends_with(b":") && (in_base64 || right.starts_with(b"@"));
        return short::is_labelled(mask.field, left, value, right)
            || short::is_password_attribute(left)
            || follows_user
            || (place.labelled && left.is_empty() && right.is_empty());
    }
    let (bare_left, bare_right) = short::unpadded(left, value, right);
    is_whole_value(left, right, in_base64)
        || is_whole_value(bare_left, bare_right, in_base64)
        || (short::stands_out(mask.field, left, value, right) && !is_markup(left, right))
}

/// Returns whether a hit on a short value needs the full check.
pub fn may_be_short_value(field: Field, text: &[u8], span: Range<usize>) -> bool {
    let left = &text[span.start.saturating_sub(SURROUNDINGS / 2)..span.start];
    let right = &text[span.end..text.len().min(span.end + SURROUNDINGS / 4)];
    let may_be_in_card = field == Field::Number && !matches!(left, [.., b',' | b'[' | b':']);
    may_be_in_card
        || may_be_whole_value(text, span.clone())
        || short::stands_out(field, left, &text[span], right)
}

/// Checks a short value's neighbours cheaply, to rule out most chance hits: those in a word, a
/// sentence or a list of numbers. It works on a whole frame as well as on one string.
fn may_be_whole_value(text: &[u8], span: Range<usize>) -> bool {
    let before = &text[span.start.saturating_sub(SURROUNDINGS / 2)..span.start];
    let next = text.get(span.end);
    if next.is_some_and(|next| next.is_ascii_alphanumeric() || b".]".contains(next)) {
        return false;
    }
    match before.split_last() {
        Some((b',' | b'.' | b'[' | b'-', _)) => false,
        Some((b' ', _)) if matches!(text[span.end..], [b' ', word, ..] if word.is_ascii_alphanumeric()) => {
            false
        }
        Some((b':', key)) if matches!(next, Some(b',' | b'}')) && key.ends_with(b"\"") => {
            let key = key
                .iter()
                .rposition(|byte| !b"\"\\".contains(byte))
                .map_or(key, |end| &key[..=end]);
            vocabulary::names_secret(last_name(key))
        }
        Some((last, rest)) if last.is_ascii_alphanumeric() => follows_escape(rest),
        _ => true,
    }
}

/// Checks a fragment cheaply, to rule out the words that a passphrase shares with a page.
pub fn may_be_fragment(
    text: &[u8],
    span: Range<usize>,
    needle: &Needle,
    part: Range<usize>,
) -> bool {
    let may_be_mark =
        |byte: &u8| escape::is_introducer(*byte) || !byte.is_ascii() || b"\"'\r\n.".contains(byte);
    let cut_before = match text[..span.start].split_last() {
        Some((last, rest)) if last.is_ascii_alphanumeric() || *last == b';' => follows_escape(rest),
        other => other.is_none_or(|(last, _)| may_be_mark(last)),
    };
    let is_uncut = (part.start > 0 && !cut_before)
        || (part.end < needle.bytes.len() && !text.get(span.end).is_none_or(may_be_mark));
    let part = &needle.bytes[part];
    needle.utf16
        || part.len() >= 15
        || is_varied_card(needle, part)
        || is_distinctive(part)
        || !(is_uncut || vocabulary::is_everyday(trim_to_word(part)))
}

/// Returns whether the byte after `before` may be the last of an escape.
fn follows_escape(before: &[u8]) -> bool {
    let in_escape = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'#';
    before
        .iter()
        .rev()
        .take(16)
        .find(|byte| !in_escape(byte))
        .is_some_and(|&it| escape::is_introducer(it))
}

/// A secret such as `password` is a part of its own placeholder.
fn is_in_placeholder(index: &Index, text: &[u8], hit: &Hit) -> bool {
    let from = hit.span.start.saturating_sub(MAX_PLACEHOLDER);
    let until = text.len().min(hit.span.start + Placeholder::OPEN.len());
    let Some(open) = memchr::memmem::rfind(&text[from..until], Placeholder::OPEN.as_bytes()) else {
        return false;
    };
    let rest = &text[from + open..text.len().min(from + open + MAX_PLACEHOLDER)];
    memchr::memmem::find(rest, Placeholder::CLOSE.as_bytes()).is_some_and(|close| {
        let len = close + Placeholder::CLOSE.len();
        hit.span.end <= from + open + len && index.is_placeholder(&rest[..len])
    })
}

/// Returns whether a fragment is unlike a word, a phrase or a number, and so is no accident.
fn is_distinctive(part: &[u8]) -> bool {
    let class = |byte: &u8| match byte {
        b'a'..=b'z' | b' ' | b'-' | b'_' | 0x80.. => 0,
        b'A'..=b'Z' => 1,
        b'0'..=b'9' => 2,
        _ => 3,
    };
    if !part.iter().any(|byte| byte.is_ascii_alphabetic() || !byte.is_ascii()) {
        return !part.iter().all(|byte| byte.is_ascii_digit() || b" -.".contains(byte))
            && part.windows(2).filter(|pair| pair[0] != pair[1]).count() >= 5;
    }
    let characters = part.iter().filter(|&&byte| byte & 0xc0 != 0x80).count();
    let changes = part.windows(2).filter(|pair| class(&pair[0]) != class(&pair[1])).count();
    (changes >= 3 || characters >= 16) && !vocabulary::is_everyday(trim_to_word(part))
}

/// Returns whether the text has some letters in another case, and is not just all in capitals.
fn is_recased(spelled: &[u8], part: &[u8]) -> bool {
    let plain = zeroize::Zeroizing::new(escape::unescaped(spelled));
    *plain != part && plain.eq_ignore_ascii_case(part) && plain.iter().any(u8::is_ascii_lowercase)
}

/// Lowers each capital that begins a word, and returns whether there was one.
fn lower_initials(part: &mut [u8]) -> bool {
    let mut found = false;
    for at in 0..part.len() {
        if part[at].is_ascii_uppercase()
            && part[at + 1..].iter().take(2).all(u8::is_ascii_lowercase)
        {
            part[at].make_ascii_lowercase();
            found = true;
        }
    }
    found
}

fn trim_to_word(part: &[u8]) -> &[u8] {
    let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || !byte.is_ascii();
    let start = part.iter().position(is_word).unwrap_or(0);
    &part[start..part.iter().rposition(is_word).map_or(start, |last| last + 1)]
}

/// Returns whether the text next to a fragment ends, or has a mark that Chrome leaves at a cut.
fn is_cut<'a>(outward: impl Iterator<Item = &'a u8>) -> bool {
    let next: Vec<u8> = outward.take(3).copied().collect();
    matches!(
        next[..],
        [] | [b'"' | b'\'' | b'\r' | b'\n', ..]
            | [b'.', b'.', b'.']
            | [0xe2, 0x80, 0xa6]
            | [0xa6, 0x80, 0xe2]
    )
}

/// Returns whether the hit is a tag, an attribute's name, or the value of an attribute like `type`.
fn is_markup(left: &[u8], right: &[u8]) -> bool {
    if left.ends_with(b"<") || left.ends_with(b"</") {
        return true;
    }
    if left.ends_with(b" ") && right.starts_with(b"=\"") {
        return true;
    }
    let unquoted = left.strip_suffix(b"\"").or(left.strip_suffix(b"'")).unwrap_or(left);
    matches!(unquoted.split_last(), Some((b'=' | b':', name)) if names_markup(name))
}

/// Returns whether the hit fills a string, a line, an element, or the value of a member.
fn is_whole_value(left: &[u8], right: &[u8], in_base64: bool) -> bool {
    let next = right.first().copied();
    let ends_line = matches!(next, None | Some(b'\r' | b'\n'));
    let Some((&last, rest)) = left.split_last() else { return ends_line };
    match last {
        b'"' | b'\'' => next == Some(last) && right.get(1) != Some(&b':') && quotes_value(rest),
        b'=' => {
            let ends_member = ends_line || next.is_some_and(|next| b"&;#\"' ".contains(&next));
            ends_member && !last_name(rest).is_empty() && !names_markup(rest)
        }
        b':' if next == Some(b'@') || (in_base64 && next.is_none()) => true,
        _ => match left.trim_ascii_end().split_last() {
            Some((b'>', _)) if right.trim_ascii_start().starts_with(b"<") => true,
            // A bare JSON number is nearly always a size, a count or a price.
            Some((b':', key)) if matches!(next, Some(b',' | b'}')) || is_json_key(key) => {
                (ends_line || matches!(next, Some(b',' | b'}')))
                    && vocabulary::names_secret(last_name(key))
            }
            Some((b':', key)) if last == b' ' => {
                (ends_line || next == Some(b'"')) && !names_markup(key)
            }
            _ => ends_line && matches!(last, b'\r' | b'\n'),
        },
    }
}

/// Returns whether a quoted string that follows `left` is a value, not a label or an operand.
fn quotes_value(left: &[u8]) -> bool {
    match without_colour(left).trim_ascii_end().split_last() {
        None | Some((b'[', _)) => true,
        // Playwright logs each call.
        Some((b'(', call)) => {
            matches!(last_name(call), b"fill" | b"type" | b"insertText" | b"pressSequentially")
        }
        Some((b':', name)) if vocabulary::names_secret(last_name(name.trim_ascii_end())) => true,
        Some((b'=', name)) => {
            let name = name.trim_ascii_end();
            !last_name(name).is_empty() && !names_markup(name)
        }
        Some((b':' | b',', name)) => !name.ends_with(b" ") && !names_markup(name),
        Some(_) => false,
    }
}

/// Node prints a string on a terminal after a code such as `ESC[32m`.
fn without_colour(left: &[u8]) -> &[u8] {
    match left {
        [rest @ .., 0x1b, b'[', b'0'..=b'9', b'0'..=b'9', b'm'] => rest,
        _ => left,
    }
}

/// Returns whether `left` ends with a quoted name that begins its line, as in indented JSON.
fn is_json_key(left: &[u8]) -> bool {
    let before = left.strip_suffix(b"\"").and_then(|key| {
        let before = &key[..memchr::memrchr(b'"', key)?];
        before.iter().rfind(|byte| !b" \t".contains(byte))
    });
    before == Some(&b'\n')
}

fn names_markup(left: &[u8]) -> bool {
    let name = last_name(left);
    vocabulary::holds_markup(name) || name.ends_with(b"Id")
}

/// Returns the name that `left` ends with, quoted or not.
fn last_name(left: &[u8]) -> &[u8] {
    let left = left.strip_suffix(b"\"").or(left.strip_suffix(b"]")).unwrap_or(left);
    let in_name = |byte: &&u8| byte.is_ascii_alphanumeric() || b"-_".contains(byte) || **byte > 127;
    &left[left.len() - left.iter().rev().take_while(in_name).count()..]
}

pub fn is_in_binary(text: &[u8], span: &Range<usize>, utf16: bool) -> bool {
    is_binary(&text[span.start.saturating_sub(16)..text.len().min(span.end + 16)], utf16)
}

fn is_binary(bytes: &[u8], utf16: bool) -> bool {
    bytes.iter().any(|&byte| byte < 0x20 && !b"\t\r\n\x1b".contains(&byte) && !(utf16 && byte == 0))
}

pub fn is_text(bytes: &[u8]) -> bool {
    !is_binary(bytes, false) && str::from_utf8(bytes).is_ok()
}

pub fn is_picture(bytes: &[u8]) -> bool {
    let signatures: [&[u8]; 5] = [b"\x89PNG", b"\xff\xd8\xff", b"GIF8", b"RIFF", b"%PDF-"];
    signatures.iter().any(|signature| bytes.starts_with(signature))
        || bytes.get(4..8) == Some(b"ftyp")
}
