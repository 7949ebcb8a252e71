//! Converts one row of a CSV export into a login.

use fillgate_rules::{Ask, Field, Kind};

use super::cells::Cells;
use super::format::Format;
use super::{joined_urls, json, keepass, keeper, mangled, roboform};
use crate::item::external::ExternalItem;

/// The columns that may hold the username if the username column is empty.
const OTHER_USERNAMES: [&str; 4] = ["email", "emailaddress", "username2", "username3"];

/// The error says why the row is skipped.
pub fn read(cells: &mut Cells<'_>, is_rewritten: bool) -> Result<ExternalItem, &'static str> {
    let columns = cells.columns;
    let password = cells.exact(columns.password).ok_or("it ends before the password column")?;
    let username = username(cells);
    if mangled::by_spreadsheet(password) {
        return Err("a spreadsheet has turned its password into a number or an error");
    } else if mangled::by_spreadsheet(username) {
        return Err("a spreadsheet has turned its username into a number or an error");
    }
    for value in [username, password] {
        check_literal(columns.format, is_rewritten, value)?;
    }

    let mut item = ExternalItem::new(Kind::Login, cells.text(columns.title));
    item.set(Field::Username, Some(username));
    item.set(Field::Password, Some(password));
    item.set(Field::Totp, cells.exact(columns.totp));
    bind(cells, &mut item);
    if cells.is_set("reprompt") {
        item.ask = Ask::Always;
    }
    let fields: Vec<_> =
        cells.record.iter().skip(columns.fields_start().unwrap_or(usize::MAX)).collect();
    match columns.format {
        Format::Keeper => keeper::read_fields(&mut item, &fields),
        Format::RoboForm => roboform::read_fields(&mut item, &fields),
        Format::NordPass => read_hidden_fields(cells, &mut item),
        _ => {}
    }
    Ok(item)
}

/// NordPass lists the custom fields as JSON. If any is not hidden, the column counts as unused.
fn read_hidden_fields(cells: &mut Cells<'_>, item: &mut ExternalItem) {
    let fields: Vec<json::Members<'_>> =
        serde_json::from_str(cells.peek("customfields")).unwrap_or_default();
    let mut is_all_read = !fields.is_empty();
    for field in fields {
        let text = |name| field.get(name).and_then(|it| json::text(it)).unwrap_or_default();
        match text("type").as_str() {
            "hidden" => item.add_hidden(&text("label"), &text("value")),
            _ => is_all_read = false,
        }
    }
    if is_all_read {
        cells.named("customfields");
    }
}

/// Refuses a username or password that may stand for other text.
fn check_literal(format: Format, is_rewritten: bool, value: &str) -> Result<(), &'static str> {
    match format {
        Format::KeePass | Format::KeePassXc if keepass::has_placeholder(value) => {
            Err("its username or password has a placeholder, such as {S:…}, {TOTP} or {REF:…}, \
             that only KeePass can fill in; add this login by hand")
        }
        Format::KeePass if is_rewritten && keepass::may_be_escaped(value) => {
            Err("another program saved this file, so a backslash in its username or password may \
             be KeePass's own; import the file as KeePass wrote it")
        }
        Format::RoboForm if roboform::may_be_escaped(value) => {
            Err("RoboForm may have added the apostrophe that starts its username or password; \
             add this login by hand")
        }
        Format::LastPass if mangled::by_html(value) => {
            Err("its username or password has an HTML escape, such as &amp;, that the export may \
             have added; add this login by hand")
        }
        _ => Ok(()),
    }
}

fn username<'a>(cells: &mut Cells<'a>) -> &'a str {
    let columns = cells.columns;
    let mut username = cells.text(cells.columns.username);
    for at in OTHER_USERNAMES.into_iter().filter_map(|key| columns.position(key)) {
        if username.is_empty() || cells.record.get(at) == Some(username) {
            username = cells.text(Some(at));
        }
    }
    username
}

fn bind(cells: &mut Cells<'_>, item: &mut ExternalItem) {
    let urls = cells.text(cells.columns.url);
    match cells.columns.format {
        Format::Bitwarden => joined_urls::bind_all(item, urls),
        Format::ProtonPass => {
            joined_urls::bind_spaced(item, urls);
            joined_urls::bind_list(item, cells.named("autofillurls"));
        }
        Format::NordPass => {
            joined_urls::bind_first(item, urls);
            joined_urls::bind_list(item, cells.named("additionalurls"));
        }
        Format::RoboForm => {
            joined_urls::bind_first(item, urls);
            roboform::bind_match(item, cells.named("matchurl"));
        }
        _ => joined_urls::bind_first(item, urls),
    }
}
