//! A secret is found however it is written.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;

use crate::encoders::{self, LAYERS, base64, unbase64, utf16};
use crate::*;

const CARD_MASK: &str = "{{vault:visa.number}}";

#[test]
fn any_three_layers_of_escaping_are_read() {
    let scrubber = password(PASSWORD, MatchScope::Stored);
    for (first_name, first) in LAYERS {
        for (second_name, second) in LAYERS {
            for (third_name, third) in LAYERS {
                let spelled = third(&second(&first(PASSWORD)));
                assert_eq!(
                    read_back(&scrubber, &format!("a {spelled} b")),
                    format!("a {MASK} b"),
                    "{first_name}, then {second_name}, then {third_name}"
                );
            }
        }
    }
}

#[test]
fn letters_and_digits_may_be_escaped_too() {
    let scrubber = password(PASSWORD, MatchScope::Stored);
    let entities = PASSWORD.chars().map(|c| format!("&#{};", u32::from(c))).collect();
    let units = PASSWORD.encode_utf16().map(|unit| format!("\\u{unit:04X}")).collect();
    for spelled in [encoders::percent(PASSWORD, |_| true), entities, units] {
        assert_eq!(read_back(&scrubber, &spelled), MASK, "{spelled}");
    }
}

#[test]
fn nested_json_is_still_json() {
    for secret in
        [PASSWORD, r"ends-with-one\", r"ends-with-two\\", r#""quoted-all-round""#, r"\\starts-so"]
    {
        let scrubber = password(secret, MatchScope::Released);
        let (mut text, mut expected) = (secret.to_owned(), MASK.to_owned());
        for _ in 0..5 {
            (text, expected) = (json!([text, 1]).to_string(), json!([expected, 1]).to_string());
            assert_eq!(read_back(&scrubber, &text), expected);
            assert_eq!(scrubber.text(text.clone()).as_str(), expected);
        }
    }
}

#[test]
fn base64_over_any_layer_at_any_alignment_still_decodes() {
    let scrubber = password(PASSWORD, MatchScope::Stored);
    for (name, layer) in LAYERS {
        for (lead, tail) in (0..3).flat_map(|lead| [0, 1, 2, 400].map(|tail| (lead, tail))) {
            let around =
                |inner: &str| [&vec![0xfe; lead], inner.as_bytes(), &vec![0xff; tail]].concat();
            let body = read_back(&scrubber, &base64(around(&layer(PASSWORD))));
            assert_eq!(unbase64(body), around(MASK), "{name} after {lead} bytes");
        }
    }
}

#[test]
fn base64_may_begin_anywhere_and_be_escaped_or_wrapped() {
    let scrubber = password(PASSWORD, MatchScope::Stored);
    let wrapped = |text: String| {
        let lines: Vec<_> =
            text.as_bytes().chunks(64).map(|it| str::from_utf8(it).unwrap()).collect();
        lines.join("\r\n")
    };
    for lead in 0..70 {
        let body = |inner| format!("{}{inner}???>>>", "~".repeat(lead));
        let (plain, masked) = (base64(body(PASSWORD)), body(MASK).into_bytes());
        for prefix in ["/a/", "token_", "Basic ", "x"] {
            let scrubbed = read_back(&scrubber, &format!("{prefix}{plain}"));
            assert_eq!(unbase64(&scrubbed[prefix.len()..]), masked, "{prefix} {lead}");
        }
        let query = read_back(&scrubber, &format!("a={}&b=1", LAYERS[3].1(&plain)));
        let (_, value) = url::form_urlencoded::parse(query.as_bytes()).next().unwrap();
        assert_eq!(unbase64(&*value), masked, "in a query, {lead}");
        let lines = read_back(&scrubber, &wrapped(plain));
        assert_eq!(unbase64(lines.replace("\r\n", "")), masked, "wrapped, {lead}");
    }
}

#[test]
fn a_token_in_a_body_is_opened_too() {
    let claims = |inner: &str| json!({ "sub": "octo", "pw": inner }).to_string();
    let body = |inner| base64(format!("jwt=e30.{}.c2ln", URL_SAFE_NO_PAD.encode(claims(inner))));
    assert_eq!(read_back(&password(PASSWORD, MatchScope::Stored), &body(PASSWORD)), body(MASK));
}

#[test]
fn nesting_is_followed_up_to_its_limits() {
    let scrubber = password(PASSWORD, MatchScope::Stored);
    let nested = |text: &str, layer: encoders::Encoder, depth| {
        (0..depth).fold(text.to_owned(), |text, _| layer(&text))
    };
    let found = |layer, depth| scrubber.text(nested(PASSWORD, layer, depth)).changed();
    assert!(found(LAYERS[4].1, 6) && !found(LAYERS[4].1, 7));
    assert!(found(encoders::ascii_json, 6));
    assert!(found(|it| base64(it), 3) && !found(|it| base64(it), 4));
}

#[test]
fn other_charsets_are_read() {
    let secret = "pässwörd-€-9Xq";
    let scrubber = password(secret, MatchScope::Stored);
    for spelled in ["pÃ¤sswÃ¶rd-â‚¬-9Xq", "pÃ¤sswÃ¶rd-â\u{82}¬-9Xq", "p%E4ssw%F6rd-%80-9Xq"]
    {
        assert_eq!(read_back(&scrubber, spelled), MASK, "{spelled}");
    }
    let body = |bytes: &[u8]| unbase64(read_back(&scrubber, &base64(bytes)));
    assert_eq!(body(b"p\xe4ssw\xf6rd-\x80-9Xq"), MASK.as_bytes());
    assert_eq!(body(&utf16(&format!("a {secret} b"))), utf16(&format!("a {MASK} b")));
}

#[test]
fn letter_case_is_ignored() {
    let secret = "Straße-Жук-9xQ";
    for spelled in [secret.to_uppercase(), secret.to_lowercase()] {
        assert_eq!(read_back(&password(secret, MatchScope::Stored), &spelled), MASK);
    }
}

#[test]
fn soft_line_breaks_may_fall_anywhere() {
    let scrubber = password(PASSWORD, MatchScope::Stored);
    for width in 2..70 {
        let mhtml = encoders::quoted_printable(&format!("<p>{}</p>", LAYERS[8].1(PASSWORD)), width);
        assert_eq!(
            read_back(&scrubber, &mhtml).replace("=\r\n", ""),
            format!("<p>{MASK}</p>"),
            "{width}"
        );
    }
}

#[test]
fn card_digits_may_be_grouped_in_any_way() {
    let scrubber = Scrubber::new(&[rule("visa", Field::Number, CARD, MatchScope::Released)]);
    for groups in [
        "4539 1488 0343 6467",
        "4539 148803 436467",
        "45 39 14 88 03 43 64 67",
        "453 914 880 343 646 7",
        "45391488 03436467",
    ] {
        for separator in [" ", "-", "+", "%20", ".", " - ", "\u{a0}", "&nbsp;", "\u{2009}"] {
            let spelled = groups.replace(' ', separator);
            assert_eq!(
                read_back(&scrubber, &format!("n={spelled} 1")),
                format!("n={CARD_MASK} 1"),
                "{spelled}"
            );
            assert_eq!(
                unbase64(read_back(&scrubber, &base64(&spelled))),
                CARD_MASK.as_bytes(),
                "{spelled}"
            );
        }
    }
    assert_eq!(read_back(&scrubber, "•••• •••• •••• 6467"), "•••• •••• •••• 6467");
}

#[test]
fn a_card_as_a_number_becomes_a_string() {
    let scrubber = Scrubber::new(&[rule("visa", Field::Number, CARD, MatchScope::Released)]);
    let number: u64 = CARD.parse().unwrap();
    assert_eq!(
        scrub_result(&scrubber, &json!({ "value": [number] })),
        json!({ "value": [CARD_MASK] })
    );
    for body in [
        r#"{"card":N}"#,
        "[N]",
        r#"{"a":[1,N,2]}"#,
        "{\n  \"card\": N\n}",
        r#"{ "card": N }"#,
        r#"{"a":[true,N,{"b":1},N]}"#,
    ] {
        let (before, after) =
            (body.replace('N', CARD), body.replace('N', &format!("\"{CARD_MASK}\"")));
        assert_eq!(read_back(&scrubber, &before), after);
        assert_eq!(scrubber.text(before).as_str(), after);
    }
    let line = |card| format!("- textbox \"Card\": {card}\n");
    assert_eq!(read_back(&scrubber, &line(CARD)), line(CARD_MASK));
}

#[test]
fn an_authenticator_key_is_found_as_sites_show_it() {
    let scrubber =
        Scrubber::new(&[rule("site", Field::Totp, "JBSWY3DPEHPK3PXP", MatchScope::Stored)]);
    for spelled in ["JBSWY3DPEHPK3PXP", "jbsw y3dp ehpk 3pxp", "JBSW-Y3DP-EHPK-3PXP"] {
        assert_eq!(read_back(&scrubber, spelled), "{{vault:site.totp}}");
    }
}

#[test]
fn secrets_that_overlap_or_contain_each_other_leave_nothing() {
    let secrets = [("a", "Kq2xWm9Tz"), ("b", "Kq2xWm9Tz-longer"), ("c", "longer-Rv3p")];
    let scrubber = Scrubber::new(
        &secrets.map(|(item, it)| rule(item, Field::Password, it, MatchScope::Stored)),
    );
    assert_eq!(read_back(&scrubber, "Kq2xWm9Tz-longer"), "{{vault:b.password}}");
    assert_eq!(read_back(&scrubber, "Kq2xWm9Tz-long"), "{{vault:a.password}}-long");
    assert_eq!(
        read_back(&scrubber, "Kq2xWm9Tz-longer-Rv3p"),
        "{{vault:b.password}}{{vault:c.password}}"
    );
    assert_eq!(read_back(&password("ab1ab1ab1", MatchScope::Stored), "ab1ab1ab1ab1"), MASK);
}

#[test]
fn no_eight_characters_of_a_released_secret_survive_a_cut() {
    for secret in
        [PASSWORD, "vxqmzkrtplwnbhgd", "velvet tundra mosaic pelican", "84620193750284617395"]
    {
        let scrubber = password(secret, MatchScope::Released);
        let characters: Vec<char> = secret.chars().collect();
        for piece in (8..characters.len()).flat_map(|len| characters.windows(len)) {
            let piece: String = piece.iter().collect();
            for (before, after) in
                [("", ""), ("…", "…"), ("token, ...\"", "\"... is not valid JSON")]
            {
                let scrubbed = read_back(&scrubber, &format!("{before}{piece}{after}"));
                if before.is_empty()
                    && secret.contains(' ')
                    && secret != PASSWORD
                    && secret.split(' ').any(|word| word == piece.trim())
                {
                    assert_eq!(scrubbed, piece, "an ordinary word, with no sign of a cut");
                    continue;
                }
                assert!(
                    scrubbed.replace(['\\', '"'], "")
                        == format!("{before}{MASK}{after}").replace('"', ""),
                    "{piece} became {scrubbed}"
                );
            }
        }
    }
}

#[test]
fn a_part_of_a_stored_secret_confirms_no_guess() {
    let (scrubber, guess) =
        (password(PASSWORD, MatchScope::Stored), &PASSWORD[..PASSWORD.len() - 1]);
    assert_eq!(read_back(&scrubber, guess), guess);
}

#[test]
fn the_longest_and_the_most_repetitive_secrets_are_found() {
    let longest: String = (0..256_u32).map(|n| format!("{:03x}\"", n * 2_654_435 % 4093)).collect();
    for secret in [
        longest,
        "%".repeat(40),
        "\\".repeat(40),
        "\"".repeat(40),
        "&amp;".repeat(9),
        "+ ".repeat(20),
    ] {
        let scrubber = password(&secret, MatchScope::Released);
        for (name, layer) in LAYERS {
            assert_eq!(
                read_back(&scrubber, &format!("<{}>", layer(&secret))),
                format!("<{MASK}>"),
                "{name} of {secret}"
            );
        }
    }
}
