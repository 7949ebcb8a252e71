//! Frames that a real Chromium sent, as `record.js` keeps them.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::*;

const SHORT_VALUES: &str = "short values";

fn secrets() -> Value {
    serde_json::from_str(include_str!("secrets.json")).unwrap()
}

/// Returns each frame's surface, method and text.
fn recorded() -> impl Iterator<Item = (String, String, String)> {
    include_str!("chromium.jsonl").lines().map(|line| serde_json::from_str(line).unwrap())
}

#[test]
fn every_recorded_leak_is_masked() {
    let secrets = secrets();
    let fields =
        [("password", Field::Password), ("long", Field::Password), ("card", Field::Number)];
    let scrubber = Scrubber::new(&fields.map(|(name, field)| {
        rule(name, field, secrets[name].as_str().unwrap(), MatchScope::Released)
    }));
    let signs: Vec<String> = secrets["signs"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it.as_str().unwrap().to_lowercase())
        .collect();
    let shows_sign = |frame: &str| {
        let visible = visible(frame);
        signs.iter().any(|sign| visible.contains(sign))
    };
    for (surface, method, frame) in recorded().filter(|it| it.0 != SHORT_VALUES) {
        let scrubbed = scrub_frame(&scrubber, &method, &frame);
        assert!(shows_sign(&frame), "{surface}: {frame}");
        assert!(
            !shows_sign(&scrubbed) && visible(&scrubbed).contains("{{vault:"),
            "{surface}: {scrubbed}"
        );
        assert_eq!(scrub_frame(&scrubber, &method, &scrubbed), scrubbed, "{surface}");
        let [before, after] =
            [&frame, &scrubbed].map(|it| serde_json::from_str::<Value>(it).unwrap());
        assert!(same_shape(&before, &after), "{surface}: {scrubbed}");
        assert_eq!(decodable(&before), decodable(&after), "{surface}: {scrubbed}");
    }
}

#[test]
fn short_values_are_masked_in_fields_and_nowhere_else() {
    let scrubber = Scrubber::new(&[
        rule("site", Field::Password, "password", in_this_tab()),
        rule("visa", Field::Cvc, "123", in_this_tab()),
    ]);
    let scrubbed: Vec<_> = recorded()
        .filter(|it| it.0 == SHORT_VALUES)
        .map(|(_, method, frame)| (scrub_frame(&scrubber, &method, &frame), method))
        .collect();
    let has = |method: &str, text: &str| {
        let text = text.replace("PW", MASK).replace("CVC#", "{{vault:visa.cvc}}");
        let found = scrubbed.iter().any(|it| it.1 == method && it.0.contains(&text));
        assert!(found, "no {text} in {method}");
    };
    has("Runtime.callFunctionOn", r#""result","PW""#);
    has("Runtime.callFunctionOn", r#""text","CVC#""#);
    has("Runtime.callFunctionOn", r#"type=\"password\" name=\"password\" id=\"password\""#);
    has("Runtime.callFunctionOn", "Only 123 left, at $123.00");
    has("DOM.getDocument", r#""type","password","name","password","id","password""#);
    has("DOM.getDocument", r#""maxlength","123""#);
    has("DOM.getDocument", r#""nodeValue":"PW""#);
    has("DOM.getDocument", r#""nodeValue":"CVC#""#);
    has("Accessibility.getFullAXTree", r#""value":"CVC#""#);
    has("Network.requestWillBeSent", "password=PW&text=&cvc=CVC#");

    // A snapshot has one entry for the field's value and for `type="password"`.
    let (snapshot, _) = scrubbed.iter().find(|it| it.1 == "DOMSnapshot.captureSnapshot").unwrap();
    let result = &serde_json::from_str::<Value>(snapshot).unwrap()["result"];
    let strings = |numbers: &Value| -> Vec<&str> {
        let numbers = numbers.as_array().unwrap().iter().filter_map(Value::as_u64);
        numbers.map(|number| result["strings"][number as usize].as_str().unwrap()).collect()
    };
    let nodes = &result["documents"][0]["nodes"];
    assert_eq!(strings(&nodes["inputValue"]["value"]), [MASK, "{{vault:visa.cvc}}"]);
    let attributes: Vec<_> = nodes["attributes"].as_array().unwrap().iter().map(strings).collect();
    assert!(attributes.iter().any(|it| it.starts_with(&["type", "password"])), "{attributes:?}");
}

/// Returns a frame and all that decodes in it as base64, in lower case, with no NUL or soft break.
fn visible(frame: &str) -> String {
    let mut visible = frame.replace(r"=\r\n", "");
    for run in frame.split(|c: char| !c.is_ascii_alphanumeric() && c != '+' && c != '/') {
        for shifted in (0..4).filter_map(|skip| run.get(skip..)) {
            let quads = format!("{shifted}AAA");
            let decoded = STANDARD.decode(&quads[..quads.len() / 4 * 4]).unwrap();
            visible += &String::from_utf8_lossy(&decoded);
        }
    }
    visible.replace('\0', "").to_lowercase()
}

/// Counts the bodies in a value that are strict base64.
fn decodable(value: &Value) -> usize {
    match value {
        Value::Array(items) => items.iter().map(decodable).sum(),
        Value::Object(members) => {
            let bodies = ["body", "bytes", "content", "payloadData"].map(|key| value[key].as_str());
            let own = bodies.iter().flatten().filter(|body| STANDARD.decode(body).is_ok()).count();
            own + members.values().map(decodable).sum::<usize>()
        }
        _ => 0,
    }
}
