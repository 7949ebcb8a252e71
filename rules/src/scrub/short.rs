//! Finds short values that stand out although they fill no string: after a label, or in a list.
//!
//! `left` and `right` are the text around the value. They may still have JSON's escapes.

use crate::model::Field;

/// Shorter text follows a label or a comma too often by chance.
const MIN_LENGTH: usize = 3;
/// From this length, a number or a word with a digit is rarely a page's own.
const RARE_LENGTH: usize = 6;
const MIN_GROUP: usize = 4;
/// The longest separator between two groups, which is a bullet between two spaces.
const MAX_MARK_BYTES: usize = 5;
const SEPARATORS: &[u8] = b",;|\t";
const NO_BREAK_SPACE: &[u8] = "\u{a0}".as_bytes();

const CVC_LABELS: &str = "cvc,cvc2,cvv,cvv2,csc,cid,cvn,security code,card code,verification code";
const CODE_LABELS: &str = "code,otp,pin,passcode,token";
const PASSWORD_LABELS: &str = "password,passwd,passphrase,passcode,pass,pwd,pw,pin";
/// The words that a page uses to describe a password, which some people also choose as one.
const VERDICTS: &str = "incorrect,correct,wrong,invalid,valid,required,missing,expired,weak,strong,\
    secure,secret,hidden,empty,changed,reset";
const MAX_HINT: usize = 32;

pub fn stands_out(field: Field, left: &[u8], value: &[u8], right: &[u8]) -> bool {
    value.len() >= MIN_LENGTH
        && (is_labelled(field, left, value, right)
            || is_rare_word(left, value, right)
            || is_listed(left, value, right)
            || (field == Field::Cvc && follows_card(left) && !continues_number(right)))
}

/// Returns whether the value follows its label, as in `CVC 737`, `[password] "hunter2"` and
/// `- textbox "Password" [ref=e4]: admin`.
pub fn is_labelled(field: Field, left: &[u8], value: &[u8], right: &[u8]) -> bool {
    let in_gap = |byte: &u8| b" \t:=#()[]*\"'\\".contains(byte) || NO_BREAK_SPACE.contains(byte);
    let (mut name, gap) = split_end(left, in_gap);
    // A label may end with a hint, as in `Security code (3 digits)`.
    if gap.contains(&b')')
        && let Some(open) = name.iter().rev().take(MAX_HINT).position(|&byte| byte == b'(')
        && let before = split_end(&name[..name.len() - open - 1], in_gap).0
        && is_label(field, before)
    {
        name = before;
    }
    if let Some(before) = split_end(name, u8::is_ascii_alphanumeric).0.strip_suffix(b"[ref=") {
        name = split_end(before, in_gap).0;
    }
    let (name, is_sentence) = name.strip_suffix(b" is").map_or((name, false), |it| (it, true));
    let fits = if is_number(value) {
        // `textContent` puts nothing between elements.
        !continues_number(right)
            && (!gap.is_empty() || name.last().is_some_and(u8::is_ascii_uppercase))
    } else if value.iter().all(u8::is_ascii_alphabetic) {
        // `password reset` is a phrase.
        let is_told = is_sentence && !VERDICTS.split(',').any(|it| it.as_bytes() == value);
        let is_end = |next: &u8| b"\"'\\\r\n<&,;".contains(next) || (is_told && *next == b'.');
        (is_told || gap.iter().any(|byte| b":=\"'".contains(byte)))
            && right.first().is_none_or(is_end)
    } else {
        !gap.is_empty() && !right.first().is_some_and(u8::is_ascii_alphanumeric)
    };
    fits && is_label(field, name)
}

/// Returns whether `name` ends with a word for this kind of secret.
fn is_label(field: Field, name: &[u8]) -> bool {
    let labels = match field {
        Field::Cvc => CVC_LABELS,
        Field::Otp => CODE_LABELS,
        Field::Password | Field::Value => PASSWORD_LABELS,
        Field::Extra(ref own) => own.as_str().rsplit('_').next().unwrap_or_default(),
        _ => return false,
    };
    labels.split(',').any(|label| {
        name.len().checked_sub(label.len()).is_some_and(|start| {
            let (before, word) = name.split_at(start);
            word.eq_ignore_ascii_case(label.as_bytes())
                && (word[0].is_ascii_uppercase()
                    || !before.last().is_some_and(u8::is_ascii_alphabetic))
        })
    })
}

/// Returns whether `left` ends at the `value` attribute of a password box.
pub fn is_password_attribute(left: &[u8]) -> bool {
    let tag = split_end(left, |byte| *byte != b'<').1;
    tag.ends_with(b" value=\"") && memchr::memmem::find(tag, b"type=\"password\"").is_some()
}

/// Returns the text around a value without white space, and without an input mask's empty places.
pub fn unpadded<'a>(left: &'a [u8], value: &[u8], right: &'a [u8]) -> (&'a [u8], &'a [u8]) {
    // Before a number, `#` and `-` are its own signs.
    let (leading, trailing) = match is_number(value) {
        true => (" \t\u{a0}_•", " \t\u{a0}_•*#-·●○"),
        false => (" \t\u{a0}", " \t\u{a0}"),
    };
    let is_in = |padding: &'static str| move |byte: &u8| padding.as_bytes().contains(byte);
    (split_end(left, is_in(leading)).0, split_start(right, is_in(trailing)).1)
}

/// Returns whether only an input mask's marks separate a group of a card from the one next to it.
pub fn adjoins_group(card: &[u8], left: &[u8], group: &[u8], right: &[u8]) -> bool {
    let is_mark = |byte: &u8| !byte.is_ascii_alphanumeric();
    let (before, gap_before) = split_end(left, is_mark);
    let (gap_after, after) = split_start(right, is_mark);
    let previous = split_end(before, u8::is_ascii_digit).1;
    let next = split_start(after, u8::is_ascii_digit).0;
    let adjoins = |gap: &[u8], other: &[u8], both: [&[u8]; 2]| {
        (1..=MAX_MARK_BYTES).contains(&gap.len())
            && other.len() >= MIN_GROUP
            && memchr::memmem::find(card, &zeroize::Zeroizing::new(both.concat())).is_some()
    };
    adjoins(gap_before, previous, [previous, group]) || adjoins(gap_after, next, [group, next])
}

fn is_rare_word(left: &[u8], value: &[u8], right: &[u8]) -> bool {
    // After a colon, a bare number is a member of JSON.
    let joiners: &[u8] = if is_number(value) { b"./-_#$@:" } else { b"./-_#$@" };
    // A placeholder may stand where a word was.
    let joins_left = left.ends_with(b"}}")
        || left.last().is_some_and(|last| last.is_ascii_alphanumeric() || joiners.contains(last));
    let joins_right = match right {
        [b'{', b'{', ..] => true,
        [b'.', next, ..] => next.is_ascii_alphanumeric(),
        [next, ..] => next.is_ascii_alphanumeric() || b"/-_@".contains(next),
        [] => false,
    };
    value.len() >= RARE_LENGTH
        && value.iter().any(u8::is_ascii_digit)
        && !joins_left
        && !joins_right
}

/// Returns whether the value is in a list such as `values.join()` makes. Brackets mark source code,
/// and short numbers beside a number mark a list of the page's own.
fn is_listed(left: &[u8], value: &[u8], right: &[u8]) -> bool {
    let in_line = |byte: &u8| !b"\"\\\r\n".contains(byte);
    let is_apart =
        |next: Option<&u8>| next.is_none_or(|it| !in_line(it) || SEPARATORS.contains(it));
    if !is_apart(left.last()) || !is_apart(right.first()) {
        return false;
    }
    let (left, right) = (split_end(left, in_line).1, split_start(right, in_line).0);
    let is_separator = |byte: &u8| SEPARATORS.contains(byte);
    let neighbours = [left.rsplit(is_separator).nth(1), right.split(is_separator).nth(1)];
    let is_other_kind = |neighbour: &&[u8]| {
        neighbour.starts_with(b" ")
            || (is_number(value)
                && (1..=3).contains(&split_end(neighbour, u8::is_ascii_digit).1.len())
                && !neighbour.iter().any(|byte| byte.is_ascii_alphabetic() || *byte == b'/'))
    };
    neighbours.iter().any(Option::is_some)
        && !neighbours.iter().flatten().any(is_other_kind)
        && !left.iter().chain(right).any(|byte| b"()[]{}=".contains(byte))
}

/// Returns whether a card's number or its expiry comes just before, as in the text of a preview.
fn follows_card(left: &[u8]) -> bool {
    let is_gap = |byte: &u8| *byte == b' ' || SEPARATORS.contains(byte);
    let (before, gap) = split_end(left, is_gap);
    let numbers = split_end(before, |it| it.is_ascii_digit() || is_gap(it) || b"/-".contains(it)).1;
    let is_card = |field: &[u8]| {
        let groups = field.split(|byte| b" -".contains(byte)).filter(|group| group.len() >= 4);
        (13..=23).contains(&groups.map(<[u8]>::len).sum::<usize>())
    };
    let is_expiry = matches!(
        split_end(numbers, |byte| byte.is_ascii_digit() || *byte == b'/').1,
        [.., b'0' | b'1', _, b'/', b'2'..=b'4', _]
    );
    match gap {
        [] => is_expiry,
        _ => is_expiry || numbers.split(|byte| SEPARATORS.contains(byte)).any(is_card),
    }
}

fn continues_number(right: &[u8]) -> bool {
    matches!(right, [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..])
}

fn is_number(value: &[u8]) -> bool {
    value.iter().all(u8::is_ascii_digit)
}

/// Splits before the longest suffix whose bytes all pass the test.
pub fn split_end(text: &[u8], passes: impl Fn(&u8) -> bool) -> (&[u8], &[u8]) {
    text.split_at(text.len() - text.iter().rev().take_while(|byte| passes(byte)).count())
}

/// Splits after the longest prefix whose bytes all pass the test.
pub fn split_start(text: &[u8], passes: impl Fn(&u8) -> bool) -> (&[u8], &[u8]) {
    text.split_at(text.iter().take_while(|byte| passes(byte)).count())
}
