//! One row of a CSV export into a login.

use csv::StringRecord;
use fillgate_rules::{Ask, Field, Kind};

use super::columns::Columns;
use super::format::Format;
use super::{joined_urls, keepass, keeper, mangled, roboform};
use crate::item::external::{ExternalItem, key};

/// Where a login is kept if the username column is empty.
const OTHER_USERNAMES: [&str; 4] = ["email", "emailaddress", "username2", "username3"];

/// Keeps track of the cells that were read, so that the report can name all the others.
pub struct LoginRow<'a> {
    columns: &'a Columns,
    record: &'a StringRecord,
    is_read: Vec<bool>,
    /// Whether the file is in KeePass's layout, but no longer as KeePass wrote it.
    is_rewritten: bool,
}

impl<'a> LoginRow<'a> {
    pub fn new(columns: &'a Columns, record: &'a StringRecord, is_rewritten: bool) -> Self {
        Self { columns, record, is_read: vec![false; record.len()], is_rewritten }
    }

    /// Empty for a row of the wrong length, where any value may stand in the title's place.
    pub fn title(&mut self) -> &'a str {
        let fits = match self.fields_start() {
            Some(start) => self.record.len() >= start,
            None => self.record.len() == self.columns.count(),
        };
        if fits { self.text(self.columns.title) } else { "" }
    }

    /// NordPass lists its folders among the items.
    pub fn is_folder(&mut self) -> bool {
        let name = self.text(self.columns.title);
        self.columns.format == Format::NordPass
            && self.record.len() == self.columns.count()
            && (self.named("type") == "folder" || self.record.as_slice().trim() == name)
    }

    /// The error says why the row is skipped.
    pub fn item(mut self) -> Result<ExternalItem, &'static str> {
        let (columns, fields_start) = (self.columns, self.fields_start());
        let mut beyond = self.record.iter().skip(columns.count());
        if fields_start.is_none() && beyond.any(|cell| !cell.trim().is_empty()) {
            return Err("it has more cells than the header; a value with a separator needs quotes");
        }
        self.check_wanted()?;
        let password = self.cell(columns.password).ok_or("it ends before the password column")?;
        let username = self.username();
        if mangled::by_spreadsheet(password) {
            return Err("a spreadsheet has turned its password into a number or an error");
        } else if mangled::by_spreadsheet(username) {
            return Err("a spreadsheet has turned its username into a number or an error");
        }
        [username, password].into_iter().try_for_each(|value| self.check_literal(value))?;

        let mut item = ExternalItem::new(Kind::Login, self.text(columns.title));
        item.set(Field::Username, Some(username));
        item.set(Field::Password, Some(password));
        item.set(Field::Totp, self.cell(columns.totp));
        self.bind(&mut item);
        if is_set(self.named("reprompt")) {
            item.ask = Ask::Always;
        }
        let fields_start = fields_start.unwrap_or(self.record.len());
        let fields: Vec<_> = self.record.iter().skip(fields_start).collect();
        match columns.format {
            Format::Keeper => keeper::read_fields(&mut item, &fields),
            Format::RoboForm => roboform::read_fields(&mut item, &fields),
            _ => {}
        }
        for (at, label) in columns.labels().iter().enumerate().take(fields_start) {
            if self.is_read.get(at) == Some(&false) && !self.text(Some(at)).is_empty() {
                item.leave(label.clone());
            }
        }
        Ok(item)
    }

    /// Where custom fields start, in the formats that give each its own cells to the row's end.
    fn fields_start(&self) -> Option<usize> {
        let position = |key| self.columns.position(key);
        let start = match self.columns.format {
            Format::Keeper => position("sharedfolder")? + 1,
            Format::RoboForm => position("rffieldsv2").or(position("rffields"))?,
            _ => return None,
        };
        // Moved columns leave no such run of cells.
        let Columns { title, url, username, password, .. } = self.columns;
        [title, url, username, password]
            .into_iter()
            .flatten()
            .all(|at| *at < start)
            .then_some(start)
    }

    fn check_wanted(&mut self) -> Result<(), &'static str> {
        let is_login = match self.columns.format {
            Format::Bitwarden | Format::ProtonPass | Format::NordPass => {
                ["", "login", "password"].contains(&key(self.named("type")).as_str())
            }
            Format::LastPass => !self.text(self.columns.url).eq_ignore_ascii_case("http://sn"),
            _ => true,
        };
        let group = self.columns.position("group").and_then(|at| self.record.get(at));
        if !is_login {
            Err("it is not a login")
        } else if is_set(self.named("archived")) || is_set(self.named("archiveddate")) {
            Err("it is archived")
        } else if group.is_some_and(keepass::is_in_recycle_bin) {
            Err("it is in the recycle bin")
        } else {
            Ok(())
        }
    }

    /// Refuses a username or password that may stand for other text.
    fn check_literal(&self, value: &str) -> Result<(), &'static str> {
        match self.columns.format {
            Format::KeePass | Format::KeePassXc if keepass::has_placeholder(value) => Err(
                "its username or password has a placeholder, such as {S:…}, {TOTP} or {REF:…}, \
                 that only KeePass can fill in; add this login by hand",
            ),
            Format::KeePass if self.is_rewritten && keepass::may_be_escaped(value) => Err(
                "another program saved this file, so a backslash in its username or password may \
                 be KeePass's own; import the file as KeePass wrote it",
            ),
            Format::RoboForm if roboform::may_be_escaped(value) => {
                Err("RoboForm may have added the apostrophe that starts its username or password; \
                 add this login by hand")
            }
            Format::LastPass if mangled::by_html(value) => Err(
                "its username or password has an HTML escape, such as &amp;, that the export may \
                 have added; add this login by hand",
            ),
            _ => Ok(()),
        }
    }

    fn username(&mut self) -> &'a str {
        let mut username = self.text(self.columns.username);
        for at in OTHER_USERNAMES.into_iter().filter_map(|key| self.columns.position(key)) {
            if username.is_empty() || self.record.get(at) == Some(username) {
                username = self.text(Some(at));
            }
        }
        username
    }

    fn bind(&mut self, item: &mut ExternalItem) {
        let urls = self.text(self.columns.url);
        match self.columns.format {
            Format::Bitwarden => joined_urls::bind_all(item, urls),
            Format::ProtonPass => {
                joined_urls::bind_spaced(item, urls);
                joined_urls::bind_list(item, self.named("autofillurls"));
            }
            Format::NordPass => {
                joined_urls::bind_first(item, urls);
                joined_urls::bind_list(item, self.named("additionalurls"));
            }
            Format::RoboForm => {
                joined_urls::bind_first(item, urls);
                roboform::bind_match(item, self.named("matchurl"));
            }
            _ => joined_urls::bind_first(item, urls),
        }
    }

    fn cell(&mut self, column: Option<usize>) -> Option<&'a str> {
        let cell = self.record.get(column?)?;
        self.is_read[column?] = true;
        let is_unset = self.columns.format == Format::RoboForm && cell == roboform::UNSET;
        Some(if is_unset { "" } else { cell })
    }

    fn text(&mut self, column: Option<usize>) -> &'a str {
        self.cell(column).unwrap_or_default().trim()
    }

    fn named(&mut self, key: &str) -> &'a str {
        self.text(self.columns.position(key))
    }
}

fn is_set(flag: &str) -> bool {
    !["", "false", "no"].contains(&key(flag).as_str()) && flag.parse::<f64>() != Ok(0.0)
}
