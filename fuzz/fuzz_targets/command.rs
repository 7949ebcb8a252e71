//! A command that is accepted means the same once it is written out again for the browser.

#![no_main]

use fillgate_rules::cdp::Command;
use serde_json::Value;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(command) = Command::parse(text) else { return };
    let Command { id, method, session, .. } = &command;
    let forwarded = Command::encode(*id, method, command.raw_params(), session.as_deref());
    assert!(Command::parse(&forwarded).is_ok_and(|again| again == command));

    // serde_json must agree, on the input that it can parse.
    let Ok(value) = serde_json::from_str::<Value>(text) else { return };
    assert_eq!(value["id"].as_f64(), Some(f64::from(*id)));
    assert_eq!(value["method"], *method);
    for (key, member) in value["params"].as_object().into_iter().flatten() {
        assert_eq!(command.params().text(key).as_deref(), member.as_str());
    }
});
