//! The rules that the browser gets for WebSockets agree with the guard.
#![allow(clippy::unwrap_used, reason = "the helpers of tests")]

use std::path::{Path, PathBuf};

use fillgate_rules::cdp::Command;
use fillgate_rules::guard::websockets::{SocketRule, exempt_from_emulation, needs_own_rule};
use fillgate_rules::guard::{Files, Guard, Policy, SitePattern};
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

const SITES: &str = "a.com *.a.com b.a.com *.b.a.com https://a.com http://*.b.org:8080 b.org:9 wiki \
    shop.localhost:8080 10.0.0.0/8 10.1.2.3 203.0.113.7:9 [2001:db8::1] *.amazonaws.com";
const HOSTS: &str = "a.com a.com. b.a.com c.b.a.com xa.com c.a.com b.org c.b.org c.net wiki other \
    localhost shop.localhost c.internal 10.1.2.3 10.9.9.9 203.0.113.7 203.0.113.8 [::1] \
    [2001:db8::1] [2001:db8::2] [::ffff:a01:203] c.amazonaws.com c.s3.amazonaws.com c.host7";

struct NoFiles;

impl Files for NoFiles {
    fn real(&self, path: &Path) -> PathBuf {
        path.into()
    }

    fn is_file(&self, _: &Path) -> bool {
        false
    }

    fn linked_from(&self, _: &Path) -> Option<Vec<PathBuf>> {
        None
    }
}

/// Matches as Chrome does, for the few forms of pattern that the rules use.
fn blocks(rules: &[SocketRule], scheme: &str, host: &str, port: u16) -> bool {
    let matches = |rule: &&SocketRule| {
        let (own_scheme, rest) = rule.pattern.split_once("://").unwrap();
        let (hosts, own_port) = rest.rsplit_once(':').unwrap();
        let (hosts, host) = match hosts.strip_suffix("{.}*") {
            Some(hosts) => (hosts, host.trim_end_matches('.')),
            None => (hosts, host),
        };
        let has_host = match hosts.strip_prefix('*') {
            Some(ending) => host.ends_with(ending),
            None if hosts == "[*]" => host.starts_with('['),
            None if hosts == ":label" => !host.contains('.'),
            None => hosts.replace('\\', "") == host,
        };
        own_scheme == scheme && has_host && (own_port == "*" || own_port == port.to_string())
    };
    rules.iter().find(matches).is_some_and(|rule| rule.is_blocked)
}

fn sites() -> impl Strategy<Value = Vec<SitePattern>> {
    subsequence(SITES.split(' ').collect::<Vec<_>>(), 0..4)
        .prop_map(|all| all.iter().map(|text| text.to_string().try_into().unwrap()).collect())
}

proptest! {
    #![proptest_config(Config { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn the_rules_block_what_the_guard_refuses_and_nothing_that_it_has_passed(
        (allow, agent_sites) in (prop::option::of(sites()), prop::option::of(sites())),
        (deny, private_exceptions, block_private) in (sites(), sites(), any::<bool>()),
        (scheme, port) in (select(vec!["ws", "wss"]), select(vec![9_u16, 8080, 9222, 5000])),
    ) {
        let policy =
            Policy { allow, agent_sites, deny, private_exceptions, block_private, ..Policy::default() };
        let guard = Guard { policy, closed_ports: vec![9222], ..Guard::default() };
        let at_first = guard.websocket_rules([].into_iter());
        for host in HOSTS.split(' ') {
            let url = format!("{scheme}://{host}:{port}/");
            let is_refused = guard.check_url(&url, &NoFiles).is_err();
            let is_blocked = match needs_own_rule(&url).filter(|_| !is_refused) {
                Some(own) => blocks(&guard.websocket_rules([&*own].into_iter()), scheme, host, port),
                None => blocks(&at_first, scheme, host, port),
            };
            prop_assert_eq!(is_blocked, is_refused, "{}", url);
        }
    }
}

#[test]
fn a_client_s_network_conditions_never_cover_a_websocket() {
    let narrowed = |method: &str, params: Value| {
        let text = json!({ "id": 1, "method": format!("Network.{method}"), "params": params });
        let mut command = Command::parse(&text.to_string()).unwrap();
        exempt_from_emulation(&mut command).map_err(|refusal| refusal.rule)?;
        let params: Value = serde_json::from_str(command.raw_params()).unwrap();
        Ok(params["matchedNetworkConditions"][0]["urlPattern"].clone())
    };
    let by_rule = |pattern| {
        let rules = json!({ "matchedNetworkConditions": [{ "urlPattern": pattern }] });
        narrowed("emulateNetworkConditionsByRule", rules)
    };
    let slow = json!({ "offline": false, "latency": 9 });
    assert_eq!(narrowed("emulateNetworkConditions", slow), Ok(json!("http{s}?://*:*")));
    assert_eq!(narrowed("emulateNetworkConditions", json!({ "offline": true })), Ok(Value::Null));
    assert_eq!(by_rule(""), Ok(json!("http{s}?://*:*")));
    assert_eq!(by_rule("*://a.test/*"), Ok(json!("http{s}?://a.test/*")));
    assert_eq!(by_rule("https://a.test/*"), Ok(json!("https://a.test/*")));
    assert_eq!(by_rule("{ws}?://*:*"), Err(Some("sites")));
}
