//! What the gate does with the browser's replies and events.

use fillgate_rules::cdp::methods::{MethodPolicy, Routing, Setting};
use fillgate_rules::cdp::taken::{self, EventRule};
use fillgate_rules::cdp::{Message, RawObject, error_code};
use fillgate_rules::{ContextId, SessionId, TabId, TargetId};
use serde_json::json;
use serde_json::value::RawValue;

use super::{Gate, OwnCall, Reach};
use crate::browser::routes::Routes;

impl Routes {
    /// Returns what a client gets of an event now.
    pub fn screen_event(&mut self, event: Message) -> Option<Message> {
        let session = event.session().and_then(|id| self.sessions.get(id));
        let Some(session) = session.filter(|it| it.owner.is_some()) else { return Some(event) };
        let rule = taken::event_rule(event.method()?);
        let (id, is_held) = (session.info.id.clone(), self.gate.holds(session));
        let (is_browser, reach) = (session.info.is_browser(), session.reach);
        let params = || event.members().object("params");
        let is_concerned = is_held
            || match rule {
                EventRule::Attached | EventRule::TargetCreated | EventRule::TargetChanged => {
                    self.is_taken_target(&params().object("targetInfo"))
                }
                EventRule::Detached | EventRule::TargetDestroyed => true,
                // A library would wait for ever for the event that announced the request.
                EventRule::RequestPaused
                    if params().text("networkId").is_some_and(|it| self.gate.hidden.has(&it)) =>
                {
                    true
                }
                EventRule::RequestPaused | EventRule::Challenge | EventRule::Cut => {
                    is_browser && self.may_be_taken_frame(params().text("frameId"))
                }
                _ => false,
            };
        match is_concerned {
            true => self.gate.screen(rule, &id, reach, event),
            false => Some(event),
        }
    }

    /// Returns what a client gets of a reply now. A reply that is held stays pending, so it fails
    /// like any other if its session ends meanwhile.
    pub fn screen_reply(
        &mut self,
        session: &SessionId,
        policy: MethodPolicy,
        passes: bool,
        reply: Message,
    ) -> Option<Message> {
        let is_held = self.sessions.get(session).is_some_and(|it| self.gate.holds(it));
        if !is_held && policy.routing != Routing::ListsTargets {
            return Some(reply);
        }
        let (id, members) = (reply.id()?, reply.members());
        let Some(result) = members.raw("result") else { return Some(reply) };
        let shown = if !is_held {
            self.without_taken_targets(&members.object("result"))
        } else if passes || policy.setting == Setting::AddScript {
            self.gate.note_tree(session, &members.object("result").object("frameTree"));
            taken::cut(result)
        } else if self.gate.held.has_room_for(&reply) {
            self.gate.held.add_reply(reply);
            return None;
        } else {
            None
        };
        let text = match shown {
            Some(result) => Message::reply(id, reply.session(), &result),
            None => {
                let why = "fillgate: limit_exceeded: the answer came while a person had the tab, \
                           and could not be kept";
                Message::error(Some(id), reply.session(), error_code::SERVER_ERROR, why)
            }
        };
        Message::parse(text).ok()
    }

    pub fn is_taken_target(&self, target: &RawObject<'_>) -> bool {
        let is_taken = |tab: TabId| self.gate.first_of(&tab).is_some();
        if Reach::of(target) != Reach::Own {
            let context = target.text("browserContextId").map(ContextId::new);
            return context.is_some_and(|context| self.gate.has_context(&context));
        }
        target.text("targetId").map(TabId::new).is_some_and(is_taken)
            || self.tab_above(target).is_some_and(is_taken)
    }

    /// Only a frame that is a target is known to be in some other tab.
    fn may_be_taken_frame(&self, frame: Option<String>) -> bool {
        let tab = frame.and_then(|frame| self.tab_of(&TargetId::new(frame)));
        self.gate.has_tabs() && tab.is_none_or(|tab| self.gate.first_of(&tab).is_some())
    }

    fn without_taken_targets(&self, result: &RawObject<'_>) -> Option<String> {
        let shown = |target: &str| match self.is_taken_target(&RawObject::parse(target)?) {
            true => taken::cut(target),
            false => Some(target.to_owned()),
        };
        if let Some(target) = result.raw("targetInfo") {
            return Some(result.with("targetInfo", &shown(target)?));
        }
        let all = result.get::<Vec<&RawValue>>("targetInfos")?;
        let all: Option<Vec<_>> = all.iter().map(|target| shown(target.get())).collect();
        Some(result.with("targetInfos", &format!("[{}]", all?.join(","))))
    }
}

impl Gate {
    fn screen(
        &mut self,
        rule: EventRule,
        session: &SessionId,
        reach: Reach,
        event: Message,
    ) -> Option<Message> {
        let members = event.members();
        let params = members.object("params");
        let text = |name| params.text(name).unwrap_or_default();
        let topic = |id: String| (session.clone(), id);
        let request = || json!({ "requestId": text("requestId") });
        let cut = || {
            let params = taken::cut(members.raw("params")?)?;
            Message::parse(Message::event(event.method()?, event.session(), &params)).ok()
        };
        match rule {
            EventRule::Drop => {}
            EventRule::Pass => return Some(event),
            EventRule::Cut => return cut(),
            EventRule::Navigated => {
                self.note_frame(session, &params.object("frame"));
                return cut();
            }
            EventRule::Moved => self.held.add_event(topic(moved(&text("frameId"))), event),
            EventRule::TargetCreated => {
                self.note_description(session, &params);
                return cut();
            }
            EventRule::TargetChanged => self.note_description(session, &params),
            EventRule::TargetDestroyed => {
                self.held.remove(&topic(text("targetId")));
                return Some(event);
            }
            EventRule::Attached => {
                let target = params.object("targetInfo");
                // Playwright would not finish connecting until it had set the page up.
                let is_withheld = target.text("type").is_some_and(|kind| kind == "page")
                    && reach != Reach::Holder
                    && !self.was_asked_for(session, &target);
                self.calls.push(OwnCall {
                    session: SessionId::new(text("sessionId")),
                    method: "Runtime.runIfWaitingForDebugger",
                    params: "{}".into(),
                    is_late: !is_withheld,
                });
                if !is_withheld {
                    return cut();
                }
                self.held.add_event(topic(text("sessionId")), event);
            }
            EventRule::Detached => {
                return (!self.held.remove(&topic(text("sessionId")))).then_some(event);
            }
            EventRule::DomChanged => self.hold(topic("DOM".into()), "DOM.documentUpdated", "{}"),
            EventRule::Request => self.hidden.add(&text("requestId")),
            EventRule::Response if self.hidden.has(&text("requestId")) => {}
            EventRule::Response => return cut(),
            EventRule::RequestPaused => {
                self.call(session, "Fetch.continueRequest", request().to_string());
            }
            EventRule::Challenge => {
                let mut answer = request();
                answer["authChallengeResponse"] = json!({ "response": "Default" });
                self.call(session, "Fetch.continueWithAuth", answer.to_string());
            }
            EventRule::DebuggerPaused => self.call(session, "Debugger.resume", "{}".into()),
            EventRule::ScreencastFrame => {
                let frame = json!({ "sessionId": params.integer("sessionId") });
                self.call(session, "Page.screencastFrameAck", frame.to_string());
            }
        }
        None
    }

    /// Puppeteer needs the event of an attach that it has asked for before the reply.
    fn was_asked_for(&self, session: &SessionId, target: &RawObject<'_>) -> bool {
        let id = target.text("targetId").unwrap_or_default();
        self.asked_for.iter().any(|(by, asked)| by == session && asked.as_str() == id)
    }

    fn note_description(&mut self, session: &SessionId, params: &RawObject<'_>) {
        let id = params.object("targetInfo").text("targetId").unwrap_or_default();
        let whole = format!(r#"{{"targetInfo":{}}}"#, params.raw("targetInfo").unwrap_or("{}"));
        self.hold((session.clone(), id), "Target.targetInfoChanged", &whole);
    }

    fn note_tree(&mut self, session: &SessionId, tree: &RawObject<'_>) {
        self.note_frame(session, &tree.object("frame"));
        tree.objects("childFrames").iter().for_each(|child| self.note_tree(session, child));
    }

    /// Holds the event that will tell the client a frame's whole URL.
    fn note_frame(&mut self, session: &SessionId, frame: &RawObject<'_>) {
        let Some((id, url)) = frame.text("id").zip(frame.text("url")) else { return };
        let url = url + &frame.text("urlFragment").unwrap_or_default();
        let topic = (session.clone(), moved(&id));
        if url == taken::cut_url(&url) {
            self.held.remove(&topic);
        } else {
            let params = json!({ "frameId": id, "url": url, "navigationType": "historyApi" });
            self.hold(topic, "Page.navigatedWithinDocument", &params.to_string());
        }
    }

    fn hold(&mut self, topic: (SessionId, String), method: &str, params: &str) {
        if let Ok(event) = Message::parse(Message::event(method, Some(topic.0.as_str()), params)) {
            self.held.add_event(topic, event);
        }
    }
}

/// A frame can have the same id as a target.
fn moved(frame: &str) -> String {
    format!("frame {frame}")
}
