//! Decides what becomes of each command: refused, answered here, held, or passed on.

use std::sync::Arc;

use fillgate_rules::cdp::{BadCommand, Command, Message};
use fillgate_rules::guard;
use fillgate_rules::scrub::Source;

use super::connection::Ending;
use super::keyboard::Keyboards;
use super::{Client, Request, vault_domain};
use crate::browser::{Delivery, Recipient, session_not_found};
use crate::traffic::Direction;

pub struct Commands {
    client: Arc<Client>,
    keyboards: Keyboards,
}

impl Commands {
    pub fn new(client: Arc<Client>) -> Self {
        Self { keyboards: Keyboards::new(client.clone()), client }
    }

    pub fn receive(&mut self, text: &str) {
        let request = self.address(text);
        self.log(text, request.as_ref().ok());
        let request = match request {
            Ok(request) => request,
            Err(text) => {
                return self.client.deliver(Delivery { text, method: String::new(), tab: None });
            }
        };
        if let Err(refusal) = guard::check(&request.command) {
            return self.client.refuse(&request, &refusal);
        }
        if let Some(request) = self.keyboards.intercept(request) {
            self.execute(&request);
        }
    }

    /// Waits for work that was put off, and carries out the commands that it was holding up.
    /// Safe to cancel.
    pub async fn make_progress(&mut self) {
        for request in self.keyboards.next_freed().await {
            if let Some(request) = self.keyboards.intercept(request) {
                self.execute(&request);
            }
        }
    }

    /// The error is the answer to send.
    fn address(&self, text: &str) -> Result<Request, String> {
        let command =
            Command::parse(text).map_err(|BadCommand { id, session, code, message }| {
                Message::error(id, session.as_deref(), code, &message)
            })?;
        let session = command.session.as_deref().unwrap_or(&self.client.root);
        match self.client.gate.link.session(session, &*self.client) {
            Some(session) => Ok(Request { command, session }),
            None => Err(session_not_found(command.id)),
        }
    }

    fn execute(&mut self, request: &Request) {
        match request.command.method.as_str() {
            "Browser.close" => {
                self.client.reply(request, "{}");
                self.client.end(Ending::AskedToClose);
            }
            method if method.starts_with("Vault.") => vault_domain::answer(&self.client, request),
            _ => self.client.forward(request),
        }
    }

    fn log(&self, text: &str, request: Option<&Request>) {
        let Some(log) = &self.client.gate.traffic else { return };
        let scrubber = self.client.gate.secrets.scrubber();
        let frame = request.and_then(|Request { command, session }| {
            let source = Source { tab: session.tab.as_deref(), method: &command.method };
            scrubber.frame(text.to_owned(), source).ok()
        });
        let frame = frame.unwrap_or_else(|| scrubber.text(text.to_owned()));
        log.record(&self.client.name, Direction::FromClient, &frame);
    }
}
