use std::collections::BTreeSet;

use fillgate_rules::cdp::Command;
use fillgate_rules::cdp::methods::{Handling, TlsSwitch};
use fillgate_rules::guard::interception::{
    Certificate, InterceptionRisk, InterceptionRisks, MAX_NAMED_HOSTS, sets_exception,
};
use fillgate_rules::{ContextId, Origin, SessionId};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const HTTP: &str = "http://shop.example";
const HTTPS: &str = "https://shop.example";
const OTHER: &str = "https://pay.example";
const IGNORE: TlsSwitch = TlsSwitch::Ignore;
const CLEAN: Certificate = Certificate::Good { had_bad_parts: false };
const MIXED: Certificate = Certificate::Good { had_bad_parts: true };

fn risks_of(
    stored: impl IntoIterator<Item = InterceptionRisk>,
    never_checks: bool,
) -> InterceptionRisks {
    let mut risks = InterceptionRisks::new(stored.into_iter().collect(), never_checks);
    risks.reports_errors = true;
    risks
}

fn context(id: &str) -> ContextId {
    ContextId::new(id)
}

fn fresh() -> InterceptionRisks {
    risks_of([], false)
}

fn sends(risks: &mut InterceptionRisks, context: &str, url: &str, is_verified: bool) -> bool {
    risks
        .check_route(&self::context(context), &Origin::of_url(url).expect("an origin"), is_verified)
        .is_ok()
}

fn fills(
    risks: &InterceptionRisks,
    top: &str,
    certificate: Certificate,
    frame: Option<&str>,
) -> bool {
    let frame = frame.and_then(Origin::of_url);
    let frames: Vec<_> = frame.iter().collect();
    risks.check_page(&context("a"), Origin::of_url(top).as_ref(), certificate, &frames).is_ok()
}

fn meet_bad(risks: &mut InterceptionRisks, host: &str) {
    risks.add_bad_certificate(&BTreeSet::from([context("a")]), host);
}

#[test]
fn only_a_method_s_own_parameter_sets_or_ends_an_exception() {
    let read = |method: &str, params: &str| {
        let text = format!(r#"{{"id":1,"method":"Security.{method}","params":{params}}}"#);
        let command = Command::parse(&text).unwrap();
        let Handling::SetTlsException(switch) = command.policy.handling else { return None };
        sets_exception(&command, switch)
    };
    assert_eq!(read("setIgnoreCertificateErrors", r#"{"ignore":true}"#), Some(true));
    assert_eq!(read("setIgnoreCertificateErrors", r#"{"ignore":false}"#), Some(false));
    assert_eq!(read("setIgnoreCertificateErrors", r#"{"override":false}"#), None);
    assert_eq!(read("setOverrideCertificateErrors", r#"{"override":true}"#), Some(true));
    assert_eq!(read("enable", r#"{"ignore":true}"#), None);
}

#[test]
fn an_exception_stops_only_unverified_https_in_its_context() {
    let mut risks = fresh();
    risks.add_exception(&SessionId::new("one"), IGNORE, Some(&context("a"))).unwrap();
    assert!(!sends(&mut risks, "a", HTTPS, false));
    assert!(sends(&mut risks, "a", HTTPS, true));
    assert!(sends(&mut risks, "a", HTTP, false));
    assert!(sends(&mut risks, "b", HTTPS, false));
    risks.add_exception(&SessionId::new("two"), IGNORE, None).unwrap();
    assert!(!sends(&mut risks, "b", HTTPS, false));
}

#[test]
fn an_exception_ends_with_its_session_or_when_that_takes_it_back() {
    let mut risks = fresh();
    risks.add_exception(&SessionId::new("one"), IGNORE, None).unwrap();
    risks.add_exception(&SessionId::new("two"), IGNORE, None).unwrap();
    risks.keep_sessions(|session| session.as_str() == "two");
    risks.remove_exception(&SessionId::new("three"), IGNORE);
    assert!(!sends(&mut risks, "a", HTTPS, false));
    risks.remove_exception(&SessionId::new("two"), IGNORE);
    assert!(sends(&mut risks, "a", HTTPS, false));
    assert!(risks.lasting().is_empty());
}

#[test]
fn a_page_goes_by_its_certificate_and_a_frame_by_its_host_s_history() {
    let mut risks = fresh();
    risks.add_exception(&SessionId::new("one"), IGNORE, None).unwrap();
    assert!(!fills(&risks, HTTPS, Certificate::Bad, None));
    assert!(fills(&risks, HTTPS, MIXED, Some(OTHER)));
    assert!(fills(&risks, HTTP, Certificate::Unknown, Some(OTHER)));
    meet_bad(&mut risks, "pay.example");
    assert!(!fills(&risks, HTTPS, MIXED, Some(OTHER)));
    assert!(!fills(&risks, HTTP, Certificate::Unknown, Some(OTHER)));
    assert!(fills(&risks, HTTPS, CLEAN, Some(OTHER)));
    assert!(fills(&risks, OTHER, MIXED, None));
}

#[test]
fn with_no_word_on_its_certificate_a_page_needs_a_clean_history() {
    let mut risks = fresh();
    assert!(fills(&risks, HTTPS, Certificate::Unknown, None));
    risks.reports_errors = false;
    assert!(!fills(&risks, HTTPS, Certificate::Unknown, None));
    assert!(fills(&risks, HTTP, Certificate::Unknown, None));
    risks.reports_errors = true;
    meet_bad(&mut risks, "shop.example");
    assert!(!fills(&risks, HTTPS, Certificate::Unknown, None));
}

#[test]
fn a_bad_certificate_counts_for_each_port_and_through_a_proxy_even_when_verified() {
    let mut risks = fresh();
    meet_bad(&mut risks, "shop.example");
    assert!(!sends(&mut risks, "a", "https://shop.example:444", false));
    assert!(sends(&mut risks, "b", HTTPS, false));
    assert!(sends(&mut risks, "a", HTTPS, true));
    risks.add_proxy(&context("a"));
    assert!(!sends(&mut risks, "a", HTTPS, true));
    assert!(sends(&mut risks, "a", OTHER, true));
}

#[test]
fn past_the_limit_a_bad_certificate_casts_doubt_on_its_whole_context() {
    let mut risks = fresh();
    (0..MAX_NAMED_HOSTS).for_each(|n| meet_bad(&mut risks, &format!("{n}.example")));
    assert!(sends(&mut risks, "a", HTTPS, false));
    (0..9).for_each(|n| meet_bad(&mut risks, &format!("{n}.more.example")));
    assert_eq!(risks.lasting().len(), MAX_NAMED_HOSTS + 1);
    assert!(!sends(&mut risks, "a", HTTPS, false));
    assert!(sends(&mut risks, "a", HTTPS, true));
}

#[test]
fn the_owner_s_flag_allows_any_certificate_but_no_proxy() {
    let mut risks = risks_of([], true);
    risks.add_exception(&SessionId::new("one"), IGNORE, None).unwrap();
    assert!(fills(&risks, HTTPS, Certificate::Bad, None));
    assert!(sends(&mut risks, "a", HTTPS, false));
    risks.add_proxy(&context("a"));
    assert!(!fills(&risks, HTTPS, CLEAN, None));
}

#[test]
fn a_stored_exception_for_all_rules_out_only_the_proxies_stored_with_it() {
    let mut risks = risks_of(
        [InterceptionRisk::UncheckedTls(None), InterceptionRisk::Proxy(context("a"))],
        false,
    );
    risks.add_proxy(&context("b"));
    assert!(!sends(&mut risks, "a", HTTPS, true));
    assert!(sends(&mut risks, "b", HTTPS, true));
    assert!(sends(&mut risks, "c", HTTPS, false));
}

#[test]
fn a_value_allowed_through_a_proxy_is_remembered_until_it_has_gone() {
    let mut risks = fresh();
    risks.add_proxy(&context("a"));
    let except = |risks: &mut InterceptionRisks, within: Option<&str>| {
        let added =
            risks.add_exception(&SessionId::new("one"), IGNORE, within.map(context).as_ref());
        added.map_err(|refusal| refusal.rule)
    };
    assert!(sends(&mut risks, "b", HTTPS, true) && sends(&mut risks, "a", HTTPS, true));
    assert_eq!(except(&mut risks, None), Err(Some("sealed")));
    assert_eq!(except(&mut risks, Some("a")), Err(Some("sealed")));
    assert!(sends(&mut risks, "a", OTHER, false), "a refused exception leaves no trace");
    assert_eq!(except(&mut risks, Some("b")), Ok(()));
    assert_eq!(risks.tunnels_to("shop.example"), [context("a")]);
    assert!(risks.tunnels_to("other.example").is_empty());
    risks.keep_tunnels(|context| context.as_str() == "b");
    assert_eq!(except(&mut risks, None), Ok(()));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn a_proxy_gets_https_just_if_no_exception_met_it(steps in prop::collection::vec(0..6, 0..12)) {
        let mut risks = fresh();
        let (mut has_proxy, mut is_live, mut have_met) = (false, false, false);
        for step in steps {
            // Each sign-in has ended by the next step, or it would refuse the exception.
            risks.keep_tunnels(|_| false);
            match step {
                0 => risks.add_proxy(&context("a")),
                1 => drop(risks.add_exception(&SessionId::new("one"), IGNORE, None)),
                2 => risks.remove_exception(&SessionId::new("one"), IGNORE),
                3 => risks.keep_sessions(|_| false),
                4 => risks = risks_of(risks.lasting().clone(), false),
                _ => drop(risks.add_exception(&SessionId::new("two"), IGNORE, Some(&context("b")))),
            }
            has_proxy |= step == 0;
            is_live = step == 1 || is_live && !matches!(step, 2..=4);
            have_met |= has_proxy && is_live;
            prop_assert_eq!(sends(&mut risks, "a", HTTPS, true), !have_met);
            prop_assert_eq!(sends(&mut risks, "a", HTTP, true), !has_proxy);
        }
    }
}
