use std::collections::BTreeSet;

use fillgate_rules::Origin;
use fillgate_rules::cdp::Command;
use fillgate_rules::guard::interception::{
    Certificate, InterceptionRisk, InterceptionRisks, MAX_NAMED_HOSTS, sets_exception,
};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const HTTP: &str = "http://shop.example";
const HTTPS: &str = "https://shop.example";
const OTHER: &str = "https://pay.example";
const IGNORE: &str = "Security.setIgnoreCertificateErrors";
const CLEAN: Certificate = Certificate::Good { had_bad_parts: false };
const MIXED: Certificate = Certificate::Good { had_bad_parts: true };

fn taps_of(
    stored: impl IntoIterator<Item = InterceptionRisk>,
    never_checks: bool,
) -> InterceptionRisks {
    let mut taps = InterceptionRisks::new(stored.into_iter().collect(), never_checks);
    taps.hears_errors = true;
    taps
}

fn fresh() -> InterceptionRisks {
    taps_of([], false)
}

fn sends(taps: &mut InterceptionRisks, context: &str, url: &str, is_verified: bool) -> bool {
    taps.check_route(context, &Origin::of_url(url).expect("an origin"), is_verified).is_ok()
}

fn fills(
    taps: &InterceptionRisks,
    top: &str,
    certificate: Certificate,
    frame: Option<&str>,
) -> bool {
    let frame = frame.and_then(Origin::of_url);
    let frames: Vec<_> = frame.iter().collect();
    taps.check_page("a", Origin::of_url(top).as_ref(), certificate, &frames).is_ok()
}

fn meet_bad(taps: &mut InterceptionRisks, host: &str) {
    taps.add_bad_certificate(&BTreeSet::from(["a".to_owned()]), host);
}

#[test]
fn only_a_method_s_own_parameter_sets_or_ends_an_exception() {
    let read = |method: &str, params: &str| {
        let text = format!(r#"{{"id":1,"method":"Security.{method}","params":{params}}}"#);
        sets_exception(&Command::parse(&text).ok().unwrap())
    };
    assert_eq!(read("setIgnoreCertificateErrors", r#"{"ignore":true}"#), Some(true));
    assert_eq!(read("setIgnoreCertificateErrors", r#"{"ignore":false}"#), Some(false));
    assert_eq!(read("setIgnoreCertificateErrors", r#"{"override":false}"#), None);
    assert_eq!(read("setOverrideCertificateErrors", r#"{"override":true}"#), Some(true));
    assert_eq!(read("enable", r#"{"ignore":true}"#), None);
}

#[test]
fn an_exception_stops_only_unverified_https_in_its_context() {
    let mut taps = fresh();
    taps.add_exception("one", IGNORE, Some("a"));
    assert!(!sends(&mut taps, "a", HTTPS, false));
    assert!(sends(&mut taps, "a", HTTPS, true));
    assert!(sends(&mut taps, "a", HTTP, false));
    assert!(sends(&mut taps, "b", HTTPS, false));
    taps.add_exception("two", IGNORE, None);
    assert!(!sends(&mut taps, "b", HTTPS, false));
}

#[test]
fn an_exception_ends_with_its_session_or_when_that_takes_it_back() {
    let mut taps = fresh();
    taps.add_exception("one", IGNORE, None);
    taps.add_exception("two", IGNORE, None);
    taps.keep_sessions(|session| session == "two");
    taps.take_back("three", IGNORE);
    assert!(!sends(&mut taps, "a", HTTPS, false));
    taps.take_back("two", IGNORE);
    assert!(sends(&mut taps, "a", HTTPS, false));
    assert!(taps.lasting().is_empty());
}

#[test]
fn a_page_goes_by_its_certificate_and_a_frame_by_its_host_s_history() {
    let mut taps = fresh();
    taps.add_exception("one", IGNORE, None);
    assert!(!fills(&taps, HTTPS, Certificate::Bad, None));
    assert!(fills(&taps, HTTPS, MIXED, Some(OTHER)));
    assert!(fills(&taps, HTTP, Certificate::Unknown, Some(OTHER)));
    meet_bad(&mut taps, "pay.example");
    assert!(!fills(&taps, HTTPS, MIXED, Some(OTHER)));
    assert!(!fills(&taps, HTTP, Certificate::Unknown, Some(OTHER)));
    assert!(fills(&taps, HTTPS, CLEAN, Some(OTHER)));
    assert!(fills(&taps, OTHER, MIXED, None));
}

#[test]
fn with_no_word_on_its_certificate_a_page_needs_a_clean_history() {
    let mut taps = fresh();
    assert!(fills(&taps, HTTPS, Certificate::Unknown, None));
    taps.hears_errors = false;
    assert!(!fills(&taps, HTTPS, Certificate::Unknown, None));
    assert!(fills(&taps, HTTP, Certificate::Unknown, None));
    taps.hears_errors = true;
    meet_bad(&mut taps, "shop.example");
    assert!(!fills(&taps, HTTPS, Certificate::Unknown, None));
}

#[test]
fn a_bad_certificate_counts_for_each_port_and_through_a_proxy_even_when_verified() {
    let mut taps = fresh();
    meet_bad(&mut taps, "shop.example");
    assert!(!sends(&mut taps, "a", "https://shop.example:444", false));
    assert!(sends(&mut taps, "b", HTTPS, false));
    assert!(sends(&mut taps, "a", HTTPS, true));
    taps.add_proxy("a");
    assert!(!sends(&mut taps, "a", HTTPS, true));
    assert!(sends(&mut taps, "a", OTHER, true));
}

#[test]
fn past_the_limit_a_bad_certificate_casts_doubt_on_its_whole_context() {
    let mut taps = fresh();
    (0..MAX_NAMED_HOSTS).for_each(|n| meet_bad(&mut taps, &format!("{n}.example")));
    assert!(sends(&mut taps, "a", HTTPS, false));
    (0..9).for_each(|n| meet_bad(&mut taps, &format!("{n}.more.example")));
    assert_eq!(taps.lasting().len(), MAX_NAMED_HOSTS + 1);
    assert!(!sends(&mut taps, "a", HTTPS, false));
    assert!(sends(&mut taps, "a", HTTPS, true));
}

#[test]
fn the_owner_s_flag_allows_any_certificate_but_no_proxy() {
    let mut taps = taps_of([], true);
    taps.add_exception("one", IGNORE, None);
    assert!(fills(&taps, HTTPS, Certificate::Bad, None));
    assert!(sends(&mut taps, "a", HTTPS, false));
    taps.add_proxy("a");
    assert!(!fills(&taps, HTTPS, CLEAN, None));
}

#[test]
fn a_stored_exception_for_all_rules_out_only_the_proxies_stored_with_it() {
    let mut taps =
        taps_of([InterceptionRisk::UncheckedTls(None), InterceptionRisk::Proxy("a".into())], false);
    taps.add_proxy("b");
    assert!(!sends(&mut taps, "a", HTTPS, true));
    assert!(sends(&mut taps, "b", HTTPS, true));
    assert!(sends(&mut taps, "c", HTTPS, false));
}

#[test]
fn a_value_allowed_through_a_proxy_is_remembered_until_it_has_gone() {
    let mut taps = fresh();
    taps.add_proxy("a");
    assert!(sends(&mut taps, "b", HTTPS, true) && !taps.opens_tunnel(None));
    assert!(sends(&mut taps, "a", HTTPS, true));
    assert!(taps.opens_tunnel(None) && taps.opens_tunnel(Some("a")));
    assert!(!taps.opens_tunnel(Some("b")));
    assert_eq!(taps.tunnels_to("shop.example"), ["a"]);
    assert!(taps.tunnels_to("pay.example").is_empty());
    taps.keep_tunnels(|context| context == "b");
    assert!(!taps.opens_tunnel(None));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn a_proxy_gets_https_just_if_no_exception_met_it(steps in prop::collection::vec(0..6, 0..12)) {
        let mut taps = fresh();
        let (mut has_proxy, mut is_live, mut have_met) = (false, false, false);
        for step in steps {
            match step {
                0 => taps.add_proxy("a"),
                1 => taps.add_exception("one", IGNORE, None),
                2 => taps.take_back("one", IGNORE),
                3 => taps.keep_sessions(|_| false),
                4 => taps = taps_of(taps.lasting().clone(), false),
                _ => taps.add_exception("two", IGNORE, Some("b")),
            }
            has_proxy |= step == 0;
            is_live = step == 1 || is_live && !matches!(step, 2..=4);
            have_met |= has_proxy && is_live;
            prop_assert_eq!(sends(&mut taps, "a", HTTPS, true), !have_met);
            prop_assert_eq!(sends(&mut taps, "a", HTTP, true), !has_proxy);
        }
    }
}
