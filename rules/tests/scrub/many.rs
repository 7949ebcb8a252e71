//! The shortcuts for many secrets mask what a plain search masks.

use fillgate_rules::scrub::StoredMasks;

use crate::*;

fn stored(count: u64) -> Vec<MaskRule> {
    let others = (0..count).map(|n| {
        rule(&format!("site{n}"), Field::Password, &stored_password(n), MatchScope::Stored)
    });
    others.chain([rule("site", Field::Password, PASSWORD, MatchScope::Stored)]).collect()
}

fn stored_password(n: u64) -> String {
    format!("{:016x}#Kq", (n + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15))
}

#[test]
fn stored_and_released_secrets_are_masked_whether_or_not_the_filters_are_reused() {
    let filled = "Xy4!vK2mQw8zT";
    for count in [1, 200, 5000] {
        let stored = StoredMasks::new(&stored(count));
        let released = [
            rule("new", Field::Password, filled, MatchScope::Released),
            rule("new", Field::Otp, "492817", in_this_tab()),
        ];
        for used in 0..=released.len() {
            let scrubber = Scrubber::of_released_and_stored(&released[..used], &stored);
            for (text, mask, is_masked) in [
                (PASSWORD, MASK, true),
                (&stored_password(0), "{{vault:site0.password}}", true),
                (&filled[2..], "{{vault:new.password}}", used > 0),
                ("492817", "{{vault:new.otp}}", used > 1),
            ] {
                assert_eq!(read_back(&scrubber, text), if is_masked { mask } else { text });
            }
            // Only the stored password has bytes outside ASCII.
            let encoded = encoders::base64(PASSWORD.as_bytes());
            assert_eq!(read_back(&scrubber, &encoded), encoders::base64(MASK.as_bytes()));
        }
    }
}

#[test]
fn a_secret_that_is_stored_and_released_has_the_name_that_was_typed() {
    let stored = StoredMasks::new(&stored(3));
    for scope in [MatchScope::Stored, MatchScope::Released] {
        let released = [rule("typed", Field::Password, PASSWORD, scope)];
        let scrubber = Scrubber::of_released_and_stored(&released, &stored);
        assert_eq!(read_back(&scrubber, PASSWORD), "{{vault:typed.password}}");
    }
}

#[test]
fn a_code_among_hundreds_is_masked_as_it_is_alone() {
    let code = |name: &str, digits: &str| rule(name, Field::Otp, digits, in_this_tab());
    for own in ["492817", "499117", "49281735", "4928", "4aB8x7"] {
        // The others begin alike, so the search has to narrow them down digit by digit.
        let others = (0..300).map(|n| code("other", &format!("49{:04}", n * 30 + 3)));
        let many = Scrubber::new(&others.chain([code("it", own)]).collect::<Vec<_>>());
        let alone = Scrubber::new(&[code("it", own)]);
        let each = |spell: &dyn Fn(char) -> String| own.chars().map(spell).collect::<String>();
        let mut texts = vec![
            own.to_owned(),
            format!("otp={}&next=1", each(&|it| format!("%{:02X}", it as u8))),
            format!("otp={}%{:02x}{}", &own[..2], own.as_bytes()[2], &own[3..]),
            format!("<b>{}</b>", each(&|it| format!("&#{};", it as u8))),
            encoders::base64(format!("otp={own}").as_bytes()),
        ];
        if own.len() >= 6 && own.bytes().all(|byte| byte.is_ascii_digit()) {
            texts.extend([
                each(&|it| format!("<span>{it}</span>")),
                each(&|it| format!("<b>{it}</b><i>{it}</i>")),
                format!("<b>{}</b><b>{}</b>", &own[..3], &own[3..]),
                format!("Code: {} / {}.", &own[..2], &own[2..]),
            ]);
        }
        for text in texts {
            assert_ne!(read_back(&alone, &text), text);
            assert_eq!(read_back(&many, &text), read_back(&alone, &text));
        }
    }
}
