//! A flat copy of each document in a tab. It shows closed shadow roots, which no script can enter.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use fillgate_rules::scrub::Scrubber;
use fillgate_rules::{FrameId, TabId, TargetId};
use serde::{Deserialize, Serialize};

use super::TabLock;
use crate::browser::cdp::Call;
use crate::browser::cdp::runtime::Element;
use crate::browser::cdp::target::GetTargets;
use crate::browser::{CallError, Link};
use crate::os::threads::off_thread;

const NAMING_ATTRIBUTES: [&str; 6] =
    ["name", "id", "class", "placeholder", "aria-label", "data-testid"];

/// The documents of one target. Each text is an index into `strings`, or -1.
pub struct Snapshot {
    pub target: TargetId,
    pub documents: Vec<DocumentSnapshot>,
    strings: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct CaptureSnapshot {
    computed_styles: [&'static str; 0],
}

impl Call for CaptureSnapshot {
    const METHOD: &'static str = "DOMSnapshot.captureSnapshot";
    type Reply = Captured;
}

#[derive(Deserialize)]
struct Captured {
    documents: Vec<DocumentSnapshot>,
    strings: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DocumentSnapshot {
    pub frame_id: isize,
    pub nodes: Nodes,
    pub layout: Layout,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Nodes {
    pub parent_index: Vec<isize>,
    pub node_name: Vec<isize>,
    pub backend_node_id: Vec<i64>,
    node_value: Vec<isize>,
    /// Each node has its attributes' names and values in turn.
    attributes: Vec<Vec<isize>>,
    shadow_root_type: Sparse,
    input_value: Sparse,
    text_value: Sparse,
}

#[derive(Default, Deserialize)]
struct Sparse {
    index: Vec<usize>,
    value: Vec<isize>,
}

/// The nodes that are drawn.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Layout {
    pub node_index: Vec<usize>,
}

impl Snapshot {
    /// Returns whether any text, value or attribute in the tab holds a secret.
    pub async fn holds_secret(lock: &TabLock, scrubber: Arc<Scrubber>) -> Result<bool, CallError> {
        let snapshots = Self::of_page(&lock.link, &lock.id, None).await?;
        let tab = lock.id.clone();
        let mut texts = snapshots.into_iter().flat_map(|snapshot| snapshot.strings);
        Ok(off_thread(move || texts.any(|text| scrubber.finds(&text, Some(&tab)))).await)
    }

    /// Returns a snapshot of the page's own target, then one of each out-of-process frame below it.
    /// With `timeout` a slow frame is left out, so the result must not be used to hide secrets.
    pub async fn of_page(
        link: &Link,
        page: &TabId,
        timeout: Option<Duration>,
    ) -> Result<Vec<Self>, CallError> {
        Self::with_frames(link, Self::of_target(link, &page.target()), timeout).await
    }

    /// Does as [`Self::of_page`] does, with the first snapshot taken by `top`.
    pub(super) async fn with_frames(
        link: &Link,
        top: impl Future<Output = Result<Self, CallError>>,
        timeout: Option<Duration>,
    ) -> Result<Vec<Self>, CallError> {
        let (top, found) = tokio::try_join!(top, link.call_browser(GetTargets::FRAMES))?;
        let mut frames = found.target_infos;
        let mut snapshots = vec![top];
        while let Some(index) = frames.iter().position(|frame| {
            snapshots
                .iter()
                .any(|above| frame.parent_frame_id.as_ref().is_some_and(|id| above.has_frame(id)))
        }) {
            let frame = frames.remove(index);
            let taken = Self::of_target(link, &frame.target_id);
            let Ok(taken) = tokio::time::timeout(timeout.unwrap_or(Duration::MAX), taken).await
            else {
                continue;
            };
            match taken {
                Ok(snapshot) => snapshots.push(snapshot),
                Err(CallError::Closed | CallError::Refused) => {} // The frame has gone.
                Err(error) => return Err(error),
            }
        }
        Ok(snapshots)
    }

    pub(super) async fn of_target(link: &Link, target: &TargetId) -> Result<Self, CallError> {
        let session = link.own_session_on(target).await?;
        let Captured { documents, strings } =
            link.call(&session, CaptureSnapshot { computed_styles: [] }).await?;
        Ok(Self { target: target.clone(), documents, strings })
    }

    /// Returns a snapshot of a target's frames in which only these elements of the first are drawn.
    pub(super) fn of_elements(target: TargetId, frames: &[FrameId], drawn: Vec<Element>) -> Self {
        let empty = |frame_id| DocumentSnapshot {
            frame_id,
            nodes: Nodes::default(),
            layout: Layout { node_index: Vec::new() },
        };
        let mut documents: Vec<_> = (0..frames.len() as isize).map(empty).collect();
        let mut strings: Vec<_> = frames.iter().map(|it| it.as_str().to_owned()).collect();
        if let Some(DocumentSnapshot { nodes, layout, .. }) = documents.first_mut() {
            layout.node_index.extend(0..drawn.len());
            for element in drawn {
                nodes.backend_node_id.push(element.backend_node_id);
                nodes.node_name.push(strings.len() as isize);
                strings.push(element.local_name);
            }
        }
        Self { target, documents, strings }
    }

    /// Returns each first child inside a frame's closed shadow roots, which includes at least one
    /// node of each root.
    pub(super) fn first_in_closed_roots(&self, frame: &FrameId) -> Vec<i64> {
        let mut found = Vec::new();
        for DocumentSnapshot { nodes, .. } in
            self.documents.iter().filter(|it| self.text(it.frame_id) == frame.as_str())
        {
            let Sparse { index, value } = &nodes.shadow_root_type;
            let mut parents = HashSet::new();
            for (&node, &mode) in index.iter().zip(value) {
                let name = nodes.node_name.get(node).map(|name| self.text(*name));
                if self.text(mode) == "closed"
                    && !name.is_some_and(|name| name.starts_with(':'))
                    && parents.insert(nodes.parent_index.get(node))
                {
                    found.extend(nodes.backend_node_id.get(node));
                }
            }
        }
        found
    }

    /// Returns each input and text area of a document, with its value.
    pub(super) fn values<'a>(
        &'a self,
        document: &'a DocumentSnapshot,
    ) -> impl Iterator<Item = (i64, &'a str)> {
        let Nodes { backend_node_id, input_value, text_value, .. } = &document.nodes;
        let all =
            [input_value, text_value].into_iter().flat_map(|it| it.index.iter().zip(&it.value));
        all.filter_map(|(node, value)| Some((*backend_node_id.get(*node)?, self.text(*value))))
    }

    /// Returns the documents' texts and values in their order, one in each line. After those, each
    /// that its element names is repeated behind that name.
    pub fn labelled_text(&self) -> String {
        let (mut flow, mut named) = (String::new(), String::new());
        for DocumentSnapshot { nodes, .. } in &self.documents {
            let boxes = [&nodes.input_value, &nodes.text_value].into_iter();
            let values: HashMap<_, _> =
                boxes.flat_map(|it| it.index.iter().zip(&it.value)).collect();
            let name_of = |node: usize| nodes.node_name.get(node).map_or("", |it| self.text(*it));
            for (node, own) in nodes.node_value.iter().enumerate() {
                let parent = nodes.parent_index.get(node).map_or(usize::MAX, |it| *it as usize);
                let (element, text) = match values.get(&node) {
                    Some(value) => (node, self.text(**value).trim()),
                    None if matches!(name_of(parent), "SCRIPT" | "STYLE") => continue,
                    None if name_of(node) == "#text" => (parent, self.text(*own).trim()),
                    None => continue,
                };
                flow.extend([text, "\n"].into_iter().filter(|_| !text.is_empty()));
                let attributes = nodes.attributes.get(element).filter(|_| !text.is_empty());
                for pair in attributes.into_iter().flat_map(|all| all.chunks_exact(2)) {
                    if NAMING_ATTRIBUTES.contains(&self.text(pair[0])) {
                        named.extend([";", self.text(pair[1]), ": ", text, "\n"]);
                    }
                }
            }
        }
        flow + &named
    }

    pub fn text(&self, index: isize) -> &str {
        self.strings.get(index as usize).map_or("", String::as_str)
    }

    pub fn has_frame(&self, frame: &FrameId) -> bool {
        self.documents.iter().any(|document| self.text(document.frame_id) == frame.as_str())
    }
}
