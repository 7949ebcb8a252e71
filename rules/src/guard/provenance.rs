//! Checks that a document has a web origin, and really came from it.

use std::collections::HashSet;
use std::hash::BuildHasher;

use super::interception::{Certificate, InterceptionRisks, untrusted};
use crate::model::{ContextId, FrameId, LoaderId, Origin, Place, Refusal, TabId, VerifiedDocument};

const MAX_AUTHORED: usize = 1_000_000;

/// One document, as the browser describes it.
#[derive(Clone, Copy)]
pub struct Loaded<'a> {
    pub frame: &'a FrameId,
    pub loader: &'a LoaderId,
    pub origin: Option<&'a Origin>,
}

/// A tab's page, and the documents in it that hold the fields of a fill.
pub struct Page<'a> {
    pub context: &'a ContextId,
    pub certificate: Certificate,
    pub top: Loaded<'a>,
    pub documents: &'a [Loaded<'a>],
}

/// Checks that a page and its documents came from their origins, unread by any client, and returns
/// a proof for each of the documents.
pub fn verify(
    page: &Page<'_>,
    authored: &AuthoredDocuments,
    risks: &InterceptionRisks,
) -> Result<Vec<VerifiedDocument>, Refusal> {
    let Page { context, certificate, top, documents } = *page;
    for document in [&top].into_iter().chain(documents) {
        authored.check(document.frame, document.loader)?;
    }
    let inner = documents.iter().filter(|document| document.frame != top.frame);
    let inner: Vec<_> = inner.filter_map(|document| document.origin).collect();
    risks.check_page(context, top.origin, certificate, &inner)?;
    let verified = documents.iter().map(|document| VerifiedDocument {
        place: Place { page: top.origin.cloned(), frame: document.origin.cloned() },
        page_loader: top.loader.clone(),
        loader: document.loader.clone(),
    });
    Ok(verified.collect())
}

/// Checks that no client could read what a browser context sends to `origin`, which has asked for
/// HTTP authentication. The proof stands for the browser's own dialog, under the name `loader`.
pub fn verify_challenge(
    context: &ContextId,
    origin: &Origin,
    loader: &LoaderId,
    risks: &mut InterceptionRisks,
) -> Result<VerifiedDocument, Refusal> {
    risks.check_route(context, origin, false)?;
    let place = Place { page: Some(origin.clone()), frame: Some(origin.clone()) };
    Ok(VerifiedDocument { place, page_loader: loader.clone(), loader: loader.clone() })
}

/// A document that a client wrote or answered for, under a real origin.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Authored {
    Load(LoaderId),
    /// The load is not known, so each document that the frame ever holds is in doubt.
    Frame(FrameId),
    /// A client's script has called `document.write` in the tab, as `setContent` does. A blank frame
    /// has nothing else to show where it came from.
    BlankFrames(TabId),
}

/// The documents that clients have authored in one run of a browser. None can be forgotten, since
/// a tab may go back to it, so at the limit every document is in doubt. Only a keyed hash of each
/// is kept: a collision could refuse a document, but never pass one.
#[derive(Default)]
pub struct AuthoredDocuments(HashSet<u64>);

impl AuthoredDocuments {
    pub fn add(&mut self, document: Authored) {
        if self.0.len() < MAX_AUTHORED {
            self.0.insert(self.0.hasher().hash_one(document));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn check(&self, frame: &FrameId, loader: &LoaderId) -> Result<(), Refusal> {
        let names = [Authored::Frame(frame.clone()), Authored::Load(loader.clone())];
        self.check_all(&names)
    }

    pub fn check_blank_frames(&self, tab: &TabId) -> Result<(), Refusal> {
        self.check_all(&[Authored::BlankFrames(tab.clone())])
    }

    fn check_all(&self, names: &[Authored]) -> Result<(), Refusal> {
        if self.0.len() == MAX_AUTHORED {
            return Err(untrusted(
                "clients have written too many documents in this browser to keep track of; restart it",
            ));
        }
        match names.iter().any(|name| self.0.contains(&self.0.hasher().hash_one(name))) {
            true => Err(untrusted(
                "a client wrote this document; load it from the site itself, if need be in a new tab",
            )),
            false => Ok(()),
        }
    }
}

/// Returns a document's origin, if its URL, the browser and the document itself all name the same
/// one. A sandboxed frame has a web URL and no origin, and `about:blank` has the reverse.
pub fn agreed_origin(url: &str, by_browser: &str, by_page: Option<&str>) -> Option<Origin> {
    let origin = Origin::of_url(url)?;
    let agrees = |claim: &str| Origin::of_url(claim).as_ref() == Some(&origin);
    (agrees(by_browser) && by_page.is_some_and(agrees)).then_some(origin)
}

/// Returns whether a document with this URL takes its origin from the one that made it.
pub fn is_blank(url: &str) -> bool {
    matches!(url.split(['#', '?']).next(), Some("about:blank" | "about:srcdoc"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_origin_needs_all_three_claims() {
        const SHOP: &str = "https://shop.example";
        let url = "https://shop.example/login";
        assert_eq!(agreed_origin(url, SHOP, Some(SHOP)).unwrap().to_string(), SHOP);
        for (url, by_browser, by_page) in [
            (url, SHOP, Some("null")),
            (url, SHOP, None),
            (url, "://", Some(SHOP)),
            (url, "https://shop.example:8443", Some(SHOP)),
            ("about:blank", SHOP, Some(SHOP)),
        ] {
            assert_eq!(agreed_origin(url, by_browser, by_page), None, "{by_browser} {by_page:?}");
        }
    }

    #[test]
    fn a_written_load_ends_with_its_document_and_a_written_frame_does_not() {
        let mut authored = AuthoredDocuments::default();
        authored.add(Authored::Load(LoaderId::new("1")));
        authored.add(Authored::Frame(FrameId::new("2")));
        let passes =
            |frame, load| authored.check(&FrameId::new(frame), &LoaderId::new(load)).is_ok();
        assert!(!passes("a", "1") && !passes("2", "b"));
        assert!(passes("a", "b") && passes("1", "2"));
    }

    #[test]
    fn at_the_limit_no_document_passes_and_none_is_added() {
        let mut authored = AuthoredDocuments((1..MAX_AUTHORED as u64).collect());
        let (frame, load) = (FrameId::new("a"), LoaderId::new("b"));
        assert!(authored.check(&frame, &load).is_ok());
        for load in ["1", "2"] {
            authored.add(Authored::Load(LoaderId::new(load)));
        }
        assert_eq!(authored.0.len(), MAX_AUTHORED);
        assert!(authored.check(&frame, &load).is_err());
    }
}
