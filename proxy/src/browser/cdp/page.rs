//! A tab's frames, pictures and keyboard.

use fillgate_rules::{FrameId, LoaderId};
use serde::Deserialize;

use super::Done;

calls! {
    "Emulation.setFocusEmulationEnabled": EmulateFocus { enabled: bool } -> Done;
    "Input.dispatchKeyEvent": DispatchKeyEvent {
        r#type: &'static str,
        key: &'static str,
        code: &'static str,
        windows_virtual_key_code: u8,
    } -> Done;
    "Page.addScriptToEvaluateOnNewDocument": AddScript<'a> { source: &'a str } maybe {
        world_name: &'a str,
        run_immediately: bool,
    } -> Done;
    "Page.captureScreenshot": CaptureScreenshot { format: &'static str, quality: u8 } maybe {
        optimize_for_speed: bool,
    } -> Picture;
    "Page.createIsolatedWorld": CreateIsolatedWorld<'a> {
        frame_id: &'a FrameId,
        world_name: &'a str,
    } -> World;
    "Page.enable": EnablePage {} -> Done;
    "Page.getFrameTree": GetFrameTree {} -> FrameTrees;
    "Page.getNavigationHistory": GetHistory {} -> History;
    "Page.handleJavaScriptDialog": HandleDialog<'a> { accept: bool } maybe {
        prompt_text: &'a str,
    } -> Done;
    "Page.navigate": Navigate<'a> { url: &'a str } -> Done;
    "Page.navigateToHistoryEntry": GoToEntry { entry_id: i32 } -> Done;
    "Page.removeScriptToEvaluateOnNewDocument": RemoveScript<'a> { identifier: &'a str } -> Done;
    "Page.screencastFrameAck": ScreencastFrameAck { session_id: i32 } -> Done;
    "Page.startScreencast": StartScreencast {
        format: &'static str,
        quality: u8,
        max_width: u32,
        max_height: u32,
    } -> Done;
    "Page.stopScreencast": StopScreencast {} -> Done;
    "Performance.enable": EnablePerformance {} -> Done;
    "Performance.getMetrics": GetMetrics {} -> Metrics;
}

#[derive(Deserialize)]
pub struct Picture {
    /// The image is in base64.
    pub data: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct World {
    pub execution_context_id: i32,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FrameTrees {
    pub frame_tree: FrameTree,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FrameTree {
    pub frame: Frame,
    #[serde(default)]
    pub child_frames: Vec<FrameTree>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Frame {
    pub id: FrameId,
    pub parent_id: Option<FrameId>,
    pub loader_id: LoaderId,
    pub url: String,
    pub security_origin: String,
    #[serde(default)]
    pub mime_type: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct History {
    pub current_index: usize,
    pub entries: Vec<HistoryEntry>,
}

#[derive(Deserialize)]
pub struct HistoryEntry {
    pub id: i32,
    pub url: String,
}

#[derive(Deserialize)]
pub struct Metrics {
    pub metrics: Vec<Metric>,
}

#[derive(Deserialize)]
pub struct Metric {
    pub name: String,
    pub value: f64,
}
