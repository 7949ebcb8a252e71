//! The rows of a CSV export, which may have been through a spreadsheet.

use csv::{ReaderBuilder, StringRecord};
use zeroize::Zeroizing;

use super::columns::Columns;
use super::{Export, Row};
use crate::Invalid;

const SEPARATORS: [u8; 4] = *b",;\t|";
const MAX_ROWS_ABOVE_HEADER: usize = 50;

/// Appended as a last row. A quote that is never closed swallows it, with all the rows before it,
/// and the CSV reader does not count that as an error.
const END_MARK: &str = "\0";

pub fn read(text: &str) -> Result<Export, Invalid> {
    // The header is the first row that names the columns, under whichever separator makes it do so.
    let header = SEPARATORS.into_iter().find_map(|separator| {
        let mut top = records(text, separator).take(MAX_ROWS_ABOVE_HEADER + 1);
        Some((separator, top.position(|(_, record)| Columns::is_header(&record))?))
    });
    let (separator, header) = header.ok_or_else(|| {
        Invalid::new(
            "no row names both a URL column and a password column; \
             the file needs the header of its export, such as name,url,username,password",
        )
    })?;

    let marked = Zeroizing::new([text, "\n", END_MARK].concat());
    let mut records: Vec<_> = records(&marked, separator).skip(header).collect();
    if let Some((line, _)) = records.pop().filter(|(_, last)| last.as_slice() != END_MARK) {
        return Err(Invalid::new(format!(
            "line {line} opens a quote that is never closed; is the file cut short?"
        )));
    }
    let columns = Columns::of(&records.remove(0).1)?;
    records
        .retain(|(_, record)| !record.as_slice().trim().is_empty() && !Columns::is_header(record));
    columns.check_padding(records.iter().map(|(_, record)| record))?;

    let rows = records.iter().map(|(line, record)| Row {
        place: format!("line {line}"),
        title: columns.title(record).to_owned(),
        item: columns.item(record),
    });
    let (format, caveat) = (columns.format.name(), columns.format.caveat());
    Ok(Export { format, caveat, is_plaintext: true, rows: rows.collect() })
}

/// Each record, with the line on which it starts.
fn records(text: &str, separator: u8) -> impl Iterator<Item = (u64, StringRecord)> {
    let mut builder = ReaderBuilder::new();
    let reader = builder.delimiter(separator).has_headers(false).flexible(true);
    // Valid text in memory, with rows of any length, leaves the reader nothing to fail on.
    reader.from_reader(text.as_bytes()).into_records().flatten().map(|record| {
        // The reader's position is the end of the record before, so blank lines are still to come.
        let (byte, line) = record.position().map_or((0, 1), |at| (at.byte() as usize, at.line()));
        let gap = text.as_bytes()[byte..].iter().take_while(|byte| b"\r\n".contains(byte));
        (line + gap.filter(|byte| **byte == b'\n').count() as u64, record)
    })
}
