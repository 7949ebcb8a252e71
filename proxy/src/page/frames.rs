//! Lists a tab's current frames, including those that do not answer.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use fillgate_rules::{FrameId, LoaderId, TabId, TargetId};
use futures_util::future::join_all;
use tokio::task::JoinHandle;

use crate::browser::cdp::page::{FrameTree, FrameTrees, GetFrameTree};
use crate::browser::cdp::target::GetTargets;
use crate::browser::{CallError, Link};

/// A cross-site frame that takes longer to answer counts as unresponsive.
const TIMEOUT: Duration = Duration::from_secs(3);

pub struct Frame {
    pub id: FrameId,
    pub parent: Option<FrameId>,
    pub target: TargetId,
    /// There is no loader if the frame does not answer. Its child frames are then left out.
    pub loader: Option<LoaderId>,
}

/// The pending call of each unresponsive target. The target is not waited for again until it
/// answers that call.
#[derive(Default)]
pub struct UnresponsiveTargets(HashMap<TargetId, JoinHandle<Result<FrameTrees, CallError>>>);

impl UnresponsiveTargets {
    /// Returns a tab's frames, each after its parent.
    pub async fn frames_of(
        &mut self,
        link: &Arc<Link>,
        page: &TabId,
    ) -> Result<Vec<Frame>, CallError> {
        self.0.retain(|_, call| !call.is_finished());
        let page = &page.target();
        let session = link.own_session_on(page).await?;
        let (top, targets) = tokio::try_join!(
            link.call(&session, GetFrameTree {}),
            link.call_browser(GetTargets::FRAMES),
        )?;
        let mut frames = Vec::new();
        add_tree(&mut frames, page, None, &top);
        let infos = targets.target_infos.iter();
        let mut others: Vec<_> = infos
            .filter_map(|info| Some((&info.target_id, info.parent_frame_id.as_ref()?)))
            .collect();
        loop {
            let answers =
                |id: &FrameId| frames.iter().any(|it| it.id == *id && it.loader.is_some());
            let below: Vec<_> = others.extract_if(.., |(_, parent)| answers(parent)).collect();
            if below.is_empty() {
                return Ok(frames);
            }
            let ask = |target: &TargetId| {
                let (link, target) = (link.clone(), target.clone());
                tokio::spawn(async move {
                    let session = link.own_session_on(&target).await?;
                    link.call_untimed(&session, GetFrameTree {}).await
                })
            };
            let calls = below.iter().map(async |(target, _)| {
                let mut call = (!self.0.contains_key(*target)).then(|| ask(target))?;
                Some(tokio::time::timeout(TIMEOUT, &mut call).await.map_err(|_| call))
            });
            let outcomes = join_all(calls.collect::<Vec<_>>()).await;
            for ((target, parent), outcome) in below.into_iter().zip(outcomes) {
                // A frame that is changing its process may be listed by both targets.
                frames.retain(|frame| frame.id != target.root_frame());
                match outcome {
                    Some(Ok(Ok(Ok(tree)))) => {
                        add_tree(&mut frames, target, Some(parent), &tree);
                        continue;
                    }
                    Some(Err(call)) => drop(self.0.insert(target.clone(), call)),
                    _ => {}
                }
                let (id, parent) = (target.root_frame(), Some(parent.clone()));
                frames.push(Frame { id, parent, target: target.clone(), loader: None });
            }
        }
    }
}

fn add_tree(
    frames: &mut Vec<Frame>,
    target: &TargetId,
    parent: Option<&FrameId>,
    answer: &FrameTrees,
) {
    let mut trees = vec![(parent, &answer.frame_tree)];
    while let Some((parent, FrameTree { frame, child_frames })) = trees.pop() {
        frames.push(Frame {
            id: frame.id.clone(),
            parent: parent.cloned(),
            target: target.clone(),
            loader: Some(frame.loader_id.clone()),
        });
        trees.extend(child_frames.iter().map(|child| (Some(&frame.id), child)));
    }
}
