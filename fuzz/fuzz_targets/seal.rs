//! The input is a byte that chooses the content type, and a body in which `@` is the stand-in.

#![no_main]

#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
#[path = "../../rules/tests/seal/main.rs"]
mod seal;

use seal::oracle::{CONTENT_TYPES, check_swap};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&kind, body)) = input.split_first() else { return };
    check_swap(CONTENT_TYPES[usize::from(kind) % CONTENT_TYPES.len()], body);
});
