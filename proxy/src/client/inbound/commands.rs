//! Decides what becomes of each command: refused, answered here, held, or passed on.

use std::sync::Arc;

use fillgate_rules::cdp::{BadCommand, Command, Message};
use fillgate_rules::guard;
use fillgate_rules::scrub::Source;

use super::keyboard::Keyboards;
use super::queues::SessionQueues;
use super::{notice, prepare, vault_domain};
use crate::browser::{Delivery, Recipient, session_not_found};
use crate::client::connection::Ending;
use crate::client::outbound::paused;
use crate::client::outbound::streams::Streams;
use crate::client::{Client, Request};
use crate::services::traffic::Direction;

pub struct Commands {
    client: Arc<Client>,
    keyboards: Keyboards,
    queues: SessionQueues,
    streams: Streams,
    underway: vault_domain::Underway,
}

impl Commands {
    pub fn new(client: Arc<Client>) -> Self {
        let keyboards = Keyboards::new(client.clone());
        Self {
            client,
            keyboards,
            queues: SessionQueues::default(),
            streams: Streams::default(),
            underway: Default::default(),
        }
    }

    pub fn receive(&mut self, text: &str) {
        let request = self.address(text);
        self.log(text, request.as_ref().ok());
        let request = match request {
            Ok(request) => request,
            Err(text) => {
                return self.client.deliver(Delivery {
                    text,
                    method: String::new(),
                    session: None,
                });
            }
        };
        if let Err(refusal) = self.client.browser.check(&request.command, Some(&request.session)) {
            return self.client.refuse(&request, &refusal);
        }
        if !notice::answers(&self.client, &request) {
            self.advance(request);
        }
    }

    /// Waits for work that was put off, and carries out the commands that it was holding up.
    /// Safe to cancel.
    pub async fn make_progress(&mut self) {
        tokio::select! {
            freed = self.queues.next_freed(&self.client) => freed.into_iter().for_each(|r| self.advance(r)),
            freed = self.keyboards.next_freed() => {
                for request in freed {
                    // Keys that waited are older than any that a lane holds.
                    match request.command.method.starts_with("Input.") {
                        true => self.type_or_execute(request),
                        false => self.advance(request),
                    }
                }
            }
        }
    }

    fn advance(&mut self, request: Request) {
        if let Some(request) = self.queues.admit(&self.client, request) {
            self.type_or_execute(request);
        }
    }

    fn type_or_execute(&mut self, request: Request) {
        if let Some(request) = self.keyboards.intercept(request) {
            self.execute(request);
        }
    }

    /// The error is the answer to send.
    fn address(&self, text: &str) -> Result<Request, String> {
        let command =
            Command::parse(text).map_err(|BadCommand { id, session, code, message }| {
                Message::error(id, session.as_deref(), code, &message)
            })?;
        let session = command.session.as_deref().unwrap_or(self.client.root.as_str());
        match self.client.browser.link.session(session, &*self.client) {
            Some(session) => Ok(Request { command, session }),
            None => Err(session_not_found(command.id)),
        }
    }

    fn execute(&mut self, mut request: Request) {
        let client = &self.client;
        let Request { command, session } = &request;
        match command.method.as_str() {
            "Browser.close" => {
                client.reply(&request, "{}");
                return client.end(Ending::AskedToClose);
            }
            "IO.read" => {
                return self.queues.spawn(client, &request, self.streams.read(client, &request));
            }
            "Fetch.enable" if session.is_browser() => {
                let patterns = guard::intercepted_by(command);
                if let Err(refusal) = client.browser.interceptor.seals.admit_interception(&patterns)
                {
                    return client.refuse(&request, &refusal);
                }
            }
            "Target.detachFromTarget" => self.underway.note_detach(&request),
            "Page.startScreencast" => client.screencasts.lock().start(client, &request),
            "Page.stopScreencast" => client.screencasts.lock().stop(&request),
            "IO.close" => self.streams.close(&request),
            "Network.streamResourceContent" => {
                let request_id = command.params().text("requestId").unwrap_or_default();
                client.bodies.lock().ask(session, command.id, request_id);
            }
            method if method.starts_with("Vault.") => {
                let cancelled = self.underway.watch(&request);
                let answer = vault_domain::answer(client.clone(), request.clone(), cancelled);
                return self.queues.spawn(client, &request, answer);
            }
            method if paused::is_answer(method) => {
                let restored = client
                    .paused
                    .lock()
                    .restore(&mut request, &client.browser.interceptor.provenance);
                if let Err(refusal) = restored {
                    return client.refuse(&request, &refusal);
                }
            }
            _ => {}
        }
        match prepare::work_for(client, &request) {
            Ok(None) => client.forward(&request),
            Ok(Some(work)) => {
                let client = client.clone();
                self.queues.hold(request.session.id.clone(), async move {
                    if let Err(refusal) = work.await {
                        client.refuse(&request, &refusal);
                    }
                });
            }
            Err(refusal) => client.refuse(&request, &refusal),
        }
    }

    fn log(&self, text: &str, request: Option<&Request>) {
        let Some(log) = &self.client.services.traffic else { return };
        let scrubber = self.client.services.masks.scrubber();
        let frame = request.and_then(|Request { command, session }| {
            let source = Source { tab: session.tab.as_ref(), method: &command.method };
            scrubber.frame(text.to_owned(), source).ok()
        });
        let frame = frame.unwrap_or_else(|| scrubber.text(text.to_owned()));
        log.record(&self.client.caller.id, Direction::FromClient, &frame);
    }
}
