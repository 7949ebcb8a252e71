//! A fill's calls to 1Password and Bitwarden, and the items that it sees of any manager.
//!
//! An attempt uses only the lists that are in memory. Calls to a manager are slow, so they run
//! between attempts, while the tab is unlocked.

use std::sync::Arc;
use std::time::Duration;

use fillgate_rules::fill::choose;
use fillgate_rules::fill::form::Step;
use fillgate_rules::{Code, Field, Item, Kind, Origin, Placeholder, Refusal};
use fillgate_vault::VaultItem;
use fillgate_vault::managers::{Listing, Manager, ManagerError, ManagerOverrides, Purpose, Source};
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};

use super::attempt::Next;
use super::form_view::FormView;
use super::prompts::{AskingPage, PendingPrompt};
use super::{Fill, FillRequest, unlock};
use crate::page::TabLock;
use crate::services::approval::Question;
use crate::services::managers::{ManagerPool, TIMEOUT, refusal};
use crate::services::vault_cache::ScopedVault;

/// A fill that already has a matching item waits this long for a manager's first list, which might
/// hold a second match.
const FIRST_LIST: Duration = Duration::from_secs(2);

/// The calls that a fill has made to the managers so far. It makes each call once.
#[derive(Default)]
pub struct ManagerCalls {
    has_listed: bool,
    /// This holds the handle of the item that was read.
    read_handle: Option<String>,
}

/// The managers that a placeholder could mean, and their items.
pub struct ManagerItems {
    managers: Vec<(Arc<Manager>, Option<Arc<Listing>>)>,
    overrides: ManagerOverrides,
    pub items: Vec<Item>,
}

impl ManagerItems {
    pub fn get(&self, pool: &ManagerPool, item: &Item) -> Option<VaultItem> {
        pool.get(self.owner_of(item)?.1, &item.handle, &self.overrides)
    }

    fn owner_of(&self, item: &Item) -> Option<(&Arc<Manager>, &Listing)> {
        let source = Source::of_item(&item.handle)?;
        let (manager, listing) = self.managers.iter().find(|(m, _)| m.source() == source)?;
        Some((manager, listing.as_deref()?))
    }
}

impl Fill<'_> {
    pub(super) fn manager_items(&self, wanted: &Placeholder) -> Result<ManagerItems, Refusal> {
        let pool = &self.caller.vaults.managers;
        let named = wanted.item.as_deref().map(Source::of_item);
        let (mut managers, mut overrides) = match named {
            None => pool.enabled()?,
            Some(None) => Default::default(),
            Some(Some(source)) => {
                pool.one(source).map(|(one, overrides)| (vec![one], overrides))?
            }
        };
        // A command may give the code of a login that is kept elsewhere.
        if wanted.field == Field::Otp
            && named.is_some_and(|source| source != Some(Source::Command))
            && let Ok((commands, all)) = pool.one(Source::Command)
        {
            managers.push(commands);
            overrides = all;
        }
        let managers: Vec<_> = managers.into_iter().map(|m| (m.clone(), m.cached())).collect();
        let listed = managers.iter().flat_map(|(_, listing)| listing);
        Ok(ManagerItems {
            items: listed.flat_map(|listing| pool.items(listing, &overrides)).collect(),
            managers,
            overrides,
        })
    }

    /// Refreshes the managers' lists if no known item fits the page.
    pub(super) fn list_first(
        &mut self,
        managed: &ManagerItems,
        local: &ScopedVault,
        wanted: &Placeholder,
        page: Option<&Origin>,
    ) -> Option<Next> {
        let local = local.candidates(wanted, page).into_iter();
        let has_match = fits(local.chain(&managed.items), wanted, page);
        if self.manager_calls.has_listed || (has_match && wanted.item.is_some()) {
            return None;
        }
        let timeout = match wanted.item {
            Some(_) => Duration::MAX,
            None if has_match => FIRST_LIST,
            None => TIMEOUT,
        };
        let purpose = if has_match { Purpose::Ahead } else { Purpose::Use };
        let managers = managed.managers.iter().map(|(manager, _)| manager.clone());
        let mut lists: FuturesUnordered<_> = managers
            .filter(|manager| !has_match || manager.error() == Some(ManagerError::Slow))
            .map(|manager| async move { manager.list_within(timeout, purpose).await })
            .collect();
        if lists.is_empty() {
            return None;
        }
        self.manager_calls.has_listed = true;
        let (wanted, page) = (wanted.clone(), page.cloned());
        let (vaults, overrides) = (self.caller.vaults.clone(), ManagerOverrides::default());
        Some(Next::Await(Box::pin(async move {
            // The first list that has the item ends the wait, so a hung manager can't hold it up.
            while let Some(answer) = lists.next().await {
                let items = answer.map(|listing| vaults.managers.items(&listing, &overrides));
                if items.is_ok_and(|items| fits(&items, &wanted, page.as_ref())) {
                    break;
                }
            }
            Ok(())
        })))
    }

    /// Handles a placeholder that fits no item. A manager may be locked, or may have an item that
    /// has no site yet.
    pub(super) async fn search_managers(
        &mut self,
        managed: &ManagerItems,
        wanted: &Placeholder,
        lock: &TabLock,
        view: &FormView,
    ) -> Result<Option<Next>, Refusal> {
        let unbound =
            managed.items.iter().filter(|i| i.kind != Kind::Login && i.origins.is_empty());
        let as_if_bound: Vec<_> = unbound.map(|item| bound(item, view.page())).collect();
        match choose(&as_if_bound, wanted, view.page()) {
            Ok(chosen) => return self.offer_origins(&bound(chosen, None), lock, view).await,
            Err(refusal) if refusal.code == Code::AmbiguousItem => return Err(refusal),
            Err(_) => {}
        }
        self.unlock_first(managed, wanted, AskingPage::of(lock, view))
    }

    /// Asks to unlock a manager that may have the item, or says why none can be asked.
    pub(super) fn unlock_first(
        &mut self,
        managed: &ManagerItems,
        wanted: &Placeholder,
        page: Option<AskingPage>,
    ) -> Result<Option<Next>, Refusal> {
        let mut outcome = Ok(None);
        for (manager, _) in &managed.managers {
            let source = manager.source();
            let is_left_locked = self.caller.prompts.lock().left_locked.contains(&source);
            match manager.error() {
                None => {}
                Some(ManagerError::SignedOut) if wanted.item.is_none() => {}
                Some(ManagerError::Locked) if wanted.item.is_none() && is_left_locked => {}
                Some(ManagerError::Locked) => {
                    self.manager_calls.read_handle = None;
                    let unlock = unlock::unlock(self.caller.clone(), source, page);
                    return Ok(Some(Next::Await(unlock.boxed())));
                }
                Some(error) => outcome = Err(refusal(source, error)),
            }
        }
        outcome
    }

    /// Asks a person to approve the first page and frames of a manager's card or address, for which
    /// the manager stores no site. It asks only if the item could then be filled.
    pub(super) async fn offer_origins(
        &mut self,
        item: &Item,
        lock: &TabLock,
        view: &FormView,
    ) -> Result<Option<Next>, Refusal> {
        let Some(page) = view.page() else { return Ok(None) };
        let lacks_frames = item.origins.contains(page) && item.frame_origins.is_empty();
        let is_managed = item.kind != Kind::Login && Source::of_item(&item.handle).is_some();
        if !is_managed || !(item.origins.is_empty() || lacks_frames) {
            return Ok(None);
        }
        self.subject.item = Some(item.name.clone());
        self.subject.handle = Some(item.handle.clone());
        let mut offered = if lacks_frames { item.clone() } else { bound(item, Some(page)) };
        let mut steps = view.steps(&self.request, &offered)?;
        steps.retain(|step| item.fields.contains(&step.field));
        let frames = steps.iter().filter_map(|step| view.place(step).frame);
        let frames: Vec<_> = frames.filter(|frame| !offered.origins.contains(frame)).collect();
        if steps.is_empty() || (lacks_frames && frames.is_empty()) {
            return Ok(None);
        }
        offered.frame_origins.extend(frames);
        self.check(&offered, lock, view, &steps).await?;
        if self.caller.vaults.is_read_only() {
            return Err(Code::OriginMismatch.because(format!(
                "{:?} is not tied to this page or its frames, and the vault is read-only here; \
                 a person can add their origins where it is written",
                item.name
            )));
        }
        let question = Question::Bind { item: item.name.clone() };
        PendingPrompt::new(question, item, lock, view, &steps)
            .map(|pending| Some(Next::Ask(pending)))
    }

    /// Reads a login that may have an extra field for the page, since 1Password lists no fields.
    pub(super) fn read_for_extra(
        &mut self,
        managed: &ManagerItems,
        wanted: &Placeholder,
        view: &FormView,
    ) -> Option<Next> {
        let login = Placeholder::of(wanted.item.clone(), Field::Password);
        let item = choose(&managed.items, &login, view.page()).ok()?;
        let lacks_field = match self.request {
            FillRequest::Form { item: Some(_) } => view.steps(&self.request, item).is_err(),
            _ => wanted.field.is_extra() && !item.fields.contains(&wanted.field),
        };
        let is_here = view.page().is_some_and(|page| item.origins.contains(page));
        let step = Step { field: wanted.field, controls: 0..0 };
        (lacks_field && is_here).then(|| self.read_first(managed, item, &[step]))?
    }

    /// Reads the item from its manager, once per fill. The next attempt judges the item as the
    /// manager has it now.
    pub(super) fn read_first(
        &mut self,
        managed: &ManagerItems,
        item: &Item,
        steps: &[Step],
    ) -> Option<Next> {
        let (manager, listing) =
            managed.owner_of(item).filter(|(it, _)| it.commands().is_none())?;
        manager.touch();
        let is_served = steps.iter().all(|step| listing.serves(&item.handle, step.field));
        if is_served || self.manager_calls.read_handle.as_ref() == Some(&item.handle) {
            return None;
        }
        self.manager_calls =
            ManagerCalls { has_listed: true, read_handle: Some(item.handle.clone()) };
        let (manager, handle) = (manager.clone(), item.handle.clone());
        Some(Next::Await(Box::pin(async move {
            match manager.read(&handle).await {
                // The next attempt finds the item missing, and says why or asks for an unlock.
                Ok(()) | Err(ManagerError::Locked | ManagerError::NoSuchItem) => Ok(()),
                Err(error) => Err(refusal(manager.source(), error)),
            }
        })))
    }
}

/// Returns whether `items` resolve the placeholder, so that a fresher list could not help.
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
