//! One log, from a reader to a writer.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};

use fillgate_rules::scrub::{Scrubber, Stream};

const READ_SIZE: usize = 128 << 10;

/// Returns how many times each placeholder was put in.
pub fn scrub(
    scrubber: &Scrubber,
    mut input: impl Read,
    output: &mut dyn Write,
) -> io::Result<BTreeMap<String, u64>> {
    let (mut stream, mut buffer) = (Stream::for_file(None), vec![0; READ_SIZE]);
    while let length @ 1.. = input.read(&mut buffer)? {
        output.write_all(&stream.push(scrubber, &buffer[..length]))?;
    }
    let (rest, masked) = stream.finish_and_count(scrubber);
    output.write_all(&rest)?;
    Ok(masked)
}
