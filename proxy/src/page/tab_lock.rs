//! Exclusive use of a tab. While the lock is held, no client can pause in fillgate's scripts or
//! enter its isolated worlds.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use fillgate_rules::guard::WORLD_PREFIX;
use fillgate_rules::{ContextId, FrameId, SessionId, TabId, TargetId};
use futures_util::future::try_join_all;
use parking_lot::Mutex;
use tokio::sync::OwnedMutexGuard;

use super::MAX_DEPTH;
use super::pictures::Pictures;
use crate::browser::cdp::page::CreateIsolatedWorld;
use crate::browser::cdp::runtime::Evaluate;
use crate::browser::cdp::target::GetTargetInfo;
use crate::browser::{CallError, Debugger, Link};

/// How many of a tab's worlds are guarded. Older ones are not, but no world is ever used twice.
const REMEMBERED_WORLDS: usize = 4096;

/// The tabs of one browser that fillgate has worked in.
pub struct Tabs {
    pub link: Arc<Link>,
    known: Mutex<HashMap<TabId, Arc<Tab>>>,
}

#[derive(Default)]
pub struct Tab {
    turn: Arc<tokio::sync::Mutex<()>>,
    worlds: Mutex<VecDeque<World>>,
    pub(super) pictures: Pictures,
}

struct World {
    target: TargetId,
    id: i32,
    name: String,
}

pub struct TabLock {
    pub link: Arc<Link>,
    pub id: TabId,
    pub browser_context: ContextId,
    tab: Arc<Tab>,
    muted: Vec<(SessionId, Debugger)>,
    _turn: OwnedMutexGuard<()>,
}

impl Tabs {
    pub fn new(link: Arc<Link>) -> Self {
        Self { link, known: Mutex::default() }
    }

    /// Returns `None` if fillgate has never worked in the tab.
    pub fn find(&self, tab: &TabId) -> Option<Arc<Tab>> {
        self.known.lock().get(tab).cloned()
    }

    /// Returns the id, browser context and state of the tab that `target` is, or is a frame of.
    pub(super) async fn holding(
        &self,
        target: &TargetId,
    ) -> Result<(TabId, ContextId, Arc<Tab>), CallError> {
        let link = &self.link;
        let (id, browser_context) = page_above(link, target).await?;
        self.check_free(&id)?;
        let tab = self.find(&id).unwrap_or_else(|| {
            let mut tabs = self.known.lock();
            tabs.retain(|id, _| link.knows(id));
            tabs.entry(id.clone()).or_default().clone()
        });
        Ok((id, browser_context, tab))
    }

    /// Fails while a person has the tab, since fillgate's work in it is done for clients.
    pub(super) fn check_free(&self, tab: &TabId) -> Result<(), CallError> {
        if self.link.is_taken(tab) { Err(CallError::Taken) } else { Ok(()) }
    }

    /// Locks the tab that `target` is, or is a frame of.
    pub async fn lock(&self, target: &TargetId) -> Result<TabLock, CallError> {
        self.lock_for(target, |_| true).await
    }

    /// Locks a tab for work in only some of its targets, so that a stuck one can't hold that up.
    pub(super) async fn lock_for(
        &self,
        target: &TargetId,
        is_entered: impl Fn(&TargetId) -> bool,
    ) -> Result<TabLock, CallError> {
        let link = &self.link;
        let (id, browser_context, tab) = self.holding(target).await?;
        let turn = tab.turn().await;
        self.check_free(&id)?;
        let muted = link.debuggers_in(&id, is_entered);
        let lock = TabLock { link: link.clone(), id, browser_context, tab, muted, _turn: turn };
        // Skipping pauses is not enough: a breakpoint's condition would still run.
        let calls = lock.muted.iter().map(|(session, _)| Debugger::MUTED.apply(link, session));
        try_join_all(calls).await?;
        Ok(lock)
    }
}

impl Tab {
    pub fn is_locked(&self) -> bool {
        self.turn.try_lock().is_err()
    }

    pub async fn turn(&self) -> OwnedMutexGuard<()> {
        self.turn.clone().lock_owned().await
    }

    pub fn made_world(&self, target: &TargetId, id: i32) -> bool {
        self.worlds.lock().iter().any(|world| world.id == id && world.target == *target)
    }

    /// Returns whether an execution context is one of fillgate's worlds. Ids are reused after a
    /// navigation, so it asks the context itself.
    pub async fn owns_world(&self, link: &Link, target: &TargetId, id: i32) -> bool {
        let is_it = |world: &World| world.id == id && world.target == *target;
        let name = self.worlds.lock().iter().rfind(|world| is_it(world)).map(|w| w.name.clone());
        let (Some(name), Ok(session)) = (name, link.own_session_on(target).await) else {
            return false;
        };
        let expression = format!("Object.hasOwn(self, '{name}')");
        let evaluate = Evaluate { expression, context_id: id, disable_breaks: true };
        let owned = match link.call(&session, evaluate).await {
            Ok(answer) => answer.result.value == true,
            Err(error) => matches!(error, CallError::Timeout),
        };
        self.worlds.lock().retain(|world| owned || !is_it(world));
        owned
    }
}

impl TabLock {
    /// Creates a world that nothing has run in, and returns its context id and name.
    pub(super) async fn new_world(
        &self,
        session: &SessionId,
        target: &TargetId,
        frame: &FrameId,
    ) -> Result<(i32, String), CallError> {
        let name = format!("{WORLD_PREFIX}{:032x}", rand::random::<u128>());
        let create = CreateIsolatedWorld { frame_id: frame, world_name: &name };
        let id = self.link.call(session, create).await?.execution_context_id;
        let mut worlds = self.tab.worlds.lock();
        if worlds.len() == REMEMBERED_WORLDS {
            worlds.pop_front();
        }
        worlds.push_back(World { target: target.clone(), id, name: name.clone() });
        Ok((id, name))
    }
}

impl Drop for TabLock {
    fn drop(&mut self) {
        // They stay muted while a person has the tab.
        for (session, debugger) in self.muted.iter().filter(|_| !self.link.is_taken(&self.id)) {
            drop(debugger.apply(&self.link, session));
        }
    }
}

/// Records a target's tab before a client attaches to it, since a nested frame names only the frame
/// above it.
pub async fn trace_to_tab(link: &Link, target: &TargetId) -> Result<(), CallError> {
    match page_above(link, target).await {
        Ok((tab, _)) if !target.is_page_of(&tab) => link.note_tab(target, &tab),
        // A service worker is in no tab, and Chrome has its own answer for a target that has gone.
        Ok(_) | Err(CallError::Refused) => {}
        Err(error) => return Err(error),
    }
    Ok(())
}

/// Returns the page that a target is or belongs to, and its browser context.
async fn page_above(link: &Link, target: &TargetId) -> Result<(TabId, ContextId), CallError> {
    if let Some(context) = link.context_of_page(target) {
        return Ok((target.as_tab(), context));
    }
    let mut target = target.clone();
    for _ in 0..MAX_DEPTH {
        let info = link.call_browser(GetTargetInfo { target_id: &target }).await?.target_info;
        if info.is_page() {
            return Ok((target.as_tab(), info.browser_context_id.ok_or(CallError::Malformed)?));
        }
        let above = info.parent_id.or(info.parent_frame_id.as_ref().map(FrameId::as_target));
        target = above.ok_or(CallError::Refused)?;
    }
    Err(CallError::Refused)
}
