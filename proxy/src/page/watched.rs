//! A document whose text is tracked from picture to picture, so that only changes are searched.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Weak};
use std::time::Duration;

use fillgate_rules::scrub::drawn::Judge;
use fillgate_rules::scrub::{MaskRule, Scrubber};
use fillgate_rules::{FrameId, TabId, TargetId};
use futures_util::future::{OptionFuture, join_all, try_join_all};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::sync::OnceCell;

use super::snapshot::Snapshot;
use super::{Argument, Document, TabLock};
use crate::browser::cdp::dom::GetOuterHtml;
use crate::browser::cdp::page::{EnablePerformance, GetMetrics};
use crate::browser::{CallError, Link};
use crate::os::threads::off_thread_if_long;

/// A frame that is out of view never paints.
const PAINT_TIMEOUT: Duration = Duration::from_secs(1);

pub struct WatchedDocument {
    pub document: Document,
    node: String,
    /// Older browsers leave closed shadow roots out of a document's markup.
    markup_has_roots: bool,
    /// The text so far was searched with this scrubber.
    scrubber: Weak<Scrubber>,
    /// The document's process had done this many layouts when its shadow roots were last checked.
    layouts: Option<f64>,
    blanks: bool,
}

/// The inputs of one inspection.
pub struct InspectionContext {
    pub link: Arc<Link>,
    pub tab: TabId,
    pub scrubber: Arc<Scrubber>,
    pub filled: Vec<MaskRule>,
    pub mode: Mode,
    /// Each target maps to its count of layouts. The map is empty in the inspection before a
    /// picture.
    pub layouts: HashMap<TargetId, OnceCell<Option<f64>>>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Mode {
    pub is_print: bool,
    /// A frame that appears is blanked.
    pub is_strict: bool,
}

#[derive(Default)]
pub struct Finding {
    /// A secret may have been legible since the last inspection.
    pub was_exposed: bool,
    /// A secret is where a PDF would keep it, drawn or not.
    pub is_unprintable: bool,
    /// The time is in seconds, by the browser's clock.
    pub time: f64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Report {
    passages: Vec<String>,
    was_exposed: bool,
    conceals: bool,
    roots: Roots,
    time: f64,
}

/// The counts of shadow roots that are not empty.
#[derive(Clone, Copy, Deserialize)]
struct Roots {
    open: usize,
    closed: usize,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Concealment {
    was_legible: bool,
    is_unprintable: bool,
}

impl WatchedDocument {
    pub async fn enter(
        lock: &TabLock,
        target: &TargetId,
        frame: &FrameId,
    ) -> Result<Self, CallError> {
        let document = Document::enter(lock, target, frame).await?;
        let (node, sample, _) = tokio::try_join!(
            document.object("ownDocument", []),
            document.object("closedSample", []),
            document.call(EnablePerformance {}),
        )?;
        let (node, sample) = node.zip(sample).ok_or(CallError::Refused)?;
        let markup_has_roots = roots_below(&document, &sample).await?.closed > 0;
        let scrubber = Weak::new();
        Ok(Self { document, node, markup_has_roots, scrubber, layouts: None, blanks: false })
    }

    /// Searches the new text, and conceals each secret.
    pub async fn inspect(
        &mut self,
        context: &Arc<InspectionContext>,
    ) -> Result<Finding, CallError> {
        let is_stale = !self.scrubber.ptr_eq(&Arc::downgrade(&context.scrubber));
        let mut finding = Finding::default();
        let layouts = context.layouts.get(&self.document.target);
        let layouts = OptionFuture::from(layouts.map(|it| it.get_or_try_init(|| self.layouts())));
        let (layouts, known) = tokio::join!(layouts, self.judge(context, is_stale, &mut finding));
        let (layouts, known) = (layouts.transpose()?.copied(), known?);
        self.scrubber = Arc::downgrade(&context.scrubber);
        let Some(layouts) = layouts else { return Ok(finding) };
        // No script is told of a new shadow root, but nothing in one is drawn without a layout.
        if layouts.is_none() || layouts != self.layouts {
            let all = self.markup_has_roots.then(|| roots_below(&self.document, &self.node));
            let all = OptionFuture::from(all).await.transpose()?;
            let lacks_open = all.is_none_or(|all| all.open > known.open);
            let lacks_closed = all.is_none_or(|all| all.closed > known.closed);
            if lacks_closed {
                self.adopt_closed_roots(&context.link).await?;
            }
            if lacks_open || lacks_closed {
                self.judge(context, lacks_open, &mut finding).await?;
            }
        }
        self.layouts = layouts;
        Ok(finding)
    }

    /// Blanks exactly these of the document's child frames, and returns whether any was not yet
    /// blank. A frame that has only just `arrived` may be gone again.
    pub async fn blank(
        &mut self,
        frames: &[&FrameId],
        arrived: &HashSet<FrameId>,
        mode: Mode,
    ) -> Result<bool, CallError> {
        if frames.is_empty() && !self.blanks && !mode.is_strict {
            return Ok(false);
        }
        self.blanks = !frames.is_empty() || mode.is_strict;
        let document = &self.document;
        let owners = frames.iter().map(|&frame| async move {
            match document.owner_of(frame).await {
                Err(CallError::Refused) if arrived.contains(frame) => Ok(None),
                owner => owner.map(Some),
            }
        });
        let owners = try_join_all(owners.collect::<Vec<_>>()).await?;
        let owners: Vec<_> = owners.iter().flatten().map(|owner| Argument::Object(owner)).collect();
        self.document.value("blankFrames", owners).await
    }

    /// Makes the next inspection search the whole document again.
    pub fn invalidate(&mut self) {
        (self.scrubber, self.layouts) = (Weak::new(), None);
    }

    pub fn restore(&self) {
        self.document.notify("endHold", []);
    }

    async fn judge(
        &self,
        context: &Arc<InspectionContext>,
        everything: bool,
        finding: &mut Finding,
    ) -> Result<Roots, CallError> {
        let arguments = [json!(context.mode), json!(everything)].map(Argument::Value);
        let Report { passages, was_exposed, conceals, roots, time } =
            self.document.value("readChanges", arguments).await?;
        let bytes = passages.iter().map(String::len).sum();
        let is_other_process = !self.document.target.is_page_of(&context.tab);
        let context = context.clone();
        let finds = off_thread_if_long(bytes, move || context.find(&passages)).await;
        finding.was_exposed |= was_exposed;
        finding.time = time;
        if conceals || !finds.is_empty() {
            let done: Concealment =
                self.document.value("concealFound", [Argument::Value(json!(finds))]).await?;
            finding.was_exposed |= done.was_legible;
            finding.is_unprintable |= done.is_unprintable;
            // A capture makes Chrome repaint the page's own process, but no other.
            if done.was_legible && is_other_process {
                let painted = self.document.wait_for::<()>("painted", []);
                let _ = tokio::time::timeout(PAINT_TIMEOUT, painted).await;
            }
        }
        Ok(roots)
    }

    async fn layouts(&self) -> Result<Option<f64>, CallError> {
        let metrics = self.document.call(GetMetrics {}).await?.metrics;
        Ok(metrics.iter().find(|it| it.name == "LayoutCount").map(|it| it.value))
    }

    async fn adopt_closed_roots(&self, link: &Link) -> Result<(), CallError> {
        let snapshot = Snapshot::of_target(link, &self.document.target).await?;
        let nodes = snapshot.first_in_closed_roots(&self.document.frame);
        let nodes = join_all(nodes.into_iter().map(|node| self.document.resolve(node))).await;
        // A node that can't be resolved has gone from the page.
        let nodes: Vec<_> = nodes.iter().flatten().map(|node| Argument::Object(node)).collect();
        self.document.value("adoptRoots", nodes).await
    }
}

impl Drop for WatchedDocument {
    fn drop(&mut self) {
        self.restore();
    }
}

impl InspectionContext {
    /// Finds the secrets in the passages. Each returned part came from the page, so the page learns
    /// no secret from it.
    fn find(&self, passages: &[String]) -> Vec<(usize, usize, String)> {
        let judge = Judge::new(&self.scrubber, &self.filled, &self.tab);
        let finds = passages.iter().enumerate().flat_map(|(number, passage)| {
            judge.find(passage).into_iter().map(move |(piece, part)| (number, piece, part))
        });
        finds.collect()
    }
}

/// Counts the shadow roots in a node's markup. Markup that only quotes a root makes the count too
/// high, which costs time and nothing else.
async fn roots_below(document: &Document, node: &str) -> Result<Roots, CallError> {
    let markup =
        document.call(GetOuterHtml { object_id: node, include_shadow_dom: true }).await?.outer_html;
    let mut roots = Roots { open: 0, closed: 0 };
    for rest in markup.split("<template shadowrootmode=\"").skip(1) {
        if !rest.split_once('>').is_some_and(|(_, inside)| inside.starts_with("</template>")) {
            *(if rest.starts_with("open") { &mut roots.open } else { &mut roots.closed }) += 1;
        }
    }
    Ok(roots)
}
