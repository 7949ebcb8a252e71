//! The input is a secret, a NUL, and a page's text. The frame stays JSON and loses the secret.

#![no_main]

mod shared;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use fillgate_rules::cdp::methods::lookup;
use fillgate_rules::scrub::Source;
use serde_json::{Value, json};

libfuzzer_sys::fuzz_target!(|input: &str| {
    let Some((secret, text)) = shared::split(input) else { return };
    let scrubber = shared::scrubber(secret);
    let scrub = |frame: &str, method| {
        scrubber.frame(frame.to_owned(), Source { tab: None, policy: lookup(method) })
    };

    // As a frame of its own, the text is either refused or stays as valid as it was.
    if serde_json::from_str::<Value>(text).is_ok() {
        let scrubbed = scrub(text, "DOMSnapshot.captureSnapshot").expect("JSON can be scrubbed");
        serde_json::from_str::<Value>(scrubbed.as_str()).expect("it is still JSON");
    } else {
        _ = scrub(text, "Page.captureScreenshot");
    }

    let page = format!("{text}{secret}{text}");
    let frame = json!({ "id": 1, "result": [page, STANDARD.encode(&page)] }).to_string();
    let scrubbed = scrub(&frame, "A.b").expect("JSON can be scrubbed");
    let reply: Value = serde_json::from_str(scrubbed.as_str()).expect("it is still JSON");
    assert_eq!(reply["id"], 1);
    // These capitals are in no placeholder and no word of markup.
    if secret.len() >= 8 && secret.contains("QZ") && !text.contains(['Q', 'Z']) {
        let [plain, encoded] = [0, 1].map(|at| reply["result"][at].as_str().expect("a string"));
        assert!(!plain.contains(secret));
        if !encoded.contains("{{") {
            let body = STANDARD.decode(encoded).expect("it is still base64");
            assert!(!String::from_utf8_lossy(&body).contains(secret));
        }
    }
});
