//! The real release of a sealed value: judged again, and recorded, as its request goes.

use std::time::{Instant, SystemTime};

use fillgate_rules::fill::seal::{Placement, Request, SEALED};
use fillgate_rules::{Code, Field, Item, Origin, Placeholder, Refusal, Secret, Strength};
use fillgate_vault::managers::{ManagerError, Source};
use fillgate_vault::{Contents, Released, Releases};

use super::{Pending, StandIn};
use crate::guard::Interceptor;
use crate::services::audit::Subject;
use crate::services::managers;

pub fn current_item(interceptor: &Interceptor, live: &StandIn) -> Result<Item, Refusal> {
    with_item(interceptor, live, |item, _| Ok(item))
}

/// The value for a request to `url`. A stored key gives the code of this moment.
pub fn value(
    interceptor: &Interceptor,
    live: &StandIn,
    url: &str,
    is_basic: bool,
) -> Result<Secret, Refusal> {
    if !live.life.lock().may_send(is_basic, Instant::now()) {
        let mut refusal = SEALED.refusal("a request with a stand-in that is used up");
        refusal.detail += "; fill the field again";
        return Err(refusal);
    }
    let released = release(interceptor, live, url)?;
    Origin::of_url(url).map_or(Ok(()), |origin| live.check_route(interceptor, &origin))?;
    Ok(released.value)
}

/// Waits for what a release needs. Whatever fails here is found again, and reported, by [`value`].
pub async fn prepare(interceptor: &Interceptor, live: &StandIn, url: &str) {
    let Pending { seal, item, released, .. } = &live.pending;
    // A manager's fresh list may have come without its secrets.
    let is_unread = |item, contents: &Contents| {
        Ok(contents.release(seal.judge(&item, url)?, SystemTime::now()).is_none())
    };
    if let Some(source) = Source::of_item(&item.handle).filter(|_| released.is_some())
        && with_item(interceptor, live, is_unread) == Ok(true)
        && let Ok((manager, _)) = interceptor.vaults.managers.one(source)
    {
        let _ = manager.read(&item.handle).await;
    }
    // A code that is about to expire would reach the site too late.
    if live.field() == Field::Otp
        && let Ok(Released { wait: Some(wait), .. }) = release(interceptor, live, url)
    {
        tokio::time::sleep(wait).await;
    }
}

/// Comes before the request goes, so that no value leaves unrecorded or unmasked.
pub fn record(
    interceptor: &Interceptor,
    live: &StandIn,
    url: &str,
    value: &Secret,
    placement: &Placement,
    request: &Request<'_>,
) -> Result<(), Refusal> {
    let Pending { client, subject, tab, context, item, .. } = &live.pending;
    if placement.has_basic(request) {
        interceptor.seals.raw.note_basic(context);
    }
    if placement.is_shown(request) {
        let mask = item.mask(&Placeholder::new(&item.name, live.field()));
        interceptor
            .vaults
            .local
            .arm(Releases::of(value, Strength::Common, mask, tab, context).of_item(item))?;
    }
    if !live.life.lock().is_news(placement.is_basic(request)) {
        return Ok(());
    }
    let subject = Subject { origin: Origin::of_url(url), frame: None, ..subject.clone() };
    interceptor.services.reporter.record_sending(client, tab, &subject)
}

fn release(interceptor: &Interceptor, live: &StandIn, url: &str) -> Result<Released, Refusal> {
    let Pending { seal, value, released, strength, .. } = &live.pending;
    with_item(interceptor, live, |item, contents| {
        let grant = seal.judge(&item, url)?;
        let Some(then) = released else {
            let value = Secret::new(value.expose());
            return Ok(Released { value, strength: Some(*strength), wait: None });
        };
        let is_same = contents.release(grant, *then).is_some_and(|again| again.value == *value);
        let now = contents.release(seal.judge(&item, url)?, SystemTime::now());
        now.filter(|_| is_same).ok_or_else(|| {
            Code::VaultUnavailable.because(format!(
                "the {} of {:?} has changed since the fill; fill it again",
                live.field(),
                item.name
            ))
        })
    })
}

/// The item as it stands now. A manager's is from its list in memory, which goes when it locks.
fn with_item<T>(
    interceptor: &Interceptor,
    live: &StandIn,
    take: impl FnOnce(Item, &Contents) -> Result<T, Refusal>,
) -> Result<T, Refusal> {
    let Item { handle, name, .. } = &live.pending.item;
    let find = |items: &[Item]| {
        let found = items.iter().find(|item| item.handle == *handle).cloned();
        found.ok_or_else(|| {
            Code::UnknownItem.because(format!("{name:?} was removed after the fill"))
        })
    };
    let Some(source) = Source::of_item(handle) else {
        let vault = interceptor.vaults.local.snapshot()?;
        return take(find(&vault.items)?, &vault.contents);
    };
    let (manager, overrides) = interceptor.vaults.managers.one(source)?;
    let listing =
        manager.cached().ok_or_else(|| managers::refusal(source, ManagerError::Locked))?;
    take(overrides.applied_to(&find(&listing.items)?), &listing.contents)
}
