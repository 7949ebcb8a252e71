//! One log, from a reader to a writer. Each thread takes a block, searches it beside the others,
//! and writes it in its turn.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::mem;
use std::panic::resume_unwind;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;

use fillgate_rules::scrub::{Block, Cutter, Joiner, Scrubber};
use parking_lot::Mutex;

/// More would only wait for the one that writes.
const MAX_THREADS: usize = 4;

struct Intake<'a, R> {
    /// `None` after the last block, or an error.
    input: Option<R>,
    cutter: Cutter,
    /// Gives the outlet once each block so far is written.
    turn: Receiver<Outlet<'a>>,
}

struct Outlet<'a> {
    output: &'a mut (dyn Write + Send),
    joiner: Joiner,
}

/// A block's place in the order of writing.
struct Turn<'a> {
    before: Receiver<Outlet<'a>>,
    after: Sender<Outlet<'a>>,
}

/// Returns how many times each placeholder was put in.
pub fn scrub(
    scrubber: &Scrubber,
    input: impl Read + Send,
    output: &mut (dyn Write + Send),
) -> io::Result<BTreeMap<String, u64>> {
    let (first, turn) = mpsc::channel();
    let _ = first.send(Outlet { output, joiner: Joiner::default() });
    let intake = Mutex::new(Intake { input: Some(input), cutter: Cutter::for_file(), turn });
    let mut block = Block::default();
    // Most files of a zip are one block, and not worth a thread.
    if step(scrubber, &intake, &mut block)? {
        let work = |mut block| {
            while step(scrubber, &intake, &mut block)? {}
            io::Result::Ok(())
        };
        let threads = thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
        thread::scope(|scope| {
            let others: Vec<_> =
                (1..threads).map(|_| scope.spawn(|| work(Block::default()))).collect();
            work(block)?;
            others.into_iter().try_for_each(|it| it.join().unwrap_or_else(|why| resume_unwind(why)))
        })?;
    }
    Ok(intake.into_inner().turn.recv().map_err(io::Error::other)?.joiner.masked)
}

/// Scrubs one block. False if there is no more to do.
fn step(
    scrubber: &Scrubber,
    intake: &Mutex<Intake<'_, impl Read>>,
    block: &mut Block,
) -> io::Result<bool> {
    let Some(turn) = intake.lock().take(block)? else { return Ok(false) };
    let searched = block.search(scrubber, None);
    // A thread that fails passes nothing on, and has the error to tell.
    let Ok(mut outlet) = turn.before.recv() else { return Ok(false) };
    outlet.output.write_all(&outlet.joiner.join(searched))?;
    let _ = turn.after.send(outlet);
    Ok(!block.is_last())
}

impl<'a, R: Read> Intake<'a, R> {
    fn take(&mut self, block: &mut Block) -> io::Result<Option<Turn<'a>>> {
        let Some(mut input) = self.input.take() else { return Ok(None) };
        input.by_ref().take(self.cutter.room() as u64).read_to_end(self.cutter.intake())?;
        self.cutter.cut(block);
        self.input = (!block.is_last()).then_some(input);
        let (after, next) = mpsc::channel();
        Ok(Some(Turn { before: mem::replace(&mut self.turn, next), after }))
    }
}
