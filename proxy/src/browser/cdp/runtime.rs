//! Scripts in a page, and the debugger that could stop them.

use serde::{Deserialize, Serialize};
use serde_json::Value;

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
