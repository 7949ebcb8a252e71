//! The approvals that a person has given to one client.

use std::time::{Duration, Instant};

use super::Totals;
use super::new_password::ChangeConsents;
use crate::model::{Ask, Field, Item, Kind, LoaderId, Origin, VerifiedDocument};

const APPROVAL_LIFETIME: Duration = Duration::from_secs(120);

#[derive(Debug, Default)]
pub struct Consents {
    for_a_page: Vec<PageConsent>,
    /// The items with these handles need no further approval.
    for_the_session: Vec<String>,
    changes: ChangeConsents,
}

#[derive(Debug)]
struct PageConsent {
    handle: String,
    /// The approval covers this load of the top page.
    document: LoaderId,
    /// The question showed these origins: the page's, and each frame's.
    shown: Vec<Origin>,
    given: Instant,
    used: Vec<Field>,
    /// The page claimed these when the person was asked. Only a card's approval has any.
    totals: Totals,
    /// The page has claimed others since. This is never set back.
    is_outdated: bool,
}

impl Consents {
    /// Returns whether one approval of this item may cover a whole session.
    pub fn may_last(item: &Item) -> bool {
        item.ask == Ask::Session && item.kind != Kind::Payment
    }

    /// Records an approval. It covers each field of the item once, on that page, in frames of the
    /// `shown` origins, for two minutes.
    pub fn approve(&mut self, item: &Item, document: &LoaderId, shown: Vec<Origin>, now: Instant) {
        self.approve_order(item, document, shown, Totals::default(), now);
    }

    /// Records an approval that also ends when the page no longer claims `totals`.
    pub fn approve_order(
        &mut self,
        item: &Item,
        document: &LoaderId,
        shown: Vec<Origin>,
        totals: Totals,
        now: Instant,
    ) {
        self.for_a_page.retain(|old| old.is_live(now) && !old.is_for(item, document));
        self.for_a_page.push(PageConsent {
            handle: item.handle.clone(),
            document: document.clone(),
            shown,
            given: now,
            used: Vec::new(),
            totals,
            is_outdated: false,
        });
    }

    /// Takes what the page claims now, which the caller reads before each field of a card. If the
    /// person approved something else, that approval ends and this returns what they approved.
    pub fn note_totals(
        &mut self,
        item: &Item,
        document: &LoaderId,
        totals: &Totals,
    ) -> Option<&Totals> {
        let consent = self.for_a_page.iter_mut().find(|it| it.is_for(item, document))?;
        let has_changed = consent.totals != *totals;
        consent.is_outdated |= has_changed;
        has_changed.then_some(&consent.totals)
    }

    pub fn approve_for_session(&mut self, item: &Item) {
        self.for_the_session.push(item.handle.clone());
    }

    /// Records an approval to change an item's password. It covers one change, on any of the item's
    /// pages.
    pub fn approve_change(&mut self, item: &Item, now: Instant) {
        self.changes.approve(item, now);
    }

    /// Ties an approval to the change that the item now has pending.
    pub fn begin_change(&mut self, item: &Item) {
        self.changes.spend(item);
    }

    /// Returns whether a new password needs an approval that the person has not given. `is_allowed`
    /// says that the agent may change passwords by itself.
    pub fn must_ask_to_change(&self, item: &Item, is_allowed: bool, now: Instant) -> bool {
        let asks = item.ask != Ask::Never || !(is_allowed || item.is_sign_up());
        asks && !self.changes.cover(item, now)
    }

    /// Returns whether this fill needs an approval that the person has not given.
    pub fn must_ask(
        &self,
        item: &Item,
        field: Field,
        document: &VerifiedDocument,
        now: Instant,
    ) -> bool {
        let asks = item.kind == Kind::Payment || item.ask != Ask::Never;
        let for_session = Self::may_last(item) && self.for_the_session.contains(&item.handle);
        let for_page = self.for_a_page.iter().any(|consent| {
            consent.is_for(item, &document.page_loader)
                && consent.is_live(now)
                && !consent.is_outdated
                && !consent.used.contains(&field)
                && document.place.frame.as_ref().is_some_and(|frame| consent.shown.contains(frame))
        });
        asks && !for_session && !for_page
    }

    /// Uses up the approval for one field. The caller does so once the page may have seen the
    /// value, whether or not the page keeps it.
    pub fn spend(&mut self, item: &Item, field: Field, document: &VerifiedDocument) {
        let consents =
            self.for_a_page.iter_mut().filter(|it| it.is_for(item, &document.page_loader));
        consents.for_each(|consent| consent.used.push(field));
    }
}

impl PageConsent {
    fn is_for(&self, item: &Item, document: &LoaderId) -> bool {
        self.handle == item.handle && self.document == *document
    }

    fn is_live(&self, now: Instant) -> bool {
        now.duration_since(self.given) < APPROVAL_LIFETIME
    }
}
