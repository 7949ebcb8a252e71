use fillgate_rules::Strength;
use fillgate_rules::fill::seal::{Answer, Buffering, Echo, buffering, has_password_box};
use proptest::prelude::*;

use super::*;

/// Returns the answer to `request`, with `@` for each stand-in that was put into it.
fn restored(seal: &Sealed, strength: Strength, request: &Sent, body: &[u8]) -> String {
    let mut answer = Answer { headers: Vec::new(), body: body.into() };
    let has_changed = seal.read(request, |request, finding| {
        let Finding::Fits(placement) = finding else { panic!("{finding:?}") };
        Echo::new(&seal.0, request, &placement, &seal.1, strength).restore(&mut answer)
    });
    assert_eq!(has_changed, answer.body != body);
    String::from_utf8_lossy(&answer.body).replace(seal.stand_in(), "@")
}

fn weak(body: &str) -> String {
    let request = sent(FORM, "user=jupyter&user[password]=@");
    restored(&password("jupyter", "pw"), Strength::Common, &request, body.as_bytes())
}

#[test]
fn a_guessable_value_is_replaced_under_its_own_name() {
    for answer in [
        r#"<INPUT VALUE="@" name="user[password]"><input name=user value=jupyter>"#,
        "<input id=pw value='@'/> jupyter",
        "<textarea name=password>@</textarea>",
        r#"<?xml version="1.0"?><login><password>@</password></login>"#,
        r#"<script>start({"user":"jupyter","password" : "@"})</script>"#,
        r#"{"errors":[{"loc":["body","password"],"input":"@"}],"host":"jupyter"}"#,
        r#"{"snapshot":"{\"user\":\"jupyter\",\"password\":\"@\"}"}"#,
        "<div data-page=\"{&quot;password&quot;:&quot;@&quot;}\">",
    ] {
        assert_eq!(weak(&answer.replace('@', "jupyter")), answer);
    }
}

#[test]
fn text_that_only_looks_like_its_member_stays() {
    for answer in [
        "<p>password=jupyter</p><a href=http://jupyter.test>jupyter</a>",
        r#"<p>"password":"jupyter" &lt;input name=password value=jupyter></p>"#,
        r#"<input name=user value='"password":"jupyter"'>"#,
        r#"{"user":"\"password\":\"jupyter\""}"#,
        r#"{"password":"is incorrect"}"#,
        r#"{"box":{"value":"jupyter"},"other":"password"}"#,
        "<input name=user id=pw value=jupyter>",
        "<input name=password value=''>",
    ] {
        assert_eq!(weak(answer), answer);
    }
}

#[test]
fn a_name_that_a_script_chose_finds_no_guess() {
    let restore =
        |seal, request, body: &str| restored(seal, Strength::Common, request, body.as_bytes());
    let (renamed, request) = (password("jupyter", "q"), sent(FORM, "password=@"));
    assert_eq!(
        restore(&renamed, &request, "<input name=q value=jupyter>"),
        "<input name=q value=jupyter>"
    );

    let form = Form { is_name_served: true, ..Form::default() };
    let (served, request) =
        (Sealed::new(&item(), Field::Password, "jupyter", "p", form), sent(FORM, "p=@"));
    assert_eq!(restore(&served, &request, "<p>jupyter</p>"), "<p>jupyter</p>");

    let guessing = sent(FORM, r#"password=@&note={"password":"jupiter"}"#);
    let echo = |value| format!(r#"{{"note":"{{\"password\":\"{value}\"}}"}}"#);
    assert_eq!(restore(&renamed, &guessing, &echo("jupiter")), echo("@"));
}

#[test]
fn a_stream_or_a_download_is_not_held() {
    for (kind, length, expected) in [
        ("text/html; charset=utf-8", "", Buffering::Always),
        ("application/problem+json", "99999999", Buffering::Always),
        ("application/yaml", "10", Buffering::Always),
        ("application/octet-stream", "99999999", Buffering::AtSignIn),
        ("application/x-ndjson", "", Buffering::Never),
        ("image/png", "10", Buffering::Never),
    ] {
        let headers = [("Content-Type", kind), ("Content-Length", length)];
        assert_eq!(buffering(&headers.map(|(name, value)| (name.into(), value.into()))), expected);
    }
}

#[test]
fn a_value_that_the_server_read_in_another_charset_is_known() {
    let form = Form { charset: "latin1".into(), ..Form::default() };
    let seal = Sealed::new(&item(), Field::Password, "grün漢1", "password", form);
    let request = Sent { is_navigation: true, ..sent(FORM, "password=@") };
    assert_eq!(seal.swap(&request), Ok("password=gr%FCn%26%2328450%3B1".into()));
    for value in [&b"gr\xfcn&amp;#28450;1"[..], "gr\u{fffd}n&amp;#28450;1".as_bytes(), b"gr?n?1"] {
        let answer = [b"<input name=password value=\"", value, b"\">"].concat();
        let restored = restored(&seal, Strength::Common, &request, &answer);
        assert_eq!(restored, "<input name=password value=\"@\">");
    }
}

#[test]
fn only_a_real_password_box_is_served() {
    assert!(has_password_box(b"<p><INPUT name='a&amp;b' TYPE=Password>", "a&b"));
    for html in [
        "<input name=p>",
        "<input type=password name=q id=p>",
        "<input type=text type=password name=p>",
        "<!-- <input type=password name=p> -->",
        "<script>'<input type=password name=p>'</script>",
        "<textarea><input type=password name=p></textarea>",
        "<a title='<input type=password name=p>'>",
    ] {
        assert!(!has_password_box(html.as_bytes(), "p"), "{html}");
    }
}

proptest! {
    #![proptest_config(common::seeded())]

    #[test]
    fn any_value_leaves_its_box_and_its_member(value in "[!-~éß€][ -~éß€]{6,30}[!-~]") {
        let (seal, request) = (password(&value, "password"), sent(FORM, "password=@"));
        let html = html_escape::encode_double_quoted_attribute(&value);
        let json = serde_json::to_string(&value)?;
        for strength in [Strength::Common, Strength::Strong] {
            let restore = |body: String| restored(&seal, strength, &request, body.as_bytes());
            let input = |value: &str| format!("<input name=password value=\"{value}\">");
            prop_assert_eq!(restore(input(&html)), input("@"));
            prop_assert_eq!(restore(format!("{{\"password\":{json}}}")), r#"{"password":"@"}"#);
        }
    }

    #[test]
    fn no_answer_causes_a_panic(pieces in prop::collection::vec(prop::sample::select(vec![
        "<", ">", "</", "input ", "script", "password", "name=", "value=", "\"", "'", ":", "{",
        "jupyter", "&amp", "\r\n", "\0", "\\", "é", "<!--",
    ]), 0..30)) {
        weak(&pieces.concat());
    }
}
