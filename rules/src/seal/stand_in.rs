//! The text that a page gets in place of a secret.

use crate::Secret;

/// None of these needs an escape in markup, a script or a URL, so a stand-in can be put anywhere.
const CLASSES: [&[u8]; 4] =
    [b"abcdefghijkmnopqrstuvwxyz", b"ABCDEFGHJKLMNPQRSTUVWXYZ", b"0123456789", b"!@$*"];

/// As long as the value, with the same classes of character, in other places and numbers.
pub(super) fn like(value: &Secret, mut random: impl FnMut(usize) -> usize) -> Secret {
    loop {
        let stand_in = draw(value.expose(), &mut random);
        // A page that sends it as a number would lose a leading zero.
        if stand_in != *value && !stand_in.expose().starts_with('0') {
            return stand_in;
        }
    }
}

fn draw(value: &str, random: &mut impl FnMut(usize) -> usize) -> Secret {
    let class_of = |c: char| match c {
        'a'..='z' => 0,
        'A'..='Z' => 1,
        '0'..='9' => 2,
        _ => 3,
    };
    let classes: Vec<_> =
        (0..CLASSES.len()).filter(|class| value.chars().any(|c| class_of(c) == *class)).collect();
    let mut text = String::new();
    for count in 0..value.encode_utf16().count() {
        let class =
            CLASSES[classes.get(count).copied().unwrap_or_else(|| classes[random(classes.len())])];
        let character = class[random(class.len())];
        text.insert(random(count + 1), character.into());
    }
    Secret::new(text)
}
