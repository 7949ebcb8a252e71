//! What a person has chosen about an item's sealing, and the guesses that they have overruled. The
//! vault's items and the managers' share it.

use fillgate_rules::{ExtraName, Field, Item, Kind};
use serde::{Deserialize, Serialize};

use super::Draft;
use super::values::check_text;
use crate::error::Invalid;

const MAX_MEMBERS: usize = 32;
const MAX_MEMBER_BYTES: usize = 512;
const MAX_BOXES: usize = 32;
const MAX_BOX_BYTES: usize = 1024;

/// An exception that a person has approved for an item.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Exception {
    /// This field may be filled directly.
    Direct(Field),
    /// The password may be sent as this `PATH MEMBER`.
    Member(String),
    /// The box `FIELD NAME` takes that field.
    Box(String),
}

/// An item's sealing settings, whose fields [`Item`] describes.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Sealing {
    pub sealed: Option<bool>,
    pub sealed_path: Option<String>,
    pub direct: Vec<Field>,
    pub sealed_members: Vec<String>,
    pub boxes: Vec<String>,
}

impl Exception {
    /// Checks that an item could store the exception, so that nobody gives an approval that is
    /// lost.
    pub fn check(&self) -> Result<(), Invalid> {
        match self {
            Self::Direct(Field::Password | Field::Otp | Field::Value | Field::Extra(_)) => Ok(()),
            Self::Direct(_) => {
                Err(Invalid::new("direct takes only password and otp, an extra field, or value"))
            }
            Self::Member(entry) => check_member(entry),
            Self::Box(entry) => check_box(entry),
        }
    }
}

impl Sealing {
    /// Returns these settings with the draft applied. Sealing an item anew leaves no field direct.
    pub fn with(mut self, draft: &Draft, kind: Kind) -> Result<Self, Invalid> {
        self.sealed = draft.sealed.or(self.sealed);
        if let Some(path) = &draft.sealed_path {
            self.sealed_path = Some(path.clone()).filter(|path| !path.is_empty());
            check_path(self.sealed_path.as_deref())?;
        }
        if draft.sealed == Some(true) || draft.direct.is_some() {
            self.direct.clear();
        }
        if draft.sealed_members.is_some() {
            self.sealed_members.clear();
        }
        if draft.boxes.is_some() {
            self.boxes.clear();
        }
        let boxes = draft.boxes.iter().flatten().cloned().map(Exception::Box);
        let fields = draft.direct.iter().flatten().copied().map(Exception::Direct);
        let members = draft.sealed_members.iter().flatten().cloned().map(Exception::Member);
        fields.chain(members).chain(boxes).try_for_each(|exception| self.allow(exception))?;
        self.check_kind(kind)?;
        Ok(self)
    }

    pub fn allow(&mut self, exception: Exception) -> Result<(), Invalid> {
        exception.check()?;
        match exception {
            Exception::Direct(field) if self.direct.contains(&field) => {}
            Exception::Direct(field) => {
                self.direct.push(field);
                self.direct.sort();
            }
            Exception::Member(entry) if self.sealed_members.contains(&entry) => {}
            Exception::Member(_) if self.sealed_members.len() >= MAX_MEMBERS => {
                return Err(Invalid::new(format!(
                    "an item has at most {MAX_MEMBERS} sealed members; \
                     remove one with `fillgate vault edit ITEM --remove-member`"
                )));
            }
            Exception::Member(entry) => self.sealed_members.push(entry),
            Exception::Box(entry) if self.boxes.contains(&entry) => {}
            Exception::Box(_) if self.boxes.len() >= MAX_BOXES => {
                return Err(Invalid::new(format!(
                    "an item has at most {MAX_BOXES} boxes; \
                     remove one with `fillgate vault edit ITEM --remove-box`"
                )));
            }
            Exception::Box(entry) => self.boxes.push(entry),
        }
        Ok(())
    }

    /// Drops the exceptions of a removed extra field, so that a new one of its name has none.
    pub fn forget(&mut self, field: Field) {
        let is_other = |entry: &String| entry.split(' ').next() != Some(field.name());
        self.direct.retain(|own| *own != field);
        self.sealed_members.retain(is_other);
        self.boxes.retain(is_other);
    }

    pub fn check_kind(&self, kind: Kind) -> Result<(), Invalid> {
        let is_about_sealing =
            self.sealed == Some(true) || !self.direct.is_empty() || !self.sealed_members.is_empty();
        if is_about_sealing && !kind.can_be_sealed() {
            return Err(Invalid::new("only a login or a secret can be sealed"));
        }
        Ok(())
    }

    pub fn applied_to(&self, item: Item) -> Item {
        let Self { sealed, sealed_path, direct, sealed_members, boxes } = self.clone();
        Item { sealed, sealed_path, direct, sealed_members, boxes, ..item }
    }
}

fn check_path(path: Option<&str>) -> Result<(), Invalid> {
    if path.is_some_and(|path| !path.starts_with('/') || path.contains(['?', '#'])) {
        return Err(Invalid::new("sealed_path must be a path such as /session, with no query"));
    }
    check_text("sealed_path", path)
}

fn check_box(entry: &str) -> Result<(), Invalid> {
    let is_whole =
        |(field, name): (&str, &str)| Field::from_name(field).is_some() && !name.is_empty();
    if entry.len() > MAX_BOX_BYTES || entry.contains(char::is_control) {
        return Err(Invalid::new(format!("a box is one line of at most {MAX_BOX_BYTES} bytes")));
    }
    match entry.split_once(' ').is_some_and(is_whole) {
        true => Ok(()),
        false => Err(Invalid::new("a box is a field, a space and its name, such as 'otp answer'")),
    }
}

fn check_member(entry: &str) -> Result<(), Invalid> {
    let has_both = |(path, member): (&str, &str)| path.starts_with('/') && !member.is_empty();
    let is_extra = |(name, _): &(&str, &str)| ExtraName::parse(name).is_ok();
    let member = entry.split_once(' ').filter(is_extra).map_or(entry, |(_, member)| member);
    let fault = if member.len() > MAX_MEMBER_BYTES {
        format!("is at most {MAX_MEMBER_BYTES} bytes")
    } else if entry.contains(char::is_control) {
        "can't hold control characters".into()
    } else if !member.split_once(' ').is_some_and(has_both) {
        "is a path, a space and the member, such as '/login secret'".into()
    } else {
        return Ok(());
    };
    Err(Invalid::new(format!("a sealed member {fault}")))
}
