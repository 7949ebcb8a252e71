use std::collections::BTreeMap;

use fillgate_rules::Code;
use fillgate_rules::cdp::Command;
use fillgate_rules::cdp::methods::{
    AfterFill, Check, Credentials, Danger, Handling, MethodPolicy, Output, PausedAnswer, lookup,
};
use fillgate_rules::guard::after_fill::{self, Exposure};

/// An end-to-end test fails if the browser has a binary or streamed method that the list lacks.
#[test]
fn each_binary_method_gets_what_the_list_says() {
    let list: BTreeMap<&str, Vec<&str>> =
        serde_json::from_str(include_str!("binary-methods.json")).unwrap();
    for (listed, methods) in list {
        for method in methods {
            let MethodPolicy { after_fill, handling, output, .. } = lookup(method);
            let decided = match (handling, output) {
                _ if after_fill != AfterFill::Allowed => "refused after a fill",
                (_, Output::WithholdAfterFill) => "withheld after a fill",
                (Handling::Capture(_) | Handling::StartScreencast, _)
                | (_, Output::ScreencastFrame) => "masked in the page",
                (Handling::ReadStream, _) | (_, Output::BodyChunk | Output::TraceStream) => {
                    "scrubbed as one stream"
                }
                _ => "scrubbed",
            };
            assert_eq!(decided, listed, "{method}");
        }
    }
}

#[test]
fn a_future_method_gets_what_its_domain_gets() {
    assert_eq!(lookup("Extensions.future").check, Check::Refuse(Danger::Privileged));
    assert_eq!(lookup("Debugger.future").handling, Handling::AwaitTabLock);
    assert_eq!(lookup("Network.future").credentials, Credentials::Possible);
    assert_eq!(lookup("Fetch.futureRequest").handling, Handling::AnswerPaused(PausedAnswer::Other));
    assert_eq!(lookup("Vault.future").handling, Handling::Vault);
    for method in ["Future.method", "Page.future", "Vault", "VaultX.fill", "enable", "", ".", "é.é"]
    {
        assert_eq!(lookup(method), MethodPolicy::default(), "{method}");
    }
}

#[test]
fn what_is_refused_after_a_fill_depends_on_where_the_secret_has_been() {
    let nowhere = Exposure::default();
    let in_request = Exposure { in_browser: true, ..nowhere };
    let other_context = Exposure { on_screen: true, ..in_request };
    let own_context = Exposure { in_context: true, ..other_context };
    for (method, params, expected) in [
        ("HeapProfiler.takeHeapSnapshot", "{}", [false, false, false, true]),
        ("Page.searchInResource", "{}", [false, false, false, true]),
        ("Page.startScreenRecording", "{}", [false, false, true, true]),
        ("Tracing.start", r#"{"streamFormat":"proto"}"#, [false, true, true, true]),
        ("Tracing.start", r#"{"streamCompression":"gzip"}"#, [false, true, true, true]),
        ("Tracing.start", r#"{"streamFormat":"json","streamCompression":"none"}"#, [false; 4]),
        ("Tracing.start", "{}", [false; 4]),
        ("Page.captureScreenshot", "{}", [false; 4]),
    ] {
        let command = Command::parse(&Command::encode(1, method, params, None)).unwrap();
        let refused = [nowhere, in_request, other_context, own_context].map(|exposure| {
            after_fill::check(&command, || exposure).is_err_and(|it| it.code == Code::Unscrubbable)
        });
        assert_eq!(refused, expected, "{method} {params}");
    }
}

#[test]
fn a_search_finds_elements_and_no_text() {
    for (query, expected) in [
        (" //input[@name] ", Some("(//input[@name])['7']")),
        ("./a", Some("(./a)['7']")),
        ("#password", Some("/*7*/#password")),
        ("form INPUT", Some("/*7*/form INPUT")),
        ("hunter2", None),
        ("form hunter2", None),
    ] {
        assert_eq!(after_fill::as_element_search(query, 7).ok().as_deref(), expected, "{query}");
    }
}
