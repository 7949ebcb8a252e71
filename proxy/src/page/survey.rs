//! The visible form controls of a tab, through frames and shadow roots.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use fillgate_rules::fill::form::Control;
use futures_util::future::join_all;

use super::snapshot::{Sheet, Snapshot};
use super::{Argument, Document, MAX_DEPTH, Spot, Visit};
use crate::browser::CallError;

const MAX_CONTROLS: usize = 1000;
/// A stuck advertisement must not keep the rest of the page from being filled.
const BUSY_FRAME: Duration = Duration::from_secs(3);

struct Survey<'a> {
    visit: &'a Visit,
    snapshots: &'a [Snapshot],
    entered: HashMap<String, Arc<Document>>,
}

pub async fn controls(visit: &Visit, top: Arc<Document>) -> Result<Vec<Spot>, CallError> {
    let snapshots = Snapshot::of_page(&visit.link, &visit.id, Some(BUSY_FRAME)).await?;
    let entered = HashMap::from([(top.frame.clone(), top)]);
    let mut survey = Survey { visit, snapshots: &snapshots, entered };
    let sheets = snapshots.iter().flat_map(|all| all.documents.iter().map(move |one| (all, one)));
    let sheets: Vec<_> = sheets.enumerate().collect();
    let mut spots = Vec::new();
    for (number, (snapshot, sheet)) in sheets {
        let nodes = drawn_controls(snapshot, sheet);
        match survey.describe(snapshot.text(sheet.frame_id), nodes, number).await {
            Ok(found) => spots.extend(found),
            // Some other frame, such as an advertisement, has moved on.
            Err(CallError::Refused | CallError::Closed) if number > 0 => {}
            Err(error) => return Err(error),
        }
    }
    Ok(spots)
}

fn drawn_controls(snapshot: &Snapshot, sheet: &Sheet) -> Vec<i64> {
    let mut drawn = sheet.layout.node_index.clone();
    drawn.sort_unstable();
    drawn.dedup();
    let control = |node: usize| {
        let name = snapshot.text(*sheet.nodes.node_name.get(node)?);
        let is_control =
            ["input", "select", "textarea"].iter().any(|tag| tag.eq_ignore_ascii_case(name));
        sheet.nodes.backend_node_id.get(node).copied().filter(|_| is_control)
    };
    drawn.into_iter().filter_map(control).take(MAX_CONTROLS).collect()
}

impl Survey<'_> {
    async fn describe(
        &mut self,
        frame: &str,
        nodes: Vec<i64>,
        number: usize,
    ) -> Result<Vec<Spot>, CallError> {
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
        let spots = found.into_iter().zip(controls).map(|((node, element), control)| Spot {
            document: document.clone(),
            element,
            node,
            control: Control { document: number, ..control },
            was_awaited: false,
        });
        Ok(spots.filter(|spot| spot.control.visible).collect())
    }

    /// Whether the frame's element is visible, and that of each frame above it.
    async fn is_shown(&mut self, frame: &str) -> Result<bool, CallError> {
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

    async fn enter(&mut self, frame: &str) -> Result<Arc<Document>, CallError> {
        if let Some(document) = self.entered.get(frame) {
            return Ok(document.clone());
        }
        let holder = self.snapshots.iter().find(|snapshot| snapshot.has_frame(frame));
        let target = &holder.ok_or(CallError::Refused)?.target;
        let document = Arc::new(Document::enter(self.visit, target, frame).await?);
        self.entered.insert(frame.to_owned(), document.clone());
        Ok(document)
    }
}
