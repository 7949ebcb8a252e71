//! Bytes that arrive in pieces.

use crate::encoders::{LAYERS, base64, json, unbase64};
use crate::*;

/// Where a live stream cuts its input, and how far past that it looks.
const BLOCK: usize = 16 << 10;

#[test]
fn a_secret_is_masked_wherever_a_block_ends_in_it() {
    let scrubber = password(PASSWORD, MatchScope::Released);
    let spelled = LAYERS[3].1(PASSWORD);
    for lead in BLOCK - spelled.len() - 1..=BLOCK + 1 {
        let text =
            |it: &str| format!("{}{it}{}", ".".repeat(lead), ".".repeat(2 * BLOCK)).into_bytes();
        assert!(stream(&scrubber, text(&spelled).chunks(1000)) == text(MASK), "{lead}");
    }
}

#[test]
fn base64_across_blocks_still_decodes() {
    let scrubber = password(PASSWORD, MatchScope::Released);
    for tail in [10, 3 * BLOCK] {
        for lead in (BLOCK * 3 / 4 - 50..BLOCK * 3 / 4 + 5).chain(BLOCK * 3..BLOCK * 3 + 3) {
            let body = |it| format!("{}{it}{}{it}.", ".".repeat(lead), ",".repeat(tail));
            let decoded = unbase64(stream(&scrubber, [base64(body(PASSWORD)).as_bytes()]));
            // Spaces after a placeholder keep the base64 that has not arrived yet aligned.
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
    let scrubbed = stream(&password(PASSWORD, MatchScope::Released), [log(PASSWORD).as_bytes()]);
    assert!(scrubbed == log(MASK).as_bytes());
}

#[test]
fn how_much_is_held_back_does_not_depend_on_content() {
    let scrubber = password(PASSWORD, MatchScope::Stored);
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
    assert_eq!(
        stream(&password(PASSWORD, MatchScope::Stored), text(PASSWORD).chunks(1)),
        text(MASK)
    );
}

#[test]
fn a_line_that_ends_in_base64_is_not_merged_with_the_next() {
    let scrubber = password("Kq2xWm9Tz-Rv3p", MatchScope::Released);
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
    let scrubber = password(PASSWORD, MatchScope::Released);
    let log = |it| format!("{it} {}\n", base64(it)).repeat(30_000).into_bytes();
    let (output, masked) = file(&scrubber, &log(PASSWORD));
    assert_eq!(masked, [(MASK.to_owned(), 60_000)].into());
    assert_eq!(output.iter().filter(|byte| **byte == b'\n').count(), 30_000);
}

fn for_logs() -> Scrubber {
    let cvc = rule(
        "visa",
        Field::Cvc,
        "737",
        MatchScope::WholeValue { tabs: Vec::new(), sites: Vec::new() },
    );
    let two_lines = rule("note", Field::Password, "Vb8n\nQx4z", MatchScope::Released);
    Scrubber::new(&[rule("site", Field::Password, PASSWORD, MatchScope::Released), cvc, two_lines])
        .and_credentials()
}

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes).collect()
}

/// Scrubs a log that pauses after each piece, and returns the output at each pause and at the end.
fn live<'a>(pieces: impl IntoIterator<Item = &'a [u8]>, is_stopped: bool) -> Vec<Vec<u8>> {
    let scrubber = for_logs();
    let ends = fillgate_rules::scrub::LineEnds::new(&scrubber);
    let (mut splitter, mut block, mut merger) =
        (Splitter::for_file(), Block::default(), Merger::default());
    let mut written = Vec::new();
    for piece in pieces {
        splitter.buffer_mut().extend_from_slice(piece);
        written.push(match splitter.cut_lines(&ends, &mut block) {
            true => merger.join(block.search(&scrubber, None)).into_owned(),
            false => Vec::new(),
        });
    }
    if is_stopped {
        splitter.cut_short(&mut block)
    } else {
        splitter.cut(&mut block)
    }
    written.push(merger.join(block.search(&scrubber, None)).into_owned());
    written
}

#[test]
fn colour_codes_anywhere_in_a_secret_hide_nothing_and_stay() {
    let scrubber = for_logs();
    for code in [
        "\x1b[01;31m\x1b[K",
        "\x1b[m",
        "\x1b(B\x1b[m",
        r"\u001b[38;2;1;2;3m",
        r"\\u001B[0m",
        r"\x1b[1m",
    ] {
        for (at, _) in PASSWORD.char_indices().skip(1) {
            // The secret is in as many layers of JSON as the code.
            let layers = code.bytes().take_while(|&byte| byte == b'\\').count();
            let nested = |text: &str| (0..layers).fold(text.to_owned(), |text, _| json(&text));
            let (head, tail) = (nested(&PASSWORD[..at]), nested(&PASSWORD[at..]));
            let log = format!("a {code}{head}{code}{tail}{code} b");
            let scrubbed = String::from_utf8(file(&scrubber, log.as_bytes()).0).unwrap();
            assert_eq!(scrubbed, format!("a {code}{MASK}{code}{code} b"));
        }
        let log = |value| format!("Coo{code}kie{code}: {code}{value}{code}\n").into_bytes();
        assert_eq!(file(&scrubber, &log("a=1")).0, log("[redacted]"));
    }
}

#[test]
fn utf16_is_scrubbed_in_both_orders_and_after_other_text() {
    let scrubber = for_logs();
    let log = |cookie: &str, password: &str, escaped: &str| {
        format!("Cookie: {cookie}\r\n上 {password} \x1b[1mq={escaped}&a=1\r\n")
    };
    let escaped: String = PASSWORD.bytes().map(|byte| format!("%{byte:02X}")).collect();
    let (before, after) = (log("a=上😊∍", PASSWORD, &escaped), log("[redacted]", MASK, MASK));
    let filler = format!("{}\n", ".".repeat(900));
    for bytes in [u16::to_le_bytes, u16::to_be_bytes] {
        for (mark, count) in [("", 1), ("\u{feff}", 1), ("\u{feff}", 600)] {
            let whole = |text: &str| {
                utf16(&format!("{mark}{}", [text, &filler].concat().repeat(count)), bytes)
            };
            assert!(file(&scrubber, &whole(&before)).0 == whole(&after), "{mark:?} {count}");
        }
        assert_eq!(live(utf16(&before, bytes).chunks(1), false).concat(), utf16(&after, bytes));
    }
    for lead in ["a\n", "ab\n"] {
        let mixed = |text: &str| {
            [lead.as_bytes(), &utf16(text, u16::to_le_bytes), text.as_bytes()].concat()
        };
        assert_eq!(file(&scrubber, &mixed(&before)).0, mixed(&after));
    }
}

#[test]
fn a_live_log_gives_each_line_at_once() {
    let hash = "0f1e2d3c".repeat(8);
    let lines = ["\n", "a\r\n", "Basic YQ==\n", &format!("sha {hash}\n"), "{\n", "  \"a\": 1,\n"];
    let written = live(lines.map(str::as_bytes), false);
    assert_eq!(written[..lines.len()], lines.map(str::as_bytes));
}

#[test]
fn a_live_log_is_masked_as_a_file_is_wherever_it_pauses() {
    let wrapped = |text: String, gap| {
        let lines: Vec<_> = text.as_bytes().chunks(75).map(String::from_utf8_lossy).collect();
        lines.join(gap)
    };
    let escaped: String = PASSWORD.bytes().map(|byte| format!("={byte:02X}")).collect();
    let full = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7VJTUt9Us8cKj";
    for (log, masks) in [
        (format!("a {PASSWORD} b"), 1),
        ("a Vb8n\nQx4z b".to_owned(), 1),
        (wrapped(base64(format!("{}{PASSWORD}.", ".".repeat(52))), "\n"), 1),
        (wrapped(format!("{}{escaped}", ".".repeat(66)), "=\r\n"), 1),
        ("{\n  \"value\": \"abc\",\n  \"domain\": \"a.test\"\n}".to_owned(), 1),
        ("{\n  \"name\": \"Cookie\",\n  \"value\": \"abc\"\n}".to_owned(), 1),
        ("{\n  \"value\": \"abc\",\n  \"name\": \"sid\",\n  \"path\": \"/\"\n}".to_owned(), 1),
        ("'set-cookie': [\n  'a=1',\n  'b=2'\n]".to_owned(), 2),
        ("<td>\n  737\n</td>".to_owned(), 1),
        ("name=\"password\"\r\n\r\nabc\r\n--".to_owned(), 1),
        (
            format!("-----BEGIN PRIVATE KEY-----\n{full}\n{full}\nab==\n-----END PRIVATE KEY-----"),
            3,
        ),
    ] {
        let log = format!("first\n{log}\nlast line\n");
        let (whole, masked) = file(&for_logs(), log.as_bytes());
        assert_eq!(masked.values().sum::<u64>(), masks, "{log}");
        let mut written = live(log.as_bytes().chunks(1), false);
        assert_eq!(written.pop(), Some(Vec::new()), "{log}");
        assert_eq!(String::from_utf8(written.concat()), String::from_utf8(whole));
    }
}

#[test]
fn a_log_that_is_stopped_inside_a_secret_does_not_show_its_start() {
    for (at, _) in PASSWORD.char_indices().skip(3) {
        let log = format!("a\nb {}", &PASSWORD[..at]);
        assert_eq!(live([log.as_bytes()], true).concat(), format!("a\nb {MASK}").as_bytes());
    }
    assert_eq!(live([&b"a\nb c"[..]], true).concat(), b"a\nb c");
}
