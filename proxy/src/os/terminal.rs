//! Escaping that makes untrusted text safe to print.

use comfy_table::{Table, presets};

/// Escapes text into one line that can't move the cursor, change colours or reorder characters.
pub fn plain(text: &str) -> String {
    escaped(text, |c| c.escape_default().collect())
}

/// Escapes text as [`plain`] does, but keeps its line breaks.
pub fn lines(text: &str) -> String {
    text.lines().map(plain).collect::<Vec<_>>().join("\n")
}

/// Returns one line of JSON that is safe to print. serde_json escapes only the ASCII controls.
pub fn json(value: &serde_json::Value) -> String {
    escaped(&value.to_string(), |c| format!("\\u{:04x}", u32::from(c)))
}

pub fn table<const N: usize>(header: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header);
    table.add_rows(rows.map(|row| row.map(|cell| plain(&cell))));
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    table.trim_fmt()
}

fn escaped(text: &str, escape: impl Fn(char) -> String) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        let reorders = matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if c.is_control() || reorders {
            safe += &escape(c);
        } else {
            safe.push(c);
        }
    }
    safe
}
