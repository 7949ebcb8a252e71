//! Sign-in bodies of each format, damaged at random.

use std::cell::Cell;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, TestRunner};

use super::common::seeded;
use super::oracle::{CONTENT_TYPES, check_swap};

/// Each body comes with the index of its type in `CONTENT_TYPES`.
const BODIES: [(usize, &str); 6] = [
    (0, "user=octo&password=@&note=a%26password%3D@&again=@"),
    (1, r#"{"note":"\"password\":\"@\"","login":{"password":"@"},"list":[1,"@",{"@":null}]}"#),
    (1, r#"{"query":"mutation($p:S){in(password: $p)}","variables":{"p":"@","q":"@"}}"#),
    (
        2,
        "--b\r\nContent-Disposition: form-data; name=\"note\"\r\n\r\nx @\r\n\
         --b\r\nContent-Disposition: form-data; name=\"password\"\r\n\r\n@\r\n--b--\r\n",
    ),
    (3, r#" {"method":"in","params":["octo","@"]}"#),
    (3, "@"),
];
const PIECES: [&[u8]; 24] = [
    b"",
    b"@",
    b"\"",
    b"\\",
    b"\\u",
    b"{",
    b"}",
    b"[",
    b"]",
    b":",
    b",",
    b"&",
    b"=",
    b"%",
    b"+",
    b"--b",
    b"\r\n",
    b"$",
    b"#",
    b" ",
    b"0",
    b"\xff",
    b"\xc3\xa9",
    b"\"password\":\"@\",",
];

#[test]
fn each_whole_body_is_swapped() {
    for (kind, body) in BODIES {
        assert!(check_swap(CONTENT_TYPES[kind], body.as_bytes()), "{body}");
    }
}

#[test]
fn a_swap_in_a_damaged_body_changes_only_whole_members() {
    let damage = (any::<Index>(), 0..3_usize, select(PIECES.to_vec()));
    let bodies = (select(BODIES.to_vec()), prop::collection::vec(damage, 1..4));
    let (cases, swaps) = (seeded().cases * 16, Cell::new(0));
    let outcome = TestRunner::new(Config { cases, ..seeded() }).run(&bodies, |(body, damages)| {
        let (kind, mut body) = (body.0, body.1.as_bytes().to_vec());
        for (at, removed, piece) in damages {
            let at = at.index(body.len() + 1);
            body.splice(at..body.len().min(at + removed), piece.iter().copied());
        }
        swaps.set(swaps.get() + u32::from(check_swap(CONTENT_TYPES[kind], &body)));
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
    assert!(swaps.get() > cases / 10, "only {} bodies were swapped", swaps.get());
}
