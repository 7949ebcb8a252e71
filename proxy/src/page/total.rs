//! Reads the total that a tab shows. It runs no script, and sees into closed shadow roots.

use std::time::Duration;

use fillgate_rules::fill::{TextRun, Totals};
use fillgate_rules::{FrameId, Origin, TabId, TargetId};
use serde::{Deserialize, Serialize};

use crate::browser::cdp::Call;
use crate::browser::cdp::target::GetTargets;
use crate::browser::{CallError, Link};
use crate::os::threads::off_thread;

/// A frame that takes longer counts as showing no total.
const FRAME_TIMEOUT: Duration = Duration::from_secs(3);
const MIN_OPACITY: f64 = 0.05;
/// A box this small that cuts its content off holds text for screen readers, or is folded away.
const CUT_OFF_PIXELS: f64 = 2.0;
const STYLES: [&str; 4] = ["visibility", "opacity", "overflow-y", "text-decoration-line"];

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct CaptureLayout {
    computed_styles: [&'static str; 4],
}

impl Call for CaptureLayout {
    const METHOD: &'static str = "DOMSnapshot.captureSnapshot";
    type Reply = Captured;
}

/// Each text is an index into `strings`, or -1.
#[derive(Deserialize)]
struct Captured {
    documents: Vec<Document>,
    strings: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Document {
    #[serde(rename = "documentURL")]
    url: isize,
    frame_id: isize,
    nodes: Nodes,
    layout: Layout,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Nodes {
    /// A parent comes before its children.
    parent_index: Vec<isize>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Layout {
    node_index: Vec<usize>,
    styles: Vec<Vec<isize>>,
    bounds: Vec<[f64; 4]>,
    text: Vec<isize>,
}

/// Reads the top document, and each frame whose origin `counts`. An advertisement has no say.
pub async fn read(
    link: &Link,
    tab: &TabId,
    counts: impl Fn(&Origin) -> bool,
) -> Result<Totals, CallError> {
    let is_counted = |url: &str| Origin::of_url(url).is_some_and(|origin| counts(&origin));
    let page = tab.target();
    let (top, found) =
        tokio::try_join!(capture(link, &page), link.call_browser(GetTargets::FRAMES))?;
    let (mut captured, mut frames) = (vec![top], found.target_infos);
    while let Some(index) = frames.iter().position(|frame| {
        let is_below = |parent| captured.iter().any(|above| above.has_frame(parent));
        is_counted(&frame.url) && frame.parent_frame_id.as_ref().is_some_and(is_below)
    }) {
        let frame = frames.remove(index);
        let taken = tokio::time::timeout(FRAME_TIMEOUT, capture(link, &frame.target_id)).await;
        captured.extend(taken.ok().and_then(Result::ok));
    }
    let mut counted = Vec::new();
    for all in &mut captured {
        let mut documents = std::mem::take(&mut all.documents);
        documents.retain(|document| {
            all.text(document.frame_id) == tab.top_frame().as_str()
                || is_counted(all.text(document.url))
        });
        counted.push(documents);
    }
    let read_all = move || {
        let mut totals = Totals::default();
        for (all, documents) in captured.iter().zip(counted) {
            documents.iter().for_each(|document| totals.read(&all.visible_text(document)));
        }
        totals
    };
    Ok(off_thread(read_all).await)
}

async fn capture(link: &Link, target: &TargetId) -> Result<Captured, CallError> {
    let session = link.own_session_on(target).await?;
    link.call(&session, CaptureLayout { computed_styles: STYLES }).await
}

impl Captured {
    /// Leaves out what is hidden, and an old price that is struck through.
    fn visible_text(&self, Document { nodes, layout, .. }: &Document) -> Vec<TextRun<'_>> {
        let boxes = layout.node_index.iter().zip(&layout.styles).zip(&layout.bounds);
        let mut is_hidden = vec![false; nodes.parent_index.len()];
        let mut runs = Vec::new();
        for (((&node, styles), &[left, top, width, height]), &text) in boxes.zip(&layout.text) {
            let [visibility, opacity, overflow, decoration] =
                [0, 1, 2, 3].map(|at| styles.get(at).map_or("", |style| self.text(*style)));
            // The root's overflow applies to the window, whatever its own size.
            let is_root = nodes.is_root(node);
            let is_cut_off =
                !is_root && overflow != "visible" && width.min(height) <= CUT_OFF_PIXELS;
            if let Some(hides) = is_hidden.get_mut(node) {
                *hides |= is_cut_off
                    || opacity.parse().is_ok_and(|opacity: f64| opacity < MIN_OPACITY)
                    || decoration.contains("line-through");
            }
            let is_on_page = left + width > 0.0 && top + height > 0.0 && width.min(height) > 0.0;
            if !self.text(text).is_empty() && visibility == "visible" && is_on_page {
                runs.push((node, TextRun { text: self.text(text), left, top, width, height }));
            }
        }
        for (node, &parent) in nodes.parent_index.iter().enumerate() {
            is_hidden[node] |= is_hidden.get(parent as usize) == Some(&true);
        }
        runs.retain(|(node, _)| is_hidden.get(*node) == Some(&false));
        runs.into_iter().map(|(_, run)| run).collect()
    }

    fn has_frame(&self, frame: &FrameId) -> bool {
        self.documents.iter().any(|document| self.text(document.frame_id) == frame.as_str())
    }

    fn text(&self, index: isize) -> &str {
        self.strings.get(index as usize).map_or("", String::as_str)
    }
}

impl Nodes {
    /// Returns whether a node is the document, or one of the two levels of `html` and `body`.
    fn is_root(&self, node: usize) -> bool {
        let parent = |node: usize| usize::try_from(*self.parent_index.get(node)?).ok();
        parent(node).and_then(parent).and_then(parent).is_none()
    }
}
