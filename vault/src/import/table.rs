//! The rows of a CSV export, which may have been through a spreadsheet.

use csv::{ReaderBuilder, StringRecord};
use zeroize::Zeroizing;

use super::columns::Columns;
use super::{Export, Row};
use crate::Invalid;

const SEPARATORS: [u8; 4] = *b",;\t|";
const MAX_ROWS_ABOVE_HEADER: usize = 50;

struct Record {
    /// Where it starts in the text.
    line: u64,
    byte: usize,
    cells: StringRecord,
}

pub fn read(text: &str) -> Result<Export, Invalid> {
    // The header is the first row that names the columns, under whichever separator makes it do so.
    let header = SEPARATORS.into_iter().find_map(|separator| {
        let mut top = records(text, separator).take(MAX_ROWS_ABOVE_HEADER + 1);
        Some((separator, top.position(|record| Columns::is_header(&record.cells))?))
    });
    let (separator, header) = header.ok_or_else(|| {
        Invalid::new(
            "no row names both a URL column and a password column; \
             the file needs the header of its export, such as name,url,username,password",
        )
    })?;

    let mut above: Vec<_> = records(text, separator).collect();
    let below = above.split_off(header);
    below.iter().try_for_each(|record| record.check_quotes(text))?;
    let columns = Columns::of(&below[0].cells)?;
    let is_header = |it: &&Record| Columns::is_header(&it.cells) && !columns.has_site(&it.cells);
    if let Some(other) = below.iter().filter(is_header).find(|it| !columns.are_named_by(&it.cells))
    {
        return Err(Invalid::new(format!(
            "line {} is a second header, with other columns; import each export by itself",
            other.line
        )));
    }
    let logins = below.iter().filter(|it| !it.cells.as_slice().trim().is_empty() && !is_header(it));
    columns.check_padding(logins.clone().map(|record| &record.cells))?;

    // Sorting a sheet moves its header in among the rows.
    let strays = above.iter().filter(|record| columns.has_site(&record.cells)).map(|record| Row {
        place: format!("line {}", record.line),
        title: String::new(),
        item: Err("it stands above the header; move the header to the top, and import again"),
    });
    let rows = strays.chain(logins.map(|Record { line, cells, .. }| Row {
        place: format!("line {line}"),
        title: columns.title(cells).to_owned(),
        item: columns.item(cells),
    }));
    let (format, caveat) = (columns.format.name(), columns.format.caveat());
    Ok(Export { format, caveat, is_plaintext: true, rows: rows.collect() })
}

fn records(text: &str, separator: u8) -> impl Iterator<Item = Record> {
    let mut builder = ReaderBuilder::new();
    let reader = builder.delimiter(separator).has_headers(false).flexible(true);
    // Valid text in memory, with rows of any length, leaves the reader nothing to fail on.
    reader.from_reader(text.as_bytes()).into_records().flatten().map(|cells| {
        // The reader's position is the end of the record before, so blank lines are still to come.
        let (byte, line) = cells.position().map_or((0, 1), |at| (at.byte() as usize, at.line()));
        let gap = text.as_bytes()[byte..].iter().take_while(|byte| b"\r\n".contains(byte));
        let line = line + gap.clone().filter(|byte| **byte == b'\n').count() as u64;
        Record { line, byte: byte + gap.count(), cells }
    })
}

impl Record {
    /// The CSV reader accepts a quote that is never closed, or is closed in the middle of a cell.
    /// Either drops a character from a value, or swallows the rows that follow.
    fn check_quotes(&self, text: &str) -> Result<(), Invalid> {
        let mut rest = &text[self.byte..];
        for cell in &self.cells {
            let after = match rest.strip_prefix('"') {
                None => rest.strip_prefix(cell),
                Some(quoted) => quoted
                    .strip_prefix(Zeroizing::new(cell.replace('"', "\"\"")).as_str())
                    .and_then(|after| after.strip_prefix('"')),
            };
            let after = after.ok_or_else(|| {
                Invalid::new(format!(
                    "line {} opens a quote that does not close at the end of a cell; \
                     is the file cut short, or was it edited by hand?",
                    self.line
                ))
            })?;
            rest = after.get(1..).unwrap_or_default();
        }
        Ok(())
    }
}
