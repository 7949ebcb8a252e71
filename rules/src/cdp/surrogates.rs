//! Pages can put half a surrogate pair in any string, and Chrome passes it on.

use std::borrow::Cow;

/// Replaces each lone surrogate in JSON text with U+FFFD, so that it can be parsed into a tree.
pub fn without_lone_surrogates(json: &str) -> Cow<'_, str> {
    let unit_at = |at: usize| {
        let digits = json.get(at..at + 6)?.strip_prefix("\\u")?;
        u16::from_str_radix(digits, 16).ok()
    };
    let mut repaired = Cow::Borrowed(json);
    let mut next = 0;
    for at in memchr::memchr_iter(b'\\', json.as_bytes()) {
        if at < next {
            continue;
        }
        next = at + 2;
        match (unit_at(at), unit_at(at + 6)) {
            (Some(0xd800..=0xdbff), Some(0xdc00..=0xdfff)) => next = at + 12,
            (Some(0xd800..=0xdfff), _) => repaired.to_mut().replace_range(at + 2..at + 6, "fffd"),
            _ => {}
        }
    }
    repaired
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_lone_halves_are_replaced() {
        let json = r#""\ud83d \ud83d\ude00 \\ud83d \ude00""#;
        assert_eq!(without_lone_surrogates(json), r#""\ufffd \ud83d\ude00 \\ud83d \ufffd""#);
    }
}
