//! The text that a page gets in place of a secret.

use crate::model::Secret;

const CLASSES: [&str; 3] = ["abcdefghijkmnopqrstuvwxyz", "ABCDEFGHJKLMNPQRSTUVWXYZ", "0123456789"];
/// The usual symbols, then each alone. None needs an escape in markup, a script or a URL.
const SYMBOLS: [&str; 8] = ["!@$*", "-", "_", ".", "!", "@", "$", "*"];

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
