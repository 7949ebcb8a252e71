use base64::prelude::{BASE64_STANDARD, Engine};
use fillgate_rules::cdp::Command;
use fillgate_rules::guard::paused::PausedRequests;
use fillgate_rules::guard::provenance::Authored;
use fillgate_rules::{LoaderId, SessionId};
use serde_json::{Value, json};

const URL: &str = "https://shop.example/in";
const ELSEWHERE: &str = "https://evil.example/in";
const SECRET: &str = "hunter2";
const MASK: &str = "{{vault:shop.password}}";

/// A client that was shown one event, with the secret masked.
struct Client(PausedRequests);

impl Client {
    fn shown(mut params: Value, is_exposed: bool) -> Self {
        params["requestId"] = "r".into();
        let real = json!({ "method": "Fetch.requestPaused", "params": params }).to_string();
        let mut requests = PausedRequests::default();
        requests.note(&SessionId::new("a"), &real, &real.replace(SECRET, MASK), is_exposed);
        Self(requests)
    }

    fn of(request: Value) -> Self {
        Self::shown(json!({ "request": request }), true)
    }

    /// Returns the parameters that the browser gets and the document that they make, or else
    /// `None`.
    fn answer(
        &mut self,
        session: &str,
        method: &str,
        mut params: Value,
    ) -> Option<(Value, Option<Authored>)> {
        params["requestId"] = "r".into();
        let text = Command::encode(1, method, &params.to_string(), None);
        let mut command = Command::parse(&text).expect("a command");
        let authored = self.0.answer(&SessionId::new(session), &mut command).ok()?;
        Some((serde_json::from_str(command.raw_params()).expect("JSON"), authored))
    }

    fn go_on(&mut self, params: Value) -> Option<Value> {
        self.answer("a", "Fetch.continueRequest", params).map(|(params, _)| params)
    }

    fn can_answer(&mut self) -> bool {
        self.go_on(json!({})).expect("no refusal")["requestId"] == "r"
    }
}

#[test]
fn what_comes_back_as_it_was_shown_is_restored() {
    let request = json!({ "url": format!("{URL}?p={SECRET}"), "postData": SECRET, "headers": { "X-Key": SECRET } });
    let header = |name, value| json!({ "name": name, "value": value });
    let sent = Client::of(request.clone()).go_on(json!({
        "url": format!("{URL}?p={MASK}"),
        "postData": BASE64_STANDARD.encode(MASK),
        "headers": [header("x-key", MASK), header("X-Key", MASK), header("X-Echo", MASK)],
    }));
    // The secret goes back only under its own name, and only once.
    let headers = [header("x-key", SECRET), header("X-Key", MASK), header("X-Echo", MASK)];
    assert_eq!(sent, Some(json!({ "requestId": "r", "headers": headers })));

    let changed = json!({ "requestId": "r", "url": URL, "postData": BASE64_STANDARD.encode(format!("{MASK}!")) });
    assert_eq!(Client::of(request).go_on(changed.clone()), Some(changed));
}

#[test]
fn a_response_s_headers_are_restored_too() {
    let headers = |value| json!([{ "name": "Set-Cookie", "value": value }]);
    let event = json!({ "request": { "url": URL }, "responseStatusCode": 200, "responseHeaders": headers(SECRET) });
    let answer = json!({ "responseCode": 200, "responseHeaders": headers(MASK) });
    let sent = Client::shown(event, true).answer("a", "Fetch.continueResponse", answer);
    assert_eq!(sent.unwrap().0["responseHeaders"], headers(SECRET));
}

#[test]
fn a_request_that_may_hold_a_secret_stays_at_its_origin() {
    let blob = json!({ "url": URL, "hasPostData": true, "postDataEntries": [{}] });
    let redirect = json!({ "responseCode": 307, "responseHeaders": [{ "name": "Location", "value": ELSEWHERE }] });
    // The last column says whether a change of URL, and then a redirect, may take it elsewhere.
    for (request, is_exposed, expected) in [
        (json!({ "url": URL, "postData": "plain" }), true, [true, true]),
        (json!({ "url": URL, "postData": SECRET }), true, [false, false]),
        (json!({ "url": URL, "headers": { "X-Key": SECRET } }), true, [false, false]),
        (json!({ "url": URL, "headers": { "Cookie": SECRET } }), true, [false, true]),
        (blob.clone(), true, [false, false]),
        (blob, false, [true, true]),
    ] {
        let client = || Client::shown(json!({ "request": request }), is_exposed);
        let moved = client().go_on(json!({ "url": ELSEWHERE })).is_some();
        let redirected = client().answer("a", "Fetch.fulfillRequest", redirect.clone()).is_some();
        assert_eq!([moved, redirected], expected, "{request}");
    }
}

#[test]
fn a_request_is_answered_once_unless_that_is_refused_or_rejected() {
    let mut client = Client::of(json!({ "url": URL, "postData": SECRET }));
    let guessed = client.answer("b", "Fetch.continueRequest", json!({}));
    assert_eq!(guessed.unwrap().0["requestId"], "unknown");
    assert_eq!(client.go_on(json!({ "url": ELSEWHERE })), None);
    assert!(client.can_answer() && !client.can_answer());
    for (session, reply, is_paused) in [
        ("b", r#"{"id":1,"error":{}}"#, false),
        ("a", r#"{"id":2,"error":{}}"#, false),
        ("a", r#"{"id":1,"error":{}}"#, true),
        ("a", r#"{"id":1,"result":{}}"#, false),
        ("a", r#"{"id":1,"error":{}}"#, false),
    ] {
        client.0.settle(&SessionId::new(session), reply);
        assert_eq!(client.can_answer(), is_paused, "{session} {reply}");
    }
}

#[test]
fn only_a_navigation_that_the_client_answers_for_makes_a_document_of_its_own() {
    for (kind, method, expected) in [
        ("Document", "Fetch.fulfillRequest", Some(Authored::Load(LoaderId::new("load")))),
        ("Document", "Fetch.continueRequest", None),
        ("XHR", "Fetch.fulfillRequest", None),
    ] {
        let event = json!({ "request": { "url": URL }, "resourceType": kind, "networkId": "load", "frameId": "frame" });
        let sent = Client::shown(event, false).answer("a", method, json!({ "responseCode": 200 }));
        assert_eq!(sent.unwrap().1, expected, "{kind} {method}");
    }
}
