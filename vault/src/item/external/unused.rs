//! The parts of another program's item that fillgate has no place for.

const MAX_NAME_BYTES: usize = 32;

/// The columns and members that only classify or date an item. Any other may hold something of
/// value.
const BOOKKEEPING: &str = "brand cardlastusedtimeusec cardtype category collectionids collections \
    created createdat createtime creationdate fav favindex favorite favourite folder folderid \
    formactionorigin group grouping guid httprealm icon id lastmodified modifytime object \
    organizationid passwordrevisiondate revisiondate sharedfolder tags timecreated timelastused \
    timepasswordchanged type updatedat uuid vault";

/// A column or a field that is not empty and was not imported. It holds no value.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Unused {
    pub name: String,
    /// A person could miss the value once the export is gone.
    pub matters: bool,
}

impl Unused {
    /// Returns `None` unless the text looks like a name, since a damaged file may have a secret
    /// there.
    pub(crate) fn named(name: &str) -> Option<Self> {
        let name = name.trim();
        let is_plain = name.len() <= MAX_NAME_BYTES
            && name.starts_with(char::is_alphabetic)
            && name.chars().all(|c| c.is_alphanumeric() || " _-".contains(c))
            && name.matches(char::is_numeric).count() <= 1;
        let key = key(name);
        let matters = !BOOKKEEPING.split(' ').any(|known| known == key);
        is_plain.then(|| Self { name: name.to_owned(), matters })
    }

    pub(crate) fn described(what: impl Into<String>) -> Self {
        Self { name: what.into(), matters: true }
    }

    /// Leaves the label out, since a person chose it and it may be as private as the value.
    pub(crate) fn custom_field() -> Self {
        Self::described("custom fields")
    }

    pub(crate) fn url() -> Self {
        Self::described("URLs that name no site to fill on")
    }
}

/// Returns a name in lower case, with letters and digits only.
pub fn key(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}
