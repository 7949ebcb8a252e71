//! The export inside a zip, such as Safari's or a `.1pux`. Nothing is unpacked to disk.

use std::collections::HashSet;
use std::io::{Cursor, Read};

use zeroize::Zeroizing;
use zip::ZipArchive;

use super::{Export, MAX_FILE_BYTES, Row, budget, table};
use crate::error::Invalid;

const MAX_FILES: usize = 100_000;
/// The limit has room for thousands of cards. Safari's history is JSON too, and may be too big.
const MAX_CARDS_BYTES: u64 = 1 << 20;
/// The names that 1Password, and Bitwarden or Proton Pass, give to their list of items.
const LISTS: [&str; 2] = ["export.data", "data.json"];

struct Archive<'a> {
    zip: ZipArchive<Cursor<&'a [u8]>>,
    /// This many more bytes may be unpacked, whatever sizes the zip declares.
    allowance: u64,
    values: budget::Values,
}

struct File {
    number: usize,
    path: String,
    size: u64,
}

pub fn is_zip(bytes: &[u8]) -> bool {
    bytes.starts_with(b"PK\x03\x04") || bytes.starts_with(b"PK\x05\x06")
}

pub fn read(bytes: &[u8]) -> Result<Export, Invalid> {
    let zip = ZipArchive::new(Cursor::new(bytes)).map_err(|_| damaged())?;
    let mut archive = Archive { zip, allowance: MAX_FILE_BYTES, values: Default::default() };
    let files = archive.files()?;
    let mut parts = archive.find_parts(&files)?;
    let is_read: HashSet<_> = parts.iter().map(|(file, _)| file.number).collect();
    let others = files.iter().filter(|it| !is_read.contains(&it.number));
    let others = others.filter(|it| it.name() != "export.attributes");
    let other_files = others.map(|file| file.path.clone()).collect();

    parts.sort_by_key(|(_, part)| part.is_wallet);
    let mut parts = parts.into_iter();
    let (_, mut export) = parts.next().ok_or_else(|| no_export(&files))?;
    for (file, part) in parts {
        if !part.is_wallet {
            return Err(Invalid::new(
                "this zip archive holds several exports; unpack it, and import each by itself",
            ));
        }
        let placed = |row: Row| Row { place: format!("{} of {}", row.place, file.name()), ..row };
        export.rows.extend(part.rows.into_iter().map(placed));
        export.caveat = export.caveat.or(part.caveat);
    }
    Ok(Export { other_files, ..export })
}

impl Archive<'_> {
    /// Lists all entries except folders, empty files, and what macOS adds to a zip.
    fn files(&mut self) -> Result<Vec<File>, Invalid> {
        if self.zip.len() > MAX_FILES {
            return Err(Invalid::new(format!("this zip archive has over {MAX_FILES} files")));
        }
        let mut files = Vec::new();
        for number in 0..self.zip.len() {
            let entry = self.zip.by_index_raw(number).map_err(|_| damaged())?;
            if entry.encrypted() {
                return Err(Invalid::new(
                    "this zip archive has a password; unpack it, and import the export in it",
                ));
            }
            let path = String::from_utf8_lossy(entry.name_raw()).into();
            let file = File { number, path, size: entry.size() };
            let is_macos_metadata =
                file.path.starts_with("__MACOSX/") || file.name() == ".DS_Store";
            if file.size > 0 && !is_macos_metadata {
                files.push(file);
            }
        }
        Ok(files)
    }

    /// Returns the files that hold items. Safari translates its files' names, so each is tried.
    fn find_parts<'f>(&mut self, files: &'f [File]) -> Result<Vec<(&'f File, Export)>, Invalid> {
        // An attachment may have the same name, further down.
        let lists = files.iter().filter(|file| LISTS.contains(&file.name()));
        if let Some(list) = lists.min_by_key(|file| file.path.matches('/').count()) {
            return Ok(vec![(list, Export::parse(&self.unpack(list)?)?)]);
        }
        let (mut parts, mut rows) = (Vec::new(), 0);
        for file in files {
            let path = file.path.to_lowercase();
            let part = if path.ends_with(".csv") {
                let table = super::decode(&self.unpack(file)?).and_then(|text| table::read(&text));
                table.map_err(|fault| fault.at(format!("{:?} in the archive", file.path)))?
            } else if path.ends_with(".json") && file.size <= MAX_CARDS_BYTES {
                Export::parse(&self.unpack(file)?).ok().filter(|part| part.is_wallet)
            } else {
                None
            };
            rows += part.as_ref().map_or(0, Export::row_count);
            budget::check_rows(rows)?;
            parts.extend(part.map(|part| (file, part)));
        }
        Ok(parts)
    }

    fn unpack(&mut self, file: &File) -> Result<Zeroizing<Vec<u8>>, Invalid> {
        let mut bytes = Zeroizing::new(Vec::new());
        let entry = self.zip.by_index(file.number).map_err(|_| damaged())?;
        entry.take(self.allowance + 1).read_to_end(&mut bytes).map_err(|_| damaged())?;
        self.allowance = self.allowance.checked_sub(bytes.len() as u64).ok_or_else(|| {
            Invalid::new(format!("this zip archive unpacks to over {} MiB", MAX_FILE_BYTES >> 20))
        })?;
        self.values.add(&bytes)?;
        Ok(bytes)
    }
}

impl File {
    fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }
}

fn damaged() -> Invalid {
    Invalid::new(
        "this zip archive is damaged, or packed in an unusual way; export again, or unpack it",
    )
}

fn no_export(files: &[File]) -> Invalid {
    let has = |name| files.iter().any(|file| file.name() == name);
    Invalid::new(if has("workbook.xml") || has("content.xml") || has("Document.iwa") {
        "this is a spreadsheet or a document, such as .xlsx; save it as \"CSV UTF-8\""
    } else if has("data.pgp") {
        "this is Proton Pass's encrypted export; export as CSV instead"
    } else {
        "this zip archive holds no CSV of passwords; export again, with the passwords selected"
    })
}
