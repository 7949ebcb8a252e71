//! One frame's document, entered through a fresh isolated world that the page can't touch.

use std::sync::Arc;

use fillgate_rules::Origin;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::TabLock;
use crate::browser::{CallError, Link};

/// Gives the object whose methods are called below. That is also the one global, by which the world
/// is known as fillgate's. The text never varies, so that V8 compiles it once for all worlds.
const PAGE_SCRIPT: &str = concat!(
    "function (mark) {'use strict';\n",
    include_str!("scripts/changes.js"),
    include_str!("scripts/conceal.js"),
    include_str!("scripts/drawn.js"),
    include_str!("scripts/edits.js"),
    include_str!("scripts/inspect.js"),
    include_str!("scripts/mask.js"),
    include_str!("scripts/options.js"),
    include_str!("scripts/sealed.js"),
    include_str!("scripts/visible.js"),
    include_str!("scripts/write.js"),
    "return self[mark] = {
        ownOrigin, focusedIn, describe, describeAll, write, erase,
        readChanges, concealFound, blankFrames, endHold, adoptRoots, ownDocument, closedSample,
        painted, formOf, fetchAgain, watchSealed, nextSign, endWatch };}"
);

pub struct Document {
    link: Arc<Link>,
    /// The target whose process holds this frame.
    pub target: String,
    session: String,
    pub frame: String,
    pub parent_frame: Option<String>,
    /// Differs for each document that the frame has held.
    pub loader: String,
    /// Set only if the browser and the document agree on an http(s) origin.
    pub origin: Option<Origin>,
    /// The element that had the focus on entry.
    pub focused: Option<String>,
    context: i32,
    script: String,
    /// Holds each remote object that was made here.
    group: String,
}

pub enum Argument<'a> {
    Object(&'a str),
    Value(Value),
}

impl Document {
    /// Enters `frame`, which lies in the process of `target` or is a target itself.
    pub async fn enter(lock: &TabLock, target: &str, frame: &str) -> Result<Self, CallError> {
        let link = &lock.link;
        let mut document = Self {
            link: link.clone(),
            target: target.to_owned(),
            session: link.own_session_on(target).await?,
            frame: frame.to_owned(),
            parent_frame: None,
            loader: String::new(),
            origin: None,
            focused: None,
            context: 0,
            script: String::new(),
            group: String::new(),
        };
        let (before, world) = if target == frame {
            // Chrome takes a session's commands in order, so the record is older than the world.
            let world = lock.new_world(&document.session, target, frame);
            tokio::try_join!(biased; document.frame_record(), world)?
        } else {
            let mut before = document.frame_record().await?;
            if before.is_null() {
                document.target = frame.to_owned();
                document.session = link.own_session_on(frame).await?;
                before = document.frame_record().await?;
            }
            (before, lock.new_world(&document.session, &document.target, frame).await?)
        };
        (document.context, document.group) = world;

        // Context ids are reused after a navigation, so these calls could run in another document's
        // main world. They did not if the loader is still the same after them. From then on only
        // object ids are used, and those die with their document.
        let (script, own_origin, focused, after) = tokio::try_join!(
            biased;
            document.run_in_world(PAGE_SCRIPT),
            document.run_in_world("(mark) => self[mark].ownOrigin()"),
            document.run_in_world("(mark) => self[mark].focusedIn()"),
            document.frame_record(),
        )?;
        document.script = object_id(&script).ok_or(CallError::Refused)?;
        document.focused = object_id(&focused);
        if after.is_null() || after["loaderId"] != before["loaderId"] {
            return Err(CallError::Refused);
        }
        let claims =
            [after["url"].as_str(), after["securityOrigin"].as_str(), own_origin["value"].as_str()];
        let [by_url, by_browser, by_page] = claims.map(|claim| claim.and_then(Origin::of_url));
        document.origin = by_url
            .filter(|origin| [by_browser, by_page].iter().all(|o| o.as_ref() == Some(origin)));
        document.parent_frame = after["parentId"].as_str().map(str::to_owned);
        document.loader = after["loaderId"].as_str().unwrap_or_default().to_owned();
        Ok(document)
    }

    /// Calls a function of the page script for its value.
    pub async fn value<T: DeserializeOwned>(
        &self,
        function: &str,
        arguments: impl IntoIterator<Item = Argument<'_>>,
    ) -> Result<T, CallError> {
        let mut result = self.run(function, arguments, true).await?;
        serde_json::from_value(result["value"].take()).map_err(|_| CallError::Malformed)
    }

    /// Calls an async function of the page script, and waits for its value with no time limit.
    pub async fn wait_for<T: DeserializeOwned>(
        &self,
        function: &str,
        arguments: impl IntoIterator<Item = Argument<'_>>,
    ) -> Result<T, CallError> {
        let mut params = self.invocation(function, arguments, true);
        params["awaitPromise"] = true.into();
        let params = params.to_string();
        let mut answer =
            self.link.call_untimed(&self.session, "Runtime.callFunctionOn", &params).await?;
        serde_json::from_value(answer["result"]["value"].take()).map_err(|_| CallError::Malformed)
    }

    /// Calls a function of the page script for the id of the object that it returns, if any.
    pub async fn object(
        &self,
        function: &str,
        arguments: impl IntoIterator<Item = Argument<'_>>,
    ) -> Result<Option<String>, CallError> {
        Ok(object_id(&self.run(function, arguments, false).await?))
    }

    /// The browser's description of a node, which shows what scripts can't see.
    pub async fn node(&self, object: &str) -> Result<Value, CallError> {
        let params = json!({ "objectId": object, "depth": 0, "pierce": true });
        Ok(self.call("DOM.describeNode", params).await?["node"].take())
    }

    /// The element in this document that holds a frame.
    pub async fn owner_of(&self, frame: &str) -> Result<String, CallError> {
        let owner = self.call("DOM.getFrameOwner", json!({ "frameId": frame })).await?;
        self.resolve(owner["backendNodeId"].as_i64().ok_or(CallError::Malformed)?).await
    }

    pub async fn resolve(&self, backend_node_id: i64) -> Result<String, CallError> {
        let params = json!({
            "backendNodeId": backend_node_id,
            "executionContextId": self.context,
            "objectGroup": self.group,
        });
        object_id(&self.call("DOM.resolveNode", params).await?["object"]).ok_or(CallError::Refused)
    }

    async fn run(
        &self,
        function: &str,
        arguments: impl IntoIterator<Item = Argument<'_>>,
        by_value: bool,
    ) -> Result<Value, CallError> {
        self.call_function(self.invocation(function, arguments, by_value)).await
    }

    async fn run_in_world(&self, function: &str) -> Result<Value, CallError> {
        let params = json!({
            "executionContextId": self.context,
            "functionDeclaration": function,
            "arguments": [{ "value": self.group }],
            "objectGroup": self.group,
            "silent": true,
        });
        self.call_function(params).await
    }

    async fn call_function(&self, params: Value) -> Result<Value, CallError> {
        let mut answer = self.call("Runtime.callFunctionOn", params).await?;
        answer["exceptionDetails"]
            .is_null()
            .then(|| answer["result"].take())
            .ok_or(CallError::Refused)
    }

    /// Calls a function of the page script, and does not wait.
    pub fn tell<'a>(&self, function: &str, arguments: impl IntoIterator<Item = Argument<'a>>) {
        let params = self.invocation(function, arguments, true).to_string();
        self.link.notify(&self.session, "Runtime.callFunctionOn", &params);
    }

    fn invocation<'a>(
        &self,
        function: &str,
        arguments: impl IntoIterator<Item = Argument<'a>>,
        by_value: bool,
    ) -> Value {
        let arguments = arguments.into_iter().map(|argument| match argument {
            Argument::Object(id) => json!({ "objectId": id }),
            Argument::Value(value) => json!({ "value": value }),
        });
        json!({
            "objectId": self.script,
            "functionDeclaration": format!("function (...all) {{ return this.{function}(...all); }}"),
            "arguments": arguments.collect::<Value>(),
            "returnByValue": by_value,
            "objectGroup": self.group,
            "silent": true,
        })
    }

    async fn frame_record(&self) -> Result<Value, CallError> {
        frame_record(&self.link, &self.session, &self.frame).await
    }

    pub(super) async fn call(&self, method: &str, params: Value) -> Result<Value, CallError> {
        self.link.call(&self.session, method, params).await
    }
}

impl Drop for Document {
    fn drop(&mut self) {
        let params = json!({ "objectGroup": self.group }).to_string();
        self.link.notify(&self.session, "Runtime.releaseObjectGroup", &params);
    }
}

/// The browser's word on a frame. Null if it is not in the process of the session's target.
pub async fn frame_record(link: &Link, session: &str, frame: &str) -> Result<Value, CallError> {
    let answer = link.call(session, "Page.getFrameTree", json!({})).await?;
    let mut trees = vec![&answer["frameTree"]];
    while let Some(tree) = trees.pop() {
        if tree["frame"]["id"] == frame {
            return Ok(tree["frame"].clone());
        }
        trees.extend(tree["childFrames"].as_array().into_iter().flatten());
    }
    Ok(Value::Null)
}

fn object_id(remote_object: &Value) -> Option<String> {
    remote_object["objectId"].as_str().map(str::to_owned)
}
