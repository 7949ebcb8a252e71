//! One log, from a reader to a writer.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::panic::resume_unwind;
use std::sync::mpsc::{self, SyncSender};
use std::thread;

use fillgate_rules::scrub::{Scrubber, Stream};

const READ_SIZE: usize = 128 << 10;
/// How many scrubbed blocks may wait for the writer.
const BACKLOG: usize = 4;

/// Returns how many times each placeholder was put in. A second thread writes meanwhile.
pub fn scrub(
    scrubber: &Scrubber,
    input: impl Read,
    output: &mut (dyn Write + Send),
) -> io::Result<BTreeMap<String, u64>> {
    let (sender, blocks) = mpsc::sync_channel::<Vec<u8>>(BACKLOG);
    thread::scope(|scope| {
        let writer =
            scope.spawn(|| blocks.into_iter().try_for_each(|block| output.write_all(&block)));
        let masked = scrub_into(scrubber, input, sender);
        // If the writer failed, its error is the cause.
        writer.join().unwrap_or_else(|panic| resume_unwind(panic))?;
        masked
    })
}

fn scrub_into(
    scrubber: &Scrubber,
    mut input: impl Read,
    sender: SyncSender<Vec<u8>>,
) -> io::Result<BTreeMap<String, u64>> {
    let send = |block: Vec<u8>| {
        if block.is_empty() { Ok(()) } else { sender.send(block).map_err(io::Error::other) }
    };
    let (mut stream, mut buffer) = (Stream::for_file(None), vec![0; READ_SIZE]);
    while let length @ 1.. = input.read(&mut buffer)? {
        send(stream.push(scrubber, &buffer[..length]))?;
    }
    let (rest, masked) = stream.finish_and_count(scrubber);
    send(rest)?;
    Ok(masked)
}
