mod common;

use fillgate_rules::form::Control;
use fillgate_rules::seal::{Miss, Outgoing, Seal};
use fillgate_rules::{Ask, Item, Kind, Secret};
use proptest::prelude::*;
use serde_json::{Value, json};
use url::form_urlencoded;

const FORM: &str = "application/x-www-form-urlencoded";
const URL: &str = "https://shop.test/session";

fn seal(password: &str, field_name: &str) -> Seal {
    let item = Item {
        handle: "vault_1".into(),
        name: "shop".into(),
        kind: Kind::Login,
        origins: vec![URL.parse().expect("an origin")],
        frame_origins: Vec::new(),
        fields: Vec::new(),
        username: None,
        label: None,
        note: None,
        ask: Ask::Never,
        sealed: Some(true),
        direct: Vec::new(),
        sealed_members: Vec::new(),
        sealed_path: None,
        codes: true,
    };
    let control = Control { name: field_name.into(), ..Control::default() };
    let mut state = 1_usize;
    Seal::new(&item, Secret::new(password), &control, None, |below| {
        state = (state * 48_271) % 0x7fff_ffff;
        state % below
    })
}

/// `@` in the body is the stand-in.
fn swap(seal: &Seal, url: &str, content_type: &str, body: &str) -> Result<String, Miss> {
    let body = body.replace('@', seal.stand_in.expose());
    let swapped = seal.swap(&Outgoing { url, content_type, body: body.as_bytes() })?;
    Ok(String::from_utf8(swapped.to_vec()).expect("text"))
}

#[test]
fn only_the_passwords_own_member_is_swapped() {
    let swapped = |field, member| swap(&seal("realone", field), URL, FORM, &format!("{member}=@"));
    for (field, member) in
        [("x", "password"), ("kennwort", "kennwort"), ("user[pw]", "pw"), ("", "loginPassword")]
    {
        assert_eq!(swapped(field, member), Ok(format!("{member}=realone")));
    }
    for (field, member) in [
        ("bio", "bio"),
        ("password", "secret"),
        ("password", "new[password]"),
        ("", "password_hint"),
    ] {
        assert_eq!(swapped(field, member), Err(Miss::Member), "{member}");
    }
}

#[test]
fn a_miss_says_why() {
    let seal = seal("realone", "password");
    assert_eq!(swap(&seal, "https://evil.test/", FORM, "password=@"), Err(Miss::Destination));
    assert_eq!(swap(&seal, URL, FORM, "password=5f4dcc3b"), Err(Miss::Transformed));
    assert_eq!(swap(&seal, URL, FORM, "event=click"), Err(Miss::Unrelated));
    assert_eq!(swap(&seal, "https://evil.test/", FORM, "password=x"), Err(Miss::Unrelated));
}

#[test]
fn a_body_that_a_server_would_read_otherwise_is_not_swapped() {
    let seal = seal("realone", "password");
    let part = "--b\r\nContent-Disposition: form-data; name=\"password\"\r\n\r\n@\r\n--b--";
    let graphql = |query| json!({ "query": query, "variables": { "password": "@" } }).to_string();
    let inside_comment =
        format!("--b\r\nContent-Disposition: form-data; name=\"a\"\r\n\r\nx{part}");
    assert!(swap(&seal, URL, "multipart/form-data; boundary=b", part).is_ok());
    assert!(swap(&seal, URL, "", &graphql("($password: S) { in(password: $password) }")).is_ok());
    for (content_type, body) in [
        ("application/json", r#"{"comment":"&password=@&"}"#.to_owned()),
        ("application/x-www-form-urlencoded,", r#"{"a":"&b=","password":"@"}"#.to_owned()),
        (FORM, r#"comment={"password":"@"}"#.to_owned()),
        ("multipart/form-data; boundary=b; boundary=c", part.to_owned()),
        ("multipart/form-data; boundary=b", inside_comment),
        ("", graphql("{ in(password: $password) post(text: $password) }")),
        ("", graphql("{ post(text: # password:\n $password) }")),
        ("", graphql("{ nothing }")),
    ] {
        assert_eq!(swap(&seal, URL, content_type, &body), Err(Miss::Member), "{body}");
    }
}

proptest! {
    #![proptest_config(common::seeded())]

    #[test]
    fn a_stand_in_passes_the_checks_that_the_password_does(password in "\\PC{1,40}") {
        let seal = seal(&password, "");
        let stand_in = seal.stand_in.expose();
        prop_assert_ne!(stand_in, &password);
        prop_assert_eq!(stand_in.len(), password.encode_utf16().count());
        for class in [char::is_ascii_lowercase, char::is_ascii_uppercase, char::is_ascii_digit] {
            let has = |text: &str| text.chars().any(|c| class(&c));
            prop_assert_eq!(has(stand_in), has(&password));
        }
    }

    #[test]
    fn the_server_reads_the_exact_password(password in ".{1,40}", other in "[^@]{0,20}") {
        let seal = seal(&password, "password");
        let request = |content_type, body: String| {
            seal.swap(&Outgoing { url: URL, content_type, body: body.as_bytes() }).expect("a swap")
        };
        let json = |value| json!({ "a": other, "login": { "password": value } });
        let swapped = request("application/json", json(seal.stand_in.expose()).to_string());
        prop_assert_eq!(serde_json::from_slice::<Value>(&swapped)?, json(&password));

        let form = |value| {
            let pairs = [("a", other.as_str()), ("password", value)];
            form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()
        };
        let (swapped, expected) = (request(FORM, form(seal.stand_in.expose())), form(&password));
        prop_assert_eq!(&swapped[..], expected.as_bytes());
    }
}
