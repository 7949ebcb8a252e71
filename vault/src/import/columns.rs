//! What the columns of each program's CSV export mean.

use csv::StringRecord;
use fillgate_rules::{Ask, Field, Kind};

use super::{joined_urls, mangled};
use crate::Invalid;
use crate::foreign::{Foreign, origin_of};

const TITLE: &[&str] = &["name", "title"];
const URL: &[&str] = &["url", "loginuri", "hostname", "website"];
const USERNAME: &[&str] = &["username", "loginusername"];
const PASSWORD: &[&str] = &["password", "loginpassword"];
const TOTP: &[&str] = &["totp", "logintotp", "otpauth"];

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Bitwarden,
    Firefox,
    LastPass,
    KeePassXc,
    OnePassword,
    Safari,
    Chrome,
    Other,
}

pub struct Columns {
    pub format: Format,
    /// In lower case, with letters and digits only.
    names: Vec<String>,
    /// Whether the header has a space between a separator and `password`.
    is_padded: bool,
}

impl Format {
    fn of(names: &[String]) -> Self {
        let telling_columns: [(Self, &[&str]); 7] = [
            (Self::Bitwarden, &["loginuri"]),
            (Self::Firefox, &["formactionorigin"]),
            (Self::LastPass, &["grouping", "extra"]),
            (Self::KeePassXc, &["group", "title"]),
            (Self::OnePassword, &["otpauth", "archived"]),
            (Self::Safari, &["otpauth", "title"]),
            (Self::Chrome, &["name", "url"]),
        ];
        let has = |wanted: &&str| names.iter().any(|name| name == wanted);
        let found = telling_columns.into_iter().find(|(_, wanted)| wanted.iter().all(has));
        found.map_or(Self::Other, |(format, _)| format)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Bitwarden => "Bitwarden CSV",
            Self::Firefox => "Firefox CSV",
            Self::LastPass => "LastPass CSV",
            Self::KeePassXc => "KeePassXC CSV",
            Self::OnePassword => "1Password CSV",
            Self::Safari => "Safari CSV",
            Self::Chrome => "Chrome or Edge CSV",
            Self::Other => "CSV",
        }
    }

    pub fn caveat(self) -> Option<&'static str> {
        (self == Self::Bitwarden).then_some(
            "Bitwarden's CSV has no cards or addresses, and does not say which URLs are set to \
             \"never\" match, so those become origins too. Its JSON export has neither fault.",
        )
    }
}

impl Columns {
    pub fn is_header(record: &StringRecord) -> bool {
        let has = |names: &[&str]| record.iter().any(|cell| names.contains(&key(cell).as_str()));
        has(URL) && has(PASSWORD)
    }

    pub fn of(header: &StringRecord) -> Result<Self, Invalid> {
        let names: Vec<_> = header.iter().map(key).collect();
        for meaning in [TITLE, URL, USERNAME, PASSWORD, TOTP] {
            let mut found = (1..).zip(&names).filter(|(_, name)| meaning.contains(&name.as_str()));
            if let (Some((one, _)), Some((other, _))) = (found.next(), found.next()) {
                return Err(Invalid::new(format!(
                    "columns {one} and {other} could both be the {}; remove or rename one",
                    meaning[0]
                )));
            }
        }
        let is_padded =
            header.iter().any(|cell| cell != cell.trim() && PASSWORD.contains(&key(cell).as_str()));
        Ok(Self { format: Format::of(&names), names, is_padded })
    }

    pub fn are_named_by(&self, record: &StringRecord) -> bool {
        record.iter().map(key).eq(self.names.iter().cloned())
    }

    /// Whether a row has a site where logins have theirs, whatever words its other cells hold.
    pub fn has_site(&self, record: &StringRecord) -> bool {
        self.text(record, URL).split(',').any(|url| origin_of(url).is_some())
    }

    /// A password is never trimmed, so padding that may or may not belong to it stops the import.
    pub fn check_padding<'a>(
        &self,
        mut records: impl Iterator<Item = &'a StringRecord>,
    ) -> Result<(), Invalid> {
        let has_space = |record: &StringRecord| {
            let is_padded =
                |meaning| self.cell(record, meaning).is_some_and(|cell| cell != cell.trim());
            is_padded(PASSWORD) && (is_padded(URL) || is_padded(USERNAME))
        };
        if self.is_padded && records.any(has_space) {
            return Err(Invalid::new(
                "the password column is padded with spaces, which can't be told from spaces in a \
                 password; remove the spaces around the separators",
            ));
        }
        Ok(())
    }

    /// Empty for a row of the wrong length, where any value may stand in the title's place.
    pub fn title<'a>(&self, record: &'a StringRecord) -> &'a str {
        if record.len() == self.names.len() { self.text(record, TITLE) } else { "" }
    }

    /// The error says why the row is skipped.
    pub fn item(&self, record: &StringRecord) -> Result<Foreign, &'static str> {
        if record.iter().skip(self.names.len()).any(|cell| !cell.trim().is_empty()) {
            return Err("it has more cells than the header; a value with a separator needs quotes");
        }
        self.check_wanted(record)?;
        let password = self.cell(record, PASSWORD).ok_or("it ends before the password column")?;
        let username = self.text(record, USERNAME);
        if mangled::by_spreadsheet(password) {
            return Err("a spreadsheet has turned its password into a number or an error");
        } else if mangled::by_spreadsheet(username) {
            return Err("a spreadsheet has turned its username into a number or an error");
        } else if [username, password].into_iter().any(mangled::is_reference) {
            return Err("it refers to another entry for its username or password");
        }
        let mut item = Foreign::new(Kind::Login, self.text(record, TITLE));
        item.set(Field::Username, self.cell(record, USERNAME));
        item.set(Field::Password, Some(password));
        item.set(Field::Totp, self.cell(record, TOTP));
        match (self.format, self.text(record, URL)) {
            (Format::Bitwarden, urls) => joined_urls::bind_all(&mut item, urls),
            (_, url) => item.bind(url),
        }
        if is_set(self.text(record, &["reprompt"])) {
            item.ask = Ask::Always;
        }
        Ok(item)
    }

    fn check_wanted(&self, record: &StringRecord) -> Result<(), &'static str> {
        let is_note = match self.format {
            Format::Bitwarden => {
                !["", "login"].contains(&key(self.text(record, &["type"])).as_str())
            }
            Format::LastPass => self.text(record, URL).eq_ignore_ascii_case("http://sn"),
            _ => false,
        };
        let mut groups = self.text(record, &["group"]).split('/');
        if is_note {
            Err("it is not a login")
        } else if is_set(self.text(record, &["archived", "archiveddate"])) {
            Err("it is archived")
        } else if groups.any(|group| group.eq_ignore_ascii_case("Recycle Bin")) {
            Err("it is in the recycle bin")
        } else {
            Ok(())
        }
    }

    fn cell<'a>(&self, record: &'a StringRecord, meaning: &[&str]) -> Option<&'a str> {
        record.get(self.names.iter().position(|name| meaning.contains(&name.as_str()))?)
    }

    fn text<'a>(&self, record: &'a StringRecord, meaning: &[&str]) -> &'a str {
        self.cell(record, meaning).unwrap_or_default().trim()
    }
}

fn key(cell: &str) -> String {
    cell.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

fn is_set(flag: &str) -> bool {
    !["", "false", "no"].contains(&key(flag).as_str()) && flag.parse::<f64>() != Ok(0.0)
}
