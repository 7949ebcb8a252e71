//! Credentials that no vault knows.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::encoders::{base64, json, unbase64};
use crate::*;

fn redact(text: &str) -> String {
    Scrubber::new([]).and_credentials().text(text.to_owned()).into_string()
}

/// Checks the text as it is, and inside one and two layers of JSON.
fn assert_masked(before: &str, after: &str) {
    let (mut before, mut after) = (before.to_owned(), after.to_owned());
    for _ in 0..3 {
        assert_eq!(redact(&before), after);
        assert_eq!(redact(&after), after);
        (before, after) = (format!("[\"{}\"]", json(&before)), format!("[\"{}\"]", json(&after)));
    }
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
        (r#"{"set-cookie":["@","@"],"vary":["a"]}"#, "a=1"),
        (r#"{"name":"sid","value":"@","url":"https://a.test"}"#, "abc"),
        ("GET /a;jsessionid=@ HTTP/1.1\nCOOKIE: @\nX-API-KEY: @", "abc"),
        ("https://a.test/cb?code=@", "4/0AX4XfWh-k2Lm9Qp"),
        ("https://a.test/cb?code=@", "0f1e2d3c4b5a69788796"),
        ("https://a.test/cb?code=@&state=xyz", "Ab3dE9"),
        (r"https://a.test/cb?a=1\u0026code=@ /cb?a=1&amp;code=@", "QmxvYk9uZVR3b1Ro"),
        ("/in?next=https%3A%2F%2Fa.test%2Fcb%3Fcode%3D@%26a%3D1", "QmxvYk9uZVR3b1Ro"),
        ("grant_type=authorization_code&code=@&code_verifier=@", "abcdef"),
        (r#"{"grant_type":"authorization_code","code":"@"}"#, "abcdef"),
        (r#"[{"name":"code","value":"@"},{"device_code":"@"}]"#, "QmxvYk9uZVR3b1Ro"),
        ("SAMLResponse=@&RelayState=a /sso?SAMLRequest=@&a=1 ?SAMLart=@", "PHNhbWxw%2B%0D%0AOg%3D"),
        (r#"<input name="SAMLResponse" id="a" type="hidden" value="@"/>"#, "PHNhbWxwOg=="),
        ("<ds:SignatureValue>\n@&#13;\n@</ds:SignatureValue>", &"c2ln".repeat(19)),
        (r#"{"privateKey":"@","private_key":"@"}"#, "MIGH"),
    ] {
        assert_masked(&template.replace('@', value), &template.replace('@', "[redacted]"));
    }
}

#[test]
fn the_logs_of_other_languages_and_tools_are_read() {
    let token = "a1B2c3D4e5F6g7H8i9";
    for (template, value) in [
        (r#"{"value":[{"domain":"a.test","httpOnly":true,"name":"sid","value":"@"}]}"#, "abc"),
        ("{\n \"expiry\": 1,\n \"name\": \"sid\",\n \"value\": \"@\"\n}", "abc"),
        ("POST /session/1/cookie {'cookie': {'name': 'sid', 'value': '@'}}", "abc"),
        (r#"{"name":"Cookie","value":{"type":"string","value":"@"}}"#, "sid=abc"),
        (r#"{"cookie":{"name":"sid","value":{"type":"string","value":"@"}}}"#, "abc"),
        (r#"[{"value":"@","name":"X-Api-Key"},{"value":"*/*","name":"Accept"}]"#, "abc"),
        ("{\n \"value\": \"@\",\n \"name\": \"sid\",\n \"path\": \"/\"\n}", "abc"),
        (r#"{"url":"https://a.test","value":"@","name":"sid"}"#, "abc"),
        ("password: @  \r\nuser: octo", "hunter2"),
        (r#"{"o":[{"k":"token","v":"@"},{"k":"user","v":"octo"}]}"#, "abc"),
        ("[(b'Set-Cookie', b'@'), (b'Vary', b'Cookie'), (b'Age', b'1')]", "sid=abc; Path=/"),
        (r#"["Authorization","@","Host","a.test"]"#, "Basic b2N0bzpwdw=="),
        ("map[Cookie:[@] Host:[a.test]]", "sid=abc; b=1"),
        ("GET /\nCookie:@\nHost:a.test", "sid=abc; b=1"),
        (r#"curl -b '@' --cookie "@" a.test"#, "sid=abc; b=1"),
        (r#"document.cookie = "@"; password = '@'"#, "sid=abc"),
        ("user: octo\npassword: @\nSECRET_KEY=@\n", "hunter2!"),
        ("- textbox \"Password\" [active] [ref=e4]: @\n- textbox \"Password\": @", "hunter2"),
        ("Cookie: @\nHost: a", r#"g={"l":0,"t":"x"}; sid=9f8a"#),
        ("Authorization: @\nHost: a", r#"Digest username="octo", response="9f8a""#),
        ("level=info cookie=@ status=200", "sid=9f8a; csrf=Zx81"),
        (r#"{"name":"password","type":"text","value":"@"}"#, "hunter2"),
        ("curl -u octo:@ a.test; curl --user 'octo:@'", "hunter2"),
        (r#"{"d":"@","kty":"RSA","n":"AQAB","dp":"@"} {"d":"stays"}"#, "Zx81"),
        ("/go?u=https%3A%2F%2Focto%3A@%40a.test%2Fa%40b", "hunter2"),
        ("<user>octo</user><password>@</password>", "p w"),
        ("aws_secret_access_key = @\nf(token=@) --api-key @ got token: @ and Bearer @", token),
        ("the session is @, then", &format!("eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.{token}")),
    ] {
        assert_masked(&template.replace('@', value), &template.replace('@', "[redacted]"));
    }
}

#[test]
fn a_credential_is_found_after_any_number_of_values_that_are_none() {
    for piece in ["?code=", "value:'a ", "token: a ", "eyJ"] {
        let log = |value| format!("{}\n/cb?code={value}", piece.repeat(30_000));
        assert!(redact(&log("QmxvYk9uZVR3b1Ro")) == log("[redacted]"), "{piece}");
    }
}

#[test]
fn a_password_in_a_url_is_masked() {
    for (template, value) in [
        ("https://octo:#@a.test/x@y", "pw"),
        ("postgres://octo:#@db:5432/a redis://:#@db", "p%40w:d@!"),
        (r"https:\/\/octo:#@a.test", "pw"),
        ("postgres://octo:#@db/a", "s3cr#e?t"),
        ("https://#@a.test https://#:x-oauth-basic@a.test", "ghp_a1B2c3D4e5F6g7H8i9"),
    ] {
        assert_masked(&template.replace('#', value), &template.replace('#', "[redacted]"));
    }
}

#[test]
fn each_line_of_a_private_key_is_masked() {
    let full = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASC+Kcwgg/jAgEAAoIBAQC7VJTUt9Us8cKj";
    for label in ["PRIVATE KEY", "RSA PRIVATE KEY", "OPENSSH PRIVATE KEY", "PGP PRIVATE KEY BLOCK"]
    {
        for gap in ["\n", "\r\n", " ", "\n12:00:01 app | ", "\\n\" +\n  \""] {
            let key = |lines: &[&str]| {
                let body = lines.join(gap);
                format!("-----BEGIN {label}-----{gap}{body}{gap}-----END {label}-----{gap}next")
            };
            assert_masked(&key(&[full, full, "dn/RsYEO=="]), &key(&["[redacted]"; 3]));
            assert_masked(&key(&[full]), &key(&["[redacted]"]));
        }
    }
}

#[test]
fn a_long_saml_message_is_masked_across_blocks() {
    let scrubber = Scrubber::new([]).and_credentials();
    let log = |value: &str| format!("SAMLResponse={value}&a=1\n").repeat(40).into_bytes();
    assert!(file(&scrubber, &log(&"PHNh".repeat(15_000))).0 == log("[redacted]"));
}

#[test]
fn each_line_of_a_wrapped_saml_message_is_masked() {
    let page =
        |line: &str| format!("<input name=\"SAMLResponse\" value=\"{line}\n{line}\n{line}\"/>\na");
    assert_eq!(redact(&page(&"PHNh".repeat(19))), page("[redacted]"));
}

#[test]
fn control_bytes_beside_a_credential_do_not_hide_it() {
    let log = |value| format!("\x01\0\0\0Cookie: {value}\nA=1\0DB_PASSWORD={value}\0B=2");
    assert_eq!(redact(&log("abc")), log("[redacted]"));
}

#[test]
fn a_name_is_found_at_every_offset() {
    for lead in 8170..8200 {
        let text = |value| format!("{}\nAuthorization: {value}", ".".repeat(lead));
        assert!(redact(&text("abc")) == text("[redacted]"), "{lead}");
    }
}

#[test]
fn each_value_of_a_cookie_file_is_masked() {
    let file =
        |it| format!(".a.test\tTRUE\t/\tFALSE\t0\tsid\t{it}\na\tFALSE\t/b\tTRUE\t17\tc\t{it}");
    assert_eq!(redact(&file("9f8a")), file("[redacted]"));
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
        format!("{}\n", json!({ "cookies": cookies })).repeat(240).into_bytes()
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
        "docker run -u 1000:1000 a; git push -u https://a.test/b; sort -u a\tTRUE\t1\tb\tc",
        "https://a.test#b:c@d /go?u=https%3A%2F%2Fa.test%3A1%2F%40octo",
        "Password: required\nInvalid password: try again\n  password: string;\npassword: |\n",
        "{\n  \"password\": null,\n  \"hasToken\": false,\n  \"token\": {\n  \"secret\": -1\n}",
        "const token = await getAccessTokenFromTheStore(); ({cookie:e=>e, token: a.b}), password = pw",
        r#"["Vary","Cookie","Date","today","id","cookie","class","a","type","password","value","b"]"#,
        r#"{"name":"domain","value":"a.test"} {"secure":true,"a":{"value":"b"}}"#,
        "git checkout -b 'main' for the Bearer of eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0",
        "/a?code=DE /a?code=DE&state=BY /a?code=404 /a?code=SUMMER25 /a?zipcode=0f1e2d3c4b5a69788796",
        "/a?code=ERR_CONNECTION_REFUSED&state=1 /a?response_type=code&a=1",
        r#"{"code":-32000} {"code":"KeyA"} {"code":"LaunchApplication1"} {"code":"x = a1(b2, c3, d4)"}"#,
        r#"{"code":"InvalidParameterValueException","state":"a","sessionId":"0F1E2D3C4B5A69788796"}"#,
        "https://a.test:8080/@octo ssh://git@a.test mailto:a@b.test https://a.test:1?to=a@b.test",
        "no -----BEGIN PRIVATE KEY----- in it\nthe next line\nand the last",
        "-----BEGIN CERTIFICATE-----\nMIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7VJTUt9Us8cKj",
    ] {
        assert_eq!(redact(text), text);
    }
}

#[test]
fn a_mask_ends_with_the_json_string_that_it_is_in() {
    assert_eq!(redact(r#"{"a":"token: 'abc","b":"'"}"#), r#"{"a":"token: '[redacted]","b":"'"}"#);
    assert_eq!(redact(r#"{ a: "b:", token: 'c",d' }"#), r#"{ a: "b:", token: '[redacted]' }"#);
}

/// Generates a mix of names, and of all that may begin or end a value.
fn jumble() -> impl Strategy<Value = String> {
    let names = "password|Cookie|cookies|code|value|SAMLResponse|<ds:SignatureValue>|https://|token|\\{\"domain\": | -b | -u a:|Bearer |kty':|'d':";
    let keys = "-----BEGIN PRIVATE KEY-----|-----END|(QUJD){12}";
    let marks = r#"[]\[=:"'\\,{}\n &?@/a1é\x00]|: |\\"|\\n|%3[DF]| value=| = |:\[|", "|\x1b\[1m"#;
    proptest::string::string_regex(&format!("({names}|{keys}|{marks}|{marks}){{0,12}}")).unwrap()
}

proptest! {
    #![proptest_config(Config { cases: 5000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_line_of_json_keeps_its_shape(a in jumble(), b in jumble()) {
        let before = json!({ "a": a, "b": [b, 1, null] });
        let scrubber = Scrubber::new([]).and_credentials();
        let after = String::from_utf8(file(&scrubber, before.to_string().as_bytes()).0).unwrap();
        let parsed = serde_json::from_str(&after);
        prop_assert!(parsed.is_ok_and(|it| same_shape(&before, &it)), "{before} became {after}");
    }
}
