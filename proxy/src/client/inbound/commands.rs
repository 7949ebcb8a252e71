//! The dispatch of a client's commands. Each is refused, answered here, queued or forwarded.

use std::sync::Arc;

use fillgate_rules::cdp::methods::{ContextParam, Handling, Literal, PausedAnswer, TypingRole};
use fillgate_rules::cdp::{BadCommand, Command, Message, error_code};
use fillgate_rules::fill::literal;
use fillgate_rules::guard::{self, Unloadable, after_fill, websockets};
use fillgate_rules::scrub::Source;
use fillgate_rules::{Code, Placeholder, Refusal, TargetId};
use serde_json::json;

use super::keyboard::Keyboards;
use super::prepare::{self, Next};
use super::queues::{Admission, SessionQueues};
use super::taken::Waiting;
use super::{challenges, focus, notice, pdf_viewer, scripted, vault_domain};
use crate::browser::cdp::page::HandleDialog;
use crate::browser::socket::Share;
use crate::browser::{Delivery, MAX_SCRIPT_BYTES, Recipient, repeat_close, session_not_found};
use crate::client::connection::Ending;
use crate::client::outbound::streams::Streams;
use crate::client::{Client, Request};
use crate::guard::{Literals, Provenance};
use crate::services::traffic::Direction;

pub struct Commands {
    client: Arc<Client>,
    keyboards: Keyboards,
    queues: SessionQueues,
    waiting: Waiting,
    streams: Streams,
    active: vault_domain::ActiveCommands,
}

impl Commands {
    pub fn new(client: Arc<Client>) -> Self {
        let keyboards = Keyboards::new(client.clone());
        Self {
            waiting: Waiting::new(client.clone()),
            client,
            keyboards,
            queues: SessionQueues::default(),
            streams: Streams::default(),
            active: Default::default(),
        }
    }

    pub fn receive(&mut self, text: &str, share: Option<Share>) {
        let request = self.address(text, share);
        self.log(text, request.as_ref().ok());
        let request = match request {
            Ok(request) => request,
            Err(text) => {
                return self.client.deliver(Delivery {
                    text,
                    policy: Default::default(),
                    session: None,
                });
            }
        };
        let checked = self.client.browser.check(&request.command, Some(&request.session));
        if let Err(refusal) = checked.and_then(|()| literal::check(&request.command)) {
            return self.turn_down(&request, &refusal);
        }
        if !notice::answers(&self.client, &request) {
            self.advance(request);
        }
    }

    /// Waits for deferred work, and carries out the commands that it was holding up. It is safe to
    /// cancel.
    pub async fn make_progress(&mut self) {
        tokio::select! {
            freed = self.queues.next_freed() => match freed {
                Ok(freed) => freed.into_iter().for_each(|request| self.advance(request)),
                Err(_) => self.client.end(Ending::Failed),
            },
            freed = self.waiting.next_freed() => {
                freed.into_iter().for_each(|request| self.advance(request));
            }
            freed = self.keyboards.next_freed() => {
                for request in freed {
                    // Keys that waited are older than any that a session's queue holds.
                    match matches!(request.command.policy.typing, TypingRole::Input(_)) {
                        true => self.type_or_execute(request),
                        false => self.advance(request),
                    }
                }
            }
        }
    }

    fn turn_down(&self, request: &Request, refusal: &Refusal) {
        let (client, Request { command, session, .. }) = (&self.client, request);
        let url =
            command.params().text("url").filter(|_| command.policy.handling == Handling::Navigate);
        match url.and_then(|url| guard::unloadable(&url)) {
            Some(Unloadable::Invalid) => {
                client.fail(request, error_code::SERVER_ERROR, "Cannot navigate to invalid URL");
            }
            Some(Unloadable::UnknownScheme) => {
                let frame = command.params().text("frameId").unwrap_or(session.target.to_string());
                let result = json!({ "frameId": frame, "errorText": "net::ERR_ABORTED" });
                client.reply(request, &result.to_string());
            }
            None => client.refuse(request, refusal),
        }
        // An open dialog would stall the page.
        if command.policy.literal == Literal::InDialog && refusal.code == Code::BadPlaceholder {
            client
                .browser
                .link
                .notify(&session.id, HandleDialog { accept: false, prompt_text: None });
        }
    }

    fn advance(&mut self, request: Request) {
        match self.queues.admit(request) {
            Admission::Now(request) => self.type_or_execute(request),
            Admission::Queued => {}
            Admission::Refused(request, refusal) => self.client.refuse(&request, &refusal),
        }
    }

    fn type_or_execute(&mut self, request: Request) {
        let request = self.waiting.intercept(request);
        if let Some(request) = request.and_then(|request| self.keyboards.intercept(request)) {
            self.execute(request);
        }
    }

    /// Parses a command and finds its session. The error is the reply to send.
    fn address(&self, text: &str, share: Option<Share>) -> Result<Request, String> {
        let command =
            Command::parse(text).map_err(|BadCommand { id, session, code, message }| {
                Message::error(id, session.as_deref(), code, &message)
            })?;
        let session = command.session.as_deref().unwrap_or(self.client.root.as_str());
        match self.client.browser.link.session(session, &*self.client) {
            Some(session) => Ok(Request { command, session, _share: share.map(Arc::new) }),
            None => Err(session_not_found(command.id)),
        }
    }

    fn execute(&mut self, mut request: Request) {
        match self.handle(&mut request) {
            Ok(Next::Forward) => self.client.forward(&request),
            Ok(Next::Done) => {}
            Ok(Next::Prepare(work)) => {
                let client = self.client.clone();
                self.queues.hold(request.session.id.clone(), async move {
                    if let Err(refusal) = work.await {
                        client.refuse(&request, &refusal);
                    }
                });
            }
            Err(refusal) => self.client.refuse(&request, &refusal),
        }
    }

    fn handle(&mut self, request: &mut Request) -> Result<Next, Refusal> {
        let client = &self.client;
        let interceptor = &client.browser.interceptor;
        let Request { command, session, .. } = &*request;
        after_fill::check(command, || prepare::exposure(client, session))?;
        if guard::has_uploads(command) {
            return Ok(prepare::upload(client, request));
        }
        if client.browser.redirects(command, session) {
            return Ok(pdf_viewer::redirect(client, request));
        }
        if literal::is_in_script(command) && !focus::is_playwright_script(request) {
            Literals::watch(interceptor, &client.caller.id, session.tab.as_ref());
            if command.policy.handling == Handling::AddScript {
                Literals::keep_watching(interceptor);
            }
        }
        Ok(match command.policy.handling {
            Handling::Forward => Next::Forward,
            Handling::Vault => {
                let cancelled = self.active.watch(request);
                let answer = vault_domain::answer(client.clone(), request.clone(), cancelled);
                self.queues.spawn(answer)?;
                Next::Done
            }
            Handling::Disconnect if client.browser.about.by_client.is_some() => Next::Forward,
            Handling::Disconnect => {
                client.reply(request, "{}");
                client.end(Ending::AskedToClose);
                Next::Done
            }
            Handling::Attach => prepare::attach(client, request),
            Handling::Detach => {
                self.active.note_detach(request);
                Next::Forward
            }
            Handling::CloseTarget => {
                // Chrome may refuse the command in a page's session.
                if let Some(id) = command.params().text("targetId").filter(|_| session.is_browser())
                {
                    repeat_close(&client.browser.link, TargetId::new(id));
                }
                Next::Forward
            }
            Handling::CreateContext => prepare::create_context(client, request),
            Handling::SetTlsException(switch) => {
                let Some(is_on) = guard::interception::sets_exception(command, switch) else {
                    return Ok(Next::Forward);
                };
                Provenance::note_exception(interceptor, session, switch, is_on)?;
                // An exception counts as off from here on, so the browser must hear that at once.
                if is_on { prepare::await_saved_risks(client, request) } else { Next::Forward }
            }
            Handling::Intercept => {
                if session.is_browser() {
                    interceptor.seals.admit_interception(&guard::intercepted_by(command))?;
                }
                Next::Forward
            }
            Handling::EmulateNetwork => {
                if interceptor.websockets.are_guarded()
                    && let Some(other) = websockets::exempt_from_emulation(&mut request.command)?
                {
                    drop(client.browser.link.relay(&request.session.id, &other));
                }
                Next::Forward
            }
            Handling::AnswerPaused(kind) => {
                scripted::report_if_fetched(client, request);
                let authored =
                    client.paused.lock().answer(&request.session.id, &mut request.command)?;
                if let Some(document) = authored {
                    interceptor.provenance.note_authored(document);
                }
                if kind == PausedAnswer::Other && literal::is_in_params(&request.command) {
                    Literals::watch(interceptor, &client.caller.id, request.session.tab.as_ref());
                }
                Next::Forward
            }
            Handling::AnswerChallenge => {
                let Some(challenge) = client.challenges.lock().take(request) else {
                    client.fail(request, error_code::INVALID_PARAMS, "Invalid InterceptionId.");
                    return Ok(Next::Done);
                };
                if !Placeholder::is_attempted_in(command.raw_params()) {
                    return Ok(Next::Forward);
                }
                self.queues.spawn(challenges::answer(
                    client.clone(),
                    request.clone(),
                    challenge,
                ))?;
                Next::Done
            }
            Handling::AddScript
                if !client.browser.link.has_room_for_script(&session.id, command) =>
            {
                let mib = MAX_SCRIPT_BYTES >> 20;
                let detail = format!("a page's scripts for new documents are at most {mib} MiB");
                return Err(Code::LimitExceeded.because(detail));
            }
            Handling::AddScript => pdf_viewer::add_script(client, request),
            Handling::Navigate if !guard::has_script_url(command) => Next::Forward,
            Handling::Navigate | Handling::WriteDocument => {
                prepare::write_document(client, request)
            }
            Handling::EnterWorld(param) => prepare::enter_world(client, request, param),
            Handling::CallFunction => {
                prepare::enter_world(client, request, ContextParam::ExecutionContextId)
            }
            Handling::AwaitTabLock => prepare::await_tab_lock(client, request),
            Handling::Search => prepare::search(client, request),
            Handling::Capture(medium) => prepare::capture(client, request, medium),
            Handling::StartScreencast => {
                client.screencasts.lock().start(client, request);
                Next::Forward
            }
            Handling::StopScreencast => {
                client.screencasts.lock().stop(request);
                Next::Forward
            }
            Handling::ReadStream => {
                self.queues.spawn(self.streams.read(client, request)?)?;
                Next::Done
            }
            Handling::CloseStream => {
                self.streams.close(request);
                Next::Forward
            }
            Handling::StreamBody => {
                let request_id = command.params().text("requestId").unwrap_or_default();
                client.bodies.lock().ask(session, command.id, request_id);
                Next::Forward
            }
        })
    }

    fn log(&self, text: &str, request: Option<&Request>) {
        let Some(log) = &self.client.services.process.traffic else { return };
        let scrubber = self.client.services.masks.live();
        let frame = request.and_then(|Request { command, session, .. }| {
            let source = Source { tab: session.tab.as_ref(), policy: command.policy };
            scrubber.frame(text.to_owned(), source).ok()
        });
        let frame = frame.unwrap_or_else(|| scrubber.text(text.to_owned()));
        log.record(&self.client.caller.id, Direction::FromClient, &frame);
    }
}
