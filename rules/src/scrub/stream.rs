//! Scrubs bytes that arrive in pieces. A client learns nothing from how much is held back.

use std::fmt;

use super::Scrubber;
use super::block::{Block, Merger, Splitter};
use crate::model::TabId;

pub struct Stream {
    tab: Option<TabId>,
    splitter: Splitter,
    block: Block,
    merger: Merger,
}

impl Stream {
    /// Returns a stream that holds back between 16 and 32 KiB.
    pub fn new(tab: Option<&TabId>) -> Self {
        let (block, merger) = Default::default();
        Self { tab: tab.cloned(), splitter: Splitter::live(), block, merger }
    }

    /// Takes the next piece, and returns the output that is ready, which may be none.
    pub fn push(&mut self, scrubber: &Scrubber, mut chunk: &[u8]) -> Vec<u8> {
        let mut output = Vec::new();
        while !chunk.is_empty() {
            let (now, later) = chunk.split_at(self.splitter.room().min(chunk.len()));
            self.splitter.buffer_mut().extend_from_slice(now);
            chunk = later;
            if self.splitter.room() == 0 {
                self.send(scrubber, &mut output);
            }
        }
        output
    }

    /// Returns all that was held back.
    pub fn finish(mut self, scrubber: &Scrubber) -> Vec<u8> {
        let mut output = Vec::new();
        self.send(scrubber, &mut output);
        output
    }

    fn send(&mut self, scrubber: &Scrubber, output: &mut Vec<u8>) {
        self.splitter.cut(&mut self.block);
        let searched = self.block.search(scrubber, self.tab.as_ref());
        output.extend_from_slice(&self.merger.join(searched));
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Stream(..)")
    }
}
