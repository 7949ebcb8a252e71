//! Lists the controls of a large page without a snapshot, which copies every node.
//!
//! A script sees no closed shadow root, but the browser's own search does. If both count the same
//! controls, then none is in a shadow root or in a frame of the same process.

use futures_util::future::try_join_all;

use super::snapshot::Snapshot;
use super::survey::{CONTROL_TAGS, MAX_CONTROLS};
use super::{Argument, Document};
use crate::browser::CallError;
use crate::browser::cdp::dom::{DisableDom, EnableDom, PerformSearch};
use crate::browser::cdp::page::GetFrameTree;
use crate::browser::cdp::runtime::Element;

/// A page with fewer elements is quick to copy.
const LARGE: usize = 5000;

/// Returns a snapshot that has only the drawn controls, or `None` if a whole one is needed.
pub async fn controls_only(top: &Document) -> Result<Option<Snapshot>, CallError> {
    let count: Option<usize> =
        top.value("countPlainControls", [Argument::Value(LARGE.into())]).await?;
    let Some(count) = count else { return Ok(None) };
    let searches = CONTROL_TAGS.map(|tag| top.call(PerformSearch { query: format!("<{tag}>") }));
    // Chrome takes these in order. While the domain is on, it watches each change to the page.
    let (_, found, _) = tokio::join!(
        biased;
        top.call(EnableDom {}),
        try_join_all(searches),
        top.call(DisableDom {}),
    );
    if found?.iter().map(|it| it.result_count).sum::<usize>() != count {
        return Ok(None);
    }
    let elements = top.elements("plainControls", [Argument::Value(MAX_CONTROLS.into())]).await?;
    let is_control = |it: &Element| CONTROL_TAGS.contains(&it.local_name.as_str());
    let (controls, above): (Vec<_>, Vec<_>) = elements.into_iter().partition(is_control);
    // A root's slots can draw the controls in another order. The browser's own in `details` don't.
    if above.iter().any(|it| it.shadow_root.is_some() && it.local_name != "details") {
        return Ok(None);
    }
    let (mut frames, mut trees) = (Vec::new(), vec![top.call(GetFrameTree {}).await?.frame_tree]);
    while let Some(tree) = trees.pop() {
        frames.push(tree.frame.id);
        trees.extend(tree.child_frames);
    }
    Ok(Some(Snapshot::of_elements(top.target.clone(), &frames, controls)))
}
