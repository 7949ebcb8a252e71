//! The scrubbing of one text log. The calling thread splits it into blocks. Worker threads search
//! them in parallel, and write them in order.

use std::cell::LazyCell;
use std::io::{self, Read};
use std::panic::resume_unwind;
use std::sync::mpsc::{self, Receiver, Sender};
use std::{mem, thread};

use fillgate_rules::scrub::{Block, LineEnds, Merger, Scrubber, Splitter};

use super::Writer;
use super::format::Unsearchable;
use super::pipe::Stop;

/// More threads would only wait for the one that writes.
const MAX_THREADS: usize = 4;

#[derive(Default)]
pub struct Found {
    pub merger: Merger,
    pub unsearchable: Unsearchable,
}

struct SharedOutput<'a> {
    output: Writer<'a>,
    found: Found,
}

/// A block's place in the order of writing.
struct Turn<'a> {
    before: Receiver<SharedOutput<'a>>,
    after: Sender<SharedOutput<'a>>,
}

/// Scrubs `input` into `output`. When a read fails with `WouldBlock`, the complete lines so far are
/// written.
pub fn scrub(
    scrubber: &Scrubber,
    stop: &Stop,
    input: &mut dyn Read,
    output: Writer<'_>,
) -> io::Result<Found> {
    let (mut splitter, line_ends) =
        (Splitter::for_file(), LazyCell::new(|| LineEnds::new(scrubber)));
    let mut fill = |block: &mut Block| loop {
        match input.take(splitter.room() as u64).read_to_end(splitter.buffer_mut()) {
            Ok(_) if splitter.room() > 0 && stop.get().is_some() => splitter.cut_short(block),
            Ok(_) => splitter.cut(block),
            Err(error) if error.kind() != io::ErrorKind::WouldBlock => return Err(error),
            Err(_) if splitter.cut_lines(&line_ends, block) => {}
            Err(_) => continue,
        }
        return Ok(());
    };
    let (first, mut last) = mpsc::channel();
    let _ = first.send(SharedOutput { output, found: Found::default() });
    let mut next_turn = || {
        let (after, next) = mpsc::channel();
        Turn { before: mem::replace(&mut last, next), after }
    };

    let mut block = Block::default();
    fill(&mut block)?;
    // Most files of an archive are one block, and not worth a thread.
    write(scrubber, &block, next_turn())?;
    if !block.is_last() {
        let threads = thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
        thread::scope(|scope| {
            let (mut channels, mut workers) = (Vec::new(), Vec::new());
            for _ in 0..threads {
                let ((give, given), (give_back, spare)) = (mpsc::channel(), mpsc::channel());
                let _ = give_back.send(mem::take(&mut block));
                channels.push((give, spare));
                workers.push(scope.spawn(move || {
                    for (block, turn) in given {
                        write(scrubber, &block, turn)?;
                        let _ = give_back.send(block);
                    }
                    io::Result::Ok(())
                }));
            }
            for (give, spare) in channels.iter().cycle() {
                // A worker that has exited returns its error when it is joined.
                let Ok(mut block) = spare.recv() else { break };
                fill(&mut block)?;
                let is_last = block.is_last();
                if give.send((block, next_turn())).is_err() || is_last {
                    break;
                }
            }
            drop(channels);
            workers
                .into_iter()
                .try_for_each(|it| it.join().unwrap_or_else(|why| resume_unwind(why)))
        })?;
    }
    Ok(last.recv().map_err(io::Error::other)?.found)
}

fn write(scrubber: &Scrubber, block: &Block, turn: Turn<'_>) -> io::Result<()> {
    let (searched, unsearchable) = (block.search(scrubber, None), Unsearchable::in_block(block));
    // An earlier thread that failed does not pass the output on.
    let Ok(mut shared) = turn.before.recv() else { return Ok(()) };
    shared.output.write_all(&shared.found.merger.join(searched))?;
    shared.found.unsearchable = shared.found.unsearchable.max(unsearchable);
    let _ = turn.after.send(shared);
    Ok(())
}
