//! Files that fillgate can't import: what each is, and what to do.

use serde::de::IgnoredAny;

use crate::error::Invalid;

const SIGNATURES: [(&[u8], &str); 9] = [
    (
        b"\x03\xd9\xa2\x9a",
        "this is a KeePass database (.kdbx or .kdb), which is encrypted; \
         open it in KeePassXC or KeePass, and export it as CSV",
    ),
    (
        b"PWS3",
        "this is a Password Safe database, which is encrypted; open it, and export it as CSV",
    ),
    (
        b"SQLite format 3\0",
        "this is an SQLite database, such as a browser's own store; \
         export the passwords as CSV from the program that it belongs to",
    ),
    (b"-----BEGIN PGP", "this file is encrypted with PGP; export again as CSV, with no encryption"),
    (b"\xd0\xcf\x11\xe0", "this is an Office file, such as .xls; save it as \"CSV UTF-8\""),
    (b"%PDF-", "this is a PDF; export the passwords as CSV"),
    (b"\x1f\x8b", "this is a gzip file; unpack it, and import the export in it"),
    (b"7z\xbc\xaf", "this is a 7-Zip archive; unpack it, and import the export in it"),
    (b"Rar!\x1a", "this is a RAR archive; unpack it, and import the export in it"),
];

pub const OTHER_JSON: &str = "this JSON is no Bitwarden export, nor one from 1Password; export as \
    CSV, or for fillgate's own JSON, use `fillgate vault add --stdin`";

pub fn check_signature(bytes: &[u8]) -> Result<(), Invalid> {
    let found = SIGNATURES.iter().find(|(signature, _)| bytes.starts_with(signature));
    found.map_or(Ok(()), |(_, advice)| Err(Invalid::new(*advice)))
}

/// Refuses binary data. Text in another encoding has no such control characters, and can be fixed
/// by saving it again.
pub fn check_not_binary(text: &str) -> Result<(), Invalid> {
    if text.contains(|c| ('\x01'..='\x08').contains(&c)) {
        return Err(Invalid::new(
            "this is not text, so it may be an encrypted export or a program's own store; \
             export the passwords as CSV, with no encryption",
        ));
    }
    Ok(())
}

/// Returns the error for text that is not a table of logins.
pub fn text(text: &str) -> Invalid {
    let is_markup = text.trim_start().starts_with('<');
    Invalid::new(if is_markup && text.contains("<KeePassFile") {
        "this is KeePass's XML export; export as CSV instead"
    } else if is_markup {
        "this is XML or HTML; export the passwords as CSV instead"
    } else if serde_json::from_str::<Vec<IgnoredAny>>(text).is_ok() {
        OTHER_JSON
    } else {
        "no row names both a URL column and a password column; \
         the file needs the header of its export, such as name,url,username,password. \
         Keeper's has none, so if that was saved again, give it one: \
         Folder,Title,Login,Password,Website Address,Notes,Shared Folder"
    })
}
