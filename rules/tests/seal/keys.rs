//! The boxes and the request members that get a secret's value or an extra field.

use fillgate_rules::fill::seal::{Position, ServedBoxes, stand_ins_for_key};

use super::*;

const KEY: &str = "sk_live_4eC39HqLyjWDarjtT1zdp7dc";
const LINES: &str = "-----BEGIN KEY-----\nZq7xK2mVw9LpT4hR\nb3Nd8Yc1Fj6Gs5Ua\n-----END KEY-----\n";

fn field(name: &str) -> Field {
    Field::from_name(name).expect("a name")
}

fn item_with(field: Field) -> Item {
    let kind = if field == Field::Value { Kind::Secret } else { Kind::Login };
    Item { kind, fields: vec![field], ..item() }
}

fn control(kind: &str, name: &str, label: &str) -> Control {
    let (kind, name, label) = (kind.into(), name.into(), label.into());
    Control { kind, name, label, visible: true, enabled: true, ..Control::default() }
}

fn stand_in(value: &str) -> Secret {
    let mut state = 1_usize;
    let random = |below| {
        state = (state * 48_271) % 0x7fff_ffff;
        state % below
    };
    stand_ins_for_key(&Secret::new(value), random).remove(0)
}

fn sealed(name: &str, value: &str, control: &Control) -> Sealed {
    let (item, place) =
        (item_with(field(name)), Place { page: Origin::of_url(URL), frame: Origin::of_url(URL) });
    let consents = Consents::default();
    let verdict =
        granting::verdict(&item, field(name), &place, control, granting::NOBODY, &consents);
    let Ok(Verdict::Allow(grant)) = verdict else { panic!("the fill is refused") };
    let seal = Seal::new(&item, grant.renewal(), stand_in(value), control, Form::default());
    Sealed(seal, Secret::new(value))
}

#[test]
fn a_box_is_filled_asked_about_or_refused() {
    for (name, kind, box_name, label, expected) in [
        ("value", "text", "apiKey", "", "filled"),
        ("value", "text", "id_access_token", "", "filled"),
        ("value", "password", "f1", "Client secret", "filled"),
        ("value", "textarea", "f1", "Key", "filled"),
        ("value", "text", "key", "Key", "asked"),
        ("value", "text", "token[name]", "", "asked"),
        ("value", "text", "publishable_api_key", "", "asked"),
        ("value", "text", "token", "Verification code", "asked"),
        ("value", "text", "f1", "Search API keys", "asked"),
        ("value", "textarea", "f1", "", "asked"),
        ("value", "text", "q", "", "refused"),
        ("value", "search", "api_key", "", "refused"),
        ("value", "textarea", "comment", "API key", "refused"),
        ("value", "textarea", "api_key", "Leave a comment", "refused"),
        ("value", "text", "city", "", "refused"),
        ("pin", "password", "user[pin]", "", "filled"),
        ("pin", "tel", "f1", "Your passcode", "filled"),
        ("pin", "text", "shipping", "", "asked"),
        ("pin", "text", "pin_hint", "", "asked"),
        ("pin", "text", "f1", "One-time PIN", "asked"),
        ("pin", "textarea", "message", "", "refused"),
        ("security_answer", "text", "answer", "What is your mother's maiden name?", "filled"),
        ("security_answer", "textarea", "f1", "Your answer", "asked"),
        ("answer_2", "text", "answer2", "", "filled"),
        ("answer_2", "text", "answer1", "", "asked"),
        ("customer_number", "text", "customerId", "", "filled"),
        ("customer_number", "text", "f1", "Kundennummer", "filled"),
    ] {
        let (item, control) = (item_with(field(name)), control(kind, box_name, label));
        let found = match control.entry_to_confirm(item.kind, field(name)) {
            _ if control.admits(item.kind, field(name)).is_ok() => "filled",
            Some(_) => "asked",
            None => "refused",
        };
        assert_eq!(found, expected, "{name} in {box_name} {label}");
    }
}

#[test]
fn a_confirmed_name_does_not_open_a_comment_box_that_shares_it() {
    let boxes = vec!["value text".into(), "value note".into()];
    let item = Item { boxes, ..item_with(Field::Value) };
    let takes = |name, label| {
        let control = control("textarea", name, label).as_known_to(&item, |_| true);
        control.admits(Kind::Secret, Field::Value).is_ok()
    };
    assert!(takes("text", "") && takes("note", "") && !takes("text", "Leave a comment"));
}

#[test]
fn a_box_that_was_served_as_a_comment_or_a_search_is_known_again() {
    let item = item_with(Field::Value);
    let live = Control { id: "box".into(), ..control("text", "api_key", "") };
    let at = |index, action: &str| Position { index, action: action.into(), names: Vec::new() };
    for (html, position, is_refused) in [
        ("<input id=box name=q>", at(None, ""), true),
        ("<input type=hidden><textarea name=comment></textarea>", at(Some((1, 2)), ""), true),
        ("<form action=/c><textarea name=comment></textarea></form>", at(None, "/c"), true),
        ("<search><div><input id=box name=api_key></div></search>", at(None, ""), true),
        ("<div role=search><div></div><input id=box name=x></div>", at(None, ""), true),
        ("<label for=box>Comment</label><input id=box name=x>", at(None, ""), true),
        ("<div role=search><input name=q></div><input id=box name=api_key>", at(None, ""), false),
        ("<template><input name=q></template><input name=api_key>", at(Some((0, 1)), ""), false),
        ("<label>Comment <input id=box name=api_key></label>", at(None, ""), true),
        ("<h1>Chat</h1><input id=box name=api_key>", at(None, ""), false),
        ("<form action=/search><input name=q></form>", at(Some((1, 2)), "/keys"), false),
    ] {
        let checked = ServedBoxes::of(html.as_bytes()).check(&item, Field::Value, &live, &position);
        assert_eq!(checked.is_err(), is_refused, "{html}");
    }
}

#[test]
fn only_a_member_that_is_named_for_it_gets_a_key() {
    let key = sealed("value", KEY, &control("text", "api_key", ""));
    assert_eq!(key.swap(&sent(JSON, r#"{"token":"@"}"#)), Ok(format!(r#"{{"token":"{KEY}"}}"#)));
    for name in ["comment", "q", "comment[body]", "searchTerm"] {
        let finding = key.swap(&sent(FORM, &format!("{name}=@")));
        assert_eq!(finding, Err(Finding::Open(format!("/session {name}"))));
    }
    for name in ["f7", "password", "comment[api_key]", "token_name"] {
        let finding = key.swap(&sent(FORM, &format!("{name}=@")));
        assert_eq!(finding, Err(Finding::Unconfirmed(format!("/session {name}"))));
    }
    let to_search = Sent { url: "https://shop.test/search".into(), ..sent(FORM, "api_key=@") };
    assert_eq!(key.swap(&to_search), Err(Finding::Unconfirmed("/search api_key".into())));
}

#[test]
fn a_member_that_is_confirmed_for_one_field_gets_no_other() {
    let confirmed = |entry: &str| Sent { confirmed: vec![entry.into()], ..sent(FORM, "f7=@") };
    let (pin, password) =
        (sealed("pin", "4821", &control("text", "pin", "")), password("hunter2", "password"));
    assert_eq!(pin.swap(&confirmed("pin /session f7")), Ok("f7=4821".into()));
    assert!(pin.swap(&confirmed("/session f7")).is_err());
    assert!(password.swap(&confirmed("pin /session f7")).is_err());
}

#[test]
fn a_row_of_members_gets_all_of_a_pin_or_none() {
    let pin = sealed("pin", "4821", &control("text", "pin1", ""));
    let row = |names: [&str; 4], digits: &str| {
        let pairs = names.iter().zip(digits.chars()).map(|(name, it)| format!("{name}={it}"));
        pairs.collect::<Vec<_>>().join("&")
    };
    let (named, mixed) = (["pin1", "pin2", "pin3", "pin4"], ["pin1", "a", "b", "c"]);
    assert_eq!(pin.swap(&sent(FORM, &row(named, pin.stand_in()))), Ok(row(named, "4821")));
    assert!(pin.swap(&sent(FORM, &row(mixed, pin.stand_in()))).is_err());
}

#[test]
fn several_lines_are_sent_as_the_page_spelled_them() {
    let key = sealed("value", LINES, &control("textarea", "private_key", ""));
    let as_form = |text: &str| {
        let mut form = url::form_urlencoded::Serializer::new(String::new());
        form.append_pair("private_key", &text.replace('\n', "\r\n")).finish()
    };
    let as_json = |text: &str| serde_json::json!({ "private_key": text.trim() }).to_string();
    assert_eq!(key.swap(&sent(FORM, &as_form(key.stand_in()))), Ok(as_form(LINES)));
    assert_eq!(key.swap(&sent(JSON, &as_json(key.stand_in()))), Ok(as_json(LINES)));
    let embedded = as_json(&format!("key: {}", key.stand_in()));
    assert!(matches!(key.swap(&sent(JSON, &embedded)), Err(Finding::Unsealable(_))));
}

#[test]
fn a_stand_in_keeps_only_the_public_form_of_a_key() {
    let uuid = "3f2b8c1d-9a4e-4f7b-b6d2-5c8e1a7f0d93";
    for (value, pattern) in [
        (KEY, "sk_live_xxxxxxxxxxxxxxxxxxxxxxxx"),
        (uuid, "hhhhhhhh-hhhh-hhhh-hhhh-hhhhhhhhhhhh"),
        (LINES, "-----BEGIN KEY-----\nxxxxxxxxxxxxxxxx\nxxxxxxxxxxxxxxxx\n-----END KEY-----\n"),
        ("my \"first\" line\nü", "xxxxxxxxxxxxxxx\nx"),
    ] {
        let text = stand_in(value);
        let fits = |(own, wanted): (char, char)| match wanted {
            'x' => own.is_ascii_alphanumeric(),
            'h' => own.is_ascii_hexdigit(),
            _ => own == wanted,
        };
        assert_eq!(text.expose().len(), pattern.len());
        assert!(text.expose().chars().zip(pattern.chars()).all(fits), "{}", text.expose());
        assert_ne!(text.expose(), value);
    }
}
