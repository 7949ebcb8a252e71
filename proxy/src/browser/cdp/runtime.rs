//! Scripts in a page, and the debugger that could stop them.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Done;

calls! {
    "Debugger.setBreakpointsActive": SetBreakpointsActive { active: bool } -> Done;
    "Debugger.setSkipAllPauses": SetSkipAllPauses { skip: bool } -> Done;
    "Log.clear": ClearLog {} -> Done;
    "Runtime.addBinding": AddBinding<'a> { name: &'a str, execution_context_name: &'a str } -> Done;
    "Runtime.discardConsoleEntries": DiscardConsole {} -> Done;
    "Runtime.enable": EnableRuntime {} -> Done;
    "Runtime.callFunctionOn": CallFunctionOn<'a> {
        #[serde(flatten)]
        receiver: Receiver<'a>,
        function_declaration: String,
        arguments: Vec<Argument<'a>>,
        object_group: &'a str,
        return_by_value: bool,
        await_promise: bool,
        silent: bool,
    } -> Evaluated;
    "Runtime.callFunctionOn": CallForElements<'a> {
        #[serde(flatten)]
        call: CallFunctionOn<'a>,
        serialization_options: Value,
    } -> Elements;
    "Runtime.evaluate": Evaluate {
        expression: String,
        context_id: i32,
        disable_breaks: bool,
    } -> Evaluated;
    "Runtime.evaluate": EvaluateInWorker { expression: String, disable_breaks: bool } -> Done;
    "Runtime.runIfWaitingForDebugger": RunIfWaitingForDebugger {} -> Done;
    "Runtime.releaseObjectGroup": ReleaseObjectGroup<'a> { object_group: &'a str } -> Done;
}

/// The `this` of a called function.
#[derive(Serialize)]
pub enum Receiver<'a> {
    #[serde(rename = "objectId")]
    Object(&'a str),
    #[serde(rename = "executionContextId")]
    World(i32),
}

#[derive(Serialize)]
pub enum Argument<'a> {
    #[serde(rename = "objectId")]
    Object(&'a str),
    #[serde(rename = "value")]
    Value(Value),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Evaluated {
    pub result: RemoteObject,
    pub exception_details: Option<Done>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RemoteObject {
    pub object_id: Option<String>,
    /// This is null for `undefined`, and for an object that was not asked for by value.
    #[serde(default)]
    pub value: Value,
}

impl<'a> CallForElements<'a> {
    /// The function must return an array of elements.
    pub fn of(call: CallFunctionOn<'a>) -> Self {
        Self { call, serialization_options: json!({ "serialization": "deep", "maxDepth": 1 }) }
    }
}

#[derive(Deserialize)]
pub struct Elements {
    result: Serialized,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Serialized {
    deep_serialized_value: Typed<Vec<Typed<Element>>>,
}

#[derive(Deserialize)]
struct Typed<T> {
    value: T,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Element {
    pub backend_node_id: i64,
    pub local_name: String,
    /// A closed root counts, and so does one of the browser's own.
    pub shadow_root: Option<Done>,
}

impl Elements {
    pub fn into_elements(self) -> Vec<Element> {
        self.result.deep_serialized_value.value.into_iter().map(|it| it.value).collect()
    }
}
