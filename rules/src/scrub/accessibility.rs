//! Masks numbers in the accessibility tree, which reports a number box's value as a 32-bit float.
//!
//! A float drops a code's leading zeros, and keeps only seven digits of a card number, so no search
//! for text finds it.

use super::MatchScope;
use super::search::Search;

const NUMBER_VALUE: &str = r#"{"type":"number","value":"#;

/// Returns the frame with each such value turned into a placeholder, or `None` if it has none.
pub fn mask_numbers(search: &Search<'_>, frame: &str) -> Option<String> {
    let (mut masked, mut copied) = (String::new(), 0);
    for (start, _) in frame.match_indices(NUMBER_VALUE) {
        let rest = &frame[start + NUMBER_VALUE.len()..];
        let length = rest.find(|c: char| !c.is_ascii_digit() && !"+-.eE".contains(c))?;
        let number = rest[..length].parse().ok().filter(|_| rest[length..].starts_with('}'));
        if let Some(placeholder) = number.and_then(|number| placeholder_of(search, number)) {
            masked.push_str(&frame[copied..start]);
            masked.extend([r#"{"type":"string","value":""#, placeholder, "\""]);
            copied = start + NUMBER_VALUE.len() + length;
        }
    }
    (copied > 0).then(|| masked + &frame[copied..])
}

fn placeholder_of<'a>(search: &Search<'a>, number: f32) -> Option<&'a str> {
    let index = search.index;
    index.needles.iter().find_map(|needle| {
        let mask = &index.masks[needle.mask];
        let is_in_page = matches!(mask.scope, MatchScope::Released | MatchScope::WholeValue { .. })
            && search.reaches(mask);
        let is_it = is_in_page
            && needle.bytes.iter().all(u8::is_ascii_digit)
            && str::from_utf8(&needle.bytes).is_ok_and(|digits| digits.parse() == Ok(number));
        is_it.then_some(mask.placeholder.as_str())
    })
}
