//! Targets, sessions and browser contexts.

use fillgate_rules::{ContextId, FrameId, SessionId, TabId, TargetId};
use serde::{Deserialize, Serialize};

use super::Done;

calls! {
    "Target.activateTarget": ActivateTarget<'a> { target_id: &'a TargetId } -> Done;
    "Target.attachToBrowserTarget": AttachToBrowserTarget {} -> Attached;
    "Target.attachToTarget": AttachToTarget<'a> {
        target_id: &'a TargetId,
        flatten: bool,
    } -> Attached;
    "Target.closeTarget": CloseTarget<'a> { target_id: &'a TargetId } -> Done;
    "Target.createTarget": CreateTarget<'a> { url: &'a str } -> Created;
    "Target.detachFromTarget": DetachFromTarget<'a> { session_id: &'a SessionId } -> Done;
    "Target.disposeBrowserContext": DisposeBrowserContext<'a> {
        browser_context_id: &'a ContextId,
    } -> Done;
    "Target.getBrowserContexts": GetBrowserContexts {} -> Contexts;
    "Target.getTargetInfo": GetTargetInfo<'a> { target_id: &'a TargetId } -> Described;
    "Target.getTargetInfo": GetOwnTargetInfo {} -> Described;
    "Target.getTargets": GetTargets {} maybe { filter: [Filter; 1] } -> Targets;
    "Target.setAutoAttach": SetAutoAttach {
        auto_attach: bool,
        wait_for_debugger_on_start: bool,
        flatten: bool,
    } -> Done;
    "Target.setDiscoverTargets": SetDiscoverTargets { discover: bool } -> Done;
}

impl GetTargets {
    pub const ALL: Self = Self { filter: None };
    /// The frames that have a process of their own.
    pub const FRAMES: Self = Self { filter: Some([Filter { r#type: "iframe" }]) };
}

#[derive(Serialize)]
pub struct Filter {
    r#type: &'static str,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Attached {
    pub session_id: SessionId,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Created {
    pub target_id: TargetId,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Contexts {
    pub browser_context_ids: Vec<ContextId>,
    /// Older browsers do not report the default context.
    pub default_browser_context_id: Option<ContextId>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Described {
    pub target_info: TargetInfo,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Targets {
    pub target_infos: Vec<TargetInfo>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TargetInfo {
    pub target_id: TargetId,
    pub r#type: String,
    /// A page has a subtype while it is prerendered and not yet shown.
    pub subtype: Option<String>,
    pub title: String,
    pub url: String,
    pub browser_context_id: Option<ContextId>,
    /// A frame or a worker names its parent target. Older browsers name only the parent frame.
    pub parent_id: Option<TargetId>,
    pub parent_frame_id: Option<FrameId>,
    pub opener_id: Option<TabId>,
}

impl TargetInfo {
    pub fn is_page(&self) -> bool {
        self.r#type == "page"
    }
}
