//! What RoboForm's CSV holds beside the usual columns.

use fillgate_rules::Field;

use super::joined_urls;
use crate::item::external::{ExternalItem, Unused, origin_of};

/// What RoboForm writes for a value that was never set.
pub const UNSET: &str = "$DefaultValue$";

/// Each field of the saved form is `label,id,name,type,value`, or `label:type:value` in older
/// files.
pub fn read_fields(item: &mut ExternalItem, cells: &[&str]) {
    for cell in cells {
        let mut values =
            [cell.splitn(5, ',').nth(4), cell.splitn(3, ':').nth(2)].into_iter().flatten();
        if cell.starts_with("TOTP KEY$") && item.value(Field::Totp).is_none() {
            item.set(Field::Totp, values.next());
        } else if let [label, _, _, "pwd", value] = cell.splitn(5, ',').collect::<Vec<_>>()[..]
            && value != UNSET
        {
            item.add_hidden(label, value);
        } else if !cell.is_empty() && !values.any(|value| value == UNSET || item.has(value)) {
            item.mark_unused(Unused::custom_field());
        }
    }
}

/// RoboForm works the match URL out by itself, and it may be a pattern.
pub fn bind_match(item: &mut ExternalItem, url: &str) {
    match origin_of(url) {
        Some(origin) => joined_urls::bind_unsure(item, origin),
        None if url.is_empty() => {}
        None => item.mark_unused(Unused::url()),
    }
}

/// An apostrophe there keeps a spreadsheet from seeing a formula, and nothing marks who wrote it.
pub fn may_be_escaped(value: &str) -> bool {
    value.strip_prefix('\'').is_some_and(|rest| rest.starts_with(['=', '+', '-', '@', '\'']))
}
