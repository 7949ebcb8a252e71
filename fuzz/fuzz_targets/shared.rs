use fillgate_rules::scrub::{Armed, MatchScope, Scrubber};
use fillgate_rules::{Field, Placeholder, Secret};

pub fn split(input: &str) -> Option<(&str, &str)> {
    input.split_once('\0').filter(|(secret, _)| (1..=1024).contains(&secret.len()))
}

/// The secret, with a card and its CVC.
pub fn scrubber(secret: &str) -> Scrubber {
    let armed = |field, secret: &str, reach| Armed {
        secret: Secret::new(secret),
        placeholder: Placeholder::new("a", field),
        reach,
        harmless: Vec::new(),
    };
    Scrubber::new(&[
        armed(Field::Password, secret, MatchScope::Released),
        armed(Field::Number, "4539148803436467", MatchScope::Released),
        armed(
            Field::Number,
            "4539148803436467",
            MatchScope::WholeValue { tabs: Vec::new(), sites: Vec::new() },
        ),
        armed(Field::Cvc, "123", MatchScope::WholeValue { tabs: Vec::new(), sites: Vec::new() }),
    ])
}
