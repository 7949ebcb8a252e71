//! Reads what other password stores export, and adds it to the vault in one write.

mod archive;
mod bitwarden_json;
mod budget;
mod cells;
mod columns;
mod format;
mod hermes;
mod item_row;
mod joined_urls;
mod json;
mod keepass;
mod keeper;
mod login_row;
mod mangled;
mod merge;
mod one_password;
mod records;
mod roboform;
mod table;
mod unreadable;
mod wallet;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use zeroize::Zeroizing;

pub use merge::{Import, Outcome, Verdict};

use crate::error::{Invalid, VaultError};
use crate::item::external::ExternalItem;
pub use crate::item::external::Unused;

const MAX_FILE_BYTES: u64 = 256 << 20;

/// An export, read but not yet checked.
pub struct Export {
    /// The format is named for a person, as in "Firefox CSV".
    pub format: &'static str,
    /// The caveat says what this format can't carry, if a person should know.
    pub caveat: Option<&'static str>,
    pub is_plaintext: bool,
    /// These files of an archive were not read.
    pub other_files: Vec<String>,
    /// The file has cards or addresses, which a zip may hold beside its logins.
    is_wallet: bool,
    rows: Vec<Row>,
}

struct Row {
    /// The place tells a person where the row is, as in "line 7" or "item 7".
    place: String,
    /// The title is empty where it can't be told from the values.
    title: String,
    /// The error says why the row is skipped.
    item: Result<ExternalItem, &'static str>,
}

impl Export {
    /// Tells the format from the content, never from the file's name.
    pub fn read(path: &Path) -> Result<Self, VaultError> {
        let export = match path.is_dir() {
            true => hermes::read(path)?,
            false => match read_file(path)? {
                bytes if archive::is_zip(&bytes) => archive::read(&bytes)?,
                bytes => {
                    unreadable::check_signature(&bytes)?;
                    budget::Values::default().add(&bytes)?;
                    Self::parse(&bytes)?
                }
            },
        };
        budget::check_rows(export.rows.len())?;
        if export.rows.is_empty() {
            return Err(Invalid::new(format!("this {} holds no items", export.format)).into());
        }
        Ok(export)
    }

    pub fn row_count(&self) -> usize {
        self.rows.len()
    }

    /// Stops one row past the limit, for which [`Self::read`] refuses the export.
    fn new(format: &'static str, rows: impl Iterator<Item = Row>) -> Self {
        let rows = rows.take(budget::MAX_ROWS + 1).collect();
        let (caveat, other_files) = Default::default();
        Self { format, caveat, is_plaintext: true, other_files, is_wallet: false, rows }
    }

    fn parse(bytes: &[u8]) -> Result<Self, Invalid> {
        unreadable::check_signature(bytes)?;
        let text = decode(bytes)?;
        match text.trim_start().chars().next() {
            None => Err(Invalid::new("the file is empty")),
            Some('{') => json::read(&text),
            Some(_) => table::read(&text)?.ok_or_else(|| unreadable::text(&text)),
        }
    }
}

fn decode(bytes: &[u8]) -> Result<Zeroizing<String>, Invalid> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    let text = Zeroizing::new(text.into_owned());
    if is_malformed {
        unreadable::check_not_binary(&text)?;
        let line = 1 + text.chars().take_while(|c| *c != '\u{fffd}').filter(|c| *c == '\n').count();
        return Err(Invalid::new(format!(
            "line {line} is not UTF-8, and a guess at the encoding could change a password; \
                 save the file as UTF-8 (in Excel, \"CSV UTF-8\")"
        )));
    }
    Ok(text)
}

fn read_file(path: &Path) -> Result<Zeroizing<Vec<u8>>, VaultError> {
    let mut bytes = Zeroizing::new(Vec::new());
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|cause| VaultError::Io { path: path.into(), cause })?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(Invalid::new(format!("the file is over {} MiB", MAX_FILE_BYTES >> 20)).into());
    }
    Ok(bytes)
}
