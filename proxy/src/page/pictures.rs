//! Keeps secrets out of each picture of a tab: screenshots, PDFs, screencasts and recordings.
//!
//! While a [`Hold`] exists, the tab's documents conceal whatever shows a secret, and record all
//! text that appears. A picture is kept only if the inspections before and after it find that no
//! secret was exposed in between.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use fillgate_rules::{Code, ContextId, FrameId, LoaderId, Refusal, TabId, TargetId};
use futures_util::future::join_all;
use parking_lot::Mutex;

use super::frames::{Frame, UnresponsiveTargets};
use super::watched::{Finding, InspectionContext, Mode, WatchedDocument};
use super::{Tab, Tabs};
use crate::browser::CallError;
use crate::services::secrets::Masks;

const MAX_ATTEMPTS: usize = 5;
/// After this many failed attempts, a frame that appears or navigates is blanked.
const LENIENT_ATTEMPTS: usize = 2;
/// A document that could not be read this often is blanked.
const MAX_FAULTS: usize = 2;
/// A frame that was blanked while it loaded is shown again once it has kept a document this long.
const STABLE_AFTER: Duration = Duration::from_secs(2);

/// The masking state that all pictures of a tab share.
#[derive(Default)]
pub struct Pictures {
    watch: tokio::sync::Mutex<Watch>,
    holds: Mutex<HashMap<u64, Mode>>,
}

#[derive(Default)]
struct Watch {
    documents: HashMap<FrameId, WatchedDocument>,
    unresponsive: UnresponsiveTargets,
    /// These frames have appeared, navigated or failed during a strict hold.
    unstable: HashSet<FrameId>,
    /// Each frame maps to its loader, and the time at which an inspection first saw that loader.
    loaded: HashMap<FrameId, (Option<LoaderId>, Instant)>,
    /// Each frame maps to its last unreadable loader, and the count of inspections that failed on
    /// it.
    faults: HashMap<FrameId, (Option<LoaderId>, usize)>,
    exposures: u64,
    /// The last inspection was cut short, and what it had read is lost.
    was_interrupted: bool,
}

/// A guard that keeps a tab's secrets concealed. When a tab's last hold ends, the page is restored.
pub struct Hold {
    tabs: Arc<Tabs>,
    masks: Masks,
    page: TabId,
    tab: Arc<Tab>,
    id: u64,
    mode: Mode,
}

#[derive(Clone, Copy)]
pub struct Inspection {
    /// Two inspections have the same count only if no secret can have been legible between them.
    pub exposures: u64,
    /// The time is in seconds, by the browser's clock.
    pub time: f64,
    /// No frame has appeared, gone or navigated for a while, not even a blanked one.
    pub is_stable: bool,
}

/// Returns whether pictures need masking. A signed-in session can be copied into another browser
/// context, so a fill in any context counts.
pub fn need_masking(masks: &Masks, context: Option<&ContextId>) -> bool {
    masks.has_received_secret(None) || masks.has_received_secret(context)
}

impl Hold {
    /// Begins a hold on the tab of `target`, which is a page or a frame in one.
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

    /// Inspects the tab before a picture. The search for new shadow roots is left to the inspection
    /// after it.
    pub async fn prepare(&self) -> Result<Inspection, Refusal> {
        self.run_inspection(false).await
    }

    /// Conceals each secret that the tab shows now.
    pub async fn inspect(&self) -> Result<Inspection, Refusal> {
        self.run_inspection(true).await
    }

    async fn run_inspection(&self, seeks_roots: bool) -> Result<Inspection, Refusal> {
        let mut watch = self.tab.pictures.watch.lock().await;
        self.tabs.check_free(&self.page)?;
        let mut tries = 1..MAX_ATTEMPTS;
        let finding = loop {
            match watch.inspect(self, seeks_roots, tries.start == 1).await {
                Ok(finding) => break finding,
                // A capture during a navigation works without the proxy, so it must work here too.
                Err(CallError::Refused | CallError::Closed) if tries.next().is_some() => {
                    // A frame that is replaced all the time is gone before it can be entered.
                    if tries.start > LENIENT_ATTEMPTS && !watch.faults.is_empty() {
                        self.set_strict(true);
                    }
                }
                Err(error) => return Err(Refusal::from(error)),
            }
        };
        self.tabs.check_free(&self.page)?;
        if self.mode.is_print && finding.is_unprintable {
            return Err(Code::Unscrubbable.because(
                "the page's title, address or links hold a secret, which a PDF would keep",
            ));
        }
        let is_stable = watch.loaded.values().all(|(_, since)| since.elapsed() >= STABLE_AFTER);
        Ok(Inspection { exposures: watch.exposures, time: finding.time, is_stable })
    }

    /// Calls `capture` until it returns a picture that is safe. `before` is the latest inspection.
    pub async fn take<T, F: Future<Output = T>>(
        &self,
        mut before: Inspection,
        mut capture: impl FnMut() -> F,
    ) -> Result<T, Refusal> {
        for attempt in 1..=MAX_ATTEMPTS {
            let picture = capture().await;
            if attempt == LENIENT_ATTEMPTS {
                self.set_strict(true);
            }
            let after = self.inspect().await?;
            if after.exposures == before.exposures {
                return Ok(picture);
            }
            before = after;
        }
        Err(Code::Unscrubbable.because(
            "the page kept changing in ways that could show a secret in the picture; \
             let it settle, and try again",
        ))
    }

    /// Sets whether a frame that appears or navigates is blanked, instead of failing the attempt.
    pub fn set_strict(&self, is_strict: bool) {
        self.tab.pictures.holds.lock().insert(self.id, Mode { is_strict, ..self.mode });
    }

    fn context(&self, searched: &[Frame]) -> Arc<InspectionContext> {
        let holds = self.tab.pictures.holds.lock();
        Arc::new(InspectionContext {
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
        // If another hold is in the middle of an inspection, it restores the page when it ends.
        if let Ok(mut watch) = tab.pictures.watch.try_lock()
            && tab.pictures.holds.lock().is_empty()
        {
            watch.documents.values().for_each(WatchedDocument::restore);
            watch.unstable.clear();
            watch.faults.clear();
        }
    }
}

impl Watch {
    async fn inspect(
        &mut self,
        hold: &Hold,
        seeks_roots: bool,
        is_first_try: bool,
    ) -> Result<Finding, CallError> {
        let frames = self.unresponsive.frames_of(&hold.tabs.link, &hold.page).await;
        if std::mem::replace(&mut self.was_interrupted, true) {
            self.documents.values_mut().for_each(WatchedDocument::invalidate);
            self.exposures += 1;
        }
        let frames = frames?;
        let context = hold.context(if seeks_roots { &frames } else { &[] });
        self.drop_replaced(&frames);
        let arrived = self.note_loaders(&frames, context.mode);
        if is_first_try {
            let has = |id: &FrameId, loader: &_| {
                frames.iter().any(|it| it.id == *id && it.loader == *loader)
            };
            self.faults.retain(|id, (loader, _)| has(id, loader));
        }
        let (shown, blanked) = self.sort(&frames);
        self.enter_new(hold, &shown).await?;

        let inspections = self.documents.iter_mut().map(|(frame, watched)| {
            let inside = blanked.iter().filter(|it| it.parent.as_ref() == Some(frame));
            let inside: Vec<_> = inside.map(|it| &it.id).collect();
            let (context, arrived) = (&context, &arrived);
            async move {
                let finding = watched.inspect(context).await;
                (frame.clone(), finding, watched.blank(&inside, arrived, context.mode).await)
            }
        });
        let outcomes = join_all(inspections.collect::<Vec<_>>()).await;
        let (mut all, mut fault) = (Finding::default(), None);
        for (frame, finding, blanking) in outcomes {
            match finding {
                Ok(finding) => {
                    all.was_exposed |= finding.was_exposed || !matches!(blanking, Ok(false));
                    all.is_unprintable |= finding.is_unprintable;
                    all.time = all.time.max(finding.time);
                    fault = fault.or(blanking.err());
                }
                Err(error) => {
                    let frame = shown.iter().find(|it| it.id == frame).ok_or(CallError::Refused)?;
                    fault = Some(self.note_failure(frame, error)?);
                }
            }
        }
        self.exposures += u64::from(all.was_exposed);
        self.was_interrupted = fault.is_some();
        fault.map_or(Ok(all), Err)
    }

    /// Drops the documents that have gone. Each counts as an exposure, since its last text is
    /// unknown.
    fn drop_replaced(&mut self, frames: &[Frame]) {
        let is_there = |id: &FrameId, watched: &WatchedDocument| {
            let loader = Some(&watched.document.loader);
            frames.iter().any(|frame| frame.id == *id && frame.loader.as_ref() == loader)
        };
        for (frame, _) in self.documents.extract_if(|id, watched| !is_there(id, watched)) {
            self.unstable.insert(frame);
            self.exposures += 1;
        }
    }

    /// Records each frame's loader, and keeps a frame unstable until that has lasted a while.
    /// Returns the frames that have just appeared during a strict hold.
    fn note_loaders(&mut self, frames: &[Frame], mode: Mode) -> HashSet<FrameId> {
        let has_arrived = |frame: &&Frame| {
            let is_watched =
                frame.parent.as_ref().is_some_and(|it| self.documents.contains_key(it));
            mode.is_strict && is_watched && !self.loaded.contains_key(&frame.id)
        };
        let arrived: HashSet<_> =
            frames.iter().filter(has_arrived).map(|it| it.id.clone()).collect();
        self.unstable.extend(arrived.iter().cloned());
        let since = |frame: &Frame| {
            let known = self.loaded.get(&frame.id).filter(|(loader, _)| *loader == frame.loader);
            known.map_or_else(Instant::now, |(_, since)| *since)
        };
        self.loaded =
            frames.iter().map(|it| (it.id.clone(), (it.loader.clone(), since(it)))).collect();
        let is_young = |(_, since): &(_, Instant)| since.elapsed() < STABLE_AFTER;
        self.unstable.retain(|id| mode.is_strict && self.loaded.get(id).is_some_and(is_young));
        arrived
    }

    /// Splits the frames into those to inspect, and those to blank with all that is inside them.
    fn sort<'a>(&mut self, frames: &'a [Frame]) -> (Vec<&'a Frame>, Vec<&'a Frame>) {
        let (mut shown, mut blanked) = (Vec::<&Frame>::new(), Vec::new());
        for frame in frames {
            let is_unreadable = frame.loader.is_none()
                || self.unstable.contains(&frame.id)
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
        let is_entered = |target: &TargetId| new.iter().any(|frame| frame.target == *target);
        let lock = hold.tabs.lock_for(&hold.page.target(), is_entered).await?;
        let entries: Vec<_> = new
            .iter()
            .map(|frame| WatchedDocument::enter(&lock, &frame.target, &frame.id))
            .collect();
        let mut outcome = Ok(());
        for (frame, entered) in new.into_iter().zip(join_all(entries).await) {
            match entered {
                Ok(watched) => drop(self.documents.insert(frame.id.clone(), watched)),
                Err(error) => outcome = Err(self.note_failure(frame, error)?),
            }
        }
        outcome
    }

    /// Records a frame's failure. In the top frame it ends the inspection, and in another it asks
    /// for a retry.
    fn note_failure(&mut self, frame: &Frame, error: CallError) -> Result<CallError, CallError> {
        self.documents.remove(&frame.id);
        if frame.parent.is_none() {
            return Err(error);
        }
        self.unstable.insert(frame.id.clone());
        let (loader, count) = self.faults.entry(frame.id.clone()).or_default();
        (*loader, *count) = (frame.loader.clone(), *count + 1);
        Ok(CallError::Refused)
    }
}
