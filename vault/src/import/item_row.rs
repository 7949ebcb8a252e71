//! Decides what kind of item a CSV row is, and whether it is imported.

use csv::StringRecord;
use fillgate_rules::Kind;

use super::cells::Cells;
use super::columns::Columns;
use super::format::Format;
use super::{Row, keepass, login_row, wallet};
use crate::item::external::{ExternalItem, key};

/// Returns `None` for a folder, which NordPass lists among the items. `is_rewritten` says that the
/// file is in KeePass's layout, but no longer as KeePass wrote it.
pub fn read(
    columns: &Columns,
    record: &StringRecord,
    line: u64,
    is_rewritten: bool,
) -> Option<Row> {
    let mut cells = Cells::new(columns, record);
    // In a row of the wrong length, any value may stand in the title's place.
    let fits = match columns.fields_start() {
        Some(start) => record.len() >= start,
        None => record.len() == columns.count(),
    };
    let title = if fits { cells.text(columns.title) } else { "" };
    let is_folder = columns.format == Format::NordPass
        && fits
        && (cells.peek("type") == "folder" || record.as_slice().trim() == title);
    let place = format!("line {line}");
    (!is_folder).then(|| Row { place, title: title.to_owned(), item: item(cells, is_rewritten) })
}

/// The error says why the row is skipped.
fn item(mut cells: Cells<'_>, is_rewritten: bool) -> Result<ExternalItem, &'static str> {
    let (columns, fields_start) = (cells.columns, cells.columns.fields_start());
    let mut beyond = cells.record.iter().skip(columns.count());
    if fields_start.is_none() && beyond.any(|cell| !cell.trim().is_empty()) {
        return Err("it has more cells than the header; a value with a separator needs quotes");
    }
    let kind = kind(&mut cells)?;
    if cells.is_set("archived") || cells.is_set("archiveddate") {
        return Err("it is archived");
    } else if keepass::is_in_recycle_bin(cells.peek("group")) {
        return Err("it is in the recycle bin");
    }
    let mut item = match kind {
        Kind::Login => login_row::read(&mut cells, is_rewritten)?,
        Kind::Payment | Kind::Address => wallet::from_row(&mut cells, kind)?,
        Kind::Secret => return Err("it is not a login"),
    };
    cells.mark_unread_unused(&mut item, fields_start.unwrap_or(usize::MAX));
    Ok(item)
}

fn kind(cells: &mut Cells<'_>) -> Result<Kind, &'static str> {
    use Format::*;
    let (format, url) = (cells.columns.format, cells.columns.url);
    let has_type = format.is_wallet() || matches!(format, Bitwarden | ProtonPass | NordPass);
    let stated = if has_type { key(cells.named("type")) } else { String::new() };
    let only_has = |key| !cells.peek(key).is_empty() && cells.peek("password").is_empty();
    match (format, stated.as_str()) {
        (NordPass | ProtonPass | DashlaneCards, "creditcard" | "paymentcard") => Ok(Kind::Payment),
        (NordPass | ProtonPass, "identity") | (DashlaneAddresses, "address") => Ok(Kind::Address),
        // NordPass's older files have no type.
        (NordPass | DashlaneCards, "") if only_has("cardnumber") || only_has("ccnumber") => {
            Ok(Kind::Payment)
        }
        (NordPass | DashlaneAddresses, "") if only_has("address1") || only_has("address") => {
            Ok(Kind::Address)
        }
        (LastPass, _) if cells.text(url).eq_ignore_ascii_case("http://sn") => {
            Err("it is not a login")
        }
        (_, "" | "login" | "password") if !format.is_wallet() => Ok(Kind::Login),
        (Bitwarden, _) => Err("it is not a login"),
        _ => Err("it is not a login, a card or an address"),
    }
}
