//! A flat copy of each document in a tab. It shows closed shadow roots, which no script can enter.

use std::collections::HashSet;
use std::time::Duration;

use fillgate_rules::scrub::Scrubber;
use serde::Deserialize;
use serde_json::{Value, json};

use super::TabLock;
use crate::browser::{CallError, Link};

/// The documents of one target. Each text is an index into `strings`, or -1.
#[derive(Deserialize)]
pub struct Snapshot {
    #[serde(skip)]
    pub target: String,
    pub documents: Vec<DocumentSnapshot>,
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
    shadow_root_type: Sparse,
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
    /// Whether any text, value or attribute in the tab holds a secret.
    pub async fn holds_secret(lock: &TabLock, scrubber: &Scrubber) -> Result<bool, CallError> {
        let snapshots = Self::of_page(&lock.link, &lock.id, None).await?;
        let mut texts = snapshots.iter().flat_map(|snapshot| &snapshot.strings);
        Ok(texts.any(|text| scrubber.finds(text, Some(&lock.id))))
    }

    /// The page's own target first, then each out-of-process frame below it. With `timeout`, a
    /// frame that takes longer is left out, which will not do for hiding secrets.
    pub async fn of_page(
        link: &Link,
        page: &str,
        timeout: Option<Duration>,
    ) -> Result<Vec<Self>, CallError> {
        let filter = json!({ "filter": [{ "type": "iframe" }] });
        let (top, mut found) = tokio::try_join!(
            Self::of_target(link, page),
            link.call(link.own_session(), "Target.getTargets", filter),
        )?;
        let mut frames: Vec<Value> =
            serde_json::from_value(found["targetInfos"].take()).unwrap_or_default();
        let mut snapshots = vec![top];
        while let Some(index) = frames.iter().position(|frame| {
            snapshots
                .iter()
                .any(|above| frame["parentFrameId"].as_str().is_some_and(|id| above.has_frame(id)))
        }) {
            let frame = frames.remove(index);
            let taken = Self::of_target(link, frame["targetId"].as_str().unwrap_or_default());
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

    pub(super) async fn of_target(link: &Link, target: &str) -> Result<Self, CallError> {
        let session = link.own_session_on(target).await?;
        let params = json!({ "computedStyles": [] });
        let answer = link.call(&session, "DOMSnapshot.captureSnapshot", params).await?;
        let snapshot: Self = serde_json::from_value(answer).map_err(|_| CallError::Malformed)?;
        Ok(Self { target: target.to_owned(), ..snapshot })
    }

    /// Each first child inside a frame's closed shadow roots, so at least one node of each root.
    pub(super) fn first_in_closed_roots(&self, frame: &str) -> Vec<i64> {
        let mut found = Vec::new();
        for DocumentSnapshot { nodes, .. } in
            self.documents.iter().filter(|it| self.text(it.frame_id) == frame)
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

    pub fn text(&self, index: isize) -> &str {
        self.strings.get(index as usize).map_or("", String::as_str)
    }

    pub fn has_frame(&self, frame: &str) -> bool {
        self.documents.iter().any(|document| self.text(document.frame_id) == frame)
    }
}
