//! Tests of a [`Link`] and its routes, with a fake browser at the other end of the pipe.

use std::sync::Arc;
use std::time::Duration;

use fillgate_rules::cdp::Command;
use fillgate_rules::{SessionId, TabId, TargetId};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use super::cdp::browser::{Close, GetVersion};
use super::routes::{Routes, Waiter};
use super::{CallError, Debugger, Delivery, Link, Recipient, Transport, session_not_found};
use crate::os::unix::Pipe;

struct FakeBrowser {
    link: Arc<Link>,
    commands: BufReader<Pipe>,
    output: Pipe,
}

#[derive(Default)]
struct FakeClient(Mutex<Vec<Value>>);

impl Recipient for FakeClient {
    fn deliver(&self, delivery: Delivery) {
        self.0.lock().push(serde_json::from_str(&delivery.text).unwrap());
    }

    fn root_detached(&self) {
        self.0.lock().push("root detached".into());
    }

    fn too_many_unanswered(&self) {
        self.0.lock().push("too many".into());
    }
}

impl FakeClient {
    fn take(&self) -> Vec<Value> {
        std::mem::take(&mut self.0.lock())
    }
}

impl FakeBrowser {
    async fn start() -> Self {
        let [(writer, commands), (reader, output)] = [(); 2].map(|()| Pipe::pair().unwrap());
        let link = Link::open(Transport::pipe(writer, reader));
        let mut browser = Self { link: link.clone(), commands: BufReader::new(commands), output };
        let (own, ()) = tokio::join!(link.take_own_session(), browser.grant_session("own"));
        own.unwrap();
        browser
    }

    async fn read(&mut self) -> Value {
        let mut bytes = Vec::new();
        self.commands.read_until(0, &mut bytes).await.unwrap();
        serde_json::from_slice(bytes.strip_suffix(&[0]).unwrap()).unwrap()
    }

    async fn write(&mut self, message: Value) {
        self.output.write_all(format!("{message}\0").as_bytes()).await.unwrap();
    }

    /// Sends a message, and waits for a marker event behind it to show that the link has routed it.
    async fn deliver(&mut self, message: Value) {
        let mut events = self.link.listen(self.link.own_session());
        self.write(message).await;
        self.write(json!({ "method": "Test.marker", "sessionId": "own" })).await;
        events.recv().await.unwrap();
    }

    async fn grant_session(&mut self, id: &str) {
        let command = self.read().await;
        self.write(json!({ "id": command["id"], "result": { "sessionId": id } })).await;
    }

    async fn connect(&mut self, root: &str) -> Arc<FakeClient> {
        let (link, client) = (self.link.clone(), Arc::new(FakeClient::default()));
        let (session, ()) = tokio::join!(link.attach_to_browser(), self.grant_session(root));
        link.set_owner(&session.unwrap(), client.clone());
        client
    }

    async fn attach(&mut self, parent: &str, session: &str, target: Value) {
        let params = json!({ "sessionId": session, "targetInfo": target });
        self.deliver(
            json!({ "method": "Target.attachedToTarget", "params": params, "sessionId": parent }),
        )
        .await;
    }

    async fn detach(&mut self, session: &str) {
        let params = json!({ "sessionId": session });
        self.deliver(json!({ "method": "Target.detachedFromTarget", "params": params })).await;
    }

    /// Forwards a client's command with the id 7, and returns the id that the browser sees.
    async fn forward(&mut self, session: &str, method: &str, params: Value) -> Value {
        assert!(self.link.forward(&SessionId::new(session), &command(method, params)));
        let sent = self.read().await;
        assert_eq!((&sent["method"], &sent["sessionId"]), (&json!(method), &json!(session)));
        sent["id"].clone()
    }
}

fn command(method: &str, params: Value) -> Command {
    Command::parse(&Command::encode(7, method, &params.to_string(), None)).unwrap()
}

fn page(id: &str) -> Value {
    json!({ "targetId": id, "type": "page", "browserContextId": "context" })
}

#[tokio::test]
async fn each_reply_goes_to_the_client_that_asked_under_its_own_id() {
    let mut browser = FakeBrowser::start().await;
    let (ann, bob) = (browser.connect("ann").await, browser.connect("bob").await);
    let of_ann = browser.forward("ann", "Browser.getVersion", json!({})).await;
    let of_bob = browser.forward("bob", "Browser.getVersion", json!({})).await;
    browser.deliver(json!({ "id": of_bob, "result": "for bob", "sessionId": "bob" })).await;
    // Chrome leaves the session out of some errors, and a second reply has nobody to go to.
    browser.deliver(json!({ "id": of_ann, "error": "for ann" })).await;
    browser.deliver(json!({ "id": of_ann, "result": "again", "sessionId": "ann" })).await;
    assert_eq!(ann.take(), [json!({ "id": 7, "error": "for ann" })]);
    assert_eq!(bob.take(), [json!({ "id": 7, "result": "for bob" })]);
}

#[tokio::test]
async fn a_session_and_its_events_belong_to_the_client_that_attached_it() {
    let mut browser = FakeBrowser::start().await;
    let (ann, bob) = (browser.connect("ann").await, browser.connect("bob").await);
    browser.attach("ann", "page", page("tab")).await;
    let id = browser.forward("bob", "Target.attachToBrowserTarget", json!({})).await;
    browser
        .deliver(json!({ "id": id, "result": { "sessionId": "second" }, "sessionId": "bob" }))
        .await;
    let sessions = ["page", "second", "own"];
    let owned_by =
        |client: &FakeClient| sessions.map(|id| browser.link.session(id, client).is_some());
    assert_eq!((owned_by(&ann), owned_by(&bob)), ([true, false, false], [false, true, false]));

    drop((ann.take(), bob.take()));
    let event = |session| json!({ "method": "Page.loadEventFired", "sessionId": session });
    for session in ["page", "ann", "unknown"] {
        browser.deliver(event(session)).await;
    }
    assert_eq!(ann.take(), [event("page"), json!({ "method": "Page.loadEventFired" })]);
    assert!(bob.take().is_empty());
}

#[tokio::test]
async fn a_frame_or_a_worker_is_traced_to_its_tab() {
    let mut browser = FakeBrowser::start().await;
    let ann = browser.connect("ann").await;
    browser.link.note_tab(&TargetId::new("T5"), &TabId::new("noted"));
    for (parent, session, target, expected) in [
        ("ann", "1", page("T1"), Some("T1")),
        ("1", "2", json!({ "targetId": "T2", "type": "iframe" }), Some("T1")),
        (
            "ann",
            "3",
            json!({ "targetId": "T3", "type": "iframe", "parentFrameId": "T2" }),
            Some("T1"),
        ),
        ("ann", "4", json!({ "targetId": "T4", "type": "service_worker" }), None),
        (
            "ann",
            "5",
            json!({ "targetId": "T5", "type": "iframe", "parentFrameId": "F" }),
            Some("noted"),
        ),
    ] {
        browser.attach(parent, session, target).await;
        let info = browser.link.session(session, &*ann).unwrap();
        assert_eq!(info.tab, expected.map(TabId::new), "{session}");
    }
}

#[tokio::test]
async fn a_session_that_ends_takes_those_below_it_and_fails_what_they_wait_for() {
    let mut browser = FakeBrowser::start().await;
    let ann = browser.connect("ann").await;
    browser.attach("ann", "page", page("tab")).await;
    browser.attach("page", "frame", json!({ "targetId": "inner", "type": "iframe" })).await;
    let frame = SessionId::new("frame");
    let late = browser.forward("frame", "Runtime.evaluate", json!({})).await;
    let own_call = browser.link.call_untimed(&frame, GetVersion {});
    ann.take();

    browser.detach("page").await;
    browser.deliver(json!({ "id": late, "result": {}, "sessionId": "frame" })).await;
    assert_eq!(ann.take(), [serde_json::from_str::<Value>(&session_not_found(7)).unwrap()]);
    assert!(matches!(own_call.await, Err(CallError::Closed)));
    assert!(!browser.link.forward(&frame, &command("Runtime.evaluate", json!({}))));
    assert!(!browser.link.knows(&TabId::new("tab")));

    browser.detach("ann").await;
    assert_eq!(ann.take(), ["root detached"]);
}

#[tokio::test]
async fn the_link_remembers_what_a_client_has_turned_on() {
    let mut browser = FakeBrowser::start().await;
    let (ann, tab) = (browser.connect("ann").await, TabId::new("tab"));
    browser.attach("ann", "page", page("tab")).await;
    ann.take();
    // The last column has the log entries that arrive, the debugger's state and Fetch's patterns.
    for (session, method, params, expected) in [
        ("page", "Debugger.setSkipAllPauses", json!({ "skip": true }), (0, "off", 0)),
        ("page", "Debugger.enable", json!({}), (0, "on", 0)),
        ("page", "Debugger.setSkipAllPauses", json!({ "skip": true }), (0, "on", 0)),
        ("page", "Debugger.setBreakpointsActive", json!({ "active": false }), (0, "muted", 0)),
        ("page", "Debugger.enable", json!({}), (0, "muted", 0)),
        ("page", "Debugger.disable", json!({}), (0, "off", 0)),
        ("page", "Log.enable", json!({}), (1, "off", 0)),
        ("page", "Fetch.enable", json!({}), (1, "off", 0)),
        ("page", "Log.disable", json!({}), (0, "off", 0)),
        ("ann", "Fetch.enable", json!({}), (0, "off", 1)),
        ("ann", "Fetch.enable", json!({ "patterns": [{ "urlPattern": "a" }] }), (0, "off", 2)),
        ("ann", "Fetch.disable", json!({}), (0, "off", 0)),
    ] {
        browser.forward(session, method, params).await;
        browser.link.log_error_in(&tab, "a refusal");
        let debugger = match browser.link.debuggers_in(&tab, |_| true)[..] {
            [] => "off",
            [(_, Debugger::MUTED)] => "muted",
            _ => "on",
        };
        let patterns = browser.link.clients_browser_patterns().len();
        assert_eq!((ann.take().len(), debugger, patterns), expected, "{session} {method}");
    }
}

#[tokio::test]
async fn a_call_gives_its_result_or_says_why_not() {
    let mut browser = FakeBrowser::start().await;
    let link = browser.link.clone();
    for (member, value, expected) in [
        ("result", json!({ "product": "Chrome" }), "Ok(\"Chrome\")"),
        ("result", json!({}), "Err(Malformed)"),
        ("error", json!({ "message": "it quotes an argument" }), "Err(Refused)"),
    ] {
        let call = link.call_untimed(link.own_session(), GetVersion {});
        let id = browser.read().await["id"].clone();
        browser.write(json!({ "id": id, member: value })).await;
        assert_eq!(format!("{:?}", call.await.map(|version| version.product)), expected);
    }
}

#[tokio::test]
async fn a_call_that_times_out_leaves_the_link_in_order() {
    let mut browser = FakeBrowser::start().await;
    let (link, ann) = (browser.link.clone(), browser.connect("ann").await);
    let limit = Duration::from_millis(1);
    let answer = link.call_within(limit, &SessionId::new("ann"), GetVersion {}).await;
    assert!(matches!(answer, Err(CallError::Timeout)));
    let late = browser.read().await["id"].clone();
    let next = browser.forward("ann", "Browser.getVersion", json!({})).await;
    browser.deliver(json!({ "id": late, "result": "late", "sessionId": "ann" })).await;
    browser.deliver(json!({ "id": next, "result": "next", "sessionId": "ann" })).await;
    assert_eq!(ann.take(), [json!({ "id": 7, "result": "next" })]);
}

#[tokio::test]
async fn the_pipe_s_end_closes_the_link_and_fails_each_call() {
    let FakeBrowser { link, output, commands: _open } = FakeBrowser::start().await;
    let waiting = link.call_untimed(link.own_session(), Close {});
    drop(output);
    link.closed().await;
    assert!(matches!(waiting.await, Err(CallError::Closed)));
    assert!(matches!(link.call_browser(Close {}).await, Err(CallError::Closed)));
}

#[test]
fn a_full_link_drops_the_client_with_the_most_unanswered() {
    let mut routes = Routes::default();
    let clients = [("ann", 2), ("bob", 3), ("cat", 1)].map(|(name, unanswered)| {
        let (session, client) = (SessionId::new(name), Arc::new(FakeClient::default()));
        routes.register(&session, None, &Default::default());
        routes.sessions.get_mut(&session).unwrap().owner = Some(client.clone());
        assert!((0..unanswered).all(|_| routes.expect(Some(&session), Waiter::Nobody).is_ok()));
        client
    });
    routes.drop_largest_backlog();
    assert_eq!(clients.map(|client| client.take().len()), [0, 1, 0]);
    assert_eq!(routes.unanswered(), 3);
}
