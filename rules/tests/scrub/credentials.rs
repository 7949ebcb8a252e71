//! Credentials that no vault knows.

use crate::encoders::{base64, json, unbase64};
use crate::*;

fn redact(text: &str) -> String {
    Scrubber::new([]).and_credentials().text(text.to_owned()).into_string()
}

#[test]
fn a_value_is_masked_by_its_name_at_any_depth_of_json() {
    for (template, value) in [
        (r#"{"Cookie":"@","Accept":"*/*"}"#, r#"a=1; b="2""#.replace('"', "\\\"").as_str()),
        (r#"{"new_password": "@", "user": "octo"}"#, r#"a\",\\"#),
        (r#"{"access_token":"@"}"#, "eyJ"),
        ("{\n  \"name\": \"Authorization\",\n  \"value\": \"@\"\n}", "Bearer abc"),
        (
            r#"{"cookies":[{"name":"a[b]","value":"@"},{"name":"c","value":"@"}],"q":[{"value":"stays"}]}"#,
            "1",
        ),
        (r#"{"name":"sid","value":"@","domain":"a.test"}"#, "abc"),
        (r#"["GET / HTTP/1.1\r\nSet-Cookie: @\r\nHost: a","X-Api-Key: @"]"#, "a=1; Path=/"),
        ("> authorization: @\r\n> host: a", "Basic b2N0bzpwdw=="),
        ("user=octo&password=@&user%5Bpassword%5D=@&next=1", "p%26w+d"),
        ("name=\"password\"\r\n\r\n@\r\n--boundary", "p w"),
        (r#"<input name="password" value="@">"#, "pw"),
        ("{ user: 'octo', password: '@' }", "pw"),
        ("{ user: 'octo', password: '@' }", ")pw"),
        (r#"{"label":"Password:","password":"@"}"#, "pw"),
        (r#"{"url":"https://a.test/?token=","cookie":"@"}"#, "sid=1"),
        (r#"["<b class=\"a\">Password: ",{"token" : "@"}]"#, "abc"),
        (r"https://a.test/#access_token=@\u0026password=@", "abc"),
        (r#"{"set-cookie":["@"],"vary":["a"]}"#, r#"a=1","b=2"#),
    ] {
        let (mut before, mut after) =
            (template.replace('@', value), template.replace('@', "[redacted]"));
        for _ in 0..3 {
            assert_eq!(redact(&before), after);
            assert_eq!(redact(&after), after);
            (before, after) =
                (format!("[\"{}\"]", json(&before)), format!("[\"{}\"]", json(&after)));
        }
    }
}

#[test]
fn a_number_becomes_a_string() {
    assert_eq!(redact(r#"{"password":1234}"#), r#"{"password":"[redacted]"}"#);
}

#[test]
fn a_body_in_base64_is_masked_too() {
    assert_eq!(
        unbase64(redact(&base64("user=octo&password=pw"))),
        b"user=octo&password=[redacted]"
    );
}

#[test]
fn a_list_of_cookies_may_span_blocks() {
    let scrubber = Scrubber::new([]).and_credentials();
    let log = |value: &str| {
        let cookies = vec![json!({ "name": "n".repeat(500), "value": value }); 20];
        format!("{}\n", json!({ "cookies": cookies })).repeat(120).into_bytes()
    };
    assert!(file(&scrubber, &log("secret value")).0 == log("[redacted]"));
}

#[test]
fn what_only_mentions_a_credential_stays() {
    for text in [
        r#"<input type="password" name="password"> <label>Password: <b>forgot?</b></label>"#,
        r#"{"attributes":["type","password","name","x"],"isPassword":true,"password":null,"token":""}"#,
        r#"{"cookies":[],"headers":[{"name":"Accept","value":"*/*"}]}"#,
        r#"{"password":"{{vault:site.password}}"}"#,
        "e.password=t,password==x",
    ] {
        assert_eq!(redact(text), text);
    }
}
