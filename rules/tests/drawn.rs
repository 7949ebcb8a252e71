//! What a picture may show. In a case, `|` leads a piece of text and `^` a box's value.

use fillgate_rules::scrub::drawn::{Judge, TEXT, VALUE};
use fillgate_rules::scrub::{MaskRule, MatchScope, Scrubber};
use fillgate_rules::{Field, Placeholder, Secret, TabId};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const PASSWORD: &str = "Zq7xK2mV ü€w9LpT4hR";
const NUMBER: &str = "4539148803436467";

/// Returns the pieces that stay legible.
fn left_of(case: &str, tab: &str) -> String {
    let here = || MatchScope::WholeValue { tabs: vec![TabId::new("tab")], sites: Vec::new() };
    let filled = [
        (PASSWORD, Field::Password, MatchScope::Released),
        (NUMBER, Field::Number, MatchScope::Released),
        ("737", Field::Cvc, here()),
        ("492817", Field::Otp, here()),
        ("hunter2", Field::Password, here()),
        ("123456", Field::Password, here()),
        (NUMBER, Field::Number, here()),
    ]
    .map(|(secret, field, scope)| {
        MaskRule::new(Secret::new(secret), Placeholder::new("item", field), scope)
    });
    let passage = case.replace('|', &TEXT.to_string()).replace('^', &VALUE.to_string());
    let found = Judge::new(&Scrubber::new(&filled), &filled, &TabId::new(tab)).find(&passage);
    let pieces = case.split(['|', '^']).skip(1).enumerate();
    pieces.filter(|(at, _)| !found.contains_key(at)).map(|(_, piece)| format!("|{piece}")).collect()
}

#[test]
fn finds_what_is_drawn_together() {
    for (case, left) in [
        ("|Card|4539|1488|0343|6467|Pay", "|Card|Pay"),
        ("|Part 1^4539|Part 2^1488|Part 3^0343|Part 4^6467", "|Part 1|Part 2|Part 3|Part 4"),
        ("|4539|-|1488|-|0343|-|6467", ""),
        ("|Total 12|4539 1488|••••|12/29", "|Total 12|••••|12/29"),
        ("|Visa|CVC 737|Pay", "|Visa|Pay"),
        ("|CVV:|7|3|7", "|CVV:"),
        ("^7^3^7", ""),
        ("|Card^7 / 3 / 7|492·817", "|Card"),
        ("|No. 1^4|No. 2^9|No. 3^2^8^1^7", "|No. 1|No. 2|No. 3"),
        ("|Enter it^4^9^2|-^8^1^7|Go", "|Enter it|Go"),
        ("|Sorry|492 817 has expired", "|Sorry"),
        ("|Sorry|h|u|n|t|e|r|2", "|Sorry"),
        ("|Sorry|123456", "|Sorry"),
        ("^1^2^3^4^5^6", ""),
        ("|Card|4539|••••|••••|••••", "|Card|••••|••••|••••"),
        ("|Part 2^1488", "|Part 2"),
        ("|Sorry|We know no hunter2 here", "|Sorry"),
    ] {
        assert_eq!(left_of(case, "tab"), left, "{case}");
    }
    assert!(!left_of("|4539|14••|••••|6467", "tab").contains("4539"));
}

#[test]
fn leaves_what_only_looks_alike() {
    for case in [
        "",
        "|Visa ending in 6467",
        "|Boeing 737 for sale|$737.00|Code 7370",
        "|Page|7|3|7",
        "|Page|1|2|3|4|5|6|Next",
        "|Line|736|737|738",
        "|Total|1488|Pay",
        "|Order 14928170|shunter2",
    ] {
        assert_eq!(left_of(case, "tab"), case);
    }
    assert_eq!(left_of("|CVC 737", "other"), "|CVC 737");
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_way_of_cutting_hides_a_secret(cuts: u32, which in 0..4usize) {
        let mut case = String::from("|");
        for (at, character) in [PASSWORD, NUMBER, "492817", "hunter2"][which].chars().enumerate() {
            case.extend((cuts >> at & 1 == 1).then_some('|'));
            case.push(character);
        }
        let pieces = case.split('|').map(str::trim).filter(|piece| !piece.is_empty());
        let case: String = pieces.map(|piece| format!("|{piece}")).collect();
        prop_assert_eq!(left_of(&format!("|Before{case}|After"), "tab"), "|Before|After");
    }
}
