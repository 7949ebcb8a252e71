//! Splits CSV text into cells, and checks that nothing in the text was lost.

use csv::{ReaderBuilder, StringRecord};
use zeroize::Zeroizing;

use crate::error::Invalid;

/// How a quote is written inside a quoted cell.
#[derive(Clone, Copy, PartialEq)]
pub enum Escape {
    Doubled,
    /// KeePass writes `\"`, and so `\\` for a backslash.
    Backslash,
}

pub struct Record<'a> {
    pub line: u64,
    pub cells: StringRecord,
    /// The source runs from this record's start to the end of the text.
    source: &'a str,
    escape: Escape,
}

pub fn records(text: &str, separator: u8, escape: Escape) -> impl Iterator<Item = Record<'_>> {
    let mut builder = ReaderBuilder::new();
    let reader = builder.delimiter(separator).has_headers(false).flexible(true);
    if escape == Escape::Backslash {
        reader.escape(Some(b'\\')).double_quote(false);
    }
    // Valid text in memory, with rows of any length, leaves the reader nothing to fail on.
    reader.from_reader(text.as_bytes()).into_records().flatten().map(move |cells| {
        // The reader's position is the end of the record before, so blank lines are still to come.
        let (byte, line) = cells.position().map_or((0, 1), |at| (at.byte() as usize, at.line()));
        let gap = text.as_bytes()[byte..].iter().take_while(|byte| b"\r\n".contains(byte));
        let line = line + gap.clone().filter(|byte| **byte == b'\n').count() as u64;
        Record { line, cells, source: &text[byte + gap.count()..], escape }
    })
}

impl Record<'_> {
    pub fn is_blank(&self) -> bool {
        self.cells.as_slice().trim().is_empty()
    }

    /// The CSV reader accepts a quote that is never closed, or is closed in the middle of a cell.
    /// Either drops a character from a value, or swallows the rows that follow.
    pub fn check_quotes(&self) -> Result<(), Invalid> {
        self.quoted_cells().map(drop).ok_or_else(|| {
            Invalid::new(format!(
                "line {} opens a quote that does not close at the end of a cell; \
                 is the file cut short, or was it edited by hand?",
                self.line
            ))
        })
    }

    pub fn is_all_quoted(&self) -> bool {
        self.is_blank() || self.quoted_cells() == Some(self.cells.len())
    }

    /// Returns how many cells are in quotes, or `None` if writing them again would give other text.
    fn quoted_cells(&self) -> Option<usize> {
        let (mut rest, mut count) = (self.source, 0);
        for cell in &self.cells {
            let after = match rest.strip_prefix('"') {
                None => rest.strip_prefix(cell)?,
                Some(quoted) => {
                    count += 1;
                    quoted.strip_prefix(self.escaped(cell).as_str())?.strip_prefix('"')?
                }
            };
            rest = after.get(1..).unwrap_or_default();
        }
        Some(count)
    }

    fn escaped(&self, cell: &str) -> Zeroizing<String> {
        Zeroizing::new(match self.escape {
            Escape::Doubled => cell.replace('"', "\"\""),
            Escape::Backslash => Zeroizing::new(cell.replace('\\', r"\\")).replace('"', "\\\""),
        })
    }
}
