//! Text that only looks like a secret stays as it is.

use fillgate_rules::TabId;
use fillgate_rules::scrub::Unscrubbable;

use crate::encoders::{base64, unbase64};
use crate::*;

const CVC_MASK: &str = "{{vault:visa.cvc}}";

fn cvc(scope: MatchScope) -> Scrubber {
    Scrubber::new(&[rule("visa", Field::Cvc, "123", scope)])
}

#[test]
fn a_short_value_is_masked_where_it_is_a_whole_value() {
    for template in [
        "@",
        "cvc=@",
        "a=1&cvc=@&b=2",
        "next=%2Fpay%3Fcvc%3D@%26b%3D2",
        r#"{"cvc":"@"}"#,
        r#"<input name="cvc" value="@">"#,
        "<td>@</td>",
        "- textbox \"CVC\" [ref=e4]: \"@\"\n- button",
        "  fill(\"@\")",
        r#"{"cvc" : "@"}"#,
        "{ cvc: \x1b[32m'@'\x1b[39m }",
        "name=\"cvc\"\r\n\r\n@\r\n--boundary",
    ] {
        let (before, after) = (template.replace('@', "123"), template.replace('@', CVC_MASK));
        assert_eq!(read_back(&cvc(in_this_tab()), &before), after);
        assert_eq!(
            unbase64(read_back(&cvc(in_this_tab()), &base64(before))),
            after.as_bytes(),
            "{template}"
        );
    }
    assert_eq!(
        read_back(&cvc(in_this_tab()), r#"{"cvc":123}"#),
        format!(r#"{{"cvc":"{CVC_MASK}"}}"#)
    );
    let object = |cvc: Value| json!({ "type": "object", "value": { "cvc": cvc, "shipping": 123 } });
    let by_value = |cvc| format!(r#"{{"id":1,"result":{{"result":{}}}}}"#, object(cvc));
    assert_eq!(
        scrub_frame(&cvc(in_this_tab()), "Runtime.evaluate", &by_value(json!(123))),
        by_value(json!(CVC_MASK))
    );
}

#[test]
fn a_short_value_leaves_prices_refs_and_sizes() {
    for text in [
        "$123",
        "123.00",
        "1.123",
        "91234",
        "Only 123 left",
        "- button \"Pay\" [ref=e123]",
        "/orders/123/items",
        r#"<img width="123" id="123">"#,
        r#"{"total":123,"list":[123,123]}"#,
        "{\n  \"total\": 123\n}",
        "getByText(\"123\")",
        "rgb(123, 123, 123)",
        "a-123-b",
    ] {
        assert_eq!(read_back(&cvc(in_this_tab()), text), text);
    }
}

#[test]
fn a_short_value_leaves_the_protocol() {
    let result = json!({
        "nodeId": 123, "requestId": "123", "childIds": ["122", "123"], "scriptId": "123", "x": 123,
        "headers": { "Content-Length": "123" }, "attributes": ["maxlength", "123", "id", "123"],
        "result": { "type": "number", "value": 123 },
    });
    assert_eq!(scrub_result(&cvc(in_this_tab()), &result), result);
}

#[test]
fn a_short_value_is_masked_only_in_its_tabs() {
    let elsewhere =
        cvc(MatchScope::WholeValue { tabs: vec![TabId::new("tab-2")], sites: Vec::new() });
    assert_eq!(read_back(&elsewhere, "123"), "123");
    assert!(elsewhere.finds("123", Some(&TabId::new("tab-2"))) && !elsewhere.finds("123", None));
    let everywhere = cvc(MatchScope::WholeValue { tabs: Vec::new(), sites: Vec::new() });
    assert_eq!(everywhere.text("cvc=123".into()).as_str(), format!("cvc={CVC_MASK}"));
}

#[test]
fn a_password_of_password_leaves_markup() {
    let scrubber = password("password", in_this_tab());
    for template in [
        r#"<input type="password" name="password" value="@">"#,
        "user=octo&password=@",
        r#"{"password":"@"}"#,
        "- textbox \"password\": @",
        "Forgot your password?",
        "input[type=password]",
    ] {
        assert_eq!(
            read_back(&scrubber, &template.replace('@', "password")),
            template.replace('@', MASK)
        );
    }
    let node = |value| json!({ "attributes": ["type", "password", "value", value] });
    assert_eq!(scrub_result(&scrubber, &node("password")), node(MASK));
    assert_eq!(read_back(&scrubber, MASK), MASK);
}

#[test]
fn a_password_that_is_a_word_of_the_protocol_leaves_keys_and_enums() {
    for word in ["result", "string", "value", "id", "type"] {
        let result = |value| json!({ "result": { "type": "string", "value": value } });
        assert_eq!(scrub_result(&password(word, in_this_tab()), &result(word)), result(MASK));
    }
}

#[test]
fn an_object_as_playwright_returns_it_keeps_its_keys() {
    let result = |it| json!({ "type": "object", "value": ["o", "result", it, "role", "result"] });
    assert_eq!(scrub_result(&password("result", in_this_tab()), &result("result")), result(MASK));
}

#[test]
fn basic_credentials_with_a_short_password_are_masked() {
    let header = |it| format!("Basic {}", base64(format!("octo:{it}")));
    assert_eq!(read_back(&password("1234", in_this_tab()), &header("1234")), header(MASK));
}

#[test]
fn picture_bytes_stay() {
    let picture =
        base64([b"\x89PNG\r\n\x1a\n", &b"tEXt a=123&b \"123\" >123<".repeat(40)[..]].concat());
    let result = json!({ "body": picture, "url": format!("data:image/png;base64,{picture}") });
    assert_eq!(scrub_result(&cvc(in_this_tab()), &result), result);
}

#[test]
fn the_error_of_a_screenshot_is_scrubbed() {
    let error = |it| json!({ "id": 1, "error": { "code": -1, "data": it } }).to_string();
    let scrubber = password(PASSWORD, MatchScope::Stored);
    assert_eq!(scrub_frame(&scrubber, "Page.captureScreenshot", &error(PASSWORD)), error(MASK));
}

#[test]
fn words_of_a_passphrase_stay_in_prose() {
    let scrubber = password("children-password-mountain-9", MatchScope::Released);
    let result = json!({ "children": [], "type": "password", "text": "The mountain-bike for children-only races" });
    assert_eq!(scrub_result(&scrubber, &result), result);
    assert_eq!(read_back(&scrubber, "mountain"), "mountain");
}

#[test]
fn a_host_or_a_name_that_is_in_a_password_stays() {
    for (secret, texts) in [
        ("StackOverflow99!", ["https://stackoverflow.com/", "stackoverflow.com"]),
        ("GitHub.com-9x7Q!", ["https://github.com/login", "github.com"]),
        ("JohnSmith1985!", ["/users/johnsmith", "johnsmith"]),
        (
            "Blue Elephant Shipping Container",
            ["Free shipping costs nothing", "an elephant shipped"],
        ),
    ] {
        let scrubber = password(secret, MatchScope::Released);
        for text in texts {
            assert_eq!(read_back(&scrubber, text), text);
        }
        for spelled in [secret.to_lowercase(), secret[..10].to_uppercase(), secret[..10].into()] {
            assert_eq!(read_back(&scrubber, &spelled), MASK);
        }
    }
}

#[test]
fn a_password_that_begins_like_an_escape_leaves_the_sign_before_it() {
    let secret = "38jGk8Dyk!a5984l6";
    let scrubber = password(secret, MatchScope::Released);
    for template in ["password=@&user=octo", "100%@"] {
        let scrubbed = read_back(&scrubber, &template.replace('@', secret));
        assert_eq!(scrubbed, template.replace('@', MASK));
    }
}

#[test]
fn a_short_password_is_masked_without_the_space_at_its_end() {
    for (secret, scope) in [("+a=s+1S ", MatchScope::Released), ("admin ", in_this_tab())] {
        assert_eq!(read_back(&password(secret, scope), secret.trim()), MASK);
    }
}

#[test]
fn lone_surrogates_and_odd_numbers_pass_beside_a_secret() {
    let frame = |it| format!(r#"{{"id":1e2, "result":{{"a":"\ud83d {it}","n":1.10}}}}"#);
    assert_eq!(
        scrub_frame(&password("Kq2xWm9Tz", MatchScope::Stored), "A.b", &frame("Kq2xWm9Tz")),
        frame(MASK)
    );
}

#[test]
fn a_broken_frame_with_a_secret_is_refused() {
    let scrubber = password("Kq2xWm9Tz", MatchScope::Stored);
    let too_deep = format!("{}\"Kq2xWm9Tz\"{}", "[".repeat(10_001), "]".repeat(10_001));
    for frame in [r#"{"a":"Kq2xWm9Tz"#, "Kq2xWm9Tz", r#"}"Kq2xWm9Tz""#, &too_deep] {
        let outcome = scrubber.frame(frame.to_owned(), Source { tab: None, policy: lookup("A.b") });
        assert_eq!(outcome.err(), Some(Unscrubbable));
    }
}

#[test]
fn the_end_of_a_text_is_not_taken_for_spaces_or_zeros() {
    for secret in ["a          b", "一", "一一一一"] {
        let scrubber = password(secret, MatchScope::Released);
        for len in 0..70 {
            assert!(!scrubber.text("a".repeat(len)).changed());
        }
    }
}

#[test]
fn debug_shows_no_secret() {
    let scrubber = password("Kq2xWm9Tz", MatchScope::Stored);
    let mut stream = Stream::new(None);
    stream.push(&scrubber, b"Kq2xWm9Tz");
    assert_eq!(format!("{scrubber:?} {stream:?}"), "Scrubber(1 secrets) Stream(..)");
}
