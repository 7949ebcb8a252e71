//! The stand-ins in the browser's pages. `rules::fill::seal` decides, and this module acts on it.
//!
//! `requests` swaps or stops a paused request, `release` gets the value, and `answers` follows the
//! request to its response. `watch` runs each stand-in's timers and observes its page. `report`
//! informs the agent (`notices`) and asks the person (`questions`).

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

use fillgate_rules::fill::Renewal;
use fillgate_rules::fill::seal::{Event, Lifecycle, SEALED, Scope, Seal, exact_pattern, may_match};
use fillgate_rules::{
    ClientId, Code, CodePlace, ContextId, Field, Item, LoaderId, Origin, Refusal, Secret, Strength,
    TabId,
};
use fillgate_vault::ValueSource;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

pub use markup::{check_served, form_of};
pub use report::{Requester, before_fill, pattern_refusal};
pub use requests::handle;

use super::Interceptor;
use super::intercept::set_patterns;
use crate::page::Document;
use crate::services::audit::Subject;

const MAX_STAND_INS: usize = 256;
const CODE_GRACE_PERIOD: Duration = Duration::from_secs(3);

#[derive(Default)]
pub struct Seals {
    stand_ins: Mutex<Vec<Arc<StandIn>>>,
    /// Recent sealed fills are listed newest first. Each entry outlives its stand-in.
    attempts: Mutex<VecDeque<Attempt>>,
    /// A request holds this from the release of its values until it is sent.
    turn: tokio::sync::Mutex<()>,
    sent_requests: answers::SentRequests,
    refetches: markup::Refetches,
    questions: questions::Questions,
    pub notices: notices::Notices,
    pub raw: raw::RawHeaders,
}

/// A sealed fill that is about to be written.
pub struct SealedFill {
    pub seal: Seal,
    /// The item is a copy from the time of the fill.
    pub item: Item,
    pub value: Secret,
    pub strength: Strength,
    pub source: ValueSource,
    pub code: Option<JoinedCode>,
    pub client: ClientId,
    /// A person may be asked on that client's behalf.
    pub may_ask: bool,
    pub subject: Subject,
    pub tab: TabId,
    pub context: ContextId,
    pub document: Arc<Document>,
    /// The node is the box, or the first box of a row.
    pub node: i64,
}

/// A one-time code that shares the password's box, and so its stand-in.
pub struct JoinedCode {
    pub place: CodePlace,
    pub renewal: Renewal,
    pub source: ValueSource,
}

struct StandIn {
    id: u64,
    fill: SealedFill,
    life: Arc<Mutex<Lifecycle>>,
    /// The value has been sent to each of these URLs, which have no query.
    used: Mutex<BTreeSet<String>>,
    /// The first send cancels this token, which withdraws a question that it has proved needless.
    sent: CancellationToken,
    tab_closed: CancellationToken,
    /// Each request that waits for the value holds this for reading.
    sending: tokio::sync::RwLock<()>,
}

struct Attempt {
    tab: TabId,
    handle: String,
    field: Field,
    /// The box is identified by its document's loader and its node id.
    place: (LoaderId, i64),
    life: Arc<Mutex<Lifecycle>>,
}

/// A stand-in whose requests are watched. It is closed when this is dropped, unless it was written.
pub struct OpenSeal {
    stand_in: Arc<StandIn>,
    is_written: bool,
}

impl Seals {
    /// Starts watching the requests. It is called before the stand-in is written.
    pub async fn open(
        interceptor: &Arc<Interceptor>,
        mut fill: SealedFill,
    ) -> Result<OpenSeal, Refusal> {
        if let Some(other) =
            interceptor.seals.all().iter().rfind(|stand_in| stand_in.is_repeated_by(&fill))
        {
            fill.seal.join(&other.fill.seal);
        }
        let own_origin = fill.document.origin.clone();
        let life = Arc::new(Mutex::new(Lifecycle::new(Instant::now())));
        let (used, sent, tab_closed, sending) = Default::default();
        let stand_in =
            Arc::new(StandIn { id: rand::random(), fill, life, used, sent, tab_closed, sending });
        own_origin.map_or(Ok(()), |origin| stand_in.check_route(interceptor, &origin))?;
        interceptor.seals.make_room()?;
        interceptor.seals.stand_ins.lock().push(stand_in.clone());
        let opened = OpenSeal { stand_in: stand_in.clone(), is_written: false };
        let (patterns, traffic) =
            tokio::join!(set_patterns(interceptor), watch::Traffic::start(interceptor, &stand_in));
        let (traffic, outcome) = match traffic {
            Ok(traffic) => (Some(traffic), patterns),
            Err(error) => (None, Err(error)),
        };
        tokio::spawn(watch::run(interceptor.clone(), stand_in, traffic));
        outcome.map(|()| opened).map_err(Refusal::from)
    }

    pub fn are_in_use(&self) -> bool {
        !self.stand_ins.lock().is_empty() || !self.refetches.is_empty()
    }

    /// Returns the URL patterns of the requests that could carry a stand-in or a redirected value.
    pub fn patterns(&self) -> BTreeSet<String> {
        let mut patterns = self.refetches.patterns();
        patterns.extend(self.sent_requests.redirect_urls().iter().map(|url| exact_pattern(url)));
        for stand_in in self.stand_ins.lock().iter() {
            let scope = stand_in.life.lock().scope(Instant::now());
            // Any origin that got a new password's stand-in could make that the account's password.
            if scope == Scope::Origins && stand_in.is_new_password() {
                patterns.insert("*".into());
            }
            if scope == Scope::Origins
                || self.sent_requests.is_carrying(stand_in)
                || stand_in.may_be_saved()
            {
                patterns.extend(stand_in.fill.seal.origins().iter().map(|it| format!("{it}/*")));
            } else if scope == Scope::UsedPaths {
                for used in stand_in.used.lock().iter().map(|used| exact_pattern(used)) {
                    patterns.extend([format!("{used}\\?*"), used]);
                }
            }
        }
        patterns
    }

    /// Refuses a client's interception of the whole browser, which comes after fillgate's own,
    /// while it could pause a request that has a value or is about to get one.
    pub fn admit_interception(&self, patterns: &[String]) -> Result<(), Refusal> {
        let is_exposed = |stand_in: &Arc<StandIn>| {
            let is_under_way =
                stand_in.life.lock().is_expected() || self.sent_requests.is_carrying(stand_in);
            is_under_way && stand_in.fill.seal.origins().iter().any(|it| any_matches(patterns, it))
        };
        match self.stand_ins.lock().iter().any(is_exposed) {
            true => Err(SEALED.refusal("intercepting the whole browser during a sealed sign-in")),
            false => Ok(()),
        }
    }

    /// Returns whether a value is about to leave a browser context, or is on its way.
    pub fn are_under_way_in(&self, context: &ContextId) -> bool {
        let is_under_way = |stand_in: &Arc<StandIn>| {
            self.sent_requests.is_carrying(stand_in) || stand_in.life.lock().is_expected()
        };
        self.raw.is_authenticated(context)
            || self
                .all()
                .iter()
                .filter(|stand_in| stand_in.fill.context == *context)
                .any(is_under_way)
    }

    /// Notes that a tab's sign-in has failed, and gives the reason to the tab's next action.
    pub fn note_stopped(&self, tab: &TabId, refusal: Refusal) {
        self.all()
            .iter()
            .filter(|it| it.fill.tab == *tab)
            .for_each(|it| it.observe(Event::Stopped));
        self.notices.tell(tab, refusal);
    }

    /// Closes the oldest stand-in that is not waiting in a box, if there are too many.
    fn make_room(&self) -> Result<(), Refusal> {
        let mut open = self.all();
        open.retain(|stand_in| stand_in.is_open());
        if open.len() < MAX_STAND_INS {
            return Ok(());
        }
        let oldest =
            open.iter().find(|stand_in| !stand_in.life.lock().is_expected()).ok_or_else(|| {
                Code::LimitExceeded
                    .because(format!("{MAX_STAND_INS} sealed fills are waiting; close their tabs"))
            })?;
        oldest.observe(Event::Closed);
        Ok(())
    }

    fn all(&self) -> Vec<Arc<StandIn>> {
        self.stand_ins.lock().clone()
    }
}

impl OpenSeal {
    /// Closes the stand-in after a delay, since a code's box may empty itself and send the code at
    /// once.
    pub fn close_after_delay(self) {
        self.stand_in.observe(Event::Edited);
        tokio::spawn(async move {
            tokio::time::sleep(CODE_GRACE_PERIOD).await;
            // A request that came in time may still be waiting for the next code.
            drop(self.stand_in.sending.write().await);
            drop(self);
        });
    }

    pub fn stand_in(&self) -> &Secret {
        self.stand_in.fill.seal.stand_in()
    }

    /// Records that `elements` now hold the stand-in, and closes the stand-ins that it replaces.
    pub fn written(mut self, interceptor: &Interceptor, elements: &[&str]) {
        self.is_written = true;
        let stand_in = self.stand_in.clone();
        let SealedFill { tab, item, document, node, .. } = &stand_in.fill;
        let attempt = Attempt {
            tab: tab.clone(),
            handle: item.handle.clone(),
            field: stand_in.field(),
            place: (document.loader.clone(), *node),
            life: stand_in.life.clone(),
        };
        for other in interceptor.seals.all().iter().filter(|other| !Arc::ptr_eq(other, &stand_in)) {
            let is_same_box =
                (&other.fill.document.loader, other.fill.node) == (&document.loader, *node);
            let is_replaced = (&other.fill.tab, &other.fill.item.handle, other.field())
                == (tab, &item.handle, stand_in.field())
                && other.life.lock().is_superseded();
            if is_same_box || is_replaced || other.shares_text_with(&stand_in) {
                other.observe(Event::Closed);
            }
        }
        let mut attempts = interceptor.seals.attempts.lock();
        attempts.truncate(MAX_STAND_INS - 1);
        attempts.push_front(attempt);
        watch::watch_box(stand_in, elements);
    }
}

impl Drop for OpenSeal {
    fn drop(&mut self) {
        if !self.is_written {
            self.stand_in.observe(Event::Closed);
        }
    }
}

impl StandIn {
    fn field(&self) -> Field {
        self.fill.seal.renewal().field()
    }

    fn is_new_password(&self) -> bool {
        self.field() == Field::NewPassword
    }

    /// Returns whether a fill puts the same password into one more box of the same page.
    fn is_repeated_by(&self, new: &SealedFill) -> bool {
        let own = &self.fill;
        self.field() == new.seal.renewal().field()
            && (self.field().base() == Field::Password || self.field().is_custom())
            && own.document.loader == new.document.loader
            && (own.node != new.node || own.seal.is_joined())
            && own.item.handle == new.item.handle
            && own.value == new.value
            && own.code.is_none()
            && new.code.is_none()
            && self.is_open()
    }

    /// Returns whether a settings form may still hold the stand-in in place of a key. Once it has
    /// ended, its requests must be stopped, or the site would save it as the key.
    fn may_be_saved(&self) -> bool {
        self.field().is_custom()
            && self.life.lock().was_handed_back()
            && !self.tab_closed.is_cancelled()
    }

    fn shares_text_with(&self, other: &Self) -> bool {
        self.fill.document.loader == other.fill.document.loader
            && self.fill.seal.stand_in() == other.fill.seal.stand_in()
    }

    fn is_open(&self) -> bool {
        self.life.lock().scope(Instant::now()) != Scope::Nothing
    }

    fn observe(&self, event: Event) {
        self.life.lock().observe(event, Instant::now());
    }

    /// Checks that no client could read a request to `destination` after fillgate has continued it.
    fn check_route(&self, interceptor: &Interceptor, destination: &Origin) -> Result<(), Refusal> {
        if any_matches(&interceptor.link.clients_browser_patterns(), destination) {
            return Err(
                SEALED.refusal("a sealed sign-in while a client intercepts the whole browser")
            );
        }
        let place = self.fill.seal.renewal().place();
        let is_verified = [&place.page, &place.frame].contains(&&Some(destination.clone()));
        interceptor.provenance.check_route(
            &interceptor.link,
            &self.fill.context,
            destination,
            is_verified,
        )
    }
}

fn any_matches(patterns: &[String], origin: &Origin) -> bool {
    patterns.iter().any(|pattern| may_match(pattern, origin))
}
