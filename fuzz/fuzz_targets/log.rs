//! The input is a secret, a NUL, and any bytes, which are laid across the end of a stream's block.

#![no_main]

mod shared;

use fillgate_rules::scrub::Stream;

const BLOCK: usize = 16 << 10;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let valid = input.utf8_chunks().next().map_or("", |chunk| chunk.valid());
    let Some((secret, _)) = shared::split(valid) else { return };
    let bytes = &input[secret.len() + 1..];
    let scrubber = shared::scrubber(secret).and_credentials();
    let lead = vec![b'\t'; BLOCK.saturating_sub(bytes.len() / 2)];
    let log = [&lead, bytes, secret.as_bytes(), bytes, &[b'\t'; BLOCK]].concat();
    let [whole, cut] = [log.len(), 997].map(|size| {
        let mut stream = Stream::new(None);
        let pushed: Vec<_> = log.chunks(size).map(|chunk| stream.push(&scrubber, chunk)).collect();
        [pushed.concat(), stream.finish(&scrubber)].concat()
    });
    assert!(whole == cut);
});
