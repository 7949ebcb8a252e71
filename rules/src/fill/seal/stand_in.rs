//! The text that a page gets in place of a secret.

use crate::model::Secret;
use crate::scrub::key_parts;

const CLASSES: [&str; 3] = ["abcdefghijkmnopqrstuvwxyz", "ABCDEFGHJKLMNPQRSTUVWXYZ", "0123456789"];
/// The usual symbols, then each alone. None needs an escape in markup, a script or a URL.
const SYMBOLS: [&str; 8] = ["!@$*", "-", "_", ".", "!", "@", "$", "*"];

/// From this length, random text keeps its strength although its punctuation is known.
const MIN_KEY_LENGTH: usize = 20;

/// Returns candidate stand-ins, best first, since a box's `pattern` may allow only some symbols.
/// Each has the value's length and character classes. `random(n)` returns a number below `n`.
pub fn stand_ins_for(value: &Secret, mut random: impl FnMut(usize) -> usize) -> Vec<Secret> {
    let like = |symbols: &str| loop {
        let stand_in = draw(value.expose(), symbols, &mut random);
        // A page that sends it as a number would lose a leading zero.
        if stand_in != *value && !stand_in.expose().starts_with('0') {
            return Some(stand_in);
        }
        // If the value is all symbols, it may be the only text that this one symbol can make.
        if symbols.len() == 1 && !value.expose().contains(char::is_alphanumeric) {
            return None;
        }
    };
    SYMBOLS.into_iter().filter_map(like).collect()
}

/// Returns the stand-ins for a secret's value or an extra field. Pages check a key's form, so its
/// stand-in keeps what is no secret: the prefix, the lines, and the marks between random parts.
pub fn stand_ins_for_key(value: &Secret, mut random: impl FnMut(usize) -> usize) -> Vec<Secret> {
    let text = value.expose();
    let (public, rest) = text.split_at(key_parts::public_start(text));
    let is_token = rest.len() >= MIN_KEY_LENGTH
        && rest.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.:+/=".contains(&byte))
        && key_parts::is_random(rest);
    if public.is_empty() && !is_token && !text.contains('\n') {
        return stand_ins_for(value, random);
    }
    let is_hex = rest.chars().all(|c| c.is_ascii_hexdigit() || !c.is_alphanumeric());
    let ranges = ['a'..='z', 'A'..='Z', '0'..='9'].into_iter();
    let used = ranges.filter(|range| rest.chars().any(|c| range.contains(&c))).flatten();
    let mut alphabet: Vec<_> = used.filter(|c| !is_hex || c.is_ascii_hexdigit()).collect();
    if alphabet.is_empty() {
        alphabet.extend('a'..='z');
    }
    // Only the lines of dashes in a key file are kept, and those only if they need no escape.
    let is_armour = |line: &str| {
        (line.starts_with("-----BEGIN ") || line.starts_with("-----END "))
            && line.trim_end().ends_with("-----")
            && line.trim_end().chars().all(|c| c.is_ascii_uppercase() || " -".contains(c))
    };
    let is_plain = public.chars().all(|c| c.is_ascii_alphanumeric() || "-_.+/ \n".contains(c));
    let (public, rest) = if is_plain { (public, rest) } else { ("", text) };
    loop {
        let mut stand_in = public.to_owned();
        for line in rest.split_inclusive('\n') {
            let is_kept = is_armour(line);
            for c in line.chars() {
                match is_kept || c == '\n' || c == '=' || is_token && "-_.:".contains(c) {
                    true => stand_in.push(c),
                    false => stand_in
                        .extend((0..c.len_utf16()).map(|_| alphabet[random(alphabet.len())])),
                }
            }
        }
        if stand_in != text {
            return vec![Secret::new(stand_in)];
        }
        if !rest.lines().any(|line| !is_armour(line) && line.contains(char::is_alphanumeric)) {
            return Vec::new();
        }
    }
}

fn draw(value: &str, symbols: &str, random: &mut impl FnMut(usize) -> usize) -> Secret {
    let all = [CLASSES[0], CLASSES[1], CLASSES[2], symbols].map(str::as_bytes);
    let class_of = |c: char| match c {
        'a'..='z' => 0,
        'A'..='Z' => 1,
        '0'..='9' => 2,
        _ => 3,
    };
    let classes: Vec<_> =
        (0..all.len()).filter(|class| value.chars().any(|c| class_of(c) == *class)).collect();
    let mut text = String::new();
    for count in 0..value.encode_utf16().count() {
        let class =
            all[classes.get(count).copied().unwrap_or_else(|| classes[random(classes.len())])];
        let character = class[random(class.len())];
        text.insert(random(count + 1), character.into());
    }
    Secret::new(text)
}
