//! The names and labels here are made up and model-labelled.

use fillgate_rules::Field::{self, *};
use fillgate_rules::Kind;
use fillgate_rules::fill::form::{Control, code_step, in_format_of, plan, series_around};

fn text_box(name: &str, label: &str) -> Control {
    let (kind, name, label) = ("text".into(), name.into(), label.into());
    Control { kind, name, label, visible: true, enabled: true, ..Control::default() }
}

fn found(kind: Kind, controls: &[Control]) -> Vec<(Field, usize)> {
    let steps = plan(kind, controls).unwrap_or_default();
    steps.into_iter().map(|step| (step.field, step.controls.start)).collect()
}

#[test]
fn a_card_is_recognised_by_label_or_name_in_several_languages() {
    for texts in [
        ["Card number", "Expiry date (MM/YY)", "Security code", "Name on card"],
        ["Kartennummer", "Gültig bis", "Prüfnummer", "Karteninhaber"],
        ["Numéro de carte", "Date d'expiration", "Cryptogramme visuel", "Titulaire de la carte"],
        ["Número de tarjeta", "Fecha de caducidad", "Código de seguridad", "Titular"],
        ["Numero della carta", "Scadenza", "Codice di sicurezza", "Intestatario"],
        ["Número do cartão", "Validade", "Código de segurança", "Nome do titular"],
        ["Kaartnummer", "Vervaldatum", "Beveiligingscode", "Kaarthouder"],
        ["cardNumber", "card_exp", "cvv2", "cc-name"],
    ] {
        let expected = [(Number, 0), (Expiry, 1), (Cvc, 2), (Holder, 3)];
        assert_eq!(
            found(Kind::Payment, &texts.map(|text| text_box("", text))),
            expected,
            "{texts:?}"
        );
        assert_eq!(
            found(Kind::Payment, &texts.map(|text| text_box(text, ""))),
            expected,
            "{texts:?}"
        );
    }
}

#[test]
fn an_address_is_recognised_in_several_languages() {
    for labels in [
        ["Country/Region", "Street address", "Address line 2", "Town or city", "State", "ZIP code"],
        ["Land", "Straße und Hausnummer", "Adresszusatz", "Ort", "Bundesland", "PLZ"],
        ["Pays", "Adresse", "Complément d'adresse", "Ville", "Région", "Code postal"],
        ["País", "Dirección", "Piso", "Ciudad", "Provincia", "Código postal"],
        ["Paese", "Indirizzo", "Interno", "Città", "Provincia", "CAP"],
    ] {
        let mut controls = labels.map(|label| text_box("", label)).to_vec();
        controls.insert(0, text_box("", "Email address"));
        let expected =
            [(Country, 1), (Line1, 2), (Line2, 3), (City, 4), (State, 5), (PostalCode, 6)];
        assert_eq!(found(Kind::Address, &controls), expected, "{labels:?}");
    }
}

#[test]
fn a_card_number_goes_into_no_other_box() {
    for label in
        ["", "Search", "Gift card number", "Phone number", "Card type", "Comment", "Loyalty card"]
    {
        assert!(text_box("", label).admits(Kind::Payment, Number).is_err(), "{label}");
    }
}

#[test]
fn a_code_goes_only_into_a_code_box() {
    for (name, label) in [
        ("otp", ""),
        ("code", ""),
        ("x", "Enter the 6-digit code sent to your email"),
        ("", "Security code"),
    ] {
        assert!(text_box(name, label).admits(Kind::Login, Otp).is_ok(), "{name} {label}");
    }
    for label in
        ["Promo code", "ZIP code", "Referral code", "Gutscheincode", "Code postal", "Recovery code"]
    {
        let marked = Control { autocomplete: "one-time-code".into(), ..text_box("code", label) };
        assert!(code_step(&[text_box("code", label), marked]).is_err(), "{label}");
    }
    assert!(code_step(&[text_box("", "Card number"), text_box("", "Security code")]).is_err());
}

#[test]
fn a_password_never_goes_into_a_box_for_a_code() {
    let admits = |name, label| {
        Control { kind: "password".into(), ..text_box(name, label) }
            .admits(Kind::Login, Password)
            .is_ok()
    };
    assert!(
        admits("credentials.passcode", "Password") && admits("pin", "") && admits("login_pw", "")
    );
    assert!(!admits("code", "") && !admits("cvv", "") && !admits("p", "One-time password"));
}

#[test]
fn a_sign_in_form_that_is_named_for_authentication_has_no_code_box() {
    let password = Control { kind: "password".into(), ..text_box("authentication[password]", "") };
    let controls = [text_box("authentication[login]", ""), password];
    assert_eq!(found(Kind::Login, &controls), [(Username, 0), (Password, 1)]);
    assert!(code_step(&controls).is_err());
    assert!(code_step(&[text_box("", "Authentication code")]).is_ok());
}

#[test]
fn a_row_of_digits_must_be_unmistakable() {
    let digit = Control { max_length: Some(1), ..text_box("", "") };
    let numbered = |n: usize| Control { numeric: true, ..text_box(&format!("d{n}"), "") };
    let row = |change: &dyn Fn(usize, &mut Control)| {
        let mut row = vec![digit.clone(); 6];
        row.iter_mut().enumerate().for_each(|(index, control)| change(index, control));
        series_around(&row, 1)
    };
    assert_eq!(row(&|_, _| {}), Some(0..6));
    assert_eq!(row(&|n, control| *control = numbered(n)), Some(0..6));
    assert_eq!(row(&|n, control| *control = numbered(2 * n)), None);
    assert_eq!(row(&|n, control| *control = Control { numeric: false, ..numbered(n) }), None);
    assert_eq!(row(&|n, control| control.form = i32::from(n < 3)), None);
    let verify = Control { kind: "submit".into(), narrow: true, ..text_box("", "") };
    let narrow = Control { narrow: true, numeric: true, ..digit.clone() };
    assert_eq!(series_around(&[vec![narrow; 6], vec![verify]].concat(), 1), Some(0..6));
    assert_eq!(row(&|n, control| control.top = 40 * n as i32), None);
    assert_eq!(row(&|_, control| control.group = "Gift card code".into()), None);
}

#[test]
fn an_expiry_takes_the_fields_format() {
    for (hint, max_length, written) in [
        ("", None, "07/29"),
        ("MM / YY", Some(7), "07/29"),
        ("MM/YYYY", None, "07/2029"),
        ("MM/JJJJ", Some(7), "07/2029"),
        ("MMYY", Some(4), "0729"),
    ] {
        let control = Control { hint: hint.into(), max_length, ..text_box("", "") };
        assert_eq!(in_format_of(&control, Expiry, "2029-07").unwrap(), written);
    }
}

#[test]
fn a_box_that_also_takes_a_recovery_code_takes_the_usual_one() {
    let marked =
        |name, label| Control { autocomplete: "one-time-code".into(), ..text_box(name, label) };
    for control in [
        marked("code", "Code (a recovery code works too)"),
        text_box("", "Authenticator code or backup code"),
    ] {
        assert!(control.admits(Kind::Login, Otp).is_ok(), "{control:?}");
    }
    for control in [
        marked("recovery_code", "Enter one of them"),
        text_box("", "Enter a 2FA recovery code"),
        text_box("code", "Enter one of your backup codes"),
        marked("code", "Enter recovery code"),
    ] {
        assert!(control.admits(Kind::Login, Otp).is_err(), "{control:?}");
    }
}

#[test]
fn an_ambiguous_password_box_gives_way_to_a_plain_one() {
    let secret = |name, label| Control { kind: "password".into(), ..text_box(name, label) };
    let login = |controls: &[Control]| found(Kind::Login, controls);
    assert_eq!(login(&[secret("passcode", "")]), [(Password, 0)]);
    assert_eq!(login(&[secret("password", ""), secret("passcode", "")]), [(Password, 0)]);
    assert_eq!(
        login(&[secret("userid", ""), secret("user[pin]", "")]),
        [(Username, 0), (Password, 1)]
    );
    assert_eq!(
        login(&[text_box("email", ""), secret("user[pw]", ""), secret("user[pw2]", "")]),
        []
    );
}

#[test]
fn a_card_number_may_have_a_box_for_each_group() {
    let sized = |name, length| Control { max_length: Some(length), ..text_box(name, "") };
    let number =
        |controls: &[Control]| plan(Kind::Payment, controls).ok().map(|it| it[0].controls.clone());
    assert_eq!(
        number(&[sized("card1", 4), sized("b", 6), sized("c", 5), sized("cvv", 4)]),
        Some(0..3)
    );
    assert_eq!(number(&["a", "b", "c", "d"].map(|name| sized(name, 4))), None);
    assert_eq!(number(&["gift_card1"; 4].map(|name| sized(name, 4))), None);
}

#[test]
fn a_person_is_asked_only_about_a_box_that_nothing_explains() {
    let entry = |control: Control, field| control.entry_to_confirm(Kind::Login, field);
    assert_eq!(entry(text_box("answer", ""), Otp).as_deref(), Some("otp answer"));
    assert_eq!(entry(text_box("password", ""), Password).as_deref(), Some("password password"));
    assert_eq!(entry(text_box("comment", ""), Password), None);
    assert_eq!(entry(text_box("promo", ""), Otp), None);
    assert!(entry(text_box("passcode", ""), Password).is_some());
    assert!(entry(Control { numeric: true, ..text_box("pin", "") }, Password).is_some());
    assert_eq!(entry(text_box("otp", ""), Otp), None);
    assert_eq!(entry(Control { visible: false, ..text_box("answer", "") }, Otp), None);
}
