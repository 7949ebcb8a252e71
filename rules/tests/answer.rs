use fillgate_rules::cdp::{Command, RawObject};
use fillgate_rules::guard::paused::{Paused, Secrets};
use serde_json::{Value, json};

const ELSEWHERE: &str = "https://evil.example/";
const IN_BODY: Secrets = Secrets { in_body: true, in_header: false };

fn head(status: i32, headers: &[(&str, &str)]) -> Value {
    let headers = headers.iter().map(|(name, value)| json!({ "name": name, "value": value }));
    json!({ "responseCode": status, "responseHeaders": headers.collect::<Value>() })
}

fn paused(secrets: Secrets, served: Option<Value>) -> Paused {
    let served = served.unwrap_or_default();
    let event = json!({
        "request": { "url": "https://shop.example/in?next=1", "method": "POST" },
        "responseStatusCode": served["responseCode"],
        "responseHeaders": served["responseHeaders"],
    });
    Paused::of(&RawObject::parse(&event.to_string()).expect("JSON"), secrets).expect("an event")
}

fn answer(method: &str, params: Value) -> Command {
    let command = json!({ "id": 1, "method": format!("Fetch.{method}"), "params": params });
    Command::parse(&command.to_string()).expect("a command")
}

fn may_fulfil(secrets: Secrets, params: Value) -> bool {
    paused(secrets, None).check(&answer("fulfillRequest", params)).is_ok()
}

#[test]
fn a_secret_follows_a_made_up_redirect_only_within_its_origin() {
    let may_go = |to| may_fulfil(IN_BODY, head(307, &[("location", "/a"), (" LOCATION ", to)]));
    for to in ["/b", "b?next=1", "https://SHOP.example:443/"] {
        assert!(may_go(to), "{to}");
    }
    for to in [ELSEWHERE, "\\\\evil.example", "http://shop.example/", "/go?to=x", "", "http://"] {
        assert!(!may_go(to), "{to}");
    }
}

#[test]
fn each_status_is_judged_by_what_it_keeps() {
    let in_header = Secrets { in_body: false, in_header: true };
    for status in [200, 301, 302, 303, 307, 308] {
        let redirect = || head(status, &[("location", ELSEWHERE)]);
        assert_eq!(may_fulfil(IN_BODY, redirect()), status < 307);
        assert_eq!(may_fulfil(in_header, redirect()), status == 200);
        assert!(may_fulfil(Secrets::default(), redirect()));
    }
}

#[test]
fn headers_that_could_hide_a_location_are_refused() {
    for params in [
        head(307, &[("a", "b\r\nlocation: //evil.example")]),
        json!({ "responseCode": 307, "responsePhrase": "OK\0location: //evil.example" }),
        json!({ "responseCode": 307, "binaryResponseHeaders": "not base64" }),
    ] {
        assert!(!may_fulfil(IN_BODY, params));
    }
}

#[test]
fn the_site_s_own_redirect_may_be_passed_on_but_not_made_stronger() {
    let redirect = |status| head(status, &[("location", ELSEWHERE)]);
    let passes = |served, params| {
        paused(IN_BODY, Some(redirect(served))).check(&answer("continueResponse", params)).is_ok()
    };
    assert!(passes(307, redirect(307)) && passes(307, json!({})));
    assert!(!passes(302, redirect(307)) && !passes(302, json!({ "responseCode": 307 })));
}

#[test]
fn a_response_stays_the_site_s_while_it_is_shown_in_the_same_way() {
    let is_authored = |served: &[_], sent| {
        paused(Secrets::default(), Some(head(200, served)))
            .is_authored_by(&answer("continueResponse", sent))
    };
    let (html, plain) = (("content-type", "text/html"), ("content-type", "text/plain"));
    let no_guess = ("x-content-type-options", "nosniff");
    assert!(!is_authored(&[html, no_guess], head(200, &[("Content-Type", "TEXT/html")])));
    assert!(is_authored(&[plain], head(302, &[html, ("location", "/")])));
    assert!(is_authored(&[plain], head(200, &[plain, html])));
    assert!(is_authored(&[no_guess], head(200, &[])));
}

#[test]
fn a_redirect_that_is_followed_writes_no_document() {
    let is_authored = |served, method, sent| {
        paused(Secrets::default(), served).is_authored_by(&answer(method, sent))
    };
    let redirect = |to| head(302, &[("location", to)]);
    assert!(!is_authored(None, "fulfillRequest", redirect("/")));
    assert!(is_authored(None, "fulfillRequest", redirect("")));
    assert!(!is_authored(
        Some(redirect("/")),
        "continueResponse",
        head(200, &[("content-type", "a/b")])
    ));
    let mut sent = redirect("/");
    assert!(is_authored(Some(head(200, &[])), "fulfillRequest", sent.clone()));
    sent["body"] = "".into();
    assert!(!is_authored(Some(head(200, &[])), "fulfillRequest", sent));
}
