//! Bitwarden's JSON export.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Export, Row};
use crate::Invalid;
use crate::foreign::bitwarden::Cipher;

#[derive(Deserialize)]
struct File<'a> {
    encrypted: Option<bool>,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

pub fn read(text: &str) -> Result<Export, Invalid> {
    let items = match serde_json::from_str(text) {
        Ok(File { encrypted: Some(true), .. }) => {
            return Err(Invalid::new(
                "this Bitwarden export is encrypted; export again as plain \".json\"",
            ));
        }
        Ok(File { items: Some(items), .. }) => items,
        // A syntax error quotes nothing. An error about data would.
        Err(error) if !error.is_data() => {
            return Err(Invalid::new(format!("not valid JSON: {error}")));
        }
        _ => {
            return Err(Invalid::new(
                "this JSON has no list of \"items\", so it is no Bitwarden export; \
                 for fillgate's own JSON, use `fillgate vault add --stdin`",
            ));
        }
    };
    let rows = items.into_iter().zip(1..).map(|(json, number)| {
        let cipher = Cipher::parse(json).ok_or("it is not laid out as a Bitwarden item");
        Row {
            place: format!("item {number}"),
            title: cipher.as_ref().ok().and_then(|cipher| cipher.name.clone()).unwrap_or_default(),
            item: cipher.and_then(|cipher| cipher.to_foreign()),
        }
    });
    Ok(Export { format: "Bitwarden JSON", caveat: None, is_plaintext: true, rows: rows.collect() })
}
