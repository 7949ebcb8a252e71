//! A fill's dealings with 1Password and Bitwarden.
//!
//! A pass uses only the lists that are in memory. Whatever takes a manager's time happens between
//! passes, while the tab is let go.

use std::sync::Arc;
use std::time::Duration;

use fillgate_rules::fill::form::Step;
use fillgate_rules::fill::{choose, judge};
use fillgate_rules::{Code, Item, Kind, Origin, Placeholder, Refusal};
use fillgate_vault::Contents;
use fillgate_vault::managers::{Listing, Manager, Source, Trouble};
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};

use super::Fill;
use super::attempt::Next;
use super::form_view::Scene;
use super::prompts::{AskingPage, Inquiry};
use crate::page::Visit;
use crate::services::approval::Question;
use crate::services::managers::{self, PATIENCE, refusal};

/// How long an item that fits waits for a manager's first list, which might hold a rival.
const FIRST_LIST: Duration = Duration::from_secs(2);

/// What a fill has asked of the managers so far. It asks each thing once.
#[derive(Default)]
pub struct Asked {
    for_lists: bool,
    /// A handle.
    to_read: Option<String>,
}

/// The managers that a placeholder could mean, and their items.
pub struct Shelf {
    managers: Vec<(Arc<Manager>, Option<Arc<Listing>>)>,
    pub items: Vec<Item>,
}

impl Shelf {
    pub fn contents_of(&self, item: &Item) -> Option<&Contents> {
        self.owner_of(item).map(|(_, listing)| &listing.contents)
    }

    fn owner_of(&self, item: &Item) -> Option<(&Arc<Manager>, &Listing)> {
        let source = Source::of_item(&item.handle)?;
        let (manager, listing) = self.managers.iter().find(|(m, _)| m.source() == source)?;
        Some((manager, listing.as_deref()?))
    }
}

impl Fill<'_> {
    pub(super) fn shelf_for(&self, wanted: &Placeholder) -> Result<Shelf, Refusal> {
        let sources = &self.client.gate.sources;
        let (managers, choices) = match wanted.item.as_deref().map(Source::of_item) {
            None => sources.enabled()?,
            Some(None) => Default::default(),
            Some(Some(source)) => sources.one(source).map(|(one, choices)| (vec![one], choices))?,
        };
        let managers: Vec<_> = managers.into_iter().map(|m| (m.clone(), m.cached())).collect();
        let listed = managers.iter().flat_map(|(_, listing)| listing).flat_map(|list| &list.items);
        Ok(Shelf { items: listed.map(|item| choices.applied_to(item)).collect(), managers })
    }

    /// Lists the managers afresh if nothing that is known fits the page.
    pub(super) fn list_first(
        &mut self,
        shelf: &Shelf,
        local: &[Item],
        wanted: &Placeholder,
        page: Option<&Origin>,
    ) -> Option<Next> {
        let is_met = fits(local.iter().chain(&shelf.items), wanted, page);
        if self.asked.for_lists || (is_met && wanted.item.is_some()) {
            return None;
        }
        let patience = match wanted.item {
            Some(_) => Duration::MAX,
            None if is_met => FIRST_LIST,
            None => PATIENCE,
        };
        let managers = shelf.managers.iter().map(|(manager, _)| manager.clone());
        let mut lists: FuturesUnordered<_> = managers
            .filter(|manager| !is_met || manager.trouble() == Some(Trouble::Slow))
            .map(|manager| async move { manager.list_within(patience).await })
            .collect();
        if lists.is_empty() {
            return None;
        }
        self.asked.for_lists = true;
        let (wanted, page) = (wanted.clone(), page.cloned());
        Some(Next::Await(Box::pin(async move {
            // The first list that has the item ends the wait, so a hung manager can't hold it up.
            while let Some(answer) = lists.next().await {
                if answer.is_ok_and(|listing| fits(&listing.items, &wanted, page.as_ref())) {
                    break;
                }
            }
            Ok(())
        })))
    }

    /// For a placeholder that fits no item: a manager may have one that is locked away, or that
    /// has no site yet.
    pub(super) async fn look_further(
        &mut self,
        shelf: &Shelf,
        wanted: &Placeholder,
        visit: &Visit,
        scene: &Scene,
    ) -> Result<Option<Next>, Refusal> {
        let unbound = shelf.items.iter().filter(|i| i.kind != Kind::Login && i.origins.is_empty());
        let as_if_bound: Vec<_> = unbound.map(|item| bound(item, scene.page())).collect();
        match choose(&as_if_bound, wanted, scene.page()) {
            Ok(chosen) => return self.offer_origins(&bound(chosen, None), visit, scene).await,
            Err(refusal) if refusal.code == Code::AmbiguousItem => return Err(refusal),
            Err(_) => {}
        }
        let mut outcome = Ok(None);
        for (manager, _) in &shelf.managers {
            let source = manager.source();
            let is_left_locked = self.client.inquiries.lock().left_locked.contains(&source);
            match manager.trouble() {
                None => {}
                Some(Trouble::SignedOut) if wanted.item.is_none() => {}
                Some(Trouble::Locked) if wanted.item.is_none() && is_left_locked => {}
                Some(Trouble::Locked) => {
                    self.asked.to_read = None;
                    let page = AskingPage::of(visit, scene);
                    let unlock = managers::unlock(self.client.clone(), source, page);
                    return Ok(Some(Next::Await(unlock.boxed())));
                }
                Some(trouble) => outcome = Err(refusal(source, trouble)),
            }
        }
        outcome
    }

    /// A manager keeps no site for a card or an address. A person is asked for the first page and
    /// the first frames, and only if the item could then be filled.
    pub(super) async fn offer_origins(
        &mut self,
        item: &Item,
        visit: &Visit,
        scene: &Scene,
    ) -> Result<Option<Next>, Refusal> {
        let Some(page) = scene.page() else { return Ok(None) };
        let lacks_frames = item.origins.contains(page) && item.frame_origins.is_empty();
        let is_managed = item.kind != Kind::Login && Source::of_item(&item.handle).is_some();
        if !is_managed || !(item.origins.is_empty() || lacks_frames) {
            return Ok(None);
        }
        self.subject.item = Some(item.name.clone());
        self.subject.handle = Some(item.handle.clone());
        let mut offered = if lacks_frames { item.clone() } else { bound(item, Some(page)) };
        let mut steps = scene.steps(&self.order, &offered)?;
        steps.retain(|step| item.fields.contains(&step.field));
        let frames = steps.iter().filter_map(|step| scene.place(step).frame);
        let frames: Vec<_> = frames.filter(|frame| !offered.origins.contains(frame)).collect();
        if steps.is_empty() || (lacks_frames && frames.is_empty()) {
            return Ok(None);
        }
        offered.frame_origins.extend(frames);
        for step in &steps {
            let (place, control) = (scene.place(step), scene.control(step));
            let _ = judge(&offered, step.field, &place, &control, self.client.presence(), None)?;
        }
        self.require_genuine(visit, scene, &steps).await?;
        let question = Question::Bind { item: item.name.clone() };
        Inquiry::new(question, item, visit, scene, &steps).map(|inquiry| Some(Next::Ask(inquiry)))
    }

    /// The one call of a fill. The next pass judges the item as the manager has it now.
    pub(super) fn read_first(
        &mut self,
        shelf: &Shelf,
        item: &Item,
        steps: &[Step],
    ) -> Option<Next> {
        let (manager, listing) = shelf.owner_of(item)?;
        manager.touch();
        let is_served = steps.iter().all(|step| listing.serves(&item.handle, step.field));
        if is_served || self.asked.to_read.as_ref() == Some(&item.handle) {
            return None;
        }
        self.asked = Asked { for_lists: true, to_read: Some(item.handle.clone()) };
        let (manager, handle) = (manager.clone(), item.handle.clone());
        Some(Next::Await(Box::pin(async move {
            match manager.read(&handle).await {
                // The next pass finds the item missing, and says why or asks for an unlock.
                Ok(()) | Err(Trouble::Locked | Trouble::NoSuchItem) => Ok(()),
                Err(trouble) => Err(refusal(manager.source(), trouble)),
            }
        })))
    }
}

/// Whether a fresher list could not help the placeholder.
fn fits<'a>(
    items: impl IntoIterator<Item = &'a Item>,
    wanted: &Placeholder,
    page: Option<&Origin>,
) -> bool {
    match choose(items, wanted, page) {
        Ok(item) => item.kind != Kind::Login || page.is_none_or(|page| item.origins.contains(page)),
        Err(refusal) => refusal.code != Code::UnknownItem,
    }
}

fn bound(item: &Item, page: Option<&Origin>) -> Item {
    Item { origins: page.into_iter().cloned().collect(), ..item.clone() }
}
