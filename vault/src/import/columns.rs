//! What the columns of a CSV export mean.

use csv::StringRecord;

use super::format::Format;
use crate::error::Invalid;
use crate::item::external::{Unused, key, origin_of};

/// The usual names of a column, then those that count only in a header that has none of these.
type Meaning = [&'static [&'static str]; 2];

const TITLE: Meaning = [&["name", "title"], &[]];
/// In another program's file, an account may be the username.
const KEEPASS_TITLE: Meaning = [TITLE[0], &["account"]];
/// In Dashlane's addresses, `title` is a form of address such as "Mr".
const DASHLANE_ADDRESS_TITLE: Meaning = [&["itemname"], &[]];
const URL: Meaning = [
    &["url", "loginuri", "hostname", "website"],
    &["websiteaddress", "webaddress", "loginurl", "uri"],
];
const USERNAME: Meaning =
    [&["username", "loginusername"], &["loginname", "login", "user", "userid"]];
const PASSWORD: Meaning = [&["password", "loginpassword"], &["pwd"]];
const TOTP: Meaning =
    [&["totp", "logintotp", "otpauth"], &["otpurl", "otpsecret", "otp", "totpsecret"]];

/// The most cells that a heading above the table has, such as "Exported" and a date.
const MAX_CELLS_OF_TITLE: usize = 2;

pub struct Columns {
    pub format: Format,
    pub title: Option<usize>,
    pub url: Option<usize>,
    pub username: Option<usize>,
    pub password: Option<usize>,
    pub totp: Option<usize>,
    keys: Vec<String>,
    /// The report uses these names for the columns.
    labels: Vec<Unused>,
    /// The header has a space between a separator and `password`.
    is_padded: bool,
}

impl Columns {
    pub fn is_header(record: &StringRecord) -> bool {
        if record.as_slice().contains("://") {
            return false;
        }
        let keys: Vec<_> = record.iter().map(key).collect();
        let has = |meaning: Meaning| {
            keys.iter().any(|key| meaning.iter().any(|it| it.contains(&key.as_str())))
        };
        has(URL) && has(PASSWORD) || Format::of(&keys).is_wallet()
    }

    pub fn of(header: &StringRecord) -> Result<Self, Invalid> {
        let keys: Vec<_> = header.iter().map(key).collect();
        let format = Format::of(&keys);
        let title = match format {
            Format::KeePass => find(&keys, KEEPASS_TITLE)?,
            Format::DashlaneAddresses => find(&keys, DASHLANE_ADDRESS_TITLE)?,
            _ => find(&keys, TITLE)?,
        };
        let (url, username) = (find(&keys, URL)?, find(&keys, USERNAME)?);
        let (password, totp) = (find(&keys, PASSWORD)?, find(&keys, TOTP)?);
        let is_padded = password.is_some_and(|at| &header[at] != header[at].trim());
        let labels = (1..).zip(header).map(|(number, name)| {
            Unused::named(name).unwrap_or_else(|| Unused::described(format!("column {number}")))
        });
        // With no column for the username, `id` may be that and not a row's number.
        let labels = labels.zip(&keys).map(|(label, key)| Unused {
            matters: label.matters || (username.is_none() && key == "id"),
            ..label
        });
        let labels = labels.collect();
        Ok(Self { format, title, url, username, password, totp, keys, labels, is_padded })
    }

    pub fn count(&self) -> usize {
        self.keys.len()
    }

    pub fn position(&self, key: &str) -> Option<usize> {
        self.keys.iter().position(|it| it == key)
    }

    /// Returns where custom fields start, in the formats that put them in extra cells at a row's
    /// end.
    pub fn fields_start(&self) -> Option<usize> {
        let start = match self.format {
            Format::Keeper => self.position("sharedfolder")? + 1,
            Format::RoboForm => self.position("rffieldsv2").or(self.position("rffields"))?,
            _ => return None,
        };
        // If the columns were reordered, the cells from there on are not all custom fields.
        let usual = [self.title, self.url, self.username, self.password];
        usual.into_iter().flatten().all(|at| at < start).then_some(start)
    }

    pub fn labels(&self) -> &[Unused] {
        &self.labels
    }

    pub fn are_named_by(&self, record: &StringRecord) -> bool {
        record.iter().map(key).eq(self.keys.iter().cloned())
    }

    /// Returns whether a row has a site in the URL column, whatever words its other cells hold.
    pub fn has_site(&self, record: &StringRecord) -> bool {
        let urls = self.url.and_then(|at| record.get(at)).unwrap_or_default();
        urls.split(',').any(|url| origin_of(url).is_some())
    }

    /// Tells an item from a title or a remark above the header. A card or a note has no site.
    pub fn may_be_item(&self, record: &StringRecord) -> bool {
        let filled = record.iter().filter(|cell| !cell.trim().is_empty()).count();
        self.has_site(record) || record.len() >= self.count() && filled > MAX_CELLS_OF_TITLE
    }

    /// A password is never trimmed, so padding that may or may not belong to it stops the import.
    pub fn check_padding<'a>(
        &self,
        mut records: impl Iterator<Item = &'a StringRecord>,
    ) -> Result<(), Invalid> {
        let has_space = |record: &StringRecord| {
            let is_padded = |column: Option<usize>| {
                column.and_then(|at| record.get(at)).is_some_and(|cell| cell != cell.trim())
            };
            is_padded(self.password) && (is_padded(self.url) || is_padded(self.username))
        };
        if self.is_padded && records.any(has_space) {
            return Err(Invalid::new(
                "the password column is padded with spaces, which can't be told from spaces in a \
                 password; remove the spaces around the separators",
            ));
        }
        Ok(())
    }
}

fn find(keys: &[String], meaning: Meaning) -> Result<Option<usize>, Invalid> {
    for names in meaning {
        let mut found = (0..keys.len()).filter(|at| names.contains(&keys[*at].as_str()));
        match (found.next(), found.next()) {
            (None, _) => {}
            (only, None) => return Ok(only),
            (Some(one), Some(other)) => {
                return Err(Invalid::new(format!(
                    "columns {} and {} could both be the {}; remove or rename one",
                    one + 1,
                    other + 1,
                    meaning[0][0]
                )));
            }
        }
    }
    Ok(None)
}
