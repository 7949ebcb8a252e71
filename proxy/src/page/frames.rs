//! A tab's frames as they are now, with those that do not answer.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Value, json};
use tokio::task::JoinHandle;

use crate::browser::{CallError, Link};

/// A frame of another site that takes longer counts as stuck.
const TIMEOUT: Duration = Duration::from_secs(3);

pub struct Frame {
    pub id: String,
    pub parent: Option<String>,
    pub target: String,
    /// `None` if the frame does not answer. Those inside it are then left out.
    pub loader: Option<String>,
}

/// For each stuck target, the call that it has not answered. Until it does, nobody waits again.
#[derive(Default)]
pub struct Stuck(HashMap<String, JoinHandle<Result<Value, CallError>>>);

impl Stuck {
    /// Each frame comes after its parent.
    pub async fn frames_of(
        &mut self,
        link: &Arc<Link>,
        page: &str,
    ) -> Result<Vec<Frame>, CallError> {
        self.0.retain(|_, call| !call.is_finished());
        let session = link.own_session_on(page).await?;
        let filter = json!({ "filter": [{ "type": "iframe" }] });
        let (top, targets) = tokio::try_join!(
            link.call(&session, "Page.getFrameTree", json!({})),
            link.call(link.own_session(), "Target.getTargets", filter),
        )?;
        let mut frames = Vec::new();
        add_tree(&mut frames, page, None, &top);
        let infos = targets["targetInfos"].as_array().into_iter().flatten();
        let mut others: Vec<_> = infos
            .filter_map(|info| info["targetId"].as_str().zip(info["parentFrameId"].as_str()))
            .collect();
        loop {
            let answers = |id: &str| frames.iter().any(|it| it.id == id && it.loader.is_some());
            let below: Vec<_> = others.extract_if(.., |(_, parent)| answers(parent)).collect();
            if below.is_empty() {
                return Ok(frames);
            }
            let ask = |target: &str| {
                let (link, target) = (link.clone(), target.to_owned());
                tokio::spawn(async move {
                    let session = link.own_session_on(&target).await?;
                    link.call_untimed(&session, "Page.getFrameTree", "{}").await
                })
            };
            let calls = below.iter().map(async |(target, _)| {
                let mut call = (!self.0.contains_key(*target)).then(|| ask(target))?;
                Some(tokio::time::timeout(TIMEOUT, &mut call).await.map_err(|_| call))
            });
            let outcomes = join_all(calls.collect::<Vec<_>>()).await;
            for ((target, parent), outcome) in below.into_iter().zip(outcomes) {
                // A frame that is changing its process may be in both.
                frames.retain(|frame| frame.id != target);
                match outcome {
                    Some(Ok(Ok(Ok(tree)))) => {
                        add_tree(&mut frames, target, Some(parent), &tree);
                        continue;
                    }
                    Some(Err(call)) => drop(self.0.insert(target.to_owned(), call)),
                    _ => {}
                }
                let (id, parent) = (target.to_owned(), Some(parent.to_owned()));
                frames.push(Frame { target: id.clone(), id, parent, loader: None });
            }
        }
    }
}

fn add_tree(frames: &mut Vec<Frame>, target: &str, parent: Option<&str>, answer: &Value) {
    let mut trees = vec![(parent, &answer["frameTree"])];
    while let Some((parent, tree)) = trees.pop() {
        let text = |name: &str| tree["frame"][name].as_str().unwrap_or_default();
        frames.push(Frame {
            id: text("id").to_owned(),
            parent: parent.map(str::to_owned),
            target: target.to_owned(),
            loader: Some(text("loaderId").to_owned()),
        });
        let children = tree["childFrames"].as_array().into_iter().flatten();
        trees.extend(children.map(|child| (Some(text("id")), child)));
    }
}
