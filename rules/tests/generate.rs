//! What holds for each generated password. The seed is fixed; set `PROPTEST_CASES` for a longer run.

mod common;

use std::collections::HashSet;

use fillgate_rules::fill::generate::{Demands, MAX_LENGTH, MIN_BITS, MIN_LENGTH, Recipe};
use fillgate_rules::{Code, Refusal};
use proptest::prelude::*;

/// Returns SplitMix64, so that a failure can be repeated.
fn seeded(mut state: u64) -> impl FnMut(usize) -> usize {
    move |below| {
        state = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (state ^ (state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ (mixed >> 31)) % below as u64) as usize
    }
}

fn generated(boxes: &[Demands], seed: u64) -> Result<String, Refusal> {
    let random = &mut seeded(seed);
    Ok(Recipe::fitting(boxes, random)?.draw(random)?.expose().to_owned())
}

fn pattern(text: &str) -> Demands {
    Demands { pattern: text.into(), ..Demands::default() }
}

fn rules(text: &str) -> Demands {
    Demands { password_rules: text.into(), ..Demands::default() }
}

fn lengths(min_length: Option<usize>, max_length: Option<usize>) -> Demands {
    Demands { min_length, max_length, ..Demands::default() }
}

fn has(text: &str, any_of: &str) -> bool {
    text.contains(|c| any_of.contains(c))
}

fn is_of(text: &str, only: &str) -> bool {
    text.chars().all(|c| only.contains(c))
}

const LOWER: &str = "abcdefghijklmnopqrstuvwxyz";
const UPPER: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZ";
const DIGITS: &str = "0123456789";

#[test]
fn a_plain_box_gets_twenty_characters_of_each_class_in_each_place() {
    let all: HashSet<_> =
        (0..500).map(|seed| generated(&[lengths(None, None)], seed).unwrap()).collect();
    assert_eq!(all.len(), 500);
    for class in [LOWER, UPPER, DIGITS, "!@$*"] {
        assert!(all.iter().all(|it| it.len() == 20 && has(it, class)));
        assert!((0..20).all(|at| all.iter().any(|it| has(&it[at..=at], class))));
    }
}

#[test]
fn usual_patterns_are_met() {
    let is_alphanumeric = |it: &str| it.chars().all(|c| c.is_ascii_alphanumeric());
    type Check<'a> = &'a dyn Fn(&str) -> bool;
    let cases: [(&str, Check); 9] = [
        (r"(?=.*\d)(?=.*[a-z])(?=.*[A-Z]).{8,}", &|it| it.len() == 20),
        ("[A-Za-z0-9]{8,14}", &|it| it.len() == 14 && is_alphanumeric(it)),
        (r"^[A-Z]\w{7,15}$", &|it| it.len() == 16 && has(&it[..1], UPPER)),
        (r"(?=.*[#%])[\w#%]{24,}", &|it| it.len() >= 24 && has(it, "#%") && !has(it, "!@$*")),
        (r"(?=(.*\d){3})(?!.*(.)\2).{12}", &|it| {
            it.matches(char::is_numeric).count() >= 3
                && it.as_bytes().windows(2).all(|two| two[0] != two[1])
        }),
        (r"(?=.*[\<\>\-\/])[^!@$*]+", &|it| has(it, "-/")),
        (r"(?=.*\W)\S{8,200}", &|it| !is_alphanumeric(it)),
        ("[a-z]+", &|it| is_of(it, LOWER)),
        (r"\d+", &|it| it.len() == 20 && is_of(it, DIGITS)),
    ];
    for (source, holds) in cases {
        for seed in 0..3 {
            let password = generated(&[pattern(source)], seed).expect(source);
            assert!(holds(&password), "{source}: {password}");
        }
    }
}

#[test]
fn password_rules_are_read_with_their_odd_classes() {
    let text =
        "MinLength: 30; junk; required: [;,]; allowed: LOWER, [-]]; colour: red; required: []]";
    for seed in 0..20 {
        let password = generated(&[rules(text)], seed).unwrap();
        assert!(password.len() == 30 && has(&password, ";,") && has(&password, "]"), "{password}");
        assert!(is_of(&password, &format!("{LOWER};,-]")), "{password}");
    }
}

#[test]
fn the_password_fits_each_box_of_the_form() {
    let boxes = [lengths(None, Some(15)), rules("allowed: upper, digit"), pattern("[^A]+")];
    for seed in 0..20 {
        let password = generated(&boxes, seed).unwrap();
        assert!(password.len() == 15 && is_of(&password, &[&UPPER[1..], DIGITS].concat()));
    }
}

#[test]
fn attributes_that_leave_only_guessable_passwords_are_refused() {
    for demands in [
        lengths(None, Some(11)),
        lengths(Some(129), None),
        lengths(Some(20), Some(16)),
        pattern("Tr0ub4dor&3-horse-staple"),
        pattern("Tr0ub4dor-horse-.{4}"),
        pattern("(.)\\1{19}"),
        pattern("(.{3})\\1+"),
        pattern("[ab]{64}"),
        pattern(r"\d{12}"),
        pattern("aaaa.*"),
        rules("allowed: [ab]; minlength: 128"),
        rules("allowed: digit; maxlength: 18"),
        rules(&format!("allowed: lower; maxlength: 16; {}", "required: [a];".repeat(8))),
        rules("required: [\"']"),
        pattern("(?<unclosed"),
    ] {
        let refusal =
            generated(std::slice::from_ref(&demands), 1).expect_err(&format!("{demands:?}"));
        assert_eq!(refusal.code, Code::NoStrongPassword, "{demands:?}");
    }
}

#[test]
fn a_costly_attribute_is_refused_and_one_that_the_browser_ignores_is_not() {
    let slow = generated(&[pattern(r"((?=.).*)*\1#")], 1).unwrap_err();
    assert!(slow.detail.contains("too slow"), "{slow}");
    assert_eq!(generated(&[pattern(&".?".repeat(513))], 1).unwrap_err().code, Code::LimitExceeded);
    assert!(generated(&[Demands { is_pattern_ignored: true, ..pattern("[a-") }], 1).is_ok());
}

#[test]
fn a_recipe_covers_only_the_attributes_that_it_was_made_for() {
    let recipe =
        Recipe::fitting(&[pattern(".+"), rules("required: lower")], &mut seeded(1)).unwrap();
    let stored: Recipe = serde_json::from_value(serde_json::json!(recipe)).unwrap();
    assert_eq!(stored, recipe);
    for demands in [lengths(Some(20), Some(20)), pattern(".+"), rules("required: lower")] {
        assert!(recipe.covers(&demands), "{demands:?}");
    }
    // The password would match this pattern. To say so would let a script ask about the password.
    for demands in [pattern(".*"), lengths(Some(21), None), lengths(None, Some(19)), rules("x")] {
        assert!(!recipe.covers(&demands), "{demands:?}");
    }
}

fn class() -> impl Strategy<Value = (String, String)> {
    let named = prop::sample::select(vec![("lower", LOWER), ("upper", UPPER), ("digit", DIGITS)]);
    prop_oneof![
        3 => named.prop_map(|(name, all)| (name.to_owned(), all.to_owned())),
        1 => "[a-f0-3!#%&;,:_]{1,5}".prop_map(|all| (format!("[{all}]"), all)),
    ]
}

proptest! {
    #![proptest_config(common::seeded())]

    #[test]
    fn a_password_keeps_its_rules_and_is_strong_or_there_is_none(
        required in prop::collection::vec(class(), 0..5),
        allowed in prop::collection::vec(class(), 1..3),
        min in 0..40_usize,
        more in 0..40_usize,
        run in 2..5_usize,
        seed: u64,
    ) {
        let part = |name, (text, _): &(String, String)| format!("{name}: {text}; ");
        let text: String = (required.iter().map(|it| part("required", it)))
            .chain(allowed.iter().map(|it| part("allowed", it)))
            .chain([format!("max-consecutive: {run}; maxlength: {}", (min + more).max(1))])
            .collect();
        let all: String = required.iter().chain(&allowed).map(|(_, all)| all.as_str()).collect();
        let random = &mut seeded(seed);
        let Ok(recipe) = Recipe::fitting(&[Demands { min_length: Some(min), ..rules(&text) }], random)
        else {
            let is_roomy = min + more >= 20 && (all.contains(LOWER) || all.contains(UPPER));
            prop_assert!(!is_roomy, "{text}");
            return Ok(());
        };
        let password = recipe.draw(random).unwrap();
        let password = password.expose();
        prop_assert!((min.max(MIN_LENGTH)..=min + more).contains(&password.len()));
        prop_assert!(is_of(password, &all) && required.iter().all(|(_, set)| has(password, set)));
        let is_run = |part: &[u8]| {
            let steps: HashSet<_> = part.windows(2).map(|it| it[1].wrapping_sub(it[0])).collect();
            steps.len() == 1 && steps.iter().all(|step| [0, 1, 255].contains(step))
        };
        prop_assert!(!password.as_bytes().windows(run + 1).any(is_run));
        let kinds = all.chars().collect::<HashSet<_>>().len() as f64;
        prop_assert!(recipe.bits() >= MIN_BITS && recipe.bits() <= kinds.log2() * password.len() as f64 + 1e-9);
    }

    #[test]
    fn no_attribute_makes_passwords_that_repeat(
        source in r"(\.|\.\*|\.\+|\\d|\\w\+|\[a-f\]|\(\?=\.\*a\)|a|\{[0-9]\}|\||[ -~]){0,4}(\.\*){1,2}",
        text in "(required|allowed|minlength|maxlength|max-consecutive|lower|digit|[:;, 0-9\\[\\]é]){0,12}",
        seed: u64,
    ) {
        let random = &mut seeded(seed);
        if let Ok(recipe) = Recipe::fitting(&[Demands { pattern: source, ..rules(&text) }], random) {
            let all: Vec<_> = (0..4).filter_map(|_| recipe.draw(random).ok()).collect();
            let ends: HashSet<_> = all.iter().map(|it| &it.expose()[4..]).collect();
            prop_assert_eq!(ends.len(), all.len());
            prop_assert!(all.iter().all(|it| (MIN_LENGTH..=MAX_LENGTH).contains(&it.expose().len())));
            let is_plain = all.iter().all(|it| !has(it.expose(), "\"'<>\\`{} "));
            prop_assert!(is_plain);
        }
    }
}
