mod common;

use std::net::{Ipv4Addr, Ipv6Addr};
use std::path::{Path, PathBuf};

use fillgate_rules::cdp::Command;
use fillgate_rules::cdp::methods::{Handling, lookup};
use fillgate_rules::guard::{self, Files, Guard, Policy, SitePattern};
use proptest::prelude::*;
use serde_json::{Value, json};

/// `/links/state` leads to the state folder, and `/huge` is too big to look through.
struct Disk;

impl Files for Disk {
    fn real(&self, path: &Path) -> PathBuf {
        path.strip_prefix("/links/state")
            .map_or(path.into(), |rest| Path::new("/a/state").join(rest))
    }

    fn is_file(&self, path: &Path) -> bool {
        path.extension().is_some()
    }

    fn linked_from(&self, folder: &Path) -> Option<Vec<PathBuf>> {
        match folder.to_str() {
            Some("/huge") => None,
            Some("/links") => Some(vec!["/a/state".into()]),
            _ => Some(Vec::new()),
        }
    }
}

fn sites(patterns: &[&str]) -> Vec<SitePattern> {
    patterns.iter().map(|text| text.to_string().try_into().expect("a site")).collect()
}

fn guard(policy: Policy) -> Guard {
    Guard {
        policy,
        closed_paths: vec!["/a/state".into(), "/keys/vault.key".into()],
        closed_ports: vec![9222],
        upstream_host: Some("browser.example.com".into()),
    }
}

fn command(method: &str, params: Value) -> Command {
    let text = json!({ "id": 1, "method": method, "params": params }).to_string();
    Command::parse(&text).expect("a command")
}

fn rule_for_url(guard: &Guard, url: &str) -> Option<&'static str> {
    guard.check_url(url, &Disk).err()?.rule
}

fn rule_for(guard: &Guard, method: &str, params: Value) -> Option<&'static str> {
    guard.check(&command(method, params), &Disk).err()?.rule
}

fn assert_urls(guard: &Guard, rule: &str, refused: &str, allowed: &str) {
    for url in refused.split_whitespace() {
        assert_eq!(rule_for_url(guard, url), Some(rule), "{url}");
    }
    for url in allowed.split_whitespace() {
        assert_eq!(rule_for_url(guard, url), None, "{url}");
    }
}

#[test]
fn private_addresses_are_known_in_each_spelling() {
    let private_exceptions = sites(&["10.9.0.0/16", "wiki.internal", "http://localhost:3000"]);
    assert_urls(
        &guard(Policy { block_private: true, private_exceptions, ..Policy::default() }),
        "sites.block_private",
        "http://10.0.0.1 http://172.16.0.1 http://192.168.1.1 http://169.254.1.1 http://127.1
         http://0x7f000001 http://2130706433 http://0.0.0.0 http://100.64.0.1 http://100.127.0.1
         http://[::1] http://[::] http://[fd00::1] http://[fe80::1] http://[::ffff:10.0.0.1]
         http://[64:ff9b::10.0.0.1] http://LOCALHOST. http://a.localhost http://router
         http://printer.local http://db.internal ws://10.0.0.1 view-source:http://10.0.0.1
         https://localhost:3000 http://localhost:3001",
        "https://example.com http://192.0.2.1 http://172.32.0.1 http://100.128.0.1 http://192.64.0.1
         http://100.63.0.1 http://[2001:db8::1] http://[64:ff9b::192.0.2.1] http://local.example.com
         http://10.9.1.1 http://wiki.internal http://localhost:3000",
    );
}

#[test]
fn a_clients_proxy_is_a_destination_too() {
    let guard = guard(Policy { block_private: true, ..Policy::default() });
    let rule =
        |list| rule_for(&guard, "Target.createBrowserContext", json!({ "proxyServer": list }));
    for list in ["10.0.0.1:80", "socks5://10.0.0.1/", "http=a.test:80; https=a.test, [::1]:80"] {
        assert_eq!(rule(list), Some("sites.block_private"), "{list}");
    }
    assert_eq!([rule(""), rule("http://a.test:80,direct://")], [None, None]);
}

#[test]
fn a_request_that_is_not_watched_is_refused_under_each_list() {
    let load = |policy| {
        rule_for(&guard(policy), "Network.loadNetworkResource", json!({ "url": "http://a.test" }))
    };
    assert_eq!(load(Policy::default()), None);
    for policy in [
        Policy { allow: Some(sites(&["a.test"])), ..Policy::default() },
        Policy { deny: sites(&["b.test"]), ..Policy::default() },
        Policy { block_private: true, ..Policy::default() },
    ] {
        assert_eq!(load(policy), Some("sites"));
    }
}

#[test]
fn an_allowlist_vouches_for_no_stranger() {
    let allow =
        sites(&["example.com", "*.example.org", "https://bank.test:8443", "*.amazonaws.com"]);
    assert_urls(
        &guard(Policy { allow: Some(allow), ..Policy::default() }),
        "sites.allow",
        "https://www.example.com https://example.com.evil.test https://notexample.org
         https://example.com@evil.test http://bank.test:8443 https://bank.test
         https://stranger.s3.amazonaws.com",
        "http://example.com:8080 https://EXAMPLE.com. https://example.org https://a.b.example.org
         https://bank.test:8443/x https://status.amazonaws.com about:blank data:,x",
    );
}

#[test]
fn a_denylist_wins_and_covers_all_below() {
    let (allow, deny) = (sites(&["*.example.com"]), sites(&["*.ads.example.com", "192.0.2.1"]));
    assert_urls(
        &guard(Policy { allow: Some(allow), deny, ..Policy::default() }),
        "sites.deny",
        "https://ads.example.com https://x.ads.example.com. http://192.0.2.1 http://[::ffff:c000:201]",
        "https://roads.example.com",
    );
}

#[test]
fn what_is_no_site_is_an_error() {
    for text in "* *.com *.co.uk *.github.io *.10.0.0.1 a.*.com a.com/path me@a.com".split(' ') {
        assert!(SitePattern::try_from(text.to_owned()).is_err(), "{text}");
    }
    assert_eq!(sites(&["https://a.com/", "::1", "[::1]:80", " bücher.test "]).len(), 4);
}

#[test]
fn a_closed_port_is_closed_on_each_host_that_could_be_ours() {
    assert_urls(
        &guard(Policy::default()),
        "closed_port",
        "http://localhost:9222 ws://[::1]:9222 http://192.0.2.1:9222 http://browser.example.com:9222",
        "http://localhost:9221 http://example.com:9222",
    );
}

#[test]
fn only_the_webs_schemes_are_open() {
    assert_urls(
        &guard(Policy::default()),
        "privileged",
        "chrome://settings about:version devtools://x view-source:view-source:http://a.test
         filesystem:file:///temporary/x no-url view-source:",
        "chrome://newtab about:srcdoc blob:http://a.test/1 javascript:1",
    );
}

#[test]
fn files_are_judged_by_their_real_paths() {
    let guard = guard(Policy { file_folders: vec!["/a".into()], ..Policy::default() });
    let closed = "file:///a/state/key file:///links/state/key file:///a/STATE";
    assert_urls(&guard, "closed_folder", closed, "file:///a/statement");
    assert_urls(&guard, "file_url", "file:///ab file:///a/../b file://host/a", "file:///a/b");

    let upload = |path| rule_for(&guard, "DOM.setFileInputFiles", json!({ "files": ["/b", path] }));
    for path in ["/a/state/key", "/a", "/links", "/huge"] {
        assert_eq!(upload(path), Some("closed_folder"), "{path}");
    }
    assert_eq!(upload("/a/notes"), None);
    let download =
        |path| rule_for(&guard, "Page.setDownloadBehavior", json!({ "downloadPath": path }));
    assert_eq!([download("/links/state"), download("/a")], [Some("closed_folder"), None]);
    assert_eq!([download("/keys"), download("/keys/saved")], [Some("closed_folder"), None]);

    let listable = |path| guard::may_be_listed(Path::new(path), Some(Path::new("/home/me")));
    assert_eq!(
        ["/", "/home", "/home/me", "/home/me/site"].map(listable),
        [false, false, false, true]
    );
    assert!(!guard::may_be_listed(Path::new("/"), None));
}

#[test]
fn methods_are_judged_by_the_table_and_the_persons_list() {
    let denied_methods = vec!["Page.printToPDF".into(), "DOM.*".into()];
    let guard = guard(Policy { denied_methods, ..Policy::default() });
    let own_world = format!("{}1", guard::WORLD_PREFIX);
    for (method, params, rule) in [
        ("Page.printToPDF", json!({}), Some("denied_methods")),
        ("DOM.getDocument", json!({}), Some("denied_methods")),
        ("DOMSnapshot.enable", json!({}), None),
        ("Tethering.bind", json!({}), Some("raw_channel")),
        ("Extensions.uninstall", json!({}), Some("privileged")),
        ("PWA.install", json!({}), Some("privileged")),
        ("Cast.startTabMirroring", json!({}), Some("privileged")),
        ("Extensions.getExtensions", json!({}), None),
        ("Browser.crash", json!({}), Some("shared_browser")),
        ("Target.createTarget", json!({ "url": "" }), None),
        ("Target.createTarget", json!({ "url": "chrome://gpu" }), Some("privileged")),
        ("HeapProfiler.getObjectByHeapObjectId", json!({}), Some("own_world")),
        ("Network.loadNetworkResource", json!({ "url": "file:///b" }), Some("file_url")),
        ("Runtime.addBinding", json!({ "executionContextName": own_world }), Some("own_world")),
        ("Page.createIsolatedWorld", json!({ "worldName": "utility" }), None),
        ("Runtime.evaluate", json!({ "expression": "document.cookie" }), None),
    ] {
        assert_eq!(rule_for(&guard, method, params), rule, "{method}");
    }
}

#[test]
fn restricted_names_are_found_in_each_script() {
    let guard = guard(Policy { restrict_evaluate: true, ..Policy::default() });
    for (method, params, is_refused) in [
        ("Runtime.evaluate", json!({ "expression": "document['cookie']" }), true),
        ("Runtime.callFunctionOn", json!({ "arguments": [{ "value": "fetch(1)" }] }), true),
        ("Page.navigate", json!({ "url": "javascript:localStorage.a" }), true),
        ("Page.setDocumentContent", json!({ "html": "<script>new WebSocket()" }), true),
        ("Runtime.evaluate", json!({ "expression": "prefetch(1)" }), false),
        ("Page.navigate", json!({ "url": "https://a.test/localStorage" }), false),
        ("Input.insertText", json!({ "text": "document.cookie" }), false),
    ] {
        assert_eq!(rule_for(&guard, method, params.clone()).is_some(), is_refused, "{params}");
    }
}

#[test]
fn privileged_targets_take_only_what_clients_send_to_all() {
    for url in ["chrome://settings/", "devtools://devtools/", "chrome-extension://a/"] {
        assert!(guard::is_privileged(url), "{url}");
    }
    for url in ["chrome://newtab/", "chrome://new-tab-page/", "https://a.test/", ""] {
        assert!(!guard::is_privileged(url), "{url}");
    }
    let script = "Page.addScriptToEvaluateOnNewDocument";
    for (method, params, expected) in [
        ("Runtime.enable", json!({}), true),
        ("Target.setAutoAttach", json!({}), true),
        ("Page.navigate", json!({ "url": "https://a.test" }), true),
        (script, json!({ "source": "1" }), true),
        (script, json!({ "runImmediately": true, "source": "1" }), false),
        ("Page.navigate", json!({ "url": "javascript:1" }), false),
        ("Debugger.enable", json!({}), false),
        ("Runtime.evaluate", json!({}), false),
        ("Input.dispatchMouseEvent", json!({}), false),
    ] {
        assert_eq!(guard::is_setup_command(&command(method, params)), expected, "{method}");
    }
}

#[test]
fn a_guessable_context_is_found_under_each_name() {
    let named = |method, key: &str| {
        let param = match lookup(method).handling {
            Handling::EnterWorld(param) => param,
            _ => return None,
        };
        guard::context_named_by(&command(method, json!({ key: 7 })), param)
    };
    assert_eq!(named("Runtime.evaluate", "contextId"), Some(7));
    assert_eq!(named("Runtime.runScript", "executionContextId"), Some(7));
    assert_eq!(named("DOM.resolveNode", "executionContextId"), Some(7));
    assert_eq!(named("Page.enable", "executionContextId"), None);
}

#[test]
fn credentials_are_hidden_and_nothing_else() {
    let hide = |method, params: Value| {
        let hidden = guard::without_credentials(&params.to_string(), lookup(method).credentials)
            .expect("JSON");
        hidden.map(|text| serde_json::from_str::<Value>(&text).expect("JSON"))
    };
    let frame = |secret| {
        json!({
            "headers": { "Set-Cookie": secret, "Accept": "a" }, "headersText": secret,
            "list": [{ "name": "Authorization", "value": secret }, { "name": "a", "value": "b" }],
            "cookie": { "name": "id", "domain": "a.test", "value": secret },
        })
    };
    assert_eq!(hide("Network.responseReceived", frame("s")), Some(frame("[hidden]")));
    let cookies = |value| json!([{ "name": "id", "domain": "a.test", "value": value }, {}]);
    assert_eq!(hide("Storage.getCookies", cookies("s")), Some(cookies("[hidden]")));
    assert_eq!(hide("Network.getResponseBody", frame("s")), None);
    assert_eq!(hide("Runtime.evaluate", frame("s")), None);
    assert_eq!(hide("Network.dataReceived", json!({ "a": 1 })), None);
}

proptest! {
    #![proptest_config(common::seeded())]

    #[test]
    fn an_address_is_judged_alike_in_each_spelling(bits: u32) {
        let guard = guard(Policy { block_private: true, ..Policy::default() });
        let address = Ipv4Addr::from_bits(bits);
        let mapped: Ipv6Addr = address.to_ipv6_mapped();
        let plain = rule_for_url(&guard, &format!("http://{address}"));
        for host in [format!("{bits}"), format!("{bits:#x}"), format!("[{mapped}]")] {
            prop_assert_eq!(rule_for_url(&guard, &format!("http://{host}")), plain);
        }
    }
}

#[test]
fn an_agent_s_sites_narrow_the_person_s_and_never_widen_them() {
    let (allow, agent_sites) = (Some(sites(&["*.a.com"])), Some(sites(&["b.a.com", "c.org"])));
    let guard = guard(Policy { allow, agent_sites, ..Policy::default() });
    assert_urls(&guard, "agent.sites", "https://a.com wss://d.a.com", "https://b.a.com");
    assert_urls(&guard, "sites.allow", "https://c.org", "wss://b.a.com");
}

#[test]
fn the_refusal_of_a_private_address_says_what_a_local_browser_would_do() {
    let detail = |local_browser| {
        let guard = guard(Policy { block_private: true, local_browser, ..Policy::default() });
        guard.check_url("http://10.0.0.1/", &Disk).expect_err("it is private").detail
    };
    assert!(detail(guard::LocalBrowser::ReachesPrivate).contains("Add ?local"));
    assert!(detail(guard::LocalBrowser::BlocksPrivate).contains("for ?local too"));
    assert!(!detail(guard::LocalBrowser::InUse).contains("?local"));
}
