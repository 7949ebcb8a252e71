//! A document's nodes, as the browser knows them.

use fillgate_rules::FrameId;
use serde::Deserialize;

use super::runtime::RemoteObject;

calls! {
    "DOM.describeNode": DescribeNode<'a> { object_id: &'a str, depth: u8, pierce: bool } -> Described;
    "DOM.disable": DisableDom {} -> super::Done;
    "DOM.enable": EnableDom {} -> super::Done;
    "DOM.getBoxModel": GetBoxModel<'a> { object_id: &'a str } -> super::Done;
    "DOM.getFrameOwner": GetFrameOwner<'a> { frame_id: &'a FrameId } -> Owner;
    "DOM.getOuterHTML": GetOuterHtml<'a> {
        object_id: &'a str,
        #[serde(rename = "includeShadowDOM")]
        include_shadow_dom: bool,
    } -> Markup;
    "DOM.performSearch": PerformSearch { query: String } -> Searched;
    "DOM.resolveNode": ResolveNode<'a> {
        backend_node_id: i64,
        execution_context_id: i32,
        object_group: &'a str,
    } -> Resolved;
}

#[derive(Deserialize)]
pub struct Described {
    pub node: Node,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Node {
    pub backend_node_id: i64,
    pub local_name: String,
    /// An element that holds a frame names it here. A document's root names the frame that it is
    /// in.
    pub frame_id: Option<FrameId>,
    /// Names and values alternate.
    #[serde(default)]
    pub attributes: Vec<String>,
    #[serde(default)]
    pub shadow_roots: Vec<Node>,
    pub shadow_root_type: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Owner {
    pub backend_node_id: i64,
}

#[derive(Deserialize)]
pub struct Markup {
    #[serde(rename = "outerHTML")]
    pub outer_html: String,
}

#[derive(Deserialize)]
pub struct Resolved {
    pub object: RemoteObject,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Searched {
    pub result_count: usize,
}
