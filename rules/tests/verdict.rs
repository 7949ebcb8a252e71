mod common;
#[path = "common/granting.rs"]
mod granting;

use std::time::Duration;

use fillgate_rules::fill::form::Control;
use fillgate_rules::fill::{Consents, Presence, TextRun, Totals, Verdict, choose};
use fillgate_rules::{
    Ask, ClientId, Code, Field, Item, Kind, LoaderId, Origin, Place, Placeholder, Refusal,
};
use granting::{NOBODY, any_instant, document, verdict};
use proptest::prelude::*;

fn item(name: &str, kind: Kind, origin: &str) -> Item {
    Item {
        handle: format!("vault_{name}"),
        name: name.into(),
        kind,
        origins: vec![origin.parse().expect("an origin")],
        frame_origins: vec!["https://frames.test".parse().expect("an origin")],
        fields: kind.stored_fields().iter().copied().filter(|f| *f != Field::Totp).collect(),
        username: None,
        label: None,
        note: None,
        ask: Ask::Never,
        sealed: None,
        direct: Vec::new(),
        sealed_members: Vec::new(),
        boxes: Vec::new(),
        sealed_path: None,
        codes: true,
        pending: None,
    }
}

fn login() -> Item {
    item("github", Kind::Login, "https://github.com")
}

fn place(page: &str, frame: &str) -> Place {
    Place { page: Origin::of_url(page), frame: Origin::of_url(frame) }
}

fn control(kind: &str) -> Control {
    Control { kind: kind.into(), visible: true, enabled: true, ..Control::default() }
}

fn password_at(item: &Item, page: &str, frame: &str) -> Result<(), Refusal> {
    verdict(
        item,
        Field::Password,
        &place(page, frame),
        &control("password"),
        NOBODY,
        &Consents::default(),
    )
    .map(drop)
}

#[test]
fn a_frame_origin_serves_only_inside_the_items_page() {
    let (own, frames) = ("https://github.com/a", "https://frames.test/b");
    assert_eq!(password_at(&login(), own, frames), Ok(()));
    for (page, frame) in
        [(frames, frames), (frames, own), (own, "https://x.test"), (own, "about:srcdoc")]
    {
        assert_eq!(password_at(&login(), page, frame).unwrap_err().code, Code::OriginMismatch);
    }
}

#[test]
fn only_a_near_miss_names_the_command() {
    let detail = |item: &Item, url| password_at(item, url, url).unwrap_err().detail;
    let command = "`fillgate vault edit github --add-origin https://www.github.com`";
    assert!(detail(&login(), "https://www.github.com").contains(command));
    for url in ["https://github.com.evil.test", "https://githuub.com", "http://github.com"] {
        assert!(!detail(&login(), url).contains("--add-origin"), "{url}");
    }
    let pages = item("pages", Kind::Login, "https://me.github.io");
    assert!(!detail(&pages, "https://you.github.io").contains("--add-origin"));
}

#[test]
fn a_pages_host_stays_text_in_the_command() {
    let url = "https://$(id).github.com";
    let detail = password_at(&login(), url, url).unwrap_err().detail;
    assert!(detail.contains("--add-origin 'https://$(id).github.com'"), "{detail}");
}

#[test]
fn a_password_needs_a_usable_password_box() {
    let here = place("https://github.com", "https://github.com");
    let hidden = Control { visible: false, ..control("password") };
    let disabled = Control { enabled: false, ..control("password") };
    for control in [control("text"), control("textarea"), control("div"), hidden, disabled] {
        let refusal =
            verdict(&login(), Field::Password, &here, &control, NOBODY, &Consents::default())
                .unwrap_err();
        assert_eq!(refusal.code, Code::WrongField, "{control:?}");
    }
}

#[test]
fn a_headless_session_or_browser_fills_no_field_of_a_card() {
    let card = item("visa", Kind::Payment, "https://shop.test");
    let here = place("https://shop.test", "https://shop.test");
    for (attended, headless_browser) in [(false, false), (false, true), (true, true)] {
        for field in &card.fields {
            let presence = Presence { attended, headless_browser };
            let (mut consents, now) = (Consents::default(), any_instant());
            consents.approve(&card, &LoaderId::new("page"), card.origins.clone(), now);
            let refusal =
                verdict(&card, *field, &here, &control("text"), presence, &consents).unwrap_err();
            assert_eq!(refusal.code, Code::HeadlessCardRefused);
        }
    }
}

#[test]
fn a_card_or_an_item_that_asks_is_never_filled_silently() {
    let (url, person) =
        ("https://github.com", Presence { attended: true, headless_browser: false });
    let asks = |item: Item, field, kind| {
        let verdict =
            verdict(&item, field, &place(url, url), &control(kind), person, &Consents::default());
        matches!(verdict.unwrap(), Verdict::Ask)
    };
    assert!(!asks(login(), Field::Password, "password"));
    assert!(asks(Item { ask: Ask::Session, ..login() }, Field::Password, "password"));
    assert!(asks(Item { ask: Ask::Always, ..login() }, Field::Username, "text"));
    assert!(asks(item("visa", Kind::Payment, url), Field::Holder, "text"));
}

#[test]
fn one_approval_covers_each_field_once_on_that_page_for_two_minutes() {
    let card = item("visa", Kind::Payment, "https://shop.test");
    let (mut consents, start) = (Consents::default(), any_instant());
    consents.approve(&card, &LoaderId::new("page"), card.origins.clone(), start);
    let here = place("https://shop.test", "https://shop.test");
    consents.spend(&card, Field::Number, &document("page", &here));
    let covers = |item, field, page, seconds| {
        !consents.must_ask(
            item,
            field,
            &document(page, &here),
            start + Duration::from_secs(seconds),
        )
    };
    assert!(covers(&card, Field::Cvc, "page", 119));
    assert!(!covers(&card, Field::Cvc, "page", 120));
    assert!(!covers(&card, Field::Cvc, "next page", 0));
    assert!(!covers(&card, Field::Number, "page", 0));
    assert!(!covers(&item("amex", Kind::Payment, "https://shop.test"), Field::Cvc, "page", 0));
}

#[test]
fn an_approval_covers_no_frame_that_its_question_did_not_show() {
    let card = item("visa", Kind::Payment, "https://shop.test");
    let (page, frame) = (&card.origins[0], &card.frame_origins[0]);
    let (mut consents, now) = (Consents::default(), any_instant());
    let covered = |consents: &Consents| {
        [Some(page), Some(frame), None].map(|frame| {
            let place = Place { page: Some(page.clone()), frame: frame.cloned() };
            !consents.must_ask(&card, Field::Number, &document("page", &place), now)
        })
    };
    consents.approve(&card, &LoaderId::new("page"), vec![page.clone()], now);
    assert_eq!(covered(&consents), [true, false, false]);
    consents.approve(&card, &LoaderId::new("page"), vec![page.clone(), frame.clone()], now);
    assert_eq!(covered(&consents), [true, true, false]);
}

#[test]
fn an_approval_ends_for_good_when_the_total_changes() {
    let card = item("visa", Kind::Payment, "https://shop.test");
    let [first, second] = ["Total $5", "Total $6"].map(|text| {
        let mut totals = Totals::default();
        totals.read(&[TextRun { text, left: 0.0, top: 0.0, width: 80.0, height: 20.0 }]);
        totals
    });
    let (mut consents, page, now) = (Consents::default(), LoaderId::new("page"), any_instant());
    let here = document("page", &place("https://shop.test", "https://shop.test"));
    consents.approve_order(&card, &page, card.origins.clone(), first.clone(), now);
    for (totals, earlier, asks) in
        [(&first, None, false), (&second, Some(&first), true), (&first, None, true)]
    {
        assert_eq!(consents.note_totals(&card, &page, totals), earlier);
        assert_eq!(consents.must_ask(&card, Field::Cvc, &here, now), asks);
    }
}

#[test]
fn an_approval_for_the_session_needs_that_ask_rule_and_no_card() {
    let card = Item { ask: Ask::Session, ..item("visa", Kind::Payment, "https://shop.test") };
    let [session, always] = [Ask::Session, Ask::Always].map(|ask| Item { ask, ..login() });
    for (item, lasts) in [(session, true), (always, false), (card, false)] {
        let mut consents = Consents::default();
        consents.approve_for_session(&item);
        let here =
            Place { page: item.origins.first().cloned(), frame: item.origins.first().cloned() };
        let asks =
            consents.must_ask(&item, item.fields[0], &document("page", &here), any_instant());
        assert_eq!(!asks, lasts);
    }
}

#[test]
fn a_grant_is_for_the_client_that_asked_and_the_load_that_was_judged() {
    let here = place("https://github.com", "https://frames.test");
    let verdict = verdict(
        &login(),
        Field::Password,
        &here,
        &control("password"),
        NOBODY,
        &Consents::default(),
    );
    let Ok(Verdict::Allow(grant)) = verdict else { panic!("the fill is refused") };
    let is_for = |client, loader| grant.is_for(&ClientId::new(client), &LoaderId::new(loader));
    assert!(is_for("client 1", "frame"));
    assert!(!is_for("client 2", "frame") && !is_for("client 1", "page"));
}

#[test]
fn only_a_secret_is_sealed() {
    for field in Field::ALL.into_iter().filter(|field| login().is_sealed(*field, true)) {
        assert!(field.is_secret(), "{field}");
    }
}

#[test]
fn a_bare_field_means_the_one_item_for_the_page() {
    let items = [login(), item("a", Kind::Login, "two.test"), item("b", Kind::Login, "two.test")];
    let chosen = |text, url| {
        let chosen =
            choose(&items, &Placeholder::parse(text).unwrap(), Origin::of_url(url).as_ref());
        chosen.map(|item| item.name.as_str()).map_err(|refusal| refusal.code)
    };
    assert_eq!(chosen("{{vault:password}}", "https://github.com"), Ok("github"));
    assert_eq!(chosen("{{vault:password}}", "https://two.test"), Err(Code::AmbiguousItem));
    assert_eq!(chosen("{{vault:password}}", "https://none.test"), Err(Code::UnknownItem));
    assert_eq!(chosen("{{vault:GitHub.password}}", "https://none.test"), Ok("github"));
    assert_eq!(chosen("{{vault:vault_b.password}}", "https://two.test"), Ok("b"));
}

#[test]
fn a_bare_code_prefers_a_stored_key_and_else_means_the_login() {
    let site = "https://github.com";
    let mut keyed = item("keyed", Kind::Login, site);
    keyed.fields.push(Field::Otp);
    let items = [item("home", Kind::Address, site), login(), keyed];
    let chosen = |items: &[Item], field| {
        let found = choose(items, &Placeholder::of(None, field), Origin::of_url(site).as_ref());
        found.map(|item| item.name.clone()).map_err(|refusal| refusal.code)
    };
    assert_eq!(chosen(&items, Field::Otp), Ok("keyed".into()));
    assert_eq!(chosen(&items[..2], Field::Otp), Ok("github".into()));
    assert_eq!(chosen(&items[..2], Field::Number), Err(Code::UnknownItem));
}

#[test]
fn a_grant_is_for_a_field_that_the_item_may_give() {
    let site = "https://github.com";
    let granted = |item: &Item, field, control: &Control| match verdict(
        item,
        field,
        &place(site, site),
        control,
        NOBODY,
        &Consents::default(),
    ) {
        Ok(Verdict::Allow(grant)) => Ok((grant.item().handle.clone(), grant.field())),
        Ok(Verdict::Ask) => panic!("nothing here asks"),
        Err(refusal) => Err(refusal.code),
    };
    let code_box = Control { autocomplete: "one-time-code".into(), ..control("text") };
    let no_codes = Item { codes: false, ..login() };
    let own = |field| Ok((login().handle, field));
    assert_eq!(granted(&login(), Field::Otp, &code_box), own(Field::Otp));
    assert_eq!(granted(&no_codes, Field::Password, &control("password")), own(Field::Password));
    for (item, field, code) in [
        (login(), Field::Totp, Code::BadPlaceholder),
        (login(), Field::Number, Code::UnknownField),
        (no_codes, Field::Otp, Code::UnavailableInThisSession),
        (item("home", Kind::Address, site), Field::Otp, Code::UnknownField),
    ] {
        assert_eq!(granted(&item, field, &code_box), Err(code));
    }
}

fn origin_parts() -> impl Strategy<Value = (String, String, u16)> {
    ("https?", r"(www\.)?[ab]\.(com|co\.uk)\.?", prop::sample::select(&[80, 443, 8443][..]))
}

proptest! {
    #![proptest_config(common::seeded())]

    #[test]
    fn a_grant_needs_the_same_scheme_host_and_port(
        saved in origin_parts(),
        other in origin_parts(),
        keep in any::<[bool; 3]>(),
        path in "[a-z@:/.?#]{0,12}",
    ) {
        let visited = (
            if keep[0] { saved.0.clone() } else { other.0 },
            if keep[1] { saved.1.clone() } else { other.1 },
            if keep[2] { saved.2 } else { other.2 },
        );
        let login = item("x", Kind::Login, &format!("{}://{}:{}", saved.0, saved.1, saved.2));
        let url = format!("{}://{}:{}/{path}", visited.0, visited.1.to_uppercase(), visited.2);
        prop_assert_eq!(password_at(&login, &url, &url).is_ok(), saved == visited);
    }

    #[test]
    fn an_origin_reads_back_from_its_own_text(text in r"(https?://)?[a-zA-Zü0-9.:\[\]-]{1,16}") {
        if let Ok(origin) = text.parse::<Origin>() {
            prop_assert_eq!(Origin::try_from(origin.to_string()), Ok(origin.clone()));
            prop_assert_eq!(origin.to_string().parse(), Ok(origin));
        }
    }
}

fn pending(since: &str, item: Item) -> Item {
    let (since, agent) = (since.into(), "default".into());
    Item { pending: Some(fillgate_rules::PendingPassword { since, agent, sent: false }), ..item }
}

#[test]
fn an_approval_covers_one_change_for_ten_minutes() {
    let (mut consents, now) = (Consents::default(), any_instant());
    let own = place("https://github.com", "https://github.com");
    let judged =
        verdict(&login(), Field::NewPassword, &own, &control("password"), NOBODY, &consents);
    assert!(matches!(judged, Ok(Verdict::Ask)));

    let (first, second) = (pending("first", login()), pending("second", login()));
    consents.approve_change(&login(), now);
    consents.begin_change(&first);
    consents.begin_change(&second);
    let asks = |item, seconds| {
        consents.must_ask_to_change(item, false, now + Duration::from_secs(seconds))
    };
    let (committed, other) = (login(), Item { handle: "other".into(), ..first.clone() });
    assert!(!asks(&first, 599));
    assert!(asks(&first, 600) && asks(&second, 0) && asks(&committed, 0) && asks(&other, 0));
}

#[test]
fn a_sign_up_or_a_permission_needs_no_approval_unless_the_item_asks() {
    let sign_up = pending("first", Item { fields: Vec::new(), ..login() });
    for (item, is_allowed) in [(sign_up, false), (login(), true)] {
        let asks = |item| Consents::default().must_ask_to_change(&item, is_allowed, any_instant());
        assert!(!asks(item.clone()) && asks(Item { ask: Ask::Session, ..item }));
    }
}

#[test]
fn a_new_password_goes_into_no_box_for_the_current_one() {
    for (name, label, autocomplete, is_taken) in [
        ("password", "Password", "", true),
        ("retype", "Again", "new-password", true),
        ("p1", "New password, not your current one", "current-password", true),
        ("oldPassword", "", "new-password", false),
        ("p0", "Current password", "", false),
        ("password", "Password", "current-password", false),
        ("otp", "One-time code", "", false),
    ] {
        let (name, label, autocomplete) = (name.into(), label.into(), autocomplete.into());
        let control = Control { name, label, autocomplete, ..control("password") };
        assert_eq!(
            control.admits(Kind::Login, Field::NewPassword).is_ok(),
            is_taken,
            "{control:?}"
        );
    }
}
