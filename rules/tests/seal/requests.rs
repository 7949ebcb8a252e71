use base64::prelude::{BASE64_STANDARD, Engine};
use fillgate_rules::fill::seal::Obstacle::*;
use fillgate_rules::{Code, Item};
use proptest::prelude::*;
use serde_json::{Value, json};
use url::form_urlencoded;

use super::*;

const REAL: &str = "therealpassword";

fn unconfirmed(member: &str) -> Result<String, Finding> {
    Err(Finding::Unconfirmed(format!("/session {member}")))
}

#[test]
fn only_a_member_that_is_named_like_the_password_is_swapped() {
    let swap = |name, member| password(REAL, name).swap(&sent(FORM, &format!("{member}=@")));
    for (name, member) in [
        ("x", "password"),
        ("x", "j_password"),
        ("x", "user[password_confirmation]"),
        ("x", "Pw"),
        ("x", "1_password"),
        ("kennwort", "kennwort"),
        ("user[pw]", "pw"),
        ("", "loginSecret"),
        ("new-pass", "newPassword2"),
    ] {
        assert_eq!(swap(name, member), Ok(format!("{member}={REAL}")));
    }
    for (name, member) in [
        ("bio", "bio"),
        ("password", "secret"),
        ("password", "smtp_password"),
        ("password", "new[password]"),
        ("password_hint", "password_hint"),
    ] {
        assert_eq!(swap(name, member), unconfirmed(member));
    }
}

#[test]
fn a_name_from_the_served_markup_or_a_person_counts() {
    let form = Form { is_name_served: true, ..Form::default() };
    let served = Sealed::new(&item(), Field::Password, REAL, "p", form);
    assert_eq!(served.swap(&sent(FORM, "p=@")), Ok(format!("p={REAL}")));
    assert_eq!(served.swap(&sent(FORM, "q[p]=@")), unconfirmed("q[p]"));

    let call = |json: &str| {
        let confirmed = vec!["/session params[0] of in".into()];
        password(REAL, "p").swap(&Sent { confirmed, ..sent(JSON, json) })
    };
    assert!(call(r#"{"method":"in","params":["@"]}"#).is_ok());
    assert_eq!(call(r#"{"method":"in","params":[1,"@"]}"#), unconfirmed("params[1] of in"));
    assert_eq!(
        call(r#"{"method":"in","params":["@"],"METHOD":"echo"}"#),
        unconfirmed("params[0] of in and echo")
    );
}

#[test]
fn a_joined_seal_has_the_other_boxs_stand_in_and_name() {
    let form = Form { is_name_served: true, ..Form::default() };
    let first = Sealed::new(&item(), Field::Password, "Another-1", "a", form);
    let mut second = password(REAL, "password");
    second.0.join(&first.0);
    assert_eq!(second.stand_in(), first.stand_in());
    assert_eq!(second.swap(&sent(FORM, "a=@&password=@")), Ok(format!("a={REAL}&password={REAL}")));
}

#[test]
fn a_finding_says_why() {
    let form = Form { action: Some(URL.into()), ..Form::default() };
    let seal = Sealed::new(&item(), Field::Password, REAL, "password", form);
    let at = |url: &str, body| Sent { url: url.into(), ..sent(FORM, body) };
    let submitted = |sent| Sent { is_navigation: true, ..sent };
    let partial = |body| Sent { is_partial: true, ..sent(FORM, body) };
    let md5 = hex::encode(<md5::Md5 as md5::Digest>::digest(seal.stand_in()));
    let enclosed = BASE64_STANDARD.encode(format!(r#"{{"p":"{}"}}"#, seal.stand_in()));
    let headers = vec![("X-Key".into(), "@".into())];
    for (sent, finding) in [
        (at("https://evil.test/", "password=@"), Finding::Elsewhere { is_sign_in: true }),
        (at("https://evil.test/?q=@", ""), Finding::Elsewhere { is_sign_in: false }),
        (at("https://me@shop.test/", "password=@"), Finding::Elsewhere { is_sign_in: true }),
        (at("https://evil.test/", "password=x"), Finding::Unrelated),
        (sent(FORM, "password=My-new-one1"), Finding::Suspect(Transformed)),
        (sent(FORM, &format!("password={}", "5f4d".repeat(8))), Finding::Unsealable(Transformed)),
        (sent(FORM, &format!("data={enclosed}")), Finding::Suspect(Embedded)),
        (sent(FORM, &format!("password=@&k={md5}")), Finding::Unsealable(Transformed)),
        (sent(FORM, "password=x@"), Finding::Unsealable(Embedded)),
        (sent(FORM, "state=x@"), Finding::Suspect(Embedded)),
        (at("https://shop.test/?password=@", ""), Finding::Unsealable(InAddress)),
        (Sent { headers, ..sent(FORM, "") }, Finding::Unsealable(InHeader)),
        (partial("password=@"), Finding::Unsealable(HiddenBody)),
        (partial(""), Finding::Suspect(HiddenBody)),
        (submitted(sent(FORM, "password=&r=1")), Finding::Unsealable(NotInForm)),
        (submitted(sent(FORM, "r=1")), Finding::Suspect(NotInForm)),
        (submitted(at("https://shop.test/language", "r=1")), Finding::Unrelated),
        (sent(FORM, "user=octo&k=1"), Finding::Suspect(Unseen)),
        (sent(JSON, r#"{"event":"click","password":1}"#), Finding::Unrelated),
    ] {
        assert_eq!(seal.swap(&sent), Err(finding), "{} {}", sent.url, sent.body);
    }
}

#[test]
fn a_body_that_a_server_would_read_otherwise_is_not_swapped() {
    let seal = password(REAL, "password");
    let part = "--b\r\nContent-Disposition: form-data; name=\"password\"\r\n\r\n@\r\n--b--";
    let graphql =
        |query: &str| json!({ "query": query, "variables": { "password": "@" } }).to_string();
    let inside_comment =
        format!("--b\r\nContent-Disposition: form-data; name=\"a\"\r\n\r\nx{part}");
    assert!(seal.swap(&sent("multipart/form-data; boundary=b", part)).is_ok());
    assert!(seal.swap(&sent("", &graphql("($password: S) { in(password: $password) }"))).is_ok());
    for (content_type, body) in [
        (JSON, r#"{"comment":"&password=@&"}"#.to_owned()),
        ("application/x-www-form-urlencoded,", r#"{"a":"&b=","password":"@"}"#.to_owned()),
        (FORM, r#"{"comment":"&password=@&"}"#.to_owned()),
        (FORM, " <comment>&password=@&</comment>".to_owned()),
        ("multipart/form-data; boundary=b", format!("<comment>\r\n{part}</comment>")),
        (
            "",
            graphql(&format!(
                "{{ post(text: $password) {} }}",
                "in(password: $password)".repeat(20)
            )),
        ),
        (FORM, r#"comment={"password":"@"}"#.to_owned()),
        (FORM, format!("password=@{}", "&a=".repeat(10_000))),
        ("multipart/form-data; boundary=b; boundary=c", part.to_owned()),
        ("multipart/form-data; boundary=b", inside_comment),
        ("", graphql("{ in(password: $password) post(text: $password) }")),
        ("", graphql("{ post(text: # password:\n $password) }")),
        ("", graphql("{ nothing }")),
    ] {
        assert!(seal.swap(&sent(content_type, &body)).is_err(), "{body}");
    }
}

#[test]
fn basic_credentials_keep_their_user() {
    let seal = password("pä:ss", "password");
    let basic = |text: &str| format!("Basic {}", BASE64_STANDARD.encode(text));
    let with = |name: &str, text: String| {
        seal.swap(&Sent { headers: vec![(name.into(), basic(&text))], ..sent("", "") })
    };
    let stand_in = seal.stand_in();
    assert_eq!(with("authorization", format!("me:{stand_in}")), Ok(basic("me:pä:ss")));
    assert!(with("authorization", format!("{stand_in}:me")).is_err());
    assert!(with("x-note", format!("me:{stand_in}")).is_err());
}

#[test]
fn a_code_is_swapped_under_any_name_and_past_the_passwords_path() {
    let pinned = Item { sealed_path: Some("/other".into()), ..item() };
    let code = Sealed::new(&pinned, Field::Otp, "012345", "c", Form::default());
    let digits = |text: &str| text.chars().map(|c| format!("d={c}&")).collect::<String>();
    assert_eq!(code.swap(&sent(FORM, "q=@")), Ok("q=012345".into()));
    assert_eq!(code.swap(&sent("text/plain", "@")), Ok("012345".into()));
    assert_eq!(code.swap(&sent(JSON, "[@]")), Ok("[12345]".into()));
    assert_eq!(code.swap(&sent("text/plain", "\"@\"")), Ok("\"012345\"".into()));
    assert_eq!(code.swap(&sent(FORM, &digits(code.stand_in()))), Ok(digits("012345")));
    let in_path = Sent { url: format!("{URL}/@?a=1"), ..sent("", "") };
    assert_eq!(code.swap(&in_path), Ok(format!("{URL}/012345?a=1")));
    assert_eq!(code.swap(&sent(FORM, "time=17@0")), Err(Finding::Unrelated));
}

#[test]
fn the_release_is_judged_on_the_item_as_it_stands() {
    let seal = password(REAL, "password").0;
    let code = |item: Item| {
        seal.judge(&StoredItem::from_vault(item), URL).err().map(|refusal| refusal.code)
    };
    let elsewhere = vec!["https://other.test".parse().expect("an origin")];
    assert_eq!(code(item()), None);
    assert_eq!(code(Item { handle: "vault_2".into(), ..item() }), Some(Code::UnknownItem));
    assert_eq!(code(Item { origins: elsewhere, ..item() }), Some(Code::OriginMismatch));
    assert_eq!(code(Item { fields: Vec::new(), ..item() }), Some(Code::UnknownField));
    assert_eq!(code(Item { ask: Ask::Always, ..item() }), Some(Code::Declined));
    assert_eq!(code(Item { sealed_path: Some("/in".into()), ..item() }), Some(Code::Blocked));
    assert!(seal.judge(&StoredItem::from_vault(item()), "https://evil.test/session").is_err());
}

proptest! {
    #![proptest_config(common::seeded())]

    #[test]
    fn a_stand_in_passes_the_checks_that_the_password_does(value in "\\PC{1,40}") {
        let seal = password(&value, "");
        let stand_in = seal.stand_in();
        prop_assert_ne!(stand_in, &value);
        prop_assert_eq!(stand_in.len(), value.encode_utf16().count());
        for class in [char::is_ascii_lowercase, char::is_ascii_uppercase, char::is_ascii_digit] {
            let has = |text: &str| text.chars().any(|c| class(&c));
            prop_assert_eq!(has(stand_in), has(&value));
        }
    }

    #[test]
    fn the_server_reads_the_exact_password(value in ".{4,40}", other in "[^@]{0,20}") {
        let seal = password(&value, "password");
        let json = |value: &str| json!({ "a": other, "login": { "password": value } });
        let swapped = seal.swap(&sent(JSON, &json("@").to_string())).expect("a swap");
        prop_assert_eq!(serde_json::from_str::<Value>(&swapped)?, json(&value));

        let form = |value| {
            let pairs = [("a", other.as_str()), ("password", value)];
            form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()
        };
        prop_assert_eq!(seal.swap(&sent(FORM, &form(seal.stand_in()))), Ok(form(&value)));
    }

    #[test]
    fn no_other_origin_gets_it_and_no_body_causes_a_panic(
        host in "[a-z.:@]{1,12}",
        kind in prop::sample::select(vec![FORM, JSON, "multipart/form-data; boundary=b", ""]),
        pieces in prop::collection::vec(prop::sample::select(vec![
            "password", "=", "@", "&", "{", "}", "[", "]", "\"", ":", ",", "--b", "\r\n", "%", "é",
            "Content-Disposition: form-data; name=\"", "\\u", "1",
        ]), 0..24),
    ) {
        let (seal, own) = (password(REAL, "password"), sent(kind, &pieces.concat()));
        let _ = seal.swap(&own);
        let elsewhere = Sent { url: format!("https://shop.test{host}x/"), ..own };
        prop_assert!(seal.swap(&elsewhere).is_err());
    }
}
