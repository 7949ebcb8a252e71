//! The visible form controls of a tab, through frames and shadow roots.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use fillgate_rules::FrameId;
use fillgate_rules::fill::form::Control;
use futures_util::future::join_all;

use super::snapshot::{DocumentSnapshot, Snapshot};
use super::{Argument, Document, FieldHandle, MAX_DEPTH, TabLock, large};
use crate::browser::CallError;

pub(super) const CONTROL_TAGS: [&str; 3] = ["input", "select", "textarea"];
pub(super) const MAX_CONTROLS: usize = 1000;
const MAX_PROBES: usize = 12;
/// An unresponsive advertisement must not keep the rest of the page from being filled.
const FRAME_TIMEOUT: Duration = Duration::from_secs(3);

struct Survey<'a> {
    lock: &'a TabLock,
    snapshots: &'a [Snapshot],
    entered: HashMap<FrameId, Arc<Document>>,
}

/// With `may_focus`, a box that changes when it gets the focus is described as it then is.
pub async fn controls(
    lock: &TabLock,
    top: Arc<Document>,
    may_focus: bool,
) -> Result<Vec<FieldHandle>, CallError> {
    let own = async {
        match large::controls_only(&top).await {
            Ok(Some(snapshot)) => Ok(snapshot),
            Ok(None) | Err(CallError::Refused | CallError::Malformed) => {
                Snapshot::of_target(&lock.link, &lock.id.target()).await
            }
            Err(error) => Err(error),
        }
    };
    let snapshots = Snapshot::with_frames(&lock.link, own, Some(FRAME_TIMEOUT)).await?;
    let entered = HashMap::from([(top.frame.clone(), top)]);
    let mut survey = Survey { lock, snapshots: &snapshots, entered };
    let documents =
        snapshots.iter().flat_map(|all| all.documents.iter().map(move |one| (all, one)));
    let documents: Vec<_> = documents.enumerate().collect();
    let mut handles = Vec::new();
    for (number, (snapshot, document)) in documents {
        let nodes = drawn_controls(snapshot, document);
        match survey.describe(&FrameId::new(snapshot.text(document.frame_id)), nodes, number).await
        {
            Ok(found) => handles.extend(found),
            // A subframe, such as an advertisement, has navigated or gone.
            Err(CallError::Refused | CallError::Closed) if number > 0 => {}
            Err(error) => return Err(error),
        }
    }
    let sleeping =
        handles.iter_mut().filter(|it: &&mut FieldHandle| may_focus && it.control.may_wake());
    for handle in sleeping.take(MAX_PROBES) {
        match handle.probe().await {
            Ok(()) | Err(CallError::Refused | CallError::Closed) => {}
            Err(error) => return Err(error),
        }
    }
    handles.retain(|handle| handle.control.visible);
    Ok(handles)
}

fn drawn_controls(snapshot: &Snapshot, document: &DocumentSnapshot) -> Vec<i64> {
    let mut drawn = document.layout.node_index.clone();
    drawn.sort_unstable();
    drawn.dedup();
    let control = |node: usize| {
        let name = snapshot.text(*document.nodes.node_name.get(node)?);
        let is_control = CONTROL_TAGS.iter().any(|tag| tag.eq_ignore_ascii_case(name));
        document.nodes.backend_node_id.get(node).copied().filter(|_| is_control)
    };
    drawn.into_iter().filter_map(control).take(MAX_CONTROLS).collect()
}

impl Survey<'_> {
    async fn describe(
        &mut self,
        frame: &FrameId,
        nodes: Vec<i64>,
        number: usize,
    ) -> Result<Vec<FieldHandle>, CallError> {
        if nodes.is_empty() || !self.is_shown(frame).await? {
            return Ok(Vec::new());
        }
        let document = self.enter(frame).await?;
        let elements = join_all(nodes.iter().map(|node| document.resolve(*node))).await;
        let found: Vec<_> = nodes
            .into_iter()
            .zip(elements)
            .filter_map(|(node, it)| Some((node, it.ok()?)))
            .collect();
        let arguments: Vec<_> =
            found.iter().map(|(_, element)| Argument::Object(element)).collect();
        let controls: Vec<Control> = document.value("describeAll", arguments).await?;
        let handles =
            found.into_iter().zip(controls).map(|((node, element), control)| FieldHandle {
                document: document.clone(),
                element,
                node,
                control: Control { document: number, ..control },
                became_visible_late: false,
                opener: None,
            });
        Ok(handles.collect())
    }

    /// Returns whether the frame's element is visible, and that of each frame above it.
    async fn is_shown(&mut self, frame: &FrameId) -> Result<bool, CallError> {
        let mut document = self.enter(frame).await?;
        for _ in 0..MAX_DEPTH {
            let Some(parent) = &document.parent_frame else { return Ok(true) };
            let parent = self.enter(parent).await?;
            let owner = parent.owner_of(&document.frame).await?;
            if !parent.value::<Control>("describe", [Argument::Object(&owner)]).await?.visible {
                break;
            }
            document = parent;
        }
        Ok(false)
    }

    async fn enter(&mut self, frame: &FrameId) -> Result<Arc<Document>, CallError> {
        if let Some(document) = self.entered.get(frame) {
            return Ok(document.clone());
        }
        let holder = self.snapshots.iter().find(|snapshot| snapshot.has_frame(frame));
        let target = &holder.ok_or(CallError::Refused)?.target;
        let document = Arc::new(Document::enter(self.lock, target, frame).await?);
        self.entered.insert(frame.clone(), document.clone());
        Ok(document)
    }
}
