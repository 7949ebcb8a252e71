//! Stops a request that holds a placeholder as text. Pausing each request has a cost, so requests
//! are watched only for a while after a client has given a placeholder to a script or a route.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use fillgate_rules::fill::literal;
use fillgate_rules::{ClientId, Origin, TabId};
use parking_lot::Mutex;

use super::Interceptor;
use super::intercept::{Paused, set_patterns};
use crate::services::audit::Subject;

const WATCH_TIME: Duration = Duration::from_secs(300);

#[derive(Default)]
pub struct Literals {
    watch: Mutex<Option<Watch>>,
    is_lasting: AtomicBool,
}

#[derive(Clone)]
struct Watch {
    since: Instant,
    client: ClientId,
    tab: Option<TabId>,
}

impl Literals {
    /// Starts watching. The browser is told before anything else is sent.
    pub fn watch(interceptor: &Interceptor, client: &ClientId, tab: Option<&TabId>) {
        let watch = Watch { since: Instant::now(), client: client.clone(), tab: tab.cloned() };
        let was_on = interceptor.literals.watch.lock().replace(watch).is_some();
        if !was_on {
            drop(set_patterns(interceptor));
        }
    }

    /// An init script can use its placeholder at any later time.
    pub fn keep_watching(interceptor: &Interceptor) {
        interceptor.literals.is_lasting.store(true, Ordering::Relaxed);
    }

    pub(super) fn are_watched(&self) -> bool {
        self.watch.lock().is_some()
    }

    /// Stops the request if it holds a placeholder, and returns whether it did.
    pub(super) fn stop(interceptor: &Interceptor, paused: &Paused) -> bool {
        let Some(watch) = interceptor.literals.watch.lock().clone() else { return false };
        let is_lasting = interceptor.literals.is_lasting.load(Ordering::Relaxed);
        if !is_lasting && watch.since.elapsed() > WATCH_TIME {
            *interceptor.literals.watch.lock() = None;
            drop(set_patterns(interceptor));
        }
        if paused.status.is_some() || !literal::is_in_request(paused.request.outgoing()) {
            return false;
        }
        let (link, refusal) = (&interceptor.link, literal::in_request_refusal());
        let tab = link.tab_of(&paused.frame.as_target()).or(watch.tab);
        let subject = Subject { origin: Origin::of_url(&paused.request.url), ..Subject::default() };
        interceptor.report(&watch.client, tab.as_ref(), &refusal, &subject);
        if let Some(tab) = &tab {
            interceptor.seals.note_stopped(tab, refusal);
        }
        paused.stop(link);
        true
    }
}
