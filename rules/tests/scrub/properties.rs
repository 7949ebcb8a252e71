//! What holds for any secret in any frame. The seed is fixed; set `PROPTEST_CASES` for a longer
//! run.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::encoders::{LAYERS, base64, unbase64};
use crate::*;

/// A pattern that is rich in characters which begin or continue an escape.
const AWKWARD: &str = r#"([\\"%&=+;#' <>/]|[a-f0-9nu]|[é€😀]|[!-~]|amp;|25|3D)"#;

fn secret() -> impl Strategy<Value = String> {
    // The capitals, which the filler lacks, keep the secret from turning up by chance.
    proptest::string::string_regex(&format!("{AWKWARD}{{3,9}}[G-Z]{AWKWARD}{{4,9}}")).unwrap()
}

fn spelling() -> impl Strategy<Value = Vec<usize>> {
    prop::collection::vec(0..LAYERS.len(), 0..3)
}

fn spell(text: &str, layers: &[usize]) -> String {
    layers.iter().fold(text.to_owned(), |text, &layer| LAYERS[layer].1(&text))
}

/// Generates JSON whose strings and keys are made of noise, and of spellings and pieces of
/// `secret`.
fn document(secret: String) -> impl Strategy<Value = Value> {
    let part =
        (spelling(), 0..12_usize, 6..30_usize, 0..4).prop_map(move |(layers, skip, take, form)| {
            match form {
                0 => secret.chars().skip(skip).take(take).collect(),
                1 => base64(spell(&secret, &layers)) + " ",
                _ => spell(&secret, &layers),
            }
        });
    let noise = proptest::string::string_regex(&format!("({AWKWARD}|\n){{0,6}}")).unwrap();
    let text =
        prop::collection::vec(prop_oneof![part, noise], 0..4).prop_map(|it| it.concat()).boxed();
    let leaf = prop_oneof![4 => text.clone().prop_map(Value::from), 1 => any::<i32>().prop_map(Value::from)];
    leaf.prop_recursive(3, 12, 4, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            (text.clone(), inner.clone()).prop_map(|(key, value)| json!({ key: value })),
            inner.prop_map(|value| value.to_string().into()),
        ]
    })
}

fn secret_and_document() -> impl Strategy<Value = (String, Value)> {
    secret().prop_flat_map(|secret| (Just(secret.clone()), document(secret)))
}

fn reach() -> impl Strategy<Value = MatchScope> {
    prop_oneof![Just(MatchScope::Stored), Just(MatchScope::Released), Just(in_this_tab())]
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_secret_is_found_in_any_spelling(secret in secret(), layers in spelling(), lead in 0..70_usize) {
        let scrubber = password(&secret, MatchScope::Stored);
        let text = |it: &str| format!("{}\t{it}\t", "\u{1}".repeat(lead % 3) + &".".repeat(lead));
        let spelled = text(&spell(&secret, &layers));
        prop_assert_eq!(read_back(&scrubber, &spelled), text(MASK));
        prop_assert_eq!(unbase64(read_back(&scrubber, &base64(spelled))), text(MASK).into_bytes());
    }

    #[test]
    fn a_short_value_is_found_in_any_spelling(secret in "[!-~é€ ]{1,6}", layers in spelling(), lead in 0..70_usize) {
        let scrubber = password(&secret, in_this_tab());
        let text = |it: &str| format!("{}\nuser=octo&pw={it}&next=1", ".".repeat(lead));
        let spelled = text(&spell(&secret, &layers));
        let member = |text: &str| text.rsplit_once("&pw=").map(|it| it.1.to_owned());
        prop_assert_eq!(member(&read_back(&scrubber, &spelled)), member(&text(MASK)));
        let body = unbase64(read_back(&scrubber, &base64(spelled)));
        prop_assert_eq!(member(&String::from_utf8_lossy(&body)), member(&text(MASK)));
    }

    #[test]
    fn output_is_json_of_the_same_shape((secret, document) in secret_and_document(), reach in reach()) {
        prop_assert!(same_shape(&document, &scrub_result(&password(&secret, reach), &document)));
    }

    #[test]
    fn a_log_of_json_stays_json((secret, document) in secret_and_document(), reach in reach()) {
        let line = json!({ "frame": document }).to_string();
        let scrubbed = stream(&password(&secret, reach), [line.as_bytes()]);
        let parsed = serde_json::from_slice::<Value>(&scrubbed);
        prop_assert!(parsed.is_ok(), "{}\n{}", line, String::from_utf8_lossy(&scrubbed));
    }

    #[test]
    fn a_frame_with_no_secret_comes_back_byte_for_byte((_, document) in secret_and_document(), reach in reach()) {
        let frame = format!("{document:#}");
        let scrubbed = password("Ж9xQ-vЖ7k-Ж2pЖ", reach).frame(frame.clone(), Source { tab: Some(&TAB), policy: lookup("A.b") }).unwrap();
        prop_assert!(!scrubbed.changed());
        prop_assert_eq!(scrubbed.as_str(), frame);
    }

    #[test]
    fn scrubbing_twice_changes_nothing_more((secret, document) in secret_and_document(), reach in reach()) {
        let scrubber = password(&secret, reach);
        let once = scrub_frame(&scrubber, "A.b", &document.to_string());
        prop_assert_eq!(scrub_frame(&scrubber, "A.b", &once), once, "{}", document);
    }

    #[test]
    fn any_chunking_gives_the_same_result(
        (secret, document) in secret_and_document(),
        sizes in prop::collection::vec(prop_oneof![1..9_usize, 1..40_000_usize], 1..6),
    ) {
        let scrubber = password(&secret, MatchScope::Released);
        let line = format!("{document}{}\n", " ".repeat(500));
        let text: Vec<u8> = line.bytes().cycle().take(50_000).collect();
        let mut rest = &text[..];
        let chunks = sizes.iter().cycle().map_while(|&size| rest.split_off(..size.min(rest.len())).filter(|it| !it.is_empty()));
        prop_assert!(stream(&scrubber, chunks) == stream(&scrubber, [&text[..]]));
    }
}
