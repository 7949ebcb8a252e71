//! Bytes that arrive in pieces.

use crate::encoders::{LAYERS, base64, unbase64};
use crate::*;

/// Where a live stream cuts its input, and how far past that it looks.
const BLOCK: usize = 16 << 10;

#[test]
fn a_secret_is_masked_wherever_a_block_ends_in_it() {
    let scrubber = password(PASSWORD, Reach::Released);
    let spelled = LAYERS[3].1(PASSWORD);
    for lead in BLOCK - spelled.len() - 1..=BLOCK + 1 {
        let text =
            |it: &str| format!("{}{it}{}", ".".repeat(lead), ".".repeat(2 * BLOCK)).into_bytes();
        assert!(stream(&scrubber, text(&spelled).chunks(1000)) == text(MASK), "{lead}");
    }
}

#[test]
fn base64_across_blocks_still_decodes() {
    let scrubber = password(PASSWORD, Reach::Released);
    for tail in [10, 3 * BLOCK] {
        for lead in (BLOCK * 3 / 4 - 50..BLOCK * 3 / 4 + 5).chain(BLOCK * 3..BLOCK * 3 + 3) {
            let body = |it| format!("{}{it}{}{it}.", ".".repeat(lead), ",".repeat(tail));
            let decoded = unbase64(stream(&scrubber, [base64(body(PASSWORD)).as_bytes()]));
            // Spaces after a placeholder keep in step what is not in view yet.
            assert!(
                String::from_utf8(decoded).unwrap().replace(' ', "") == body(MASK),
                "{lead} {tail}"
            );
        }
    }
}

#[test]
fn nested_base64_in_a_long_log_gets_no_spaces() {
    let log = |it: &str| {
        format!("\"{}\"{}", base64(base64(base64(format!("a:{it}")))), ".".repeat(3 * BLOCK))
    };
    let scrubbed = stream(&password(PASSWORD, Reach::Released), [log(PASSWORD).as_bytes()]);
    assert!(scrubbed == log(MASK).as_bytes());
}

#[test]
fn how_much_is_held_back_does_not_depend_on_content() {
    let scrubber = password(PASSWORD, Reach::Stored);
    let sizes = |unit: &str| {
        let mut stream = Stream::new(None);
        let text: Vec<u8> = unit.bytes().cycle().take(5 * BLOCK).collect();
        text.chunks(7).map(|chunk| stream.push(&scrubber, chunk).len()).collect::<Vec<_>>()
    };
    assert!(sizes(&PASSWORD[..PASSWORD.len() - 1]) == sizes("."));
}

#[test]
fn other_bytes_stay_as_they_are() {
    let text = |it: &str| [b"\xff\xfe\0 a\r\n", it.as_bytes(), b"\r\n\xc3"].concat();
    assert_eq!(stream(&password(PASSWORD, Reach::Stored), text(PASSWORD).chunks(1)), text(MASK));
}

#[test]
fn a_line_that_ends_in_base64_is_not_merged_with_the_next() {
    let scrubber = password("Kq2xWm9Tz-Rv3p", Reach::Released);
    for lead in ["a:", "ab:", "abc:"] {
        let line = base64(format!("{lead}Kq2xWm9Tz-Rv3p")).replace('=', "");
        let log = format!("{line}\n2026-01-01 next\n{line}\r\n{}\n", base64("some other text"));
        let scrubbed = String::from_utf8(stream(&scrubber, [log.as_bytes()])).unwrap();
        assert_eq!(scrubbed.lines().count(), 4, "{scrubbed}");
        for (before, after) in log.lines().zip(scrubbed.lines()) {
            let masked = base64(format!("{lead}{MASK}"));
            let expected = if before == line { &masked } else { before };
            assert_eq!(after.trim_end_matches('='), expected.trim_end_matches('='));
        }
    }
}

#[test]
fn each_mask_is_counted_once() {
    let scrubber = password(PASSWORD, Reach::Released);
    let log = |it| format!("{it} {}\n", base64(it)).repeat(30_000).into_bytes();
    let (output, masked) = file(&scrubber, &log(PASSWORD));
    assert_eq!(masked, [(MASK.to_owned(), 60_000)].into());
    assert_eq!(output.iter().filter(|byte| **byte == b'\n').count(), 30_000);
}
