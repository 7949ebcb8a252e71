//! Keeps secrets out of each picture of a tab: screenshots, PDFs, screencasts and recordings.
//!
//! A [`Hold`] has the tab's documents conceal what shows a secret, and note all text that appears.
//! A picture is kept only if the looks before and after it find that nothing lapsed in between.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use fillgate_rules::{Code, ContextId, FrameId, LoaderId, Refusal, TabId, TargetId};
use futures_util::future::join_all;
use parking_lot::Mutex;

use super::frames::{Frame, Stuck};
use super::watched::{Finding, Mode, Terms, Watched};
use super::{Tab, Tabs};
use crate::browser::CallError;
use crate::services::secrets::Masks;

const MAX_TAKES: usize = 5;
/// After this many spoiled takes, a frame that arrives or navigates is blanked.
const LENIENT_TAKES: usize = 2;
/// A document that could not be read this often is blanked.
const MAX_FAULTS: usize = 2;
/// A frame that was blanked for its loading is shown again once it has kept a document so long.
const AT_REST_AFTER: Duration = Duration::from_secs(2);

/// What a tab's pictures share.
#[derive(Default)]
pub struct Pictures {
    watch: tokio::sync::Mutex<Watch>,
    holds: Mutex<HashMap<u64, Mode>>,
}

#[derive(Default)]
struct Watch {
    /// By frame.
    documents: HashMap<FrameId, Watched>,
    stuck: Stuck,
    /// The frames that have arrived, navigated or failed during a strict hold.
    restless: HashSet<FrameId>,
    /// By frame: its loader, and when a look first saw that.
    loaded: HashMap<FrameId, (Option<LoaderId>, Instant)>,
    /// By frame: the last loader that could not be read, and how many looks have failed on it.
    faults: HashMap<FrameId, (Option<LoaderId>, usize)>,
    lapses: u64,
    /// The last look was cut short, and what it had read is lost.
    is_torn: bool,
}

/// When the last of a tab's holds ends, the page is put back.
pub struct Hold {
    tabs: Arc<Tabs>,
    masks: Masks,
    page: TabId,
    tab: Arc<Tab>,
    id: u64,
    mode: Mode,
}

#[derive(Clone, Copy)]
pub struct Look {
    /// The same for two looks only if no secret can have been legible between them.
    pub lapses: u64,
    /// By the browser's clock, in seconds.
    pub time: f64,
    /// No frame has come, gone or navigated for a while, not even a blanked one.
    pub is_at_rest: bool,
}

/// A session can be carried into another context, so a fill in any of them counts.
pub fn need_masking(masks: &Masks, context: Option<&ContextId>) -> bool {
    masks.has_received_secret(None) || masks.has_received_secret(context)
}

impl Hold {
    /// `target` is a page, or a frame in one.
    pub async fn begin(
        tabs: &Arc<Tabs>,
        masks: &Masks,
        target: &TargetId,
        is_print: bool,
    ) -> Result<Self, Refusal> {
        let (page, _, tab) = tabs.holding(target).await?;
        let (id, mode) = (rand::random(), Mode { is_print, is_strict: false });
        tab.pictures.holds.lock().insert(id, mode);
        Ok(Self { tabs: tabs.clone(), masks: masks.clone(), page, tab, id, mode })
    }

    /// The look before a picture. It leaves the search for new shadow roots to the one after.
    pub async fn prepare(&self) -> Result<Look, Refusal> {
        self.inspect(false).await
    }

    /// Conceals each secret that the tab shows now.
    pub async fn look(&self) -> Result<Look, Refusal> {
        self.inspect(true).await
    }

    async fn inspect(&self, seeks_roots: bool) -> Result<Look, Refusal> {
        let mut watch = self.tab.pictures.watch.lock().await;
        let mut tries = 1..MAX_TAKES;
        let finding = loop {
            match watch.look(self, seeks_roots, tries.start == 1).await {
                Ok(finding) => break finding,
                // A capture during a navigation works on a direct connection.
                Err(CallError::Refused | CallError::Closed) if tries.next().is_some() => {
                    // A frame that is replaced all the time is gone before it can be entered.
                    if tries.start > LENIENT_TAKES && !watch.faults.is_empty() {
                        self.set_strict(true);
                    }
                }
                Err(error) => return Err(Refusal::from(error)),
            }
        };
        if self.mode.is_print && finding.is_unprintable {
            return Err(Code::Unscrubbable.because(
                "the page's title, address or links hold a secret, which a PDF would keep",
            ));
        }
        let is_at_rest = watch.loaded.values().all(|(_, since)| since.elapsed() >= AT_REST_AFTER);
        Ok(Look { lapses: watch.lapses, time: finding.time, is_at_rest })
    }

    /// Calls `capture` until it gives a picture that is safe. `before` is the latest look.
    pub async fn take<T, F: Future<Output = T>>(
        &self,
        mut before: Look,
        mut capture: impl FnMut() -> F,
    ) -> Result<T, Refusal> {
        for take in 1..=MAX_TAKES {
            let picture = capture().await;
            if take == LENIENT_TAKES {
                self.set_strict(true);
            }
            let after = self.look().await?;
            if after.lapses == before.lapses {
                return Ok(picture);
            }
            before = after;
        }
        Err(Code::Unscrubbable.because(
            "the page kept changing in ways that could show a secret in the picture; \
             let it settle, and try again",
        ))
    }

    /// Under a strict hold a frame that arrives or navigates is blanked, and spoils nothing more.
    pub fn set_strict(&self, is_strict: bool) {
        self.tab.pictures.holds.lock().insert(self.id, Mode { is_strict, ..self.mode });
    }

    fn terms(&self, searched: &[Frame]) -> Arc<Terms> {
        let holds = self.tab.pictures.holds.lock();
        Arc::new(Terms {
            link: self.tabs.link.clone(),
            tab: self.page.clone(),
            scrubber: self.masks.scrubber(),
            filled: self.masks.filled(),
            layouts: searched.iter().map(|it| (it.target.clone(), Default::default())).collect(),
            mode: Mode {
                is_print: holds.values().any(|mode| mode.is_print),
                is_strict: holds.values().any(|mode| mode.is_strict),
            },
        })
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        let tab = self.tab.clone();
        tab.pictures.holds.lock().remove(&self.id);
        // Another hold that is in the middle of a look does this when it ends.
        if let Ok(mut watch) = tab.pictures.watch.try_lock()
            && tab.pictures.holds.lock().is_empty()
        {
            watch.documents.values().for_each(Watched::put_back);
            watch.restless.clear();
            watch.faults.clear();
        }
    }
}

impl Watch {
    async fn look(
        &mut self,
        hold: &Hold,
        seeks_roots: bool,
        is_first_try: bool,
    ) -> Result<Finding, CallError> {
        let frames = self.stuck.frames_of(&hold.tabs.link, &hold.page).await;
        if std::mem::replace(&mut self.is_torn, true) {
            self.documents.values_mut().for_each(Watched::start_over);
            self.lapses += 1;
        }
        let frames = frames?;
        let terms = hold.terms(if seeks_roots { &frames } else { &[] });
        self.drop_replaced(&frames);
        let arrived = self.note_loaders(&frames, terms.mode);
        if is_first_try {
            let has = |id: &FrameId, loader: &_| {
                frames.iter().any(|it| it.id == *id && it.loader == *loader)
            };
            self.faults.retain(|id, (loader, _)| has(id, loader));
        }
        let (shown, blanked) = self.sort(&frames);
        self.enter_new(hold, &shown).await?;

        let looks = self.documents.iter_mut().map(|(frame, watched)| {
            let inside = blanked.iter().filter(|it| it.parent.as_ref() == Some(frame));
            let inside: Vec<_> = inside.map(|it| &it.id).collect();
            let (terms, arrived) = (&terms, &arrived);
            async move {
                let finding = watched.look(terms).await;
                (frame.clone(), finding, watched.blank(&inside, arrived, terms.mode).await)
            }
        });
        let outcomes = join_all(looks.collect::<Vec<_>>()).await;
        let (mut all, mut fault) = (Finding::default(), None);
        for (frame, finding, blanking) in outcomes {
            match finding {
                Ok(finding) => {
                    all.has_lapsed |= finding.has_lapsed || !matches!(blanking, Ok(false));
                    all.is_unprintable |= finding.is_unprintable;
                    all.time = all.time.max(finding.time);
                    fault = fault.or(blanking.err());
                }
                Err(error) => {
                    let frame = shown.iter().find(|it| it.id == frame).ok_or(CallError::Refused)?;
                    fault = Some(self.give_up(frame, error)?);
                }
            }
        }
        self.lapses += u64::from(all.has_lapsed);
        self.is_torn = fault.is_some();
        fault.map_or(Ok(all), Err)
    }

    /// A document that has gone can't say what it showed at its end.
    fn drop_replaced(&mut self, frames: &[Frame]) {
        let is_there = |id: &FrameId, watched: &Watched| {
            let loader = Some(&watched.document.loader);
            frames.iter().any(|frame| frame.id == *id && frame.loader.as_ref() == loader)
        };
        for (frame, _) in self.documents.extract_if(|id, watched| !is_there(id, watched)) {
            self.restless.insert(frame);
            self.lapses += 1;
        }
    }

    /// Keeps a frame restless until it has rested. Gives those that a strict hold has just got.
    fn note_loaders(&mut self, frames: &[Frame], mode: Mode) -> HashSet<FrameId> {
        let has_arrived = |frame: &&Frame| {
            let is_watched =
                frame.parent.as_ref().is_some_and(|it| self.documents.contains_key(it));
            mode.is_strict && is_watched && !self.loaded.contains_key(&frame.id)
        };
        let arrived: HashSet<_> =
            frames.iter().filter(has_arrived).map(|it| it.id.clone()).collect();
        self.restless.extend(arrived.iter().cloned());
        let since = |frame: &Frame| {
            let known = self.loaded.get(&frame.id).filter(|(loader, _)| *loader == frame.loader);
            known.map_or_else(Instant::now, |(_, since)| *since)
        };
        self.loaded =
            frames.iter().map(|it| (it.id.clone(), (it.loader.clone(), since(it)))).collect();
        let is_young = |(_, since): &(_, Instant)| since.elapsed() < AT_REST_AFTER;
        self.restless.retain(|id| mode.is_strict && self.loaded.get(id).is_some_and(is_young));
        arrived
    }

    /// The frames to judge, and those to blank with all that is inside them.
    fn sort<'a>(&mut self, frames: &'a [Frame]) -> (Vec<&'a Frame>, Vec<&'a Frame>) {
        let (mut shown, mut blanked) = (Vec::<&Frame>::new(), Vec::new());
        for frame in frames {
            let is_unreadable = frame.loader.is_none()
                || self.restless.contains(&frame.id)
                || self.faults.get(&frame.id).is_some_and(|(_, count)| *count >= MAX_FAULTS);
            match &frame.parent {
                Some(parent) if !shown.iter().any(|it| it.id == *parent) => {}
                Some(_) if is_unreadable => blanked.push(frame),
                _ => shown.push(frame),
            }
        }
        self.documents.retain(|id, _| shown.iter().any(|frame| frame.id == *id));
        (shown, blanked)
    }

    async fn enter_new(&mut self, hold: &Hold, frames: &[&Frame]) -> Result<(), CallError> {
        let is_new = |frame: &&&Frame| !self.documents.contains_key(&frame.id);
        let new: Vec<_> = frames.iter().filter(is_new).collect();
        if new.is_empty() {
            return Ok(());
        }
        let lock = hold.tabs.lock(&hold.page.target()).await?;
        let entries: Vec<_> =
            new.iter().map(|frame| Watched::enter(&lock, &frame.target, &frame.id)).collect();
        let mut outcome = Ok(());
        for (frame, entered) in new.into_iter().zip(join_all(entries).await) {
            match entered {
                Ok(watched) => drop(self.documents.insert(frame.id.clone(), watched)),
                Err(error) => outcome = Err(self.give_up(frame, error)?),
            }
        }
        outcome
    }

    /// A fault in the top frame ends the look. One in another calls for a new look.
    fn give_up(&mut self, frame: &Frame, error: CallError) -> Result<CallError, CallError> {
        self.documents.remove(&frame.id);
        if frame.parent.is_none() {
            return Err(error);
        }
        self.restless.insert(frame.id.clone());
        let (loader, count) = self.faults.entry(frame.id.clone()).or_default();
        (*loader, *count) = (frame.loader.clone(), *count + 1);
        Ok(CallError::Refused)
    }
}
