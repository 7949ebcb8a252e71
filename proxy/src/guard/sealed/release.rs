//! The release of a sealed value, which is checked again and audited when its request is sent.

use std::time::{Instant, SystemTime};

use fillgate_rules::fill::Grant;
use fillgate_rules::fill::seal::{Event, Placement, Request, SEALED};
use fillgate_rules::{
    Code, Field, Item, Origin, Placeholder, Refusal, Secret, StoredItem, Strength,
};
use fillgate_vault::managers::{ManagerError, Source};
use fillgate_vault::{CodeLife, Released, Releases, ValueSource, VaultItem};

use super::{JoinedCode, SealedFill, StandIn};
use crate::guard::Interceptor;
use crate::services::audit::{self, Subject};
use crate::services::{managers, passwords, used_codes};

pub async fn current_item(
    interceptor: &Interceptor,
    stand_in: &StandIn,
) -> Result<StoredItem, Refusal> {
    stored(interceptor, stand_in).await.map(|stored| stored.item().clone())
}

/// Returns the value for a request to `url`. A stored authenticator key yields the current code.
pub async fn value(
    interceptor: &Interceptor,
    stand_in: &StandIn,
    url: &str,
    is_basic: bool,
) -> Result<Secret, Refusal> {
    check_use(interceptor, stand_in, is_basic)?;
    let (value, _) = release(interceptor, stand_in, url).await?;
    check(interceptor, stand_in, url, is_basic).map(|()| value)
}

/// Checks what a client or a page could change while the value is being recorded.
pub fn check(
    interceptor: &Interceptor,
    stand_in: &StandIn,
    url: &str,
    is_basic: bool,
) -> Result<(), Refusal> {
    check_use(interceptor, stand_in, is_basic)?;
    Origin::of_url(url).map_or(Ok(()), |origin| stand_in.check_route(interceptor, &origin))
}

fn check_use(interceptor: &Interceptor, stand_in: &StandIn, is_basic: bool) -> Result<(), Refusal> {
    if !stand_in.life.lock().may_send(is_basic, Instant::now()) {
        let mut refusal = SEALED.refusal("a request with a stand-in that is used up");
        refusal.detail += "; fill the field again";
        return Err(refusal);
    }
    if stand_in.fill.seal.renewal().is_by_permission()
        && !interceptor.services.agent.permissions().change_passwords
    {
        return Err(Code::Declined.because("this agent may no longer change passwords"));
    }
    Ok(())
}

/// Waits for what a release needs. Whatever fails here is found again, and reported, by [`value`].
pub async fn prepare(interceptor: &Interceptor, stand_in: &StandIn, url: &str) {
    let SealedFill { seal, item, source, .. } = &stand_in.fill;
    // A manager's refreshed list may have come without its secrets.
    let is_unread = |stored: VaultItem| match seal.judge(stored.item(), url) {
        Ok(grant) => stored.release(grant, source).is_none(),
        Err(refusal) => refusal.code == Code::UnknownField,
    };
    if let Some(source) = Source::of_item(&item.handle)
        && stored(interceptor, stand_in).await.is_ok_and(is_unread)
        && let Ok((manager, _)) = interceptor.vaults.managers.one(source)
    {
        let _ = manager.read(&item.handle).await;
    }
    // A code that is about to expire would reach the site too late, and a used one is turned down.
    let owner = stand_in.id.to_string();
    while let Ok((_, Some(life))) = release(interceptor, stand_in, url).await
        && stand_in.is_open()
        && let Some(wait) = used_codes::take_or_wait(&item.handle, life, &owner)
    {
        stand_in.observe(Event::Held);
        tokio::time::sleep(wait).await;
    }
}

/// Masks and audits a value before its request is sent, so that none leaves unrecorded or unmasked.
pub async fn record(
    interceptor: &Interceptor,
    stand_in: &StandIn,
    url: &str,
    value: &Secret,
    placement: &Placement,
    request: &Request<'_>,
) -> Result<(), Refusal> {
    let SealedFill { client, subject, tab, context, item, .. } = &stand_in.fill;
    let has_code = stand_in.field() == Field::Otp || stand_in.fill.code.is_some();
    if has_code && Source::of_item(&item.handle) == Some(Source::Command) {
        used_codes::spend_printed(&item.handle, tab);
    }
    // Credentials that a page repeats were noted when they first went.
    let is_first = stand_in.life.lock().needs_audit_row(placement.is_basic(request));
    let local = &interceptor.vaults.local;
    if stand_in.is_new_password() && is_first {
        passwords::note_sent(local, item, value, request.username().map(str::to_owned)).await?;
    }
    if placement.has_basic(request) {
        interceptor.seals.raw.note_basic(context);
    }
    if placement.is_shown(request) {
        let mask = item.mask(&Placeholder::new(&item.name, stand_in.field()));
        let shown = Releases::of(value, Strength::Common, mask, tab, context).of_item(item);
        local.register(shown).await?;
    }
    // A site shows a key or a PIN again once it has it, as it never does a password.
    if stand_in.field().is_custom() {
        let SealedFill { seal, strength, .. } = &stand_in.fill;
        let strength = if *strength == Strength::Strong { *strength } else { Strength::Common };
        let mask = item.mask(&Placeholder::new(&item.name, stand_in.field()));
        let sent = Releases::of(value, strength, mask, tab, context).with_handle(&item.handle);
        let labels = seal.labels(request, placement);
        local.register(sent.sent_to(Origin::of_url(url).as_ref(), &labels)).await?;
    }
    if !is_first {
        return Ok(());
    }
    let subject = Subject { origin: Origin::of_url(url), frame: None, ..subject.clone() };
    interceptor.services.reporter.record_step(client, tab, &subject, audit::SENT).await
}

/// Returns the value and, if it holds a computed code, that code's life.
async fn release(
    interceptor: &Interceptor,
    stand_in: &StandIn,
    url: &str,
) -> Result<(Secret, Option<CodeLife>), Refusal> {
    let SealedFill { seal, value: filled, source, code, client, document, .. } = &stand_in.fill;
    let stored = stored(interceptor, stand_in).await?;
    let has_changed = || {
        Code::VaultUnavailable.because(format!(
            "the {} of {:?} has changed since the fill; fill it again",
            stand_in.field(),
            stored.item().name
        ))
    };
    let release = |grant: Grant, source: &ValueSource| {
        let bound = stored.release(grant, source).ok_or_else(has_changed)?;
        let life = bound.life();
        match bound.open(client, &document.loader)? {
            Released::Secret { value, .. } => Ok((value, life)),
            Released::Public(_) => Err(has_changed()),
        }
    };
    let as_of_now = |source: &ValueSource| match source {
        ValueSource::Stored(_) => ValueSource::Stored(SystemTime::now()),
        typed @ ValueSource::Typed(_) => typed.clone(),
    };
    let grant = || seal.judge(stored.item(), url);
    if release(grant()?, source)?.0 != *filled {
        return Err(has_changed());
    }
    let (value, life) = release(grant()?, &as_of_now(source))?;
    let Some(JoinedCode { place, renewal, source }) = code else { return Ok((value, life)) };
    let (code, life) = release(renewal.renew(stored.item())?, &as_of_now(source))?;
    Ok((place.join(&value, &code), life))
}

/// Returns the item's current state. A manager's item comes from the cached list, which is dropped
/// when the manager locks.
async fn stored(interceptor: &Interceptor, stand_in: &StandIn) -> Result<VaultItem, Refusal> {
    let Item { handle, name, .. } = &stand_in.fill.item;
    let found = match Source::of_item(handle) {
        None => interceptor.vaults.local.snapshot().await?.get(handle),
        Some(source) => {
            // A value that the manager has just given must be masked before it leaves.
            interceptor.vaults.local.catch_up().await;
            let (manager, overrides) = interceptor.vaults.managers.one(source)?;
            let locked = || managers::refusal(source, ManagerError::Locked);
            let listing = manager.cached().ok_or_else(locked)?;
            interceptor.vaults.managers.get(&listing, handle, &overrides)
        }
    };
    found.ok_or_else(|| Code::UnknownItem.because(format!("{name:?} was removed after the fill")))
}
