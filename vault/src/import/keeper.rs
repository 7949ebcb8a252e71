//! Keeper's CSV, which has no header.

use fillgate_rules::Field;

use super::columns::Columns;
use super::records::Record;
use crate::item::external::{ExternalItem, Unused, origin_of};

/// Pairs of a custom field's label and value follow these.
pub const COLUMNS: [&str; 7] =
    ["Folder", "Title", "Login", "Password", "Website Address", "Notes", "Shared Folder"];
const URL: usize = 4;

/// Recognizes the file by its shape: each row has Keeper's length and quotes, and the URL column
/// has URLs.
pub fn has_shape<'a>(records: impl Iterator<Item = Record<'a>>) -> bool {
    let (mut sites, mut others, mut has_scheme) = (0, 0, false);
    for record in records {
        let cells = &record.cells;
        let fits = cells.len() >= COLUMNS.len() && cells.len() % 2 == 1 && record.is_all_quoted();
        if !fits || Columns::is_header(&cells.iter().take(COLUMNS.len()).collect()) {
            return false;
        }
        match &cells[URL] {
            "" => {}
            url if origin_of(url).is_none() => others += 1,
            url => (sites, has_scheme) = (sites + 1, has_scheme || url.contains("://")),
        }
    }
    has_scheme && sites > others
}

pub fn read_fields(item: &mut ExternalItem, cells: &[&str]) {
    for pair in cells.chunks(2) {
        match *pair {
            [label, key] if is_totp(label) && item.value(Field::Totp).is_none() => {
                item.set(Field::Totp, Some(key));
            }
            [.., value] if !item.has(value) => item.mark_unused(Unused::custom_field()),
            _ => {}
        }
    }
}

fn is_totp(label: &str) -> bool {
    label == "TFC:Keeper" || label.starts_with("$oneTimeCode")
}
