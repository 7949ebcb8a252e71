//! Benchmarks the scrubber on recorded traffic, against serde_json in the same run.
//!
//!     node benches/traffic/record.js
//!     cargo bench -p fillgate-benches [-- frames|awkward|build]
//!
//! The candidates in a comparison take turns, and each keeps its best round, so that a busy machine
//! slows both or neither.

use std::collections::BTreeSet;
use std::hint::black_box;
use std::path::Path;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use fillgate_rules::cdp::methods::lookup;
use fillgate_rules::scrub::{MaskRule, MatchScope, Scrubber, Source};
use fillgate_rules::{Field, Placeholder, Secret, TabId};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

const KINDS: [&str; 5] = ["dom", "network", "bodies", "scripting", "screenshots"];
const ROUNDS: usize = 15;
static TAB: LazyLock<TabId> = LazyLock::new(|| TabId::new("tab"));
const PASSWORD: &str = r#"v7#Kq"2 &xW%m9\é$Tz"#;

struct Frame {
    method: String,
    text: String,
}

fn main() {
    let chosen = std::env::args().skip(1).find(|argument| !argument.starts_with('-'));
    for (name, bench) in [("frames", frames as fn()), ("awkward", awkward), ("build", build)] {
        if chosen.as_deref().is_none_or(|chosen| chosen == name) {
            bench();
            println!();
        }
    }
}

fn frames() {
    let (one, thousand) = (Scrubber::new(&stored(1)), Scrubber::new(&stored(1000)));
    let checkout = Scrubber::new(stored(1000).iter().chain(&filled()));
    println!(
        "| Traffic | Frames | MB | serde_json, MB/s | 1 secret, MB/s | × serde_json \
         | Time with 1,000 | Time with 1,000 and a checkout |\n{}|",
        "|---".repeat(8)
    );
    let mut totals = (0, 0, [Duration::ZERO; 4]);
    for kind in KINDS {
        let mut frames = recorded(kind);
        let mut best = [Duration::MAX; 4];
        for _ in 0..ROUNDS {
            let round = [
                time_each(&mut frames, parse_and_print),
                time_each(&mut frames, |frame| scrub_clean(&one, frame)),
                time_each(&mut frames, |frame| scrub_clean(&thousand, frame)),
                time_each(&mut frames, |frame| scrub_clean(&checkout, frame)),
            ];
            best = std::array::from_fn(|rival| best[rival].min(round[rival]));
        }
        let bytes = frames.iter().map(|frame| frame.text.len()).sum();
        print_row(kind, frames.len(), bytes, best);
        let times = std::array::from_fn(|rival| totals.2[rival] + best[rival]);
        totals = (totals.0 + frames.len(), totals.1 + bytes, times);
    }
    print_row("all", totals.0, totals.1, totals.2);
}

fn print_row(kind: &str, frames: usize, bytes: usize, times: [Duration; 4]) {
    let [serde, one, thousand, checkout] = times.map(|time| time.as_secs_f64());
    let megabytes = bytes as f64 / 1e6;
    println!(
        "| {kind} | {frames} | {megabytes:.1} | {:.0} | {:.0} | {:.1} | {:.2} | {:.2} |",
        megabytes / serde,
        megabytes / one,
        serde / one,
        thousand / one,
        checkout / one,
    );
}

fn awkward() {
    let scrubber = Scrubber::new(stored(1000).iter().chain(&filled()));
    println!(
        "| Input | 1 MB, MB/s | 10 MB, MB/s | Time at ten times the size |\n|---|---|---|---|"
    );
    for (name, unit) in [
        ("`%`", "%"),
        ("`%25`", "%25"),
        ("Backslashes", r"\\"),
        ("`&amp;`", "&amp;"),
        ("Soft line breaks", r"=\r\n"),
        ("Near-matches", r#"v7#Kq\"2_"#),
        ("Near-matches, escaped", "%76%37%23%4b%71%22%32_"),
        ("Base64 of base64", "Vm0wd2QyUXlVWGxW"),
        ("Nothing but secrets", "4539148803436467 "),
        ("Nothing but a CVC, in prose", "a 737 "),
    ] {
        let texts = [1e6, 1e7].map(|size| {
            let value = unit.repeat(size as usize / unit.len());
            format!(r#"{{"id":1,"result":{{"value":"{value}"}}}}"#)
        });
        let mut best = [f64::MAX; 2];
        for size in [0, 1].repeat(5) {
            let (text, source) =
                (texts[size].clone(), Source { tab: Some(&TAB), policy: lookup("A.b") });
            let elapsed = time(|| drop(black_box(scrubber.frame(text, source))));
            best[size] = best[size].min(elapsed.as_secs_f64());
        }
        let [small, large] = best;
        println!("| {name} | {:.0} | {:.0} | {:.1} |", 1.0 / small, 10.0 / large, large / small);
    }
}

fn build() {
    println!("| Secrets | `Scrubber::new`, ms |\n|---|---|");
    for count in [1, 1000, 10_000] {
        let rules = stored(count);
        let rounds = (0..ROUNDS).map(|_| time(|| drop(black_box(Scrubber::new(&rules)))));
        println!("| {count} | {:.2} |", rounds.min().unwrap_or_default().as_secs_f64() * 1e3);
    }
}

fn parse_and_print(frame: &mut Frame) {
    let value: serde_json::Value = serde_json::from_str(&frame.text).expect("a frame is JSON");
    black_box(value.to_string());
}

fn scrub_clean(scrubber: &Scrubber, frame: &mut Frame) {
    let source = Source { tab: Some(&TAB), policy: lookup(&frame.method) };
    let scrubbed = scrubber.frame(std::mem::take(&mut frame.text), source);
    let scrubbed = scrubbed.expect("a frame is JSON");
    assert!(!scrubbed.changed(), "a clean {} was changed", frame.method);
    frame.text = scrubbed.into_string();
}

fn time_each(frames: &mut [Frame], work: impl FnMut(&mut Frame)) -> Duration {
    time(|| frames.iter_mut().for_each(work))
}

fn time(work: impl FnOnce()) -> Duration {
    let start = Instant::now();
    work();
    start.elapsed()
}

fn recorded(kind: &str) -> Vec<Frame> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../target/traffic/{kind}.tsv"));
    let lines = std::fs::read_to_string(path).expect("run `node benches/traffic/record.js` first");
    let frames = lines.lines().filter_map(|line| line.split_once('\t'));
    frames.map(|(method, text)| Frame { method: method.into(), text: text.into() }).collect()
}

/// Returns a vault as a password manager fills it: nine in ten passwords are random characters, and
/// the rest are words of the recorded pages, so that they keep turning up in the traffic.
fn stored(count: usize) -> Vec<MaskRule> {
    let pages = recorded("scripting");
    let words = pages.iter().flat_map(|frame| frame.text.split(' '));
    let is_plain = |word: &&str| {
        (4..10).contains(&word.len()) && word.bytes().all(|it| it.is_ascii_lowercase())
    };
    let words = Vec::from_iter(BTreeSet::from_iter(words.filter(is_plain)));
    let mut random = StdRng::seed_from_u64(1);
    let password = |number: usize| -> String {
        if number % 10 == 9 {
            words.sample(&mut random, 4).copied().collect::<Vec<_>>().join("-")
        } else {
            (0..random.random_range(12..=24)).map(|_| random.random_range('!'..='~')).collect()
        }
    };
    let passwords = (0..count).map(password).enumerate();
    passwords
        .map(|(n, it)| rule(&format!("site{n}"), Field::Password, &it, MatchScope::Stored))
        .collect()
}

/// Returns the rules that are registered after a sign-in and a payment.
fn filled() -> [MaskRule; 3] {
    [
        rule("shop", Field::Password, PASSWORD, MatchScope::Released),
        rule("visa", Field::Number, "4539148803436467", MatchScope::Released),
        rule(
            "visa",
            Field::Cvc,
            "737",
            MatchScope::WholeValue { tabs: vec![TAB.clone()], sites: Vec::new() },
        ),
    ]
}

fn rule(item: &str, field: Field, secret: &str, scope: MatchScope) -> MaskRule {
    MaskRule::new(Secret::new(secret), Placeholder::new(item, field), scope)
}
