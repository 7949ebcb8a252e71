mod common;

use fillgate_rules::Secret;
use fillgate_rules::fill::CodeShape;
use fillgate_rules::fill::form::Control;
use proptest::prelude::*;

fn single(control: Control) -> CodeShape {
    CodeShape::of(&control, 1)
}

fn room(length: usize) -> CodeShape {
    single(Control { max_length: Some(length), ..Control::default() })
}

fn pattern(pattern: &str) -> CodeShape {
    single(Control { pattern: pattern.into(), ..Control::default() })
}

fn hint(hint: &str) -> CodeShape {
    single(Control { hint: hint.into(), ..Control::default() })
}

fn row(boxes: usize) -> CodeShape {
    CodeShape::of(&Control { max_length: Some(1), ..Control::default() }, boxes)
}

fn read(shape: &CodeShape, typed: &str) -> Result<String, String> {
    shape.read(&Secret::new(typed)).map(|code| code.expose().to_owned())
}

#[test]
fn a_code_is_written_as_the_page_takes_it() {
    for (shape, typed, code) in [
        (row(6), "123-456", "123456"),
        (row(6), "abc-def", "abcdef"),
        (room(6), " 123 456\u{200e}", "123456"),
        (CodeShape::default(), "123–456", "123456"),
        (CodeShape::default(), "１２３４５６", "123456"),
        (CodeShape::default(), "ab12-cd34", "ab12-cd34"),
        (pattern(r"\d{3}-\d{3}"), "123-456", "123-456"),
        (hint("000-000"), "123-456", "123-456"),
        (hint("One-time code"), "123-456", "123456"),
        (pattern("[0-9]{6}|[a-z]{8}"), "abcdefgh", "abcdefgh"),
    ] {
        assert_eq!(read(&shape, typed).as_deref(), Ok(code), "{typed}");
    }
}

#[test]
fn a_code_that_the_page_cannot_take_is_refused_with_the_reason() {
    let number = single(Control { kind: "number".into(), ..Control::default() });
    for (shape, typed, reason) in [
        (row(6), "12345", "5 characters, and the page takes 6"),
        (row(6), "1234567", "7 characters, and the page takes 6"),
        (room(6), "1234567", "the page takes at most 6"),
        (pattern("[0-9]{6}"), "12345", "the page takes 6"),
        (pattern(r"^\d{6,8}$"), "12345", "the page takes at least 6"),
        (CodeShape::default(), "123", "a code has at least 4"),
        (CodeShape::default(), &"1".repeat(65), "a code has at most 64"),
        (CodeShape::default(), "123\u{1b}[D456", "control character, such as an arrow key's"),
        (number, "12345o", "only digits"),
    ] {
        assert!(read(&shape, typed).is_err_and(|why| why.ends_with(reason)), "{typed}");
    }
}

#[test]
fn a_code_that_only_looks_mistyped_is_doubted() {
    let numeric = single(Control { numeric: true, ..Control::default() });
    for (shape, code, is_doubted) in [
        (room(6), "12345", true),
        (room(8), "1234567", true),
        (room(8), "123456", false),
        (room(4), "1234", false),
        (room(20), "1234567", true),
        (row(5), "12345", false),
        (CodeShape::default(), "12345", true),
        (CodeShape::default(), "AB3DE", false),
        (CodeShape::default(), "12345678", false),
        (numeric, "12345o", true),
    ] {
        assert_eq!(shape.doubt(&Secret::new(code)).is_some(), is_doubted, "{code}");
    }
}

proptest! {
    #![proptest_config(common::seeded())]

    #[test]
    fn an_accepted_code_fits_and_is_accepted_again_as_it_is(
        typed in "[0-9a -]{0,12}", size in 4..9usize, is_row: bool,
    ) {
        let shape = if is_row { row(size) } else { room(size) };
        if let Ok(code) = read(&shape, &typed) {
            prop_assert!(code.len() == size || !is_row && code.len() < size);
            prop_assert_eq!(read(&shape, &code), Ok(code));
        }
    }
}
