//! One frame's document, entered through a fresh isolated world that the page can't touch.

use std::sync::Arc;

use fillgate_rules::guard::provenance::{agreed_origin, is_blank};
use fillgate_rules::{FrameId, LoaderId, Origin, SessionId, TargetId};
use serde::de::DeserializeOwned;

use super::TabLock;
use crate::browser::cdp::Call;
use crate::browser::cdp::dom::{DescribeNode, GetFrameOwner, Node, ResolveNode};
use crate::browser::cdp::page::{Frame, GetFrameTree};
use crate::browser::cdp::runtime::{
    Argument, CallForElements, CallFunctionOn, Element, Receiver, ReleaseObjectGroup, RemoteObject,
};
use crate::browser::{CallError, Link};

/// The page script, which returns the object whose methods are called below. That object is also
/// the world's only global, which marks the world as fillgate's. The text never varies, so that V8
/// compiles it once for all worlds.
const PAGE_SCRIPT: &str = concat!(
    "function (mark) {'use strict';\n",
    include_str!("scripts/changes.js"),
    include_str!("scripts/conceal.js"),
    include_str!("scripts/demands.js"),
    include_str!("scripts/drawn.js"),
    include_str!("scripts/edits.js"),
    include_str!("scripts/inspect.js"),
    include_str!("scripts/keys.js"),
    include_str!("scripts/mask.js"),
    include_str!("scripts/options.js"),
    include_str!("scripts/sealed.js"),
    include_str!("scripts/visible.js"),
    include_str!("scripts/write.js"),
    "return self[mark] = {
        ownOrigin, focusedIn, describe, describeAll, countPlainControls, plainControls, write, erase,
        wakeBox, probe, focusedBeside, comesToHold, passwordBoxes,
        readChanges, concealFound, blankFrames, endHold, adoptRoots, ownDocument, closedSample,
        painted, formOf, positionOf, fetchAgain, watchSealed, nextPageEvents, endWatch };}"
);

pub struct Document {
    /// This target's process holds the frame.
    pub target: TargetId,
    pub frame: FrameId,
    pub parent_frame: Option<FrameId>,
    /// The loader differs for each document that the frame has held.
    pub loader: LoaderId,
    /// The origin is set only if the browser and the document agree on an http(s) origin.
    pub origin: Option<Origin>,
    /// A blank frame has these documents above it, up to the one whose origin it has.
    pub creators: Vec<Frame>,
    /// This element had the focus when the document was entered.
    pub focused: Option<String>,
    world: World,
    /// This is the id of the object that [`PAGE_SCRIPT`] returned.
    script: String,
}

/// An isolated world in a frame. Dropping it releases each remote object that was made in it.
struct World {
    link: Arc<Link>,
    session: SessionId,
    context: i32,
    /// The world, its object group and its only global all have this name.
    name: String,
}

impl Document {
    /// Enters `frame`, which lies in the process of `target` or is a target itself.
    pub async fn enter(
        lock: &TabLock,
        target: &TargetId,
        frame: &FrameId,
    ) -> Result<Self, CallError> {
        let link = &lock.link;
        let (mut target, mut session) = (target.clone(), link.own_session_on(target).await?);
        let (before, (context, name)) = if target.root_frame() == *frame {
            // Chrome takes a session's commands in order, so the record is older than the world.
            let world = lock.new_world(&session, &target, frame);
            tokio::try_join!(biased; frame_record(link, &session, frame), world)?
        } else {
            let mut before = frame_record(link, &session, frame).await?;
            if before.is_none() {
                target = frame.as_target();
                session = link.own_session_on(&target).await?;
                before = frame_record(link, &session, frame).await?;
            }
            (before, lock.new_world(&session, &target, frame).await?)
        };
        let world = World { link: link.clone(), session, context, name };

        // Context ids are reused after a navigation, so these calls could run in another document's
        // main world. They did not if the loader is still the same after them. From then on only
        // object ids are used, and those die with their document.
        let (script, own_origin, focused, mut path) = tokio::try_join!(
            biased;
            world.run(PAGE_SCRIPT),
            world.run("(mark) => self[mark].ownOrigin()"),
            world.run("(mark) => self[mark].focusedIn()"),
            frame_path(link, &world.session, frame),
        )?;
        let script = script.object_id.ok_or(CallError::Refused)?;
        let after =
            path.pop().filter(|after| before.is_some_and(|it| it.loader_id == after.loader_id));
        let after = after.ok_or(CallError::Refused)?;
        let source = path.iter().rposition(|above| !is_blank(&above.url));
        let creators =
            path.split_off(source.filter(|_| is_blank(&after.url)).unwrap_or(path.len()));
        let source = creators.first().unwrap_or(&after);
        Ok(Self {
            target,
            origin: agreed_origin(&source.url, &source.security_origin, own_origin.value.as_str()),
            creators,
            frame: after.id,
            parent_frame: after.parent_id,
            loader: after.loader_id,
            focused: focused.object_id,
            world,
            script,
        })
    }

    /// Enters the top frame of the tab.
    pub async fn enter_top(lock: &TabLock) -> Result<Self, CallError> {
        Self::enter(lock, &lock.id.target(), &lock.id.top_frame()).await
    }

    /// Calls a function of the page script, and returns its value.
    pub async fn value<T: DeserializeOwned>(
        &self,
        function: &str,
        arguments: impl IntoIterator<Item = Argument<'_>>,
    ) -> Result<T, CallError> {
        value_of(self.world.call_function(self.invocation(function, arguments, true)).await?)
    }

    /// Calls an async function of the page script that ends soon, and returns its value.
    pub async fn settled<T: DeserializeOwned>(
        &self,
        function: &str,
        arguments: impl IntoIterator<Item = Argument<'_>>,
    ) -> Result<T, CallError> {
        value_of(self.world.call_function(self.awaited(function, arguments)).await?)
    }

    /// Calls an async function of the page script, and waits for its value with no time limit.
    pub async fn wait_for<T: DeserializeOwned>(
        &self,
        function: &str,
        arguments: impl IntoIterator<Item = Argument<'_>>,
    ) -> Result<T, CallError> {
        let call = self.awaited(function, arguments);
        value_of(self.world.link.call_untimed(&self.world.session, call).await?.result)
    }

    /// Calls a function of the page script, and returns the id of the resulting object, if any.
    pub async fn object(
        &self,
        function: &str,
        arguments: impl IntoIterator<Item = Argument<'_>>,
    ) -> Result<Option<String>, CallError> {
        Ok(self.world.call_function(self.invocation(function, arguments, false)).await?.object_id)
    }

    /// Calls a function of the page script that returns elements, and describes them all at once.
    pub(super) async fn elements(
        &self,
        function: &str,
        arguments: impl IntoIterator<Item = Argument<'_>>,
    ) -> Result<Vec<Element>, CallError> {
        let call = CallForElements::of(self.invocation(function, arguments, false));
        Ok(self.call(call).await?.into_elements())
    }

    /// Returns the browser's description of a node, which shows what scripts can't see.
    pub async fn node(&self, object: &str) -> Result<Node, CallError> {
        Ok(self.call(DescribeNode { object_id: object, depth: 0, pierce: true }).await?.node)
    }

    /// Returns the element in this document that holds a frame.
    pub async fn owner_of(&self, frame: &FrameId) -> Result<String, CallError> {
        self.resolve(self.call(GetFrameOwner { frame_id: frame }).await?.backend_node_id).await
    }

    pub async fn resolve(&self, backend_node_id: i64) -> Result<String, CallError> {
        let World { context, name, .. } = &self.world;
        let resolve =
            ResolveNode { backend_node_id, execution_context_id: *context, object_group: name };
        self.call(resolve).await?.object.object_id.ok_or(CallError::Refused)
    }

    /// Calls a function of the page script, and does not wait.
    pub fn notify<'a>(&self, function: &str, arguments: impl IntoIterator<Item = Argument<'a>>) {
        self.world.link.notify(&self.world.session, self.invocation(function, arguments, true));
    }

    pub(super) async fn call<C: Call>(&self, call: C) -> Result<C::Reply, CallError> {
        self.world.link.call(&self.world.session, call).await
    }

    fn awaited<'s, 'a: 's>(
        &'s self,
        function: &str,
        arguments: impl IntoIterator<Item = Argument<'a>>,
    ) -> CallFunctionOn<'s> {
        CallFunctionOn { await_promise: true, ..self.invocation(function, arguments, true) }
    }

    fn invocation<'s, 'a: 's>(
        &'s self,
        function: &str,
        arguments: impl IntoIterator<Item = Argument<'a>>,
        return_by_value: bool,
    ) -> CallFunctionOn<'s> {
        let declaration = format!("function (...all) {{ return this.{function}(...all); }}");
        let call = self.world.invocation(Receiver::Object(&self.script), declaration);
        CallFunctionOn {
            arguments: arguments.into_iter().collect::<Vec<_>>(),
            return_by_value,
            ..call
        }
    }
}

impl World {
    /// Calls a function with the name of the world's global.
    async fn run(&self, function: &str) -> Result<RemoteObject, CallError> {
        let call = self.invocation(Receiver::World(self.context), function.to_owned());
        let arguments = vec![Argument::Value(self.name.as_str().into())];
        self.call_function(CallFunctionOn { arguments, ..call }).await
    }

    async fn call_function(&self, call: CallFunctionOn<'_>) -> Result<RemoteObject, CallError> {
        let answer = self.link.call(&self.session, call).await?;
        answer.exception_details.map_or(Ok(answer.result), |_| Err(CallError::Refused))
    }

    fn invocation<'a>(&'a self, receiver: Receiver<'a>, function: String) -> CallFunctionOn<'a> {
        CallFunctionOn {
            receiver,
            function_declaration: function,
            arguments: Vec::new(),
            object_group: &self.name,
            return_by_value: false,
            await_promise: false,
            silent: true,
        }
    }
}

impl Drop for World {
    fn drop(&mut self) {
        self.link.notify(&self.session, ReleaseObjectGroup { object_group: &self.name });
    }
}

/// Returns the browser's record of a frame, or `None` if it is not in the process of the session's
/// target.
pub async fn frame_record(
    link: &Link,
    session: &SessionId,
    frame: &FrameId,
) -> Result<Option<Frame>, CallError> {
    Ok(frame_path(link, session, frame).await?.pop())
}

fn value_of<T: DeserializeOwned>(result: RemoteObject) -> Result<T, CallError> {
    serde_json::from_value(result.value).map_err(|_| CallError::Malformed)
}

/// Returns the records from the root of the session's target down to a frame, or none.
async fn frame_path(
    link: &Link,
    session: &SessionId,
    frame: &FrameId,
) -> Result<Vec<Frame>, CallError> {
    let mut trees = vec![(0, link.call(session, GetFrameTree {}).await?.frame_tree)];
    let mut path: Vec<Frame> = Vec::new();
    while let Some((depth, tree)) = trees.pop() {
        path.truncate(depth);
        path.push(tree.frame);
        if path[depth].id == *frame {
            return Ok(path);
        }
        trees.extend(tree.child_frames.into_iter().map(|child| (depth + 1, child)));
    }
    Ok(Vec::new())
}
