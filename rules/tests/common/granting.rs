//! What a test needs to be given a grant.

use std::time::Instant;

use fillgate_rules::fill::form::Control;
use fillgate_rules::fill::{Consents, Intent, Presence, Verdict, judge};
use fillgate_rules::guard::interception::{Certificate, InterceptionRisks};
use fillgate_rules::guard::provenance::{AuthoredDocuments, Loaded, Page, verify};
use fillgate_rules::{
    ClientId, ContextId, Field, FrameId, Item, LoaderId, Place, Refusal, StoredItem,
    VerifiedDocument,
};

pub const NOBODY: Presence = Presence { attended: false, headless_browser: true };

#[expect(clippy::disallowed_methods, reason = "there is no other way to make one")]
pub fn any_instant() -> Instant {
    Instant::now()
}

/// Returns the verified load `frame` inside the load that `page` names.
pub fn document(page: &str, place: &Place) -> VerifiedDocument {
    let (frames, loaders) =
        (["top", "inner"].map(FrameId::new), [page, "frame"].map(LoaderId::new));
    let page = Page {
        context: &ContextId::new("context"),
        certificate: Certificate::Good { had_bad_parts: false },
        top: Loaded { frame: &frames[0], loader: &loaders[0], origin: place.page.as_ref() },
        documents: &[Loaded {
            frame: &frames[1],
            loader: &loaders[1],
            origin: place.frame.as_ref(),
        }],
    };
    let verified = verify(&page, &AuthoredDocuments::default(), &InterceptionRisks::default());
    verified.expect("nothing casts doubt on it").remove(0)
}

/// Judges a fill by `client 1` on the load `page`.
pub fn verdict(
    item: &Item,
    field: Field,
    place: &Place,
    control: &Control,
    presence: Presence,
    consents: &Consents,
) -> Result<Verdict, Refusal> {
    let intent = Intent {
        client: &ClientId::new("client 1"),
        scope: &fillgate_rules::Scope::All,
        presence,
        may_change_passwords: false,
        field,
        control,
    };
    let item = StoredItem::from_vault(item.clone());
    judge(&item, intent, &document("page", place), consents, any_instant())
}
