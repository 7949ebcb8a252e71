//! Follows a taken page and each of its frames, on sessions that no client can address.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use fillgate_rules::cdp::{Message, RawObject};
use fillgate_rules::{Origin, SessionId, TabId};
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, OptionFuture, join_all};
use tokio::task::JoinSet;
use tokio::time::{sleep_until, timeout};

use super::HandOver;
use super::screen::Screen;
use super::view::{Dialog, Page};
use crate::browser::cdp::page::{
    AddScript, EmulateFocus, EnablePage, Frame, GetFrameTree, HandleDialog,
};
use crate::browser::cdp::runtime::{
    AddBinding, ClearLog, DiscardConsole, EnableRuntime, Evaluate, RunIfWaitingForDebugger,
};
use crate::browser::cdp::target::{DetachFromTarget, SetAutoAttach};
use crate::browser::{CALL_TIMEOUT, CallError};
use crate::page::typing::{self, BINDING, END_WATCH};

const MAX_MESSAGE_CHARS: usize = 1000;

const AUTHORED: &str = "The agent wrote this page; it did not come from the site. Load it afresh.";
const READABLE: &str = "The agent may be able to read and change this site’s traffic.";

struct Follower {
    hand_over: Arc<HandOver>,
    tab: TabId,
    session: SessionId,
    /// Only the session on the page itself has a screen.
    screen: Option<Screen>,
    /// This is the page's latest document. It may be known before the page is listed.
    top: Option<Top>,
    /// The typing script runs in these execution contexts.
    worlds: HashSet<i32>,
    frames: JoinSet<()>,
}

#[derive(Clone, Default)]
struct Top {
    origin: Option<Origin>,
    warning: Option<&'static str>,
}

/// Follows a page until it closes or the hand-over ends. A new popup is shown at once.
pub async fn page(hand_over: Arc<HandOver>, tab: TabId, is_new: bool) {
    let link = hand_over.link();
    let attach = async {
        // A fill that is under way ends first.
        let known = hand_over.host.browser.tabs.find(&tab);
        OptionFuture::from(known.as_ref().map(|tab| tab.turn())).await;
        let lease = hand_over.lease.lock().as_ref().map(|lease| lease.session.clone());
        link.attach(&lease.ok_or(CallError::Closed)?, &tab.target()).await
    };
    let Some(Ok(session)) = hand_over.closing.run_until_cancelled(attach).await else { return };
    link.notify(&session, EmulateFocus { enabled: true });
    let follower = Follower::new(&hand_over, &tab, session, Some(Screen::default()));
    follower.run(is_new).await;
    hand_over.change(|view| {
        view.pages.retain(|page| page.tab != tab);
        if let Some(last) = view.pages.last().filter(|_| view.shown == tab).cloned() {
            view.show(&last.tab);
        }
    });
}

impl Follower {
    fn new(it: &Arc<HandOver>, tab: &TabId, session: SessionId, screen: Option<Screen>) -> Self {
        let (top, worlds, frames) = Default::default();
        Self { hand_over: it.clone(), tab: tab.clone(), session, screen, top, worlds, frames }
    }

    fn run(mut self, is_new: bool) -> BoxFuture<'static, ()> {
        async move {
            let hand_over = self.hand_over.clone();
            let link = hand_over.link();
            let (mut events, mut views) = (link.listen(&self.session), hand_over.view.subscribe());
            self.set_up();
            // Chrome takes a session's commands in order, so this reply shows that the script runs.
            let mut tree = Some(link.call_untimed(&self.session, GetFrameTree {}).boxed());
            link.notify(&self.session, RunIfWaitingForDebugger {});
            loop {
                let screen = self.screen.as_mut();
                let due = screen.map(|it| it.update(&hand_over, &self.tab, &self.session));
                tokio::select! {
                    biased;
                    () = hand_over.closing.cancelled() => break,
                    event = events.recv() => match event {
                        Some(event) => drop(self.handle(&event)),
                        None => break,
                    },
                    Some(answer) = OptionFuture::from(tree.as_mut()) => {
                        tree = None;
                        if let Ok(answer) = answer {
                            // Events are handled first, so one may be newer than this answer.
                            if self.top.is_none() {
                                self.note_top(&answer.frame_tree.frame);
                            }
                            self.list(is_new);
                        }
                    }
                    Some(_) = self.frames.join_next() => {}
                    Some(()) = OptionFuture::from(due.map(sleep_until)) => {}
                    Ok(()) = views.changed(), if due.is_some() => {}
                }
            }
            self.end_watch().await;
            while let Ok(event) = events.try_recv() {
                self.handle(&event);
            }
            hand_over.finish_edits(&self.session, None);
            self.frames.join_all().await;
        }
        .boxed()
    }

    fn set_up(&self) {
        let (link, session, world) = (self.hand_over.link(), &self.session, &self.hand_over.world);
        link.notify(session, EnablePage {});
        link.notify(session, EnableRuntime {});
        link.notify(session, AddBinding { name: BINDING, execution_context_name: world });
        self.add_script();
        let attach =
            SetAutoAttach { auto_attach: true, wait_for_debugger_on_start: true, flatten: true };
        link.notify(session, attach);
    }

    fn add_script(&self) {
        let (source, world_name) = (&typing::script(), Some(self.hand_over.world.as_str()));
        let add = AddScript { source, world_name, run_immediately: Some(true) };
        self.hand_over.link().notify(&self.session, add);
    }

    async fn end_watch(&self) {
        let (link, session) = (self.hand_over.link(), &self.session);
        link.notify(session, HandleDialog { accept: false, prompt_text: None });
        let calls = self.worlds.iter().map(|&context_id| {
            let end = Evaluate { expression: END_WATCH.into(), context_id, disable_breaks: true };
            link.call_untimed(session, end)
        });
        let calls = join_all(calls.collect::<Vec<_>>());
        // Chrome would replay the page's console to the next client that asks for it.
        let erased = link.call_untimed(session, DiscardConsole {});
        let cleared = link.call_untimed(session, ClearLog {});
        // A page that is stuck can't make its last report. What it reported before is masked.
        let _ = timeout(CALL_TIMEOUT, async { tokio::join!(calls, erased, cleared) }).await;
    }

    fn handle(&mut self, event: &Message) -> Option<()> {
        let (hand_over, members) = (self.hand_over.clone(), event.members());
        let params = members.object("params");
        match event.method()? {
            "Page.screencastFrame" => {
                self.screen.as_mut()?.take_frame(&hand_over, &self.tab, &self.session, &params);
            }
            "Runtime.bindingCalled" => {
                let world =
                    params.integer("executionContextId").filter(|it| self.worlds.contains(it))?;
                hand_over.take_report(
                    &self.tab,
                    (self.session.clone(), world),
                    &params.text("payload")?,
                );
            }
            "Runtime.executionContextCreated" => {
                let context = params.object("context");
                if context.text("name")? == hand_over.world {
                    self.worlds.insert(context.integer("id")?);
                }
            }
            "Runtime.executionContextDestroyed" => {
                let world = params.integer("executionContextId")?;
                self.worlds.remove(&world);
                hand_over.finish_edits(&self.session, Some(world));
            }
            "Runtime.executionContextsCleared" => {
                self.worlds.clear();
                hand_over.finish_edits(&self.session, None);
            }
            "Page.frameNavigated" => {
                // A document that was left before the hand-over has no script.
                if params.text("type").is_some_and(|kind| kind == "BackForwardCacheRestore") {
                    self.add_script();
                }
                self.note_top(&params.get("frame")?);
            }
            "Page.javascriptDialogOpening" => self.open_dialog(&params)?,
            "Page.javascriptDialogClosed" => {
                hand_over.change_page(&self.tab, |page| page.dialog = None);
            }
            "Target.attachedToTarget" => {
                let session = SessionId::new(params.text("sessionId")?);
                let is_frame = params.object("targetInfo").text("type")? == "iframe";
                if is_frame && !hand_over.closing.is_cancelled() {
                    self.frames.spawn(Self::new(&hand_over, &self.tab, session, None).run(false));
                } else {
                    hand_over.link().notify(&session, RunIfWaitingForDebugger {});
                    hand_over
                        .link()
                        .notify(&self.session, DetachFromTarget { session_id: &session });
                }
            }
            _ => {}
        }
        Some(())
    }

    fn open_dialog(&self, event: &RawObject<'_>) -> Option<()> {
        let kind = event.text("type").filter(|_| self.screen.is_some())?;
        if self.hand_over.is_loading_afresh.load(Ordering::Relaxed) && kind == "beforeunload" {
            self.hand_over
                .link()
                .notify(&self.session, HandleDialog { accept: true, prompt_text: None });
            return Some(());
        }
        let message = event.text("message")?.chars().take(MAX_MESSAGE_CHARS).collect();
        // A dialog stalls the call that would list its page.
        self.list(true);
        self.hand_over.change_page(&self.tab, |page| page.dialog = Some(Dialog { kind, message }));
        Some(())
    }

    fn list(&self, must_show: bool) {
        if self.screen.is_none() {
            return;
        }
        self.hand_over.change(|view| {
            if view.page(&self.tab).is_none() {
                let (tab, session) = (self.tab.clone(), self.session.clone());
                let Top { origin, warning } = self.top.clone().unwrap_or_default();
                let (focus, dialog) = Default::default();
                let place = if tab == self.hand_over.tab { 0 } else { view.pages.len() };
                view.pages.insert(place, Page { tab, origin, focus, warning, dialog, session });
            }
            if must_show {
                view.show(&self.tab);
            }
        });
    }

    fn note_top(&mut self, frame: &Frame) {
        if self.screen.is_none() || frame.parent_id.is_some() {
            return;
        }
        let (hand_over, origin) = (&self.hand_over, Origin::of_url(&frame.url));
        let provenance = &hand_over.host.browser.interceptor.provenance;
        let is_readable = |origin| {
            provenance.check_route(hand_over.link(), &hand_over.context, origin, false).is_err()
        };
        let warning = match provenance.is_authored(&frame.id, &frame.loader_id) {
            true => Some(AUTHORED),
            false => origin.as_ref().is_some_and(is_readable).then_some(READABLE),
        };
        self.top = Some(Top { origin: origin.clone(), warning });
        // The last site's picture must not stand under this one's origin.
        if hand_over.page(&self.tab).is_some_and(|page| page.origin != origin) {
            hand_over.change(|view| drop(view.frame.take_if(|_| view.shown == self.tab)));
        }
        hand_over.change_page(&self.tab, |page| {
            (page.origin, page.focus, page.warning) = (origin, None, warning);
        });
    }
}
