use fillgate_rules::scrub::{MaskRule, MatchScope, Scrubber};
use fillgate_rules::{Field, Placeholder, Secret};

pub fn split(input: &str) -> Option<(&str, &str)> {
    input.split_once('\0').filter(|(secret, _)| (1..=1024).contains(&secret.len()))
}

/// Returns a scrubber for the secret, and for a card and its CVC.
pub fn scrubber(secret: &str) -> Scrubber {
    let rule = |field, secret: &str, scope| {
        MaskRule::new(Secret::new(secret), Placeholder::new("a", field), scope)
    };
    Scrubber::new(&[
        rule(Field::Password, secret, MatchScope::Released),
        rule(Field::Number, "4539148803436467", MatchScope::Released),
        rule(
            Field::Number,
            "4539148803436467",
            MatchScope::WholeValue { tabs: Vec::new(), sites: Vec::new() },
        ),
        rule(Field::Cvc, "123", MatchScope::WholeValue { tabs: Vec::new(), sites: Vec::new() }),
    ])
}
