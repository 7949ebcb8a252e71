#![allow(clippy::unwrap_used, reason = "the helpers of tests")]

use fillgate_rules::guard::launch::{Flags, flag_value, harmless_preferences};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;

fn judge(arguments: &[&str]) -> Result<Flags, String> {
    let arguments: Vec<_> = arguments.iter().map(ToString::to_string).collect();
    Flags::judge(&arguments, &["--host-rules=MAP a b".into()]).map_err(|it| it.to_string())
}

const UNSAFE: [&str; 20] = [
    "proxy-server=127.0.0.1:1",
    "proxy-pac-url=data:,x",
    "host-resolver-rules=MAP * 127.0.0.1",
    "host-rules=MAP a c",
    "ignore-certificate-errors",
    "ignore-certificate-errors-spki-list=x",
    "allow-insecure-localhost",
    "disable-web-security",
    "load-extension=x",
    "disable-extensions-except=x",
    "ssl-key-log-file=x",
    "log-net-log=x",
    "single-process",
    "app=https://shop.example",
    "js-flags=--expose-gc --allow-natives-syntax",
    "enable-features=DnsOverHttps:Templates/x",
    "enable-blink-features=MojoJS",
    "blink-settings=imagesEnabled=false,webSecurityEnabled=false",
    "user-agent=x --ignore-certificate-errors",
    "a-flag-of-the-future",
];
const HARMLESS: [&str; 7] = [
    "--disable-gpu",
    "--no-sandbox",
    "--disable-a-future-feature",
    "--enable-features=CDPScreenshotNewSurface",
    "--js-flags=--expose-gc --max-old-space-size=4096",
    "--user-agent=Mozilla/5.0 (X11)",
    "--host-rules=MAP a b",
];

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn an_unsafe_flag_is_named_however_it_is_spelled_and_wherever_it_stands(
        flag in prop::sample::select(&UNSAFE[..]),
        lead in prop::sample::select(&["-", "--", " --", "\t-"][..]),
        others in prop::sample::subsequence(HARMLESS.to_vec(), 0..HARMLESS.len()),
        at in any::<prop::sample::Index>(),
    ) {
        prop_assert_eq!(judge(&others).unwrap().unsafe_flag, None);
        let (spelled, mut all) = (format!("{lead}{flag}"), others);
        all.insert(at.index(all.len() + 1), &spelled);
        let name = format!("--{}", flag.split('=').next().unwrap());
        prop_assert_eq!(judge(&all).unwrap().unsafe_flag, Some(name));
    }
}

#[test]
fn a_program_or_another_way_in_is_refused_by_name() {
    for name in [
        "renderer-cmd-prefix",
        "gpu-launcher",
        "browser-subprocess-path",
        "remote-debugging-address",
        "remote-debugging-io-pipes",
    ] {
        assert!(judge(&[&format!("-{name}=x")]).unwrap_err().contains(&format!("--{name} ")));
    }
}

#[test]
fn the_browser_gets_no_port_profile_or_page_of_the_clients() {
    let all = [
        "--remote-debugging-port=9",
        "-user-data-dir=/a",
        "--",
        "data:,",
        "file:///key",
        "--user-data-dir=/b",
    ];
    let flags = judge(&all).unwrap();
    assert_eq!(
        (flags.passed, flags.pages, flags.port),
        (vec!["data:,".into()], vec!["file:///key".into()], Some(9))
    );
    assert_eq!(flag_value(&all.map(String::from), "user-data-dir"), Some("/b"));
}

#[test]
fn only_listed_preferences_are_kept() {
    let all = json!({ "proxy": {}, "intl": { "accept_languages": "fi" }, "download": 1,
        "profile": { "cookie_controls_mode": 1, "content_settings": {} } });
    let kept =
        json!({ "intl": { "accept_languages": "fi" }, "profile": { "cookie_controls_mode": 1 } });
    assert_eq!(harmless_preferences(&all), kept);
}
