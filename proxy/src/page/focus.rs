//! Finds the focused element of a tab, through frames and shadow roots.

use std::sync::Arc;
use std::time::Duration;

use fillgate_rules::TargetId;
use fillgate_rules::fill::form::Control;
use tokio::time::{Instant, sleep};

use super::{Argument, Document, FieldHandle, MAX_DEPTH, TabLock};
use crate::browser::cdp::dom::{DescribeNode, GetBoxModel, Node};
use crate::browser::{CallError, Link, SessionInfo};

/// Clients type into a drawer or an accordion while it still slides open.
const VISIBILITY_TIMEOUT: Duration = Duration::from_secs(1);
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// The element that a client's library has just focused, in order to type into it.
#[derive(Clone)]
pub struct FocusHint {
    pub session: Arc<SessionInfo>,
    /// The object id is the client's own handle on the element.
    pub object_id: String,
}

/// Returns the top document and the focused field.
pub async fn find(
    lock: &TabLock,
    hint: Option<&FocusHint>,
) -> Result<(Arc<Document>, FieldHandle), CallError> {
    let top = Document::enter_top(lock);
    let (top, hinted) = tokio::join!(top, hinted_field(&lock.link, hint));
    let top = Arc::new(top?);
    let mut document = top.clone();
    let mut element = document.focused.clone().ok_or(CallError::Refused)?;
    let (mut frames_are_visible, mut became_visible_late) = (true, false);
    let deadline = Instant::now() + VISIBILITY_TIMEOUT;
    for _ in 0..MAX_DEPTH {
        let describe = || document.value::<Control>("describe", [Argument::Object(&element)]);
        let (node, mut control) = tokio::try_join!(document.node(&element), describe())?;
        let may_slide_in = matches!(node.local_name.as_str(), "input" | "iframe");
        while may_slide_in && !control.visible && Instant::now() < deadline {
            sleep(POLL_INTERVAL).await;
            (control, became_visible_late) = (describe().await?, true);
        }
        if let Some(frame) = node.frame_id.as_ref().filter(|frame| **frame != document.frame) {
            frames_are_visible &= control.visible;
            document = Arc::new(Document::enter(lock, &document.target, frame).await?);
            element = document.focused.clone().ok_or(CallError::Refused)?;
        } else if let Some(inner) = focused_in_closed_root(&document, &node).await? {
            element = inner;
        } else {
            control.visible &= frames_are_visible;
            control.displaced = hinted.is_some_and(|(target, id)| {
                target != document.target || id != node.backend_node_id
            });
            control.typed_into = true;
            let node = node.backend_node_id;
            return Ok((
                top,
                FieldHandle { document, element, node, control, became_visible_late, opener: None },
            ));
        }
    }
    Err(CallError::Refused)
}

async fn focused_in_closed_root(
    document: &Document,
    host: &Node,
) -> Result<Option<String>, CallError> {
    let mut roots = host.shadow_roots.iter();
    let Some(root) = roots.find(|root| root.shadow_root_type.as_deref() == Some("closed")) else {
        return Ok(None);
    };
    let root = document.resolve(root.backend_node_id).await?;
    document.object("focusedIn", [Argument::Object(&root)]).await
}

/// Returns the target and node id of the form field that the client tried to focus. A label or a
/// wrapper passes the focus on by design, so it does not count. Nor does a box that has given way to
/// another, and is no longer drawn.
async fn hinted_field(link: &Link, hint: Option<&FocusHint>) -> Option<(TargetId, i64)> {
    let FocusHint { session, object_id } = hint?;
    let describe = DescribeNode { object_id, depth: 0, pierce: false };
    let drawn = link.call(&session.id, GetBoxModel { object_id });
    let node = tokio::try_join!(link.call(&session.id, describe), drawn).ok()?.0.node;
    let is_field = matches!(node.local_name.as_str(), "input" | "textarea" | "select");
    is_field.then(|| (session.target.clone(), node.backend_node_id))
}
