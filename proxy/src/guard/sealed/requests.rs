//! Handles a paused request while a stand-in exists. The request gets the value, waits for a
//! person, is stopped, or continues unchanged.

use std::sync::Arc;
use std::time::Instant;

use fillgate_rules::fill::new_password::change_as_sign_up;
use fillgate_rules::fill::seal::{
    Echo, Event, Finding, Obstacle, Placement, Request, SEALED, Scope, Seal,
};
use fillgate_rules::{Field, Origin, Refusal};
use futures_util::future::OptionFuture;

use super::{StandIn, answers, release, report};
use crate::browser::cdp::target::GetTargetInfo;
use crate::guard::Interceptor;
use crate::guard::intercept::{Paused, set_patterns};
use crate::page::frame_record;

/// A marker that the request must not be sent, and that this has been reported.
struct Stopped;

pub async fn handle(interceptor: Arc<Interceptor>, paused: Paused) {
    if interceptor.seals.refetches.take(&interceptor, &paused).await
        || answers::follow(&interceptor, &paused).await
    {
        return;
    }
    if paused.status.is_some() {
        // Only a watched request is paused at its response, and this one has been forgotten as
        // stale.
        return paused.fail(&interceptor.link);
    }
    let request = Request::read(paused.request.outgoing());
    let outcome = match placements(&interceptor, &paused, &request).await {
        Ok(placements) => send(&interceptor, &paused, &request, placements).await,
        Err(stopped) => Err(stopped),
    };
    if outcome.is_err() {
        paused.stop(&interceptor.link);
    }
}

async fn placements(
    interceptor: &Arc<Interceptor>,
    paused: &Paused,
    request: &Request<'_>,
) -> Result<Vec<(Arc<StandIn>, Placement)>, Stopped> {
    let origin = Origin::of_url(&paused.request.url);
    let mut seals = interceptor.seals.all();
    seals.retain(|stand_in| {
        stand_in.is_new_password()
            || origin.as_ref().is_some_and(|it| stand_in.fill.seal.origins().contains(it))
    });
    // An ended stand-in is kept only to stop a request, unless an open one has the same text.
    let open: Vec<_> = seals.iter().filter(|stand_in| stand_in.is_open()).cloned().collect();
    seals.retain(|stand_in| {
        stand_in.is_open() || !open.iter().any(|it| it.shares_text_with(stand_in))
    });
    let stand_ins: Vec<_> = seals.iter().map(|stand_in| stand_in.fill.seal.stand_in()).collect();
    let (mut placements, mut unsealable) = (Vec::new(), None);
    for stand_in in &seals {
        let find = |confirmed: &[String]| stand_in.fill.seal.find(request, confirmed, &stand_ins);
        let (mut finding, mut confirmed) = (find(&[]), Vec::new());
        if matches!(finding, Finding::Fits(_) | Finding::Unconfirmed(_) | Finding::Open(_)) {
            if !stand_in.is_own(interceptor, paused).await {
                let refusal = SEALED.refusal("the stand-in in a request from another page");
                report::log(interceptor, stand_in, &refusal);
                continue;
            }
            let item = release::current_item(interceptor, stand_in)
                .await
                .map_err(|it| refuse(interceptor, stand_in, &it))?;
            confirmed.clone_from(&item.sealed_members);
            finding = find(&confirmed);
        }
        while let Finding::Unconfirmed(member) = finding {
            if !report::confirm(interceptor, stand_in, origin.clone(), &member).await {
                return Err(Stopped);
            }
            confirmed.push(Seal::member_entry(stand_in.field(), &member));
            finding = find(&confirmed);
        }
        match finding {
            Finding::Fits(placement) => placements.push((stand_in.clone(), placement)),
            // The site would make the stand-in the account's password.
            Finding::Elsewhere { .. } if stand_in.is_new_password() => {
                let is_other = |it: &&Origin| !stand_in.fill.seal.origins().contains(it);
                let Some(other) = origin.as_ref().filter(is_other) else {
                    let refusal = SEALED.refusal("a new password outside the item's sealed_path");
                    return Err(refuse(interceptor, stand_in, &refusal));
                };
                unsealable = Some((stand_in, Obstacle::OtherOrigin(other.clone())));
            }
            Finding::Open(member) => {
                report::open_member(interceptor, stand_in, &member);
                return Err(Stopped);
            }
            Finding::Elsewhere { .. } => {
                let refusal = SEALED.refusal("the stand-in in a request to another path");
                report::notify_agent(interceptor, stand_in, &refusal);
            }
            Finding::Unsealable(obstacle) if stand_in.is_awaited_in(paused) => {
                unsealable = Some((stand_in, obstacle));
            }
            Finding::Suspect(obstacle)
                if obstacle.stops_submitted_request()
                    && stand_in.is_awaited_in(paused)
                    && stand_in.life.lock().is_just_submitted(Instant::now()) =>
            {
                unsealable = Some((stand_in, obstacle));
            }
            // The page sends a new password, or what a response gave it, inside text that can't be
            // rewritten.
            Finding::Suspect(Obstacle::Embedded)
                if stand_in.is_from_page(paused)
                    && paused.request.method != "GET"
                    && (stand_in.is_new_password() || stand_in.life.lock().is_handed_back()) =>
            {
                unsealable = Some((stand_in, Obstacle::Embedded));
            }
            _ => {}
        }
    }
    match unsealable {
        // A form need not send each of its boxes, such as a confirmation.
        Some((_, Obstacle::NotInForm)) if !placements.is_empty() => Ok(placements),
        Some((stand_in, obstacle)) => {
            stand_in.observe(Event::Stopped);
            report::unsealable(interceptor, stand_in, &obstacle, "the request was stopped");
            Err(Stopped)
        }
        None => Ok(placements),
    }
}

async fn send(
    interceptor: &Arc<Interceptor>,
    paused: &Paused,
    request: &Request<'_>,
    placements: Vec<(Arc<StandIn>, Placement)>,
) -> Result<(), Stopped> {
    let url = &paused.request.url;
    // A sign-up needs no approval, so it must not serve to change an account's password.
    let fills = || placements.iter().map(|(stand_in, _)| stand_in);
    if let Some(new) = fills().find(|it| it.is_new_password() && it.fill.item.is_sign_up())
        && fills().any(|it| it.field() == Field::Password)
    {
        return Err(refuse(interceptor, new, &change_as_sign_up()));
    }
    let _sending: Vec<_> = fills().map(|stand_in| stand_in.sending.try_read()).collect();
    for (stand_in, _) in &placements {
        release::prepare(interceptor, stand_in, url).await;
    }
    // Requests take turns, so that each is recorded as the one before has left the stand-in.
    let _turn = OptionFuture::from(fills().next().map(|_| interceptor.seals.turn.lock())).await;
    let mut values = Vec::new();
    for (stand_in, placement) in &placements {
        let value = release::value(interceptor, stand_in, url, placement.is_basic(request)).await;
        values.push(value.map_err(|refusal| refuse(interceptor, stand_in, &refusal))?);
    }
    for ((stand_in, placement), value) in placements.iter().zip(&values) {
        let recorded = release::record(interceptor, stand_in, url, value, placement, request);
        recorded.await.map_err(|refusal| refuse(interceptor, stand_in, &refusal))?;
    }
    // Nothing is awaited from here on, so these checks still hold when the request is sent.
    for (stand_in, placement) in &placements {
        let checked = release::check(interceptor, stand_in, url, placement.is_basic(request));
        checked.map_err(|refusal| refuse(interceptor, stand_in, &refusal))?;
    }
    let is_narrowed =
        |stand_in: &StandIn| stand_in.life.lock().scope(Instant::now()) != Scope::Origins;
    let must_widen = placements.iter().any(|(stand_in, _)| is_narrowed(stand_in));
    let mut sent = interceptor.seals.sent_requests.of(paused);
    for ((stand_in, placement), value) in placements.iter().zip(&values) {
        let doubt = match () {
            () if !placement.is_whole => Some(Obstacle::Repeated),
            () => {
                (!paused.request.is_navigation && request.is_signed()).then_some(Obstacle::Signed)
            }
        };
        let echo =
            Echo::new(&stand_in.fill.seal, request, placement, value, stand_in.fill.strength);
        sent.add_value(stand_in, echo, placement, request);
        stand_in.note_sent(
            interceptor,
            url,
            Event::Sent { is_basic: placement.is_basic(request), doubt },
        );
    }
    if sent.is_empty() {
        paused.proceed(&interceptor.link);
        return Ok(());
    }
    interceptor.seals.raw.note(paused.network_id.clone(), sent.password_names());
    interceptor.seals.sent_requests.add(paused.id.clone(), sent);
    if must_widen {
        // The call is sent at once, ahead of the request, whose redirects it must catch.
        drop(set_patterns(interceptor));
    }
    let swapped = request.swap(placements.iter().map(|(_, placement)| placement).zip(&values));
    paused.proceed_watched(&interceptor.link, swapped);
    Ok(())
}

fn refuse(interceptor: &Interceptor, stand_in: &StandIn, refusal: &Refusal) -> Stopped {
    let is_sign_in = !stand_in.is_new_password() && !stand_in.field().is_custom();
    let what = if is_sign_in { "sign-in" } else { "request" };
    let detail = format!("the {what} was stopped: {}", refusal.detail);
    stand_in.observe(Event::Stopped);
    report::notify_agent(interceptor, stand_in, &Refusal { detail, ..refusal.clone() });
    Stopped
}

impl StandIn {
    /// Returns whether a request comes from the fill's browser context. A script can read the
    /// stand-in, and take it to a context whose traffic the client sees.
    async fn is_own(&self, interceptor: &Interceptor, paused: &Paused) -> bool {
        if self.is_from_page(paused) {
            return true;
        }
        let target_id = &paused.frame.as_target();
        if let Ok(found) = interceptor.link.call_browser(GetTargetInfo { target_id }).await {
            return found.target_info.browser_context_id.as_ref() == Some(&self.fill.context);
        }
        // A frame in the same process as the field's document is not a target.
        let Ok(session) = interceptor.link.own_session_on(&self.fill.document.target).await else {
            return false;
        };
        frame_record(&interceptor.link, &session, &paused.frame)
            .await
            .is_ok_and(|frame| frame.is_some())
    }

    fn is_from_page(&self, paused: &Paused) -> bool {
        paused.frame == self.fill.document.frame || paused.frame == self.fill.tab.top_frame()
    }

    /// Returns whether this request, if it is a sign-in, should have held the stand-in.
    fn is_awaited_in(&self, paused: &Paused) -> bool {
        self.is_from_page(paused) && self.life.lock().is_expected()
    }

    fn note_sent(&self, interceptor: &Interceptor, url: &str, event: Event) {
        // The page has signed in, so its other boxes for this field are no longer expected.
        let is_beside = |other: &&Arc<Self>| {
            other.fill.document.loader == self.fill.document.loader
                && other.field() == self.field()
                && !std::ptr::eq(Arc::as_ptr(other), self)
        };
        interceptor
            .seals
            .all()
            .iter()
            .filter(is_beside)
            .for_each(|other| other.observe(Event::Edited));
        self.observe(event);
        if self.life.lock().needs_audit_row(true) {
            self.used.lock().insert(url.split('?').next().unwrap_or(url).to_owned());
        }
        if !self.sent.is_cancelled() {
            self.sent.cancel();
            interceptor.seals.notices.withdraw(&self.fill.tab, &self.fill.item.handle);
        }
    }
}
