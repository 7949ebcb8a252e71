//! The documents that a value would be filled into.

use super::{LoaderId, Origin};

/// The origins of a field's page and of its frame. `None` is a document with no web origin of its
/// own: sandboxed, `about:blank`, `srcdoc`, `blob:`, `data:`, `file:` or an error page.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    pub page: Option<Origin>,
    pub frame: Option<Origin>,
}

/// One load of a field's document, which like the page around it really came from its origin. Only
/// [`crate::guard::provenance::verify`] makes one.
///
/// ```compile_fail,E0451
/// # use fillgate_rules::{LoaderId, Place, VerifiedDocument};
/// fn forge(place: Place, page_loader: LoaderId, loader: LoaderId) -> VerifiedDocument {
///     VerifiedDocument { place, page_loader, loader }
/// }
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VerifiedDocument {
    pub(crate) place: Place,
    pub(crate) page_loader: LoaderId,
    pub(crate) loader: LoaderId,
}

impl VerifiedDocument {
    pub fn place(&self) -> &Place {
        &self.place
    }
}
