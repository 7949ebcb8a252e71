//! One log, from a reader to a writer. This thread cuts it into blocks. Others search them side by
//! side, and each writes its block in its turn.

use std::cell::LazyCell;
use std::io::{self, Read};
use std::panic::resume_unwind;
use std::sync::mpsc::{self, Receiver, Sender};
use std::{mem, thread};

use fillgate_rules::scrub::{Block, LineEnds, Merger, Scrubber, Splitter};

use super::Writer;
use super::format::Unseen;
use super::pipe::Stop;

/// More would only wait for the one that writes.
const MAX_THREADS: usize = 4;

#[derive(Default)]
pub struct Found {
    pub joiner: Merger,
    pub unseen: Unseen,
}

struct Outlet<'a> {
    output: Writer<'a>,
    found: Found,
}

/// A block's place in the order of writing.
struct Turn<'a> {
    before: Receiver<Outlet<'a>>,
    after: Sender<Outlet<'a>>,
}

/// A read that fails with `WouldBlock` has the lines so far written.
pub fn scrub(
    scrubber: &Scrubber,
    stop: &Stop,
    input: &mut dyn Read,
    output: Writer<'_>,
) -> io::Result<Found> {
    let (mut cutter, line_ends) = (Splitter::for_file(), LazyCell::new(|| LineEnds::new(scrubber)));
    let mut fill = |block: &mut Block| loop {
        match input.take(cutter.room() as u64).read_to_end(cutter.intake()) {
            Ok(_) if cutter.room() > 0 && stop.get().is_some() => cutter.cut_short(block),
            Ok(_) => cutter.cut(block),
            Err(error) if error.kind() != io::ErrorKind::WouldBlock => return Err(error),
            Err(_) if cutter.cut_lines(&line_ends, block) => {}
            Err(_) => continue,
        }
        return Ok(());
    };
    let (first, mut last) = mpsc::channel();
    let _ = first.send(Outlet { output, found: Found::default() });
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
            let (mut lanes, mut workers) = (Vec::new(), Vec::new());
            for _ in 0..threads {
                let ((give, given), (give_back, spare)) = (mpsc::channel(), mpsc::channel());
                let _ = give_back.send(mem::take(&mut block));
                lanes.push((give, spare));
                workers.push(scope.spawn(move || {
                    for (block, turn) in given {
                        write(scrubber, &block, turn)?;
                        let _ = give_back.send(block);
                    }
                    io::Result::Ok(())
                }));
            }
            for (give, spare) in lanes.iter().cycle() {
                // A worker that has gone has the error to tell.
                let Ok(mut block) = spare.recv() else { break };
                fill(&mut block)?;
                let is_last = block.is_last();
                if give.send((block, next_turn())).is_err() || is_last {
                    break;
                }
            }
            drop(lanes);
            workers
                .into_iter()
                .try_for_each(|it| it.join().unwrap_or_else(|why| resume_unwind(why)))
        })?;
    }
    Ok(last.recv().map_err(io::Error::other)?.found)
}

fn write(scrubber: &Scrubber, block: &Block, turn: Turn<'_>) -> io::Result<()> {
    let (searched, unseen) = (block.search(scrubber, None), Unseen::in_block(block));
    // A thread that fails passes nothing on.
    let Ok(mut outlet) = turn.before.recv() else { return Ok(()) };
    outlet.output.write_all(&outlet.found.joiner.join(searched))?;
    outlet.found.unseen = outlet.found.unseen.max(unseen);
    let _ = turn.after.send(outlet);
    Ok(())
}
