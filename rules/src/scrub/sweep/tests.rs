//! Compares the sweep with a search that has no prefilter and no index, and so tries each needle at
//! each byte. Whatever that search finds and the sweep does not would be a leak.

use std::cell::Cell;

use ::base64::Engine;
use ::base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use super::*;
use crate::model::{Field, Placeholder, Secret};
use crate::scrub::context::Place;
use crate::scrub::index::{Anchor, Index};
use crate::scrub::search::Tabs;
use crate::scrub::{MaskRule, MatchScope, base64};

/// These characters begin or continue escapes, or have several spellings.
const AWKWARD: &str = "([\\\\\"%&=+;# \n\t/-]|[a-f0-9nu]|[A-Z]|[é€😀]|[!-~])";

#[derive(Clone, Debug)]
struct Case {
    secrets: Vec<(String, Field, MatchScope)>,
    /// This many bytes of filler move the text across the ends of blocks and chunks.
    lead: usize,
    text: String,
}

#[test]
fn the_sweep_finds_all_that_a_search_with_no_filter_finds() {
    check(cases(AWKWARD, |text| text), |search, text, lead| {
        let found = sweep(search, text, None);
        let mut unfiltered = Matcher::new(search, text);
        for start in lead..text.len() {
            for (needle, entry) in search.index.needles.iter().enumerate() {
                for offset in entry.starts() {
                    unfiltered.try_anchor(Anchor { key: 0, needle, offset }, start);
                }
            }
        }
        for hit in &unfiltered.hits {
            // One secret can match at several starts and ends, where those are escapes of each
            // other.
            let mask = |hit: &Hit| search.index.needles[hit.needle].mask;
            let own = || found.iter().filter(|it| mask(it) == mask(hit));
            let is_hidden = |at: usize| own().any(|it| it.span.contains(&at));
            let is_same = |it: &Hit| {
                (it.needle, &it.part, it.span.end) == (hit.needle, &hit.part, hit.span.end)
            };
            let missed = text[hit.span.clone()].escape_ascii();
            prop_assert!(own().any(is_same) || hit.span.clone().all(is_hidden), "missed {missed}");
        }
        Ok(!unfiltered.hits.is_empty())
    });
}

#[test]
fn the_sweep_marks_each_run_of_base64_that_needs_an_edit() {
    // The prefilter needs seven bytes in a row, or a whole run, that are ASCII or a secret's own.
    // A short secret between other bytes has neither, so the noise here is ASCII.
    check(cases("[\t\n -~]", |text| in_base64(text).boxed()), |search, text, lead| {
        let mut runs = Runs::new(search, text, 0);
        sweep(search, text, Some(&mut runs));
        let found = runs.finish();

        let mut unfiltered = Runs::new(search, text, 0);
        for (seed, byte) in text.iter().enumerate().skip(lead) {
            if seed >= unfiltered.resume && byte.is_ascii_alphanumeric() {
                unfiltered.gather(seed);
            }
        }
        let edits = |run| base64::edits(search, text, run, Place::TEXT, false);
        let made: Vec<_> = found.iter().flat_map(edits).collect();
        let unfiltered = unfiltered.finish();
        let needed: Vec<_> = unfiltered.iter().flat_map(edits).collect();
        for edit in &needed {
            let missed = text[edit.span.clone()].escape_ascii();
            prop_assert!(made.iter().any(|it| it.span == edit.span), "missed {missed}");
        }
        Ok(!needed.is_empty())
    });
}

/// `compare` returns whether there was anything to find, which must be so in many cases.
fn check(
    cases: impl Strategy<Value = Case>,
    compare: impl Fn(&Search<'_>, &[u8], usize) -> Result<bool, TestCaseError>,
) {
    let config =
        Config { rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Config::default() };
    let (count, with_hits) = (config.cases * 4, Cell::new(0));
    let outcome = TestRunner::new(Config { cases: count, ..config }).run(&cases, |case| {
        let rule = |(secret, field, scope): (String, _, _)| {
            MaskRule::new(Secret::new(secret), Placeholder::new("a", field), scope)
        };
        let index = Index::new(&case.secrets.into_iter().map(rule).collect::<Vec<_>>());
        let text = "\u{7f}".repeat(case.lead) + &case.text;
        let search = Search::new(&index, Tabs::Any, Vec::new());
        with_hits.set(with_hits.get() + u32::from(compare(&search, text.as_bytes(), case.lead)?));
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
    assert!(with_hits.get() > count / 3, "only {} cases had a hit", with_hits.get());
}

fn cases(
    noise: &str,
    wrap: fn(BoxedStrategy<String>) -> BoxedStrategy<String>,
) -> impl Strategy<Value = Case> {
    let short = MatchScope::WholeValue { tabs: Vec::new(), sites: Vec::new() };
    let secret = prop_oneof![
        (matching(&format!("{AWKWARD}{{7,12}}")), Just(Field::Password), Just(MatchScope::Stored)),
        (
            matching(&format!("{AWKWARD}{{8,16}}")),
            Just(Field::Password),
            Just(MatchScope::Released)
        ),
        (matching(&format!("{AWKWARD}{{3,8}}")), Just(Field::Password), Just(short.clone())),
        (matching("[0-9]{16}"), Just(Field::Number), Just(MatchScope::Released)),
        (matching("[0-9]{3}"), Just(Field::Cvc), Just(short.clone())),
        (matching("[0-9]{6}"), Just(Field::Otp), Just(short)),
    ];
    let noise = matching(&format!("{noise}{{0,4}}|cvc=|password: |\""));
    prop::collection::vec(secret, 1..3).prop_flat_map(move |secrets| {
        let texts: Vec<_> = secrets.iter().map(|secret| secret.0.clone()).collect();
        let piece = (noise.clone(), spelled(part_of(select(texts))), noise.clone());
        let piece = wrap(piece.prop_map(|(before, own, after)| before + &own + &after).boxed());
        let lead = prop_oneof![0..2 * BLOCK, CHUNK - BLOCK..=CHUNK];
        (lead, prop::collection::vec(piece, 1..3)).prop_map(move |(lead, pieces)| Case {
            secrets: secrets.clone(),
            lead,
            text: pieces.join(" "),
        })
    })
}

fn matching(pattern: &str) -> BoxedStrategy<String> {
    proptest::string::string_regex(pattern).unwrap().boxed()
}

/// A page may show a secret whole, cut short, in capitals or in groups.
fn part_of(secret: impl Strategy<Value = String>) -> impl Strategy<Value = String> {
    (secret, 0..7, 0..6_usize, select(vec![" ", "-"])).prop_map(|(secret, form, skip, gap)| {
        let characters: Vec<_> = secret.chars().collect();
        match form {
            0 => characters.iter().skip(skip).take(9).collect(),
            1 => secret.to_uppercase(),
            2 => characters.chunks(4).map(String::from_iter).collect::<Vec<_>>().join(gap),
            _ => secret,
        }
    })
}

/// Escapes each character in a way of its own: no character, a few, or all.
fn spelled(text: impl Strategy<Value = String>) -> impl Strategy<Value = String> {
    let ways = select(vec![12_u8, 30, 100, u8::MAX])
        .prop_flat_map(|range| prop::collection::vec(0..range, 24));
    (text, ways).prop_map(|(text, ways)| {
        text.chars().zip(ways.into_iter().cycle()).map(|(it, way)| spell(it, way)).collect()
    })
}

fn spell(character: char, way: u8) -> String {
    let (text, code) = (character.to_string(), u32::from(character));
    let bytes = |lead: &str| text.bytes().map(|byte| format!("{lead}{byte:02X}")).collect();
    let units = |lead: &str| text.encode_utf16().map(|unit| format!("{lead}{unit:04x}")).collect();
    let json = |text: &str| {
        let quoted = serde_json::to_string(text).unwrap();
        quoted[1..quoted.len() - 1].to_owned()
    };
    match way {
        0 => bytes("%"),
        1 => bytes("%25"),
        2 => bytes("="),
        3 => bytes("\\x"),
        4 => units("\\u"),
        5 => units("%u"),
        6 => format!("&#{code};"),
        7 => format!("&amp;#x{code:x};"),
        8 => format!("=\r\n{text}"),
        9 => format!("=\\r\\n{text}"),
        10 => json(&json(&text)),
        11 => html_escape::encode_safe(&text).into_owned(),
        _ if character == ' ' && way.is_multiple_of(3) => "+".to_owned(),
        _ if way.is_multiple_of(2) => json(&text),
        _ => text,
    }
}

/// The run may follow other characters of the alphabet, and be wrapped or percent-encoded.
fn in_base64(text: impl Strategy<Value = String>) -> impl Strategy<Value = String> {
    let before = select(vec!["", "\"", "key=", "/a/", "id_"]);
    (text, before, 0..6, 16..40_usize).prop_map(|(text, before, form, width)| {
        let encoded = STANDARD.encode(&text);
        let wrapped = |end: &str| {
            let lines: Vec<_> = encoded.as_bytes().chunks(width).collect();
            String::from_utf8(lines.join(end.as_bytes())).unwrap()
        };
        let run = match form {
            0 => URL_SAFE_NO_PAD.encode(&text),
            1 => encoded.replace('+', "%2B").replace('/', "%2F").replace('=', "%3D"),
            2 => wrapped("\r\n"),
            3 => wrapped("\\n"),
            4 => wrapped("=\r\n"),
            _ => encoded.clone(),
        };
        format!("{before}{run}")
    })
}
