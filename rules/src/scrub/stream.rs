//! Scrubs bytes that arrive in pieces.
//!
//! The input is cut into blocks at fixed offsets, and a block goes out once a fixed amount after it
//! has come in. So neither the output nor its timing depends on how the input was cut, and a client
//! learns nothing from how much is held back.

use std::collections::BTreeMap;
use std::fmt;

use zeroize::Zeroizing;

use super::context::{self, Place};
use super::search::Search;
use super::{Scrubber, credentials, edit};

/// The longest spelling of a secret that is found across two blocks: 16 bytes for each of the
/// longest secret's.
const LOOKAHEAD: usize = 16 << 10;
/// Enough for a placeholder, and for the surroundings of a hit under three layers of base64.
const LIVE_LOOKBEHIND: usize = 1 << 10;
const LIVE_BLOCK: usize = 16 << 10;
const FILE_BLOCK: usize = 512 << 10;

pub struct Stream {
    tab: Option<String>,
    block: usize,
    lookbehind: usize,
    /// The end of the previous block, the current block, and what has come in after it.
    window: Zeroizing<Vec<u8>>,
    block_start: usize,
    /// How much of the window has gone out. An edit can take this past the start of the block.
    sent: usize,
    picture: bool,
    masked: BTreeMap<String, u64>,
}

impl Stream {
    /// A stream that holds back between 16 and 32 KiB.
    pub fn new(tab: Option<&str>) -> Self {
        Self::with_block(tab, LIVE_BLOCK, LIVE_LOOKBEHIND)
    }

    /// A faster stream for when nobody waits for the output. It holds back up to 528 KiB.
    pub fn for_file(tab: Option<&str>) -> Self {
        Self::with_block(tab, FILE_BLOCK, credentials::MAX_REACH)
    }

    fn with_block(tab: Option<&str>, block: usize, lookbehind: usize) -> Self {
        Self {
            tab: tab.map(str::to_owned),
            block,
            lookbehind,
            window: Zeroizing::default(),
            block_start: 0,
            sent: 0,
            picture: false,
            masked: BTreeMap::new(),
        }
    }

    /// Takes the next piece, and returns the output that is ready, which may be none.
    pub fn push(&mut self, scrubber: &Scrubber, mut chunk: &[u8]) -> Vec<u8> {
        let mut output = Vec::new();
        while !chunk.is_empty() {
            let block_end = self.block_start + self.block;
            let room = block_end + LOOKAHEAD - self.window.len();
            let (now, later) = chunk.split_at(room.min(chunk.len()));
            self.window.extend_from_slice(now);
            chunk = later;
            if now.len() == room {
                self.send(scrubber, block_end, &mut output);
                let gone = block_end - self.lookbehind;
                self.window.drain(..gone);
                (self.block_start, self.sent) = (self.lookbehind, self.sent - gone);
            }
        }
        output
    }

    /// Returns all that was held back.
    pub fn finish(self, scrubber: &Scrubber) -> Vec<u8> {
        self.finish_and_count(scrubber).0
    }

    /// Also returns how many times each placeholder was put in, over the whole stream.
    pub fn finish_and_count(mut self, scrubber: &Scrubber) -> (Vec<u8>, BTreeMap<String, u64>) {
        let mut output = Vec::new();
        self.send(scrubber, self.window.len(), &mut output);
        (output, self.masked)
    }

    /// Sends the window up to `end`, or further if an edit that begins before it goes further.
    fn send(&mut self, scrubber: &Scrubber, end: usize, output: &mut Vec<u8>) {
        if self.block_start == 0 {
            self.picture = context::is_picture(&self.window);
        }
        let open_ended = end < self.window.len();
        let place = Place { picture: self.picture, open_ended, from: self.sent, ..Place::TEXT };
        let search = Search::new(&scrubber.index, self.tab.as_deref());
        let mut edits = search.edits(&self.window, place);
        edits.retain(|edit| edit.span.start < end && edit.span.end > self.sent);
        for &mask in edits.iter().flat_map(|edit| &edit.masks) {
            *self.masked.entry(scrubber.index.masks[mask].placeholder.clone()).or_default() += 1;
        }
        let end = edits.last().map_or(0, |edit| edit.span.end).max(end).max(self.sent);
        let ready = edit::apply(&self.window, self.sent..end, &edits);
        if output.is_empty() {
            *output = ready;
        } else {
            output.extend_from_slice(&ready);
        }
        self.sent = end;
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Stream(..)")
    }
}
