//! The stand-ins that are in the browser's pages. `rules::seal` decides, and this carries it out.
//!
//! `requests` swaps or stops what is paused, `release` gets the value, and `answers` follows it.
//! `watch` keeps each stand-in's clock and observes its page. `report` tells the agent (`notices`)
//! and asks the person (`questions`).

mod answers;
mod markup;
mod notices;
mod questions;
mod raw;
mod release;
mod report;
mod requests;
mod watch;

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use fillgate_rules::fill::seal::{Event, Life, SEALED, Scope, Seal, exact_pattern, may_match};
use fillgate_rules::{
    ClientId, Code, ContextId, Field, Item, LoaderId, Origin, Refusal, Secret, Strength, TabId,
};
use fillgate_vault::ValueSource;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

pub use markup::form_of;
pub use report::{Asker, before_fill, unfit};
pub use requests::handle;

use super::Interceptor;
use super::intercept::set_patterns;
use crate::page::Document;
use crate::services::audit::Subject;

const MAX_STAND_INS: usize = 256;
const CODE_LINGERS: Duration = Duration::from_secs(3);

#[derive(Default)]
pub struct Seals {
    live: Mutex<Vec<Arc<StandIn>>>,
    /// The last sealed fill of each field in each tab, newest first. It outlives its stand-in.
    attempts: Mutex<VecDeque<Attempt>>,
    sent_requests: answers::SentRequests,
    wanted: markup::Wanted,
    questions: questions::Questions,
    pub notices: notices::Notices,
    pub raw: raw::RawHeaders,
}

/// A sealed fill that is about to be written.
pub struct Pending {
    pub seal: Seal,
    /// The item as it was at the fill.
    pub item: Item,
    pub value: Secret,
    pub strength: Strength,
    pub source: ValueSource,
    pub client: ClientId,
    /// Whether a person may be asked on that client's behalf.
    pub may_ask: bool,
    pub subject: Subject,
    pub tab: TabId,
    pub context: ContextId,
    pub document: Arc<Document>,
    /// The box, or the first of a row.
    pub node: i64,
}

struct StandIn {
    pending: Pending,
    life: Arc<Mutex<Life>>,
    /// Each origin and path that has had the value.
    used: Mutex<BTreeSet<String>>,
    /// Withdraws a report that a later request has proved wrong.
    sent: CancellationToken,
    tab_closed: CancellationToken,
}

struct Attempt {
    tab: TabId,
    handle: String,
    field: Field,
    /// The document's loader, and the box.
    place: (LoaderId, i64),
    life: Arc<Mutex<Life>>,
}

/// A stand-in whose requests are watched. It is closed when this is dropped, unless it was written.
pub struct Opened {
    live: Arc<StandIn>,
    is_written: bool,
}

impl Seals {
    /// Has the requests watched, before the stand-in is written.
    pub async fn open(
        interceptor: &Arc<Interceptor>,
        mut pending: Pending,
    ) -> Result<Opened, Refusal> {
        if let Some(other) =
            interceptor.seals.all().iter().rfind(|live| live.is_repeated_by(&pending))
        {
            pending.seal.join(&other.pending.seal);
        }
        let own_origin = pending.document.origin.clone();
        let life = Arc::new(Mutex::new(Life::new(Instant::now())));
        let (used, sent, tab_closed) = Default::default();
        let live = Arc::new(StandIn { pending, life, used, sent, tab_closed });
        own_origin.map_or(Ok(()), |origin| live.check_route(interceptor, &origin))?;
        interceptor.seals.make_room()?;
        interceptor.seals.live.lock().push(live.clone());
        let opened = Opened { live: live.clone(), is_written: false };
        let (patterns, traffic) =
            tokio::join!(set_patterns(interceptor), watch::Traffic::start(interceptor, &live));
        let (traffic, outcome) = match traffic {
            Ok(traffic) => (Some(traffic), patterns),
            Err(error) => (None, Err(error)),
        };
        tokio::spawn(watch::run(interceptor.clone(), live, traffic));
        outcome.map(|()| opened).map_err(Refusal::from)
    }

    pub fn are_in_use(&self) -> bool {
        !self.live.lock().is_empty() || !self.wanted.is_empty()
    }

    /// The URL patterns of the requests that could carry a stand-in, or go on with a value.
    pub fn patterns(&self) -> BTreeSet<String> {
        let mut patterns = self.wanted.patterns();
        patterns.extend(self.sent_requests.redirect_urls().iter().map(|url| exact_pattern(url)));
        for live in self.live.lock().iter() {
            let scope = live.life.lock().scope(Instant::now());
            if scope == Scope::Origins || self.sent_requests.carry(live) {
                patterns.extend(live.pending.seal.origins().iter().map(|it| format!("{it}/*")));
            } else if scope == Scope::UsedPaths {
                for used in live.used.lock().iter().map(|used| exact_pattern(used)) {
                    patterns.extend([format!("{used}\\?*"), used]);
                }
            }
        }
        patterns
    }

    /// Refuses a client's interception of the whole browser, which comes after fillgate's own,
    /// while it could pause a request that has a value or is about to get one.
    pub fn admit_interception(&self, patterns: &[String]) -> Result<(), Refusal> {
        let is_exposed = |live: &Arc<StandIn>| {
            let is_under_way = live.life.lock().is_expected() || self.sent_requests.carry(live);
            is_under_way && live.pending.seal.origins().iter().any(|it| any_matches(patterns, it))
        };
        match self.live.lock().iter().any(is_exposed) {
            true => Err(SEALED.refusal("intercepting the whole browser during a sealed sign-in")),
            false => Ok(()),
        }
    }

    /// Whether a value is about to leave a browser context, or is on its way.
    pub fn are_under_way_in(&self, context: &ContextId) -> bool {
        let is_under_way =
            |live: &Arc<StandIn>| self.sent_requests.carry(live) || live.life.lock().is_expected();
        self.all().iter().filter(|live| live.pending.context == *context).any(is_under_way)
    }

    /// Ends the oldest stand-in that no box is waiting with, if there are too many.
    fn make_room(&self) -> Result<(), Refusal> {
        let mut open = self.all();
        open.retain(|live| live.is_open());
        if open.len() < MAX_STAND_INS {
            return Ok(());
        }
        let oldest = open.iter().find(|live| !live.life.lock().is_expected()).ok_or_else(|| {
            Code::LimitExceeded
                .because(format!("{MAX_STAND_INS} sealed fills are waiting; close their tabs"))
        })?;
        oldest.observe(Event::Closed);
        Ok(())
    }

    fn all(&self) -> Vec<Arc<StandIn>> {
        self.live.lock().clone()
    }
}

impl Opened {
    /// Closes it in a moment. A box that takes a code may empty itself and send the code at once.
    pub fn linger(self) {
        self.live.observe(Event::Edited);
        tokio::spawn(async move {
            tokio::time::sleep(CODE_LINGERS).await;
            drop(self);
        });
    }

    pub fn stand_in(&self) -> &Secret {
        self.live.pending.seal.stand_in()
    }

    /// Takes the elements that now hold the stand-in.
    pub fn written(mut self, interceptor: &Interceptor, elements: &[&str]) {
        self.is_written = true;
        let live = self.live.clone();
        let Pending { tab, item, document, node, .. } = &live.pending;
        let attempt = Attempt {
            tab: tab.clone(),
            handle: item.handle.clone(),
            field: live.field(),
            place: (document.loader.clone(), *node),
            life: live.life.clone(),
        };
        for other in interceptor.seals.all().iter().filter(|other| !Arc::ptr_eq(other, &live)) {
            let is_same_box =
                (&other.pending.document.loader, other.pending.node) == (&document.loader, *node);
            let is_replaced = (&other.pending.tab, &other.pending.item.handle, other.field())
                == (tab, &item.handle, live.field())
                && other.life.lock().is_left_behind();
            if is_same_box || is_replaced || other.is_twin_of(&live) {
                other.observe(Event::Closed);
            }
        }
        let mut attempts = interceptor.seals.attempts.lock();
        attempts.truncate(MAX_STAND_INS - 1);
        attempts.push_front(attempt);
        watch::watch_box(live, elements);
    }
}

impl Drop for Opened {
    fn drop(&mut self) {
        if !self.is_written {
            self.live.observe(Event::Closed);
        }
    }
}

impl StandIn {
    fn field(&self) -> Field {
        self.pending.seal.renewal().field()
    }

    /// Whether a fill puts the same password into one more box of the same page.
    fn is_repeated_by(&self, new: &Pending) -> bool {
        let own = &self.pending;
        [self.field(), new.seal.renewal().field()] == [Field::Password; 2]
            && own.document.loader == new.document.loader
            && (own.node != new.node || own.seal.is_joined())
            && own.item.handle == new.item.handle
            && own.value == new.value
            && self.is_open()
    }

    fn is_twin_of(&self, other: &Self) -> bool {
        self.pending.document.loader == other.pending.document.loader
            && self.pending.seal.stand_in() == other.pending.seal.stand_in()
    }

    fn is_open(&self) -> bool {
        self.life.lock().scope(Instant::now()) != Scope::Nothing
    }

    fn observe(&self, event: Event) {
        self.life.lock().observe(event, Instant::now());
    }

    /// Whether a client could read a request to `destination` after fillgate has let it go.
    fn check_route(&self, interceptor: &Interceptor, destination: &Origin) -> Result<(), Refusal> {
        if any_matches(&interceptor.link.clients_browser_patterns(), destination) {
            return Err(
                SEALED.refusal("a sealed sign-in while a client intercepts the whole browser")
            );
        }
        let place = self.pending.seal.renewal().place();
        let is_verified = [&place.page, &place.frame].contains(&&Some(destination.clone()));
        interceptor.provenance.check_route(
            &interceptor.link,
            &self.pending.context,
            destination,
            is_verified,
        )
    }
}

fn any_matches(patterns: &[String], origin: &Origin) -> bool {
    patterns.iter().any(|pattern| may_match(pattern, origin))
}
