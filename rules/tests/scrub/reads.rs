//! Reads of a card, a code or a weak password that is in the page, and what must stay beside them.

use fillgate_rules::TabId;

use crate::*;

const NUMBER: &str = "{{vault:visa.number}}";

fn card(number: &str) -> Scrubber {
    Scrubber::new(&[
        rule("visa", Field::Number, number, MatchScope::Released),
        rule("visa", Field::Number, number, in_this_tab()),
        rule("visa", Field::Cvc, "737", in_this_tab()),
    ])
}

fn digits(text: &str) -> String {
    text.chars().filter(char::is_ascii_digit).collect()
}

/// Each template has an `@` for the value.
fn assert_masked(field: Field, value: &str, templates: &[&str]) {
    let scrubber = Scrubber::new(&[rule("it", field, value, in_this_tab())]);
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
    for (first, rest) in [("4539 14", "•• •••• 6467"), ("453914", "xxxxxx6467"), ("4539", "…6467")]
    {
        assert_eq!(read_back(&card(CARD), &[first, rest].concat()), [NUMBER, rest].concat());
    }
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
            "Security code (3 digits) @",
            "Security code (CVC): @",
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
    assert_masked(Field::Password, "dragon", &["Your password is @.", "The password is @"]);
    let joke = "Your password is incorrect.";
    assert_eq!(read_back(&password("incorrect", in_this_tab()), joke), joke);
    assert_masked(Field::Password, "hunter2", &["octo @ on", "octo, @", "Wrong password @."]);
    assert_masked(Field::Otp, "492817", &["octo,@", "[text] \"@\"", "We got @, thanks", "@__"]);
    let code = Scrubber::new(&[rule("it", Field::Otp, "492817", in_this_tab())]);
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
    for (secret, scope) in [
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
        let scrubber = password(secret, scope);
        assert_eq!(scrub_result(&scrubber, &result), result);
        let url = |password| format!("https://octo:{password}@a.example/?p={password}");
        assert_eq!(read_back(&scrubber, &url(secret)), url(MASK));
    }
}

#[test]
fn a_password_with_a_cell_for_each_character_is_masked() {
    let html = |text: &str| text.replace('&', "&amp;").replace('<', "&lt;").replace('"', "&quot;");
    for secret in [PASSWORD, "hunter2", "Salesforce2024!", "aardvark"] {
        let scrubber = password(secret, in_this_tab());
        let characters = || secret.split_inclusive(|_| true).filter(|it| *it != " ");
        for (template, is_markup) in [
            ("<b>@</b>", true),
            ("<td class=\"c\">\n  @\n</td>", true),
            ("<label>Character <input value=\"@\"></label>", true),
            ("@\n", false),
            ("@ ", false),
            ("@,", false),
            ("- generic [ref=e3]: @\n", false),
            ("- textbox \"Next one\": @\n", false),
        ] {
            let cell = |it| template.replace('@', &if is_markup { html(it) } else { it.into() });
            let text: String = characters().map(cell).collect();
            let masked = template.replace('@', MASK).repeat(characters().count());
            assert_eq!(read_back(&scrubber, &text), masked, "{text}");
        }
        let nodes = |texts: Vec<&str>| {
            let node = |it| json!({ "nodeName": "B", "children": [{ "nodeValue": it }] });
            json!({ "result": texts.into_iter().map(node).collect::<Vec<_>>() }).to_string()
        };
        assert_eq!(
            scrub_frame(&scrubber, "DOM.getDocument", &nodes(characters().collect())),
            nodes(characters().map(|_| MASK).collect())
        );
    }
    let scrubber = password("Salesforce2024!", in_this_tab());
    for (text, masked) in [
        ("<b>Sales</b><b>force</b><i>2024</i><u>!</u>", "<b>@</b><b>@</b><i>@</i><u>@</u>"),
        ("f 1 o 2 r 3 c 4 e 5 2 6 0 7 2", "@ 1 @ 2 @ 3 @ 4 @ 5 @ 6 @ 7 @"),
    ] {
        assert_eq!(read_back(&scrubber, text), masked.replace('@', MASK));
    }
}

#[test]
fn a_list_of_pages_an_index_or_a_keyboard_spells_no_password() {
    for (secret, text) in [
        ("123456", "123456789"),
        ("abcdefgh1!", "abcdefghijklm"),
        ("qwerty", "qwertyuiop"),
        ("xxxxxx", "xxxxxxxx"),
        ("Pass12345678", "123456789"),
    ] {
        let text: String = text.chars().map(|it| format!("<a>{it}</a>")).collect();
        assert_eq!(read_back(&password(secret, in_this_tab()), &text), text);
    }
    for text in ["<h1>Salesforce</h1><p>News</p><p>2024!</p>", "Sales force 2024 !"] {
        assert_eq!(read_back(&password("Salesforce2024!", in_this_tab()), text), text);
    }
}

#[test]
fn an_input_masks_marks_hide_nothing() {
    let code = Scrubber::new(&[rule("it", Field::Otp, "492817", in_this_tab())]);
    for text in ["492·817", "492 / 817", "4_9_2_8_1_7", "49.28.17", "492\u{2009}817", "492817***"]
    {
        assert_eq!(digits(&read_back(&code, text)), "", "{text}");
    }
    for text in ["7-3-7", "7 | 3 | 7", "737*", "737#", "737●"] {
        assert_eq!(digits(&read_back(&card(CARD), text)), "", "{text}");
    }
    for text in ["7.3.7", "7/37", "#737", "-737", "Won 7-3-7 at home"] {
        assert_eq!(read_back(&card(CARD), text), text);
    }
    for (mark, sent) in [("/", "%2F"), ("_", "_"), (" • ", "+%E2%80%A2+"), ("–", "%E2%80%93")] {
        let number = |mark| ["4539", "1488", "0343", "6467"].join(mark);
        assert_eq!(read_back(&card(CARD), &number(mark)), NUMBER);
        let request = json!({ "postData": format!("cc={}", number(sent)) });
        let shown = format!("cc={}", [NUMBER, NUMBER, NUMBER, "6467"].join(sent));
        assert_eq!(scrub_result(&card(CARD), &request)["postData"], shown);
    }
}

#[test]
fn a_pages_own_number_stays_though_it_equals_a_group_or_a_cvc() {
    let options = |numbers: std::ops::Range<u32>| -> String {
        numbers.map(|it| format!("<option value=\"{it}\">{it}</option>")).collect()
    };
    let guesses = |step: u32| (0..10_000).map(move |it| format!("{:04}", it * step % 10_000));
    for text in [
        options(1480..1500),
        options(737..740),
        "<p>Total</p><p>1488</p><button>Pay</button>".into(),
        "Founded\n1488\nin Venice".into(),
        guesses(1).collect::<Vec<_>>().join(","),
        guesses(7919).collect::<Vec<_>>().join("\n"),
    ] {
        assert!(read_back(&card(CARD), &text) == text, "{text:.80}");
    }
    let tree = json!({ "root": [{ "nodeValue": "Total" }, { "nodeValue": "1488" }] }).to_string();
    assert_eq!(scrub_frame(&card(CARD), "DOM.getDocument", &tree), tree);

    for (text, left) in [
        ("<b>Card</b><b>4539</b><b>••••</b><b>••••</b><b>••••</b>", ""),
        ("<b>Card</b><b>4539</b><b>…</b><b>6467</b>", "6467"),
        ("<b>Card</b><b>0343</b><b>1488</b>", ""),
        ("<b>Card</b><b>Second</b><input value=\"1488\">", ""),
        ("<span>1488</span>", ""),
    ] {
        assert_eq!(digits(&read_back(&card(CARD), text)), left, "{text}");
    }
}

#[test]
fn a_short_value_is_masked_in_each_tab_that_has_shown_its_site() {
    let scope =
        MatchScope::WholeValue { tabs: vec![TAB.clone()], sites: vec!["shop.example".into()] };
    let tabs = std::sync::Arc::<fillgate_rules::scrub::TabSites>::default();
    let scrubber = password("dragon", scope).with_tab_sites(tabs.clone());
    let note = |tab, opener: Option<&str>, url| {
        tabs.note_tab(&TabId::new(tab), opener.map(TabId::new).as_ref());
        tabs.note_url(&TabId::new(tab), url);
    };
    note("same", None, "https://www.shop.example/account");
    note("left", None, "https://shop.example/");
    note("left", None, "https://other.example/");
    note("popup", Some("same"), "about:blank");
    note("other", None, "https://shop.example.other.example/?shop.example");
    tabs.note_closed(&TabId::new("same"));
    let finds = |tab| scrubber.finds("dragon", Some(&TabId::new(tab)));
    assert_eq!(
        ["same", "left", "popup", "other", "new"].map(finds),
        [true, true, true, false, false]
    );

    let is_masked = |method| {
        let frame = json!({ "Host": "shop.example", "Cookie": "kept=dragon" }).to_string();
        scrubber
            .frame(frame, Source { tab: Some(&TabId::new("new")), policy: lookup(method) })
            .unwrap()
            .as_str()
            .contains(MASK)
    };
    assert!(is_masked("Network.requestWillBeSentExtraInfo") && !is_masked("Runtime.evaluate"));
}
