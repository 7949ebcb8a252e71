//! Reads of a card, a code or a weak password that is in the page, and what must stay beside them.

use fillgate_rules::TabId;

use crate::*;

const NUMBER: &str = "{{vault:visa.number}}";

fn card(number: &str) -> Scrubber {
    Scrubber::new(&[
        armed("visa", Field::Number, number, MatchScope::Released),
        armed("visa", Field::Number, number, in_this_tab()),
        armed("visa", Field::Cvc, "737", in_this_tab()),
    ])
}

fn digits(text: &str) -> String {
    text.chars().filter(char::is_ascii_digit).collect()
}

/// Each template has an `@` for the value.
fn assert_masked(field: Field, value: &str, templates: &[&str]) {
    let scrubber = Scrubber::new(&[armed("it", field, value, in_this_tab())]);
    let mask = Placeholder::new("it", field).to_string();
    for template in templates {
        assert_eq!(
            read_back(&scrubber, &template.replace('@', value)),
            template.replace('@', &mask)
        );
    }
}

#[test]
fn a_card_in_groups_or_single_digits_shows_only_its_last_four() {
    for size in [1, 2, 4] {
        let groups: Vec<_> = CARD.as_bytes().chunks(size).map(String::from_utf8_lossy).collect();
        for template in [
            "<span>@</span> ",
            "<b class=\"n\">\n @ </b>",
            "<input value=\"@\">",
            "@\n",
            "@,",
            "- textbox: \"@\"\n",
        ] {
            let text: String = groups.iter().map(|group| template.replace('@', group)).collect();
            assert_eq!(digits(&read_back(&card(CARD), &text)), "6467", "{text}");
        }
        let nodes = groups.iter().map(|it| json!({ "nodeId": "9", "nodeValue": it, "again": it }));
        let frame = json!({ "result": nodes.collect::<Vec<_>>() }).to_string();
        let read = digits(&scrub_frame(&card(CARD), "DOM.getDocument", &frame)).replace('9', "");
        assert_eq!(read.len(), 8, "the last four, twice: {read}");
    }
}

#[test]
fn a_box_that_is_read_alone_hides_its_group() {
    for (number, groups) in
        [(CARD, ["4539", "1488", "0343"]), ("371449635398431", ["3714", "496353", "98431"])]
    {
        for group in groups {
            assert_eq!(read_back(&card(number), group), NUMBER);
            assert_eq!(
                read_back(&card(number), &format!("{group}\u{a0}")),
                format!("{NUMBER}\u{a0}")
            );
            assert!(!card(number).finds(group, Some(&TabId::new("another tab"))));
        }
    }
    assert_eq!(
        read_back(&card(CARD), "<b>4539 1488 0343</b> 6467"),
        format!("<b>{NUMBER}</b> 6467")
    );
    for text in ["6467", "45.39", "$4539", "Order 1488 has shipped", "<a>4</a><a>5</a><a>3</a>"] {
        assert_eq!(read_back(&card(CARD), text), text);
    }
}

#[test]
fn a_cvc_is_masked_after_its_label_or_its_card() {
    assert_masked(
        Field::Cvc,
        "737",
        &[
            "CVC @",
            "Your CVV is @ and it expires soon",
            "Security code: @.",
            "Octo CatCVC@Pay",
            "CVC\u{a0}@",
            " @ ",
            "@_",
            "07/29 @",
            "Octo Cat,@",
            "5555555555554444,07,29,@",
        ],
    );
    for text in ["Boeing 737", "Error code 737", "CVC 7370", "$1,737", "f(a,737,b)", "737, Main St"]
    {
        assert_eq!(read_back(&card(CARD), text), text);
    }
}

#[test]
fn a_weak_password_or_a_code_is_masked_in_a_list_and_after_a_label() {
    let templates = ["octo,@", "octo,@,,on", "@;x", "octo|@", "[password] \"@\"", "Password: @"];
    for weak in ["hunter2", "dragon", "1234"] {
        assert_masked(Field::Password, weak, &templates);
    }
    assert_masked(Field::Password, "hunter2", &["octo @ on", "octo, @", "Wrong password @."]);
    assert_masked(Field::Otp, "492817", &["octo,@", "[text] \"@\"", "We got @, thanks", "@__"]);
    let code = Scrubber::new(&[armed("it", Field::Otp, "492817", in_this_tab())]);
    for text in ["4,9,2,8,1,7", "4 9 2 8 1 7", "49-28-17", r#"["4","9","2","8","1","7"]"#] {
        assert_eq!(digits(&read_back(&code, text)), "", "{text}");
    }
    let ids = json!({ "childIds": ["4", "9", "2", "8", "1", "7"] }).to_string();
    assert_eq!(scrub_frame(&code, "Accessibility.getFullAXTree", &ids), ids);
    for text in ["password reset", "Open, reset, close", "f(a,reset,b)", "Password: reset it here"]
    {
        assert_eq!(read_back(&password("reset", in_this_tab()), text), text);
    }
}

#[test]
fn a_word_of_a_password_stays_unless_it_was_cut_from_it() {
    for (secret, word) in [
        ("Salesforce2024!", "Salesforce"),
        ("MyStackOverflow#1", "StackOverflow"),
        ("Stack Overflow 99!", "Stack Overflow"),
        ("7!Zürichsee", "Zürichsee"),
    ] {
        let scrubber = password(secret, MatchScope::Released);
        for template in ["@", "Welcome to @", "<h1>@</h1>", "\"@\"\n", "Loading @…", "@ is ready"]
        {
            let text = template.replace('@', word);
            assert_eq!(read_back(&scrubber, &text), text);
        }
        assert_eq!(read_back(&scrubber, secret), MASK);
    }
    let scrubber = password("Salesforce2024!", MatchScope::Released);
    for template in ["\"@\"... is not valid JSON", "@…xyz", "@\n2024!"] {
        let text = template.replace('@', "Salesforce");
        assert_eq!(read_back(&scrubber, &text), template.replace('@', MASK));
    }
    assert_eq!(read_back(&scrubber, "Salesforce20"), MASK);
    assert_eq!(read_back(&password("qhzkvwpx41!", MatchScope::Released), "qhzkvwpx"), MASK);
}

#[test]
fn the_wrapped_lines_of_a_passphrase_are_masked() {
    let phrase = "elephants prefer batteries";
    let node = |role, name| {
        format!(
            r#"{{"role":{{"type":"internalRole","value":"{role}"}},"name":{{"value":"{name}"}}}}"#
        )
    };
    let tree =
        |text, line| format!("[{},{}]", node("StaticText", text), node("InlineTextBox", line));
    let read = |tree: &str| {
        scrub_frame(&password(phrase, MatchScope::Released), "Accessibility.getFullAXTree", tree)
    };
    assert_eq!(read(&tree(phrase, "elephants")), tree(MASK, MASK));
    let own = tree("elephants", "elephants");
    assert_eq!(read(&own), own);
}

#[test]
fn hosts_and_the_names_of_cookies_stay() {
    for (secret, reach) in [
        ("web3-shop24!Zq", MatchScope::Released),
        ("webshopper", MatchScope::Released),
        ("webshopper", in_this_tab()),
    ] {
        let name = secret.split('!').next().unwrap();
        let result = json!({
            "cookies": [{ "name": name, "domain": name }],
            "headers": { "Host": name, "Cookie": format!("{name}=1; {name}_id=2") },
            "origin": format!("https://{name}.example:8443"),
            "next": format!("https%3A%2F%2Fwww.{name}.example%2F"),
        });
        let scrubber = password(secret, reach);
        assert_eq!(scrub_result(&scrubber, &result), result);
        let url = |password| format!("https://octo:{password}@a.example/?p={password}");
        assert_eq!(read_back(&scrubber, &url(secret)), url(MASK));
    }
}
