//! A paused request, while a stand-in is about: it gets the value, waits, is stopped, or goes on.

use std::sync::Arc;
use std::time::Instant;

use fillgate_rules::fill::seal::{
    Echo, Event, Finding, Obstacle, Placement, Request, SEALED, Scope,
};
use fillgate_rules::{Origin, Refusal};

use super::{StandIn, answers, release, report};
use crate::browser::cdp::target::GetTargetInfo;
use crate::guard::Interceptor;
use crate::guard::intercept::{Paused, set_patterns};
use crate::page::frame_record;

/// The request is not to go, and that has been reported.
struct Stopped;

pub async fn handle(interceptor: Arc<Interceptor>, paused: Paused) {
    if interceptor.seals.wanted.take(&interceptor, &paused).await
        || answers::follow(&interceptor, &paused).await
    {
        return;
    }
    if paused.status.is_some() {
        // Only a request with a value is paused at its answer, and this one is past watching.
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
    seals.retain(|live| origin.as_ref().is_some_and(|it| live.pending.seal.origins().contains(it)));
    // One that has ended stays only to stop a request, unless another has taken over its stand-in.
    let open: Vec<_> = seals.iter().filter(|live| live.is_open()).cloned().collect();
    seals.retain(|live| live.is_open() || !open.iter().any(|it| it.is_twin_of(live)));
    let stand_ins: Vec<_> = seals.iter().map(|live| live.pending.seal.stand_in()).collect();
    let (mut placements, mut unsealable) = (Vec::new(), None);
    for live in &seals {
        let find = |confirmed: &[String]| live.pending.seal.find(request, confirmed, &stand_ins);
        let mut finding = find(&[]);
        if matches!(finding, Finding::Fits(_) | Finding::Unconfirmed(_)) {
            if !live.is_own(interceptor, paused).await {
                let refusal = SEALED.refusal("the stand-in in a request from another page");
                report::note(interceptor, live, &refusal);
                continue;
            }
            let item = release::current_item(interceptor, live)
                .map_err(|it| refuse(interceptor, live, &it))?;
            finding = find(&item.sealed_members);
        }
        if let Finding::Unconfirmed(member) = finding {
            report::confirm(interceptor, live, origin.clone(), &member).await.ok_or(Stopped)?;
            finding = find(&[member]);
        }
        match finding {
            Finding::Fits(placement) => placements.push((live.clone(), placement)),
            Finding::Elsewhere { .. } => {
                let refusal = SEALED.refusal("the stand-in in a request to another path");
                report::tell(interceptor, live, &refusal);
            }
            Finding::Unsealable(obstacle) if live.is_awaited_in(paused) => {
                unsealable = Some((live, obstacle));
            }
            Finding::Suspect(obstacle)
                if obstacle.stops_submitted_request()
                    && live.is_awaited_in(paused)
                    && live.life.lock().is_just_submitted(Instant::now()) =>
            {
                unsealable = Some((live, obstacle));
            }
            // The page sends on what an answer gave it, inside text that can't be rewritten.
            Finding::Suspect(Obstacle::Embedded)
                if live.is_from_page(paused)
                    && paused.request.method != "GET"
                    && live.life.lock().is_handed_back() =>
            {
                unsealable = Some((live, Obstacle::Embedded));
            }
            _ => {}
        }
    }
    match unsealable {
        // A form need not send each of its boxes, such as a confirmation.
        Some((_, Obstacle::NotInForm)) if !placements.is_empty() => Ok(placements),
        Some((live, obstacle)) => {
            live.observe(Event::Stopped);
            report::unsealable(interceptor, live, &obstacle, "the request was stopped");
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
    for (live, _) in &placements {
        release::prepare(interceptor, live, url).await;
    }
    // Nothing waits from here on, so what is judged is what holds when the request goes.
    let mut values = Vec::new();
    for (live, placement) in &placements {
        let value = release::value(interceptor, live, url, placement.is_basic(request));
        values.push(value.map_err(|refusal| refuse(interceptor, live, &refusal))?);
    }
    for ((live, placement), value) in placements.iter().zip(&values) {
        let recorded = release::record(interceptor, live, url, value, placement, request);
        recorded.map_err(|refusal| refuse(interceptor, live, &refusal))?;
    }
    let is_narrowed = |live: &StandIn| live.life.lock().scope(Instant::now()) != Scope::Origins;
    let must_widen = placements.iter().any(|(live, _)| is_narrowed(live));
    let mut sent = interceptor.seals.sent_requests.of(paused);
    for ((live, placement), value) in placements.iter().zip(&values) {
        let doubt = match () {
            () if !placement.is_whole => Some(Obstacle::Repeated),
            () => {
                (!paused.request.is_navigation && request.is_signed()).then_some(Obstacle::Signed)
            }
        };
        let echo = Echo::new(&live.pending.seal, request, placement, value, live.pending.strength);
        sent.load(live, echo, placement, request);
        live.note_sent(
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
        // The call goes out at once, ahead of the request, whose redirects it must catch.
        drop(set_patterns(interceptor));
    }
    let swapped = request.swap(placements.iter().map(|(_, placement)| placement).zip(&values));
    paused.proceed_watched(&interceptor.link, swapped);
    Ok(())
}

fn refuse(interceptor: &Interceptor, live: &StandIn, refusal: &Refusal) -> Stopped {
    let detail = format!("the sign-in was stopped: {}", refusal.detail);
    live.observe(Event::Stopped);
    report::tell(interceptor, live, &Refusal { detail, ..refusal.clone() });
    Stopped
}

impl StandIn {
    /// A script can read the stand-in, and take it to a context whose traffic the client sees.
    async fn is_own(&self, interceptor: &Interceptor, paused: &Paused) -> bool {
        if self.is_from_page(paused) {
            return true;
        }
        let target_id = &paused.frame.as_target();
        if let Ok(found) = interceptor.link.call_browser(GetTargetInfo { target_id }).await {
            return found.target_info.browser_context_id.as_ref() == Some(&self.pending.context);
        }
        // A frame in the process of the field's own is no target.
        let Ok(session) = interceptor.link.own_session_on(&self.pending.document.target).await
        else {
            return false;
        };
        frame_record(&interceptor.link, &session, &paused.frame)
            .await
            .is_ok_and(|frame| frame.is_some())
    }

    fn is_from_page(&self, paused: &Paused) -> bool {
        paused.frame == self.pending.document.frame || paused.frame == self.pending.tab.top_frame()
    }

    /// Whether this request, if it is a sign-in, should have held the stand-in.
    fn is_awaited_in(&self, paused: &Paused) -> bool {
        self.is_from_page(paused) && self.life.lock().is_expected()
    }

    fn note_sent(&self, interceptor: &Interceptor, url: &str, event: Event) {
        // The page has signed in, so its other boxes for this field are no longer expected.
        let is_beside = |other: &&Arc<Self>| {
            other.pending.document.loader == self.pending.document.loader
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
        if self.life.lock().is_news(true) {
            self.used.lock().insert(url.split('?').next().unwrap_or(url).to_owned());
        }
        if !self.sent.is_cancelled() {
            self.sent.cancel();
            interceptor.seals.notices.withdraw(&self.pending.tab, &self.pending.item.handle);
        }
    }
}
