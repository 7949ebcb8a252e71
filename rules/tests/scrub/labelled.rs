//! A PIN or an answer that a site shows again. Its masks must not depend on its value.

use proptest::prelude::*;

use super::*;

fn sent(field: &str, secret: &str) -> Scrubber {
    let (tabs, labels) = (vec![TAB.clone()], vec![field.to_owned()]);
    let scope = MatchScope::Labelled { tabs, sites: Vec::new(), labels };
    Scrubber::new(&[rule("bank", Field::from_name(field).unwrap(), secret, scope)])
}

#[test]
fn a_value_is_masked_after_its_label() {
    for (field, secret) in [("pin", "4821"), ("answer", "Herr Müller"), ("pin", "KD-4821")] {
        let (scrubber, mask) = (sent(field, secret), format!("{{{{vault:bank.{field}}}}}"));
        for text in [
            "Your LABEL is @.",
            "LABEL: @",
            "Your new label has been set to @",
            "LABEL (keep it safe)\n@\nHome",
            "user=octo&card_label=@&next=1",
            r#"{"label":"@"}"#,
            "<dt>LABEL</dt>\n  <dd class=x>@</dd>",
            r#"<input value="@" name="label">"#,
            r#"<label>LABEL</label> <input name="f7" value="@">"#,
            r#"<span id="label">@</span>"#,
            "- textbox \"LABEL\" [ref=e4]: \"@\"",
            "- term: LABEL\n- definition: \"@\"",
        ] {
            let text = text
                .replace("LABEL", &field.to_uppercase())
                .replace("label=", &format!("{field}="));
            let text =
                text.replace("\"label\"", &format!("\"{field}\"")).replace("new label", field);
            let read = read_back(&scrubber, &text.replace('@', secret));
            assert_eq!(read, text.replace('@', &mask));
        }
    }
}

#[test]
fn the_same_text_is_unchanged_anywhere_else() {
    for text in [
        "4821",
        "Order 4821",
        "<td>4821</td>",
        "shipping: 4821",
        "PIN: 48210",
        "PIN: 4821.50",
        "Change your PIN\n4821 Main Street",
        "/pin/4821",
        "pin4821",
        r#"<label>PIN</label><input name="pin"><b>4821</b>"#,
    ] {
        assert_eq!(read_back(&sent("pin", "4821"), text), text);
    }
    for text in ["Security answer\nSubmit", "Answer Please", "Fluffy"] {
        assert_eq!(read_back(&sent("answer", "Fluffy"), text), text);
    }
    let text = "PIN: 4821";
    assert_eq!(sent("pin", "4821").text(text.into()).as_str(), text, "it is in no tab");
}

#[test]
fn a_member_is_labelled_by_its_key_or_name() {
    let (scrubber, mask) = (sent("pin", "4821"), "{{vault:bank.pin}}");
    let object = |pin: Value| json!({ "type": "object", "value": { "pin": pin, "year": "4821" } });
    assert_eq!(scrub_result(&scrubber, &object(json!(4821))), object(json!(mask)));
    let pair = |pin: &str| json!([{ "k": "pin", "v": pin }, { "name": "pin", "value": pin }]);
    assert_eq!(scrub_result(&scrubber, &pair("4821")), pair(mask));
}

#[test]
fn a_bare_value_is_masked_if_the_page_shows_it_under_its_label() {
    let scrubber = sent("pin", "4821");
    let frame = |value: &str| format!(r#"{{"id":1,"result":{{"value":"{value}"}}}}"#);
    let read = |value: &str, page: Option<&str>| {
        let source = Source { tab: Some(&TAB), policy: lookup("Runtime.evaluate") };
        assert!(scrubber.may_hold_shown(&frame(value), &TAB));
        scrubber.without_shown(frame(value), source, page)
    };
    let masked = frame("{{vault:bank.pin}}");
    assert_eq!(read("4821", Some("PIN\n4821\n")), masked);
    assert_eq!(read("2026", Some("PIN\n4821\n")), frame("2026"));
    assert_eq!(read("4821", Some("Order\n4821\n")), frame("4821"));
    assert_eq!(read("4821", None), masked);
    assert!(!scrubber.may_hold_shown(&frame("Order 4821"), &TAB));
}

proptest! {
    #[test]
    fn no_read_tells_two_values_of_one_shape_apart(
        pieces in prop::collection::vec(prop::sample::select(vec![
            "pin", "PIN", "4821", "7305", " ", ": ", "=", "\n", "\"", "<b>", "<input ", "value=",
            ">", "(", ")", "é", "\\", "%34", "&", "is", ",", "[", "]",
        ]), 0..14),
    ) {
        let text = pieces.concat();
        let read = |pin| read_back(&sent("pin", pin), &text);
        prop_assert_eq!(read("4821"), read("7305"));
    }
}
