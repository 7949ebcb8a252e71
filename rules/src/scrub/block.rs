//! Long input, cut into blocks that can be searched in any order and on any thread.
//!
//! Blocks begin at fixed offsets, and a block is complete once a fixed amount after it has arrived.
//! So neither the output nor its timing depends on how the input arrived, or on what it holds. Only
//! a log that someone is waiting for is also cut at the ends of its lines.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::mem;

use zeroize::Zeroizing;

use super::context::{self, Place};
use super::disguises::{self, ByteOrder};
use super::edit::{self, Edit};
use super::lines::{self, LineEnds};
use super::search::Search;
use super::{Scrubber, credentials};
use crate::model::TabId;

/// The longest spelling that is found across two blocks, which allows 16 bytes for each byte of the
/// longest secret.
const LIVE_LOOKAHEAD: usize = 16 << 10;
/// The room for a placeholder, and for the surroundings of a hit under three layers of base64.
const LIVE_LOOKBEHIND: usize = 1 << 10;
const LIVE_BLOCK: usize = 16 << 10;
const FILE_BLOCK: usize = 1 << 20;

/// Gathers input for the next block.
pub struct Splitter {
    size: usize,
    lookbehind: usize,
    lookahead: usize,
    next: Block,
}

/// A block of input. A thread can reuse one for all its blocks, so that the memory is wiped only
/// once.
#[derive(Default)]
pub struct Block {
    /// The window has the end of the previous block, this block, and the start of what follows.
    window: Zeroizing<Vec<u8>>,
    start: usize,
    end: usize,
    ending: Ending,
    whole: Whole,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Ending {
    /// The block ends at a fixed offset, which may be inside a secret.
    Offset,
    /// The block ends with a line from which no secret continues.
    Line,
    #[default]
    Input,
    /// The input was stopped, maybe inside a secret whose rest will never come.
    Stopped,
}

/// The properties that all blocks of one input share.
#[derive(Clone, Copy, Default)]
struct Whole {
    is_log: bool,
    picture: bool,
    utf16: Option<ByteOrder>,
}

/// A block, with the edits that it needs if no edit of the previous block reaches into it.
pub struct Searched<'a> {
    block: &'a Block,
    search: Search<'a>,
    edits: Vec<Edit>,
}

/// Joins searched blocks in their order.
#[derive(Default)]
pub struct Merger {
    /// The last edit reached this far into the next block.
    overrun: usize,
    /// The map counts how many times each placeholder was put in.
    pub masked: BTreeMap<String, u64>,
}

impl Splitter {
    /// Returns a splitter for logs. It is faster than `live`, and handles colour codes and UTF-16.
    pub fn for_file() -> Self {
        let (lookbehind, lookahead) = (credentials::MAX_REACH, credentials::MAX_VALUE);
        let mut next = Block::default();
        next.whole.is_log = true;
        Self { size: FILE_BLOCK, lookbehind, lookahead, next }
    }

    pub(super) fn live() -> Self {
        let (lookbehind, lookahead) = (LIVE_LOOKBEHIND, LIVE_LOOKAHEAD);
        Self { size: LIVE_BLOCK, lookbehind, lookahead, next: Block::default() }
    }

    /// Returns how many more bytes complete the next block.
    pub fn room(&self) -> usize {
        self.next.start + self.size + self.lookahead - self.next.window.len()
    }

    /// Returns the buffer to which the caller appends input, up to [`room`](Self::room) bytes.
    pub fn buffer_mut(&mut self) -> &mut Vec<u8> {
        &mut self.next.window
    }

    /// Moves the next block into `block`. An incomplete block is the last.
    pub fn cut(&mut self, block: &mut Block) {
        match self.room() {
            0 => self.cut_at(self.next.start + self.size, Ending::Offset, block),
            _ => self.cut_at(self.next.window.len(), Ending::Input, block),
        }
    }

    /// Moves the last block of an input that was stopped before its end into `block`.
    pub fn cut_short(&mut self, block: &mut Block) {
        self.cut_at(self.next.window.len(), Ending::Stopped, block);
    }

    /// Moves the lines that can be judged without what follows into `block`, and returns whether
    /// there were any.
    pub fn cut_lines(&mut self, ends: &LineEnds, block: &mut Block) -> bool {
        self.read_start();
        let end = ends.last(&self.next.window, self.next.start, self.next.whole.utf16);
        end.map(|end| self.cut_at(end, Ending::Line, block)).is_some()
    }

    fn cut_at(&mut self, end: usize, ending: Ending, block: &mut Block) {
        self.read_start();
        mem::swap(block, &mut self.next);
        (block.end, block.ending) = (end, ending);
        (self.next.start, self.next.whole) = (self.lookbehind.min(end), block.whole);
        self.next.window.clear();
        if !block.is_last() {
            let shared = &block.window[end - self.next.start..];
            // A vector that grows leaves a copy behind unwiped.
            self.next.window.reserve_exact(self.lookbehind + self.size + self.lookahead);
            self.buffer_mut().extend_from_slice(shared);
        }
    }

    fn read_start(&mut self) {
        if self.next.start == 0 {
            self.next.whole.picture = context::is_picture(&self.next.window);
            self.next.whole.utf16 = disguises::utf16_order(&self.next.window);
        }
    }
}

impl Block {
    pub fn is_last(&self) -> bool {
        matches!(self.ending, Ending::Input | Ending::Stopped)
    }

    /// Returns whether the input began as UTF-16.
    pub fn is_utf16(&self) -> bool {
        self.whole.utf16.is_some()
    }

    /// Returns the block's own bytes, preceded by up to `before` earlier ones.
    pub fn bytes(&self, before: usize) -> &[u8] {
        &self.window[self.start.saturating_sub(before)..self.end]
    }

    pub fn search<'a>(&'a self, scrubber: &'a Scrubber, tab: Option<&'a TabId>) -> Searched<'a> {
        let search = scrubber.search(tab.into(), "");
        Searched { edits: self.edits(&search, self.start), block: self, search }
    }

    fn edits(&self, search: &Search<'_>, from: usize) -> Vec<Edit> {
        let Whole { is_log, picture, utf16 } = self.whole;
        let open_ended = self.ending == Ending::Offset;
        let text = &self.window[..if open_ended { self.window.len() } else { self.end }];
        let place = Place { picture, open_ended, from, ..Place::TEXT };
        let mut edits = match is_log && !picture {
            true => disguises::edits(search, text, place, utf16.unwrap_or_default()),
            false => search.edits(text, place),
        };
        if self.ending == Ending::Stopped {
            edits.extend(lines::unfinished_secret(search.index, text));
            edits = edit::settle(edits);
        }
        edits.retain(|edit| edit.span.start < self.end && edit.span.end > from);
        edits
    }
}

impl Merger {
    /// Returns the block's output, which runs past the block's end if an edit does.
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
