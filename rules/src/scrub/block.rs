//! Long input, cut into blocks that can be searched in any order and on any thread.
//!
//! Blocks begin at fixed offsets, and one is whole once a fixed amount after it has come in. So
//! neither the output nor its timing depends on how the input arrived, or on what it holds.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::mem;

use zeroize::Zeroizing;

use super::context::{self, Place};
use super::edit::{self, Edit};
use super::search::Search;
use super::{Scrubber, credentials};

/// The longest spelling of a secret that is found across two blocks: 16 bytes for each of the
/// longest secret's.
const LOOKAHEAD: usize = 16 << 10;
/// Enough for a placeholder, and for the surroundings of a hit under three layers of base64.
const LIVE_LOOKBEHIND: usize = 1 << 10;
const LIVE_BLOCK: usize = 16 << 10;
const FILE_BLOCK: usize = 512 << 10;

/// Gathers input for the next block.
pub struct Cutter {
    size: usize,
    lookbehind: usize,
    next: Block,
}

/// One value can hold each of a thread's blocks in turn, so that its memory is wiped only once.
#[derive(Default)]
pub struct Block {
    /// The end of the block before, this one, and what comes after it.
    window: Zeroizing<Vec<u8>>,
    start: usize,
    end: usize,
    picture: bool,
}

/// A block, with the edits that it needs if none of the block before reaches into it.
pub struct Searched<'a> {
    block: &'a Block,
    search: Search<'a>,
    edits: Vec<Edit>,
}

/// Takes searched blocks in their order.
#[derive(Default)]
pub struct Joiner {
    /// How far the last edit reached into the next block.
    overrun: usize,
    /// How many times each placeholder was put in.
    pub masked: BTreeMap<String, u64>,
}

impl Cutter {
    /// Faster than a live one, for when nobody waits for the output. It holds up to 528 KiB back.
    pub fn for_file() -> Self {
        Self { size: FILE_BLOCK, lookbehind: credentials::MAX_REACH, next: Block::default() }
    }

    pub(super) fn live() -> Self {
        Self { size: LIVE_BLOCK, lookbehind: LIVE_LOOKBEHIND, next: Block::default() }
    }

    /// How many more bytes make the next block whole.
    pub fn room(&self) -> usize {
        self.next.start + self.size + LOOKAHEAD - self.next.window.len()
    }

    /// For appending input, up to the [`room`](Self::room).
    pub fn intake(&mut self) -> &mut Vec<u8> {
        &mut self.next.window
    }

    /// Moves the next block into `block`. One that is not whole is the last.
    pub fn cut(&mut self, block: &mut Block) {
        let is_whole = self.room() == 0;
        mem::swap(block, &mut self.next);
        if block.start == 0 {
            block.picture = context::is_picture(&block.window);
        }
        block.end = if is_whole { block.start + self.size } else { block.window.len() };
        (self.next.start, self.next.picture) = (self.lookbehind, block.picture);
        self.next.window.clear();
        if is_whole {
            let shared = &block.window[block.end - self.lookbehind..];
            self.intake().extend_from_slice(shared);
        }
    }
}

impl Block {
    pub fn is_last(&self) -> bool {
        self.end == self.window.len()
    }

    pub fn search<'a>(&'a self, scrubber: &'a Scrubber, tab: Option<&'a str>) -> Searched<'a> {
        let search = Search::new(&scrubber.index, tab);
        Searched { edits: self.edits(&search, self.start), block: self, search }
    }

    fn edits(&self, search: &Search<'_>, from: usize) -> Vec<Edit> {
        let place =
            Place { picture: self.picture, open_ended: !self.is_last(), from, ..Place::TEXT };
        let mut edits = search.edits(&self.window, place);
        edits.retain(|edit| edit.span.start < self.end && edit.span.end > from);
        edits
    }
}

impl Joiner {
    /// The block's output, which goes on past its end if an edit does.
    pub fn join<'a>(
        &mut self,
        Searched { block, search, mut edits }: Searched<'a>,
    ) -> Cow<'a, [u8]> {
        let from = block.start + self.overrun;
        if self.overrun > 0 {
            edits = block.edits(&search, from);
        }
        for &mask in edits.iter().flat_map(|edit| &edit.masks) {
            *self.masked.entry(search.index.masks[mask].placeholder.clone()).or_default() += 1;
        }
        let end = edits.last().map_or(0, |edit| edit.span.end).max(block.end).max(from);
        self.overrun = end - block.end;
        match edits.is_empty() {
            true => Cow::Borrowed(&block.window[from..end]),
            false => Cow::Owned(edit::apply(&block.window, from..end, &edits)),
        }
    }
}
