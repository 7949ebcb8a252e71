//! The rows of a CSV export, which may have been through a spreadsheet.

use csv::StringRecord;

use super::columns::Columns;
use super::format::Format;
use super::records::{Escape, Record, records};
use super::{Export, Row, budget, item_row, keeper};
use crate::error::Invalid;

const SEPARATORS: [u8; 4] = *b",;\t|";
const MAX_ROWS_ABOVE_HEADER: usize = 50;

struct Table<'a> {
    columns: Columns,
    above: Vec<Record<'a>>,
    /// These records start with the header, if there is one.
    below: Vec<Record<'a>>,
    has_header: bool,
    escape: Escape,
}

/// Returns `None` for text that is not a table of items.
pub fn read(text: &str) -> Result<Option<Export>, Invalid> {
    // This comes first, since the labels of Keeper's custom fields can make a row look like a
    // header.
    if let Some(table) = Table::of_keeper(text)? {
        return table.export().map(Some);
    }
    // The header is the first row that names the columns, under whichever separator makes it do so.
    for separator in SEPARATORS {
        let Some(mut table) = Table::with_header(text, separator, Escape::Doubled)? else {
            continue;
        };
        if table.columns.format == Format::KeePass {
            // KeePass quotes every cell, so any other file with its header was saved by another
            // program.
            let original = Table::with_header(text, separator, Escape::Backslash)?;
            table = original.filter(Table::is_all_quoted).unwrap_or(table);
        }
        return table.export().map(Some);
    }
    Ok(None)
}

impl<'a> Table<'a> {
    fn with_header(text: &'a str, separator: u8, escape: Escape) -> Result<Option<Self>, Invalid> {
        let mut top = records(text, separator, escape).take(MAX_ROWS_ABOVE_HEADER + 1);
        let Some(header) = top.position(|record| Columns::is_header(&record.cells)) else {
            return Ok(None);
        };
        let mut all = records(text, separator, escape);
        let above = all.by_ref().take(header).collect();
        // A spreadsheet may have saved any number of blank rows.
        let below = budget::collect(all.filter(|it| !it.is_blank() || it.check_quotes().is_err()))?;
        Ok(Some(Self {
            columns: Columns::of(&below[0].cells)?,
            above,
            below,
            has_header: true,
            escape,
        }))
    }

    fn of_keeper(text: &'a str) -> Result<Option<Self>, Invalid> {
        let escape = Escape::Doubled;
        let rows = || records(text, b',', escape).filter(|it| !it.is_blank());
        if !keeper::has_shape(rows().take(budget::MAX_ROWS + 1)) {
            return Ok(None);
        }
        let columns = Columns::of(&StringRecord::from(&keeper::COLUMNS[..]))?;
        let (above, below) = (Vec::new(), budget::collect(rows())?);
        Ok(Some(Self { columns, above, below, has_header: false, escape }))
    }

    fn is_all_quoted(&self) -> bool {
        self.below.iter().all(Record::is_all_quoted)
    }

    fn export(self) -> Result<Export, Invalid> {
        let Self { columns, above, below, has_header, escape } = &self;
        below.iter().try_for_each(Record::check_quotes)?;
        let is_header = |it: &&Record<'_>| {
            *has_header && Columns::is_header(&it.cells) && !columns.has_site(&it.cells)
        };
        let mut headers = below.iter().filter(is_header);
        if let Some(other) = headers.find(|it| !columns.are_named_by(&it.cells)) {
            return Err(Invalid::new(format!(
                "line {} is a second header, with other columns; import each export by itself",
                other.line
            )));
        }
        let items = below.iter().filter(|it| !it.is_blank() && !is_header(it));
        columns.check_padding(items.clone().map(|record| &record.cells))?;

        // Sorting a sheet moves its header in among the rows.
        let strays = above.iter().filter(|it| columns.may_be_item(&it.cells)).map(|record| Row {
            place: format!("line {}", record.line),
            title: String::new(),
            item: Err("it stands above the header; move the header to the top, and import again"),
        });
        let is_rewritten = columns.format == Format::KeePass && *escape == Escape::Doubled;
        let rows = items.filter_map(|it| item_row::read(columns, &it.cells, it.line, is_rewritten));
        let (format, rows) = (columns.format, strays.chain(rows));
        let export = Export::new(format.name(), rows);
        Ok(Export { caveat: format.caveat(), is_wallet: format.is_wallet(), ..export })
    }
}
