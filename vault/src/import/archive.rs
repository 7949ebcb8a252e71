//! The export inside a zip, such as Safari's or a `.1pux`. Nothing is unpacked to disk.

use std::io::{Cursor, Read};

use zeroize::Zeroizing;
use zip::ZipArchive;

use super::{Export, MAX_FILE_BYTES, table};
use crate::error::Invalid;

const MAX_FILES: usize = 100_000;
/// What 1Password, and Bitwarden or Proton Pass, call their list of items.
const LISTS: [&str; 2] = ["export.data", "data.json"];

struct Archive<'a> {
    zip: ZipArchive<Cursor<&'a [u8]>>,
    /// How many more bytes may be unpacked, whatever sizes the zip declares.
    allowance: u64,
}

struct File {
    number: usize,
    path: String,
}

pub fn is_zip(bytes: &[u8]) -> bool {
    bytes.starts_with(b"PK\x03\x04") || bytes.starts_with(b"PK\x05\x06")
}

pub fn read(bytes: &[u8]) -> Result<Export, Invalid> {
    let zip = ZipArchive::new(Cursor::new(bytes)).map_err(|_| damaged())?;
    let mut archive = Archive { zip, allowance: MAX_FILE_BYTES };
    let files = archive.files()?;
    let (chosen, export) = archive.find_export(&files)?.ok_or_else(|| no_export(&files))?;
    let others = files.iter().filter(|it| it.number != chosen && it.name() != "export.attributes");
    Ok(Export { other_files: others.map(|file| file.path.clone()).collect(), ..export })
}

impl Archive<'_> {
    /// All but folders, empty files, and what macOS adds to a zip.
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
            let file = File { number, path: String::from_utf8_lossy(entry.name_raw()).into() };
            let is_litter = file.path.starts_with("__MACOSX/") || file.name() == ".DS_Store";
            if entry.size() > 0 && !is_litter {
                files.push(file);
            }
        }
        Ok(files)
    }

    /// Gives the file's number too. Safari translates its files' names, so each CSV is tried.
    fn find_export(&mut self, files: &[File]) -> Result<Option<(usize, Export)>, Invalid> {
        // An attachment may have the same name, further down.
        let lists = files.iter().filter(|file| LISTS.contains(&file.name()));
        if let Some(list) = lists.min_by_key(|file| file.path.matches('/').count()) {
            return Ok(Some((list.number, Export::parse(&self.unpack(list)?)?)));
        }
        let mut found = None;
        for file in files.iter().filter(|file| file.path.to_lowercase().ends_with(".csv")) {
            let export = super::decode(&self.unpack(file)?).and_then(|text| table::read(&text));
            let place = format!("{:?} in the archive", file.path);
            let Some(export) = export.map_err(|fault| fault.at(place))? else { continue };
            if found.replace((file.number, export)).is_some() {
                return Err(Invalid::new(
                    "this zip archive holds several exports; unpack it, and import each by itself",
                ));
            }
        }
        Ok(found)
    }

    fn unpack(&mut self, file: &File) -> Result<Zeroizing<Vec<u8>>, Invalid> {
        let mut bytes = Zeroizing::new(Vec::new());
        let entry = self.zip.by_index(file.number).map_err(|_| damaged())?;
        entry.take(self.allowance + 1).read_to_end(&mut bytes).map_err(|_| damaged())?;
        self.allowance = self.allowance.checked_sub(bytes.len() as u64).ok_or_else(|| {
            Invalid::new(format!("this zip archive unpacks to over {} MiB", MAX_FILE_BYTES >> 20))
        })?;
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
