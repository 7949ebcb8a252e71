//! `IO.read`, served from the scrubbed stream, so that no size or offset can split a secret.

use std::collections::HashMap;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use fillgate_rules::cdp::{Message, error_code};
use fillgate_rules::guard::after_fill::unscrubbable;
use fillgate_rules::scrub::{Stream, TracePictures};
use fillgate_rules::{Code, Refusal, SessionId};
use serde_json::json;

use crate::browser::cdp::browser::{Chunk, ReadStream};
use crate::browser::{result_of, session_not_found};
use crate::client::{Client, Request};
use crate::os::threads::off_thread_if_long;
use crate::page::pictures::need_masking;
use crate::services::scrubbed::ScrubbedBytes;

/// A client gets this in place of the handle of a stream that can't be scrubbed.
pub const REFUSED_HANDLE: &str = "fillgate-refused";

/// Chrome's own default read size.
const DEFAULT_READ_BYTES: usize = 10 << 20;
const MIN_READ_BYTES: usize = 64 << 10;
const MAX_READ_BYTES: usize = 64 << 20;
const MAX_STREAMS: usize = 10_000;

/// A client's open streams, by session and handle.
#[derive(Default)]
pub struct Streams {
    readers: HashMap<(SessionId, String), Arc<tokio::sync::Mutex<Reader>>>,
    /// The readers are next swept at this count, which spreads the cost over the new ones.
    sweep_at: usize,
}

#[derive(Default)]
struct Reader {
    /// This is `None` before the first read and after the last.
    stream: Option<Stream>,
    ended: bool,
    must_rewind: bool,
    is_binary: bool,
    pictures: TracePictures,
    /// The client has not yet read these scrubbed bytes. They start at `offset` in the stream.
    ready: ScrubbedBytes,
    offset: usize,
}

impl Streams {
    pub fn read(
        &mut self,
        client: &Arc<Client>,
        request: &Request,
    ) -> Result<impl Future<Output = ()> + use<>, Refusal> {
        if !self.readers.contains_key(&key(request)) {
            self.make_room(client)?;
        }
        let (client, request) = (client.clone(), request.clone());
        let reader = self.readers.entry(key(&request)).or_default().clone();
        Ok(async move {
            if key(&request).1 == REFUSED_HANDLE {
                return client.refuse(&request, &unscrubbable("a binary trace"));
            }
            let is_video = client.screencasts.lock().videos.contains(&key(&request).1);
            if is_video && need_masking(&client.services.masks, request.session.context.as_ref()) {
                return client.refuse(&request, &unscrubbable("Chrome's own video"));
            }
            match reader.lock().await.read(&client, &request).await {
                Ok(result) => client.reply(&request, &result),
                Err(answer) => client.send(&request, answer),
            }
        })
    }

    pub fn close(&mut self, request: &Request) {
        self.readers.remove(&key(request));
    }

    /// Drops the readers of sessions that have ended, and of handles that the browser never knew.
    fn make_room(&mut self, client: &Client) -> Result<(), Refusal> {
        if self.readers.len() >= self.sweep_at {
            self.readers.retain(|(session, _), reader| {
                let is_unused = Arc::get_mut(reader).is_some_and(|it| it.get_mut().is_blank());
                !is_unused && client.browser.link.is_attached(session)
            });
            self.sweep_at = (self.readers.len() * 2).min(MAX_STREAMS);
        }
        if self.readers.len() >= MAX_STREAMS {
            let detail = format!("{MAX_STREAMS} streams are open; close some with IO.close");
            return Err(Code::LimitExceeded.because(detail));
        }
        Ok(())
    }
}

fn key(request: &Request) -> (SessionId, String) {
    (request.session.id.clone(), request.command.params().text("handle").unwrap_or_default())
}

impl Reader {
    /// Returns the result, or else a whole error reply.
    async fn read(&mut self, client: &Arc<Client>, request: &Request) -> Result<String, String> {
        let params = request.command.params();
        let number = |key, default| match params.integer(key) {
            None => Ok(default),
            Some(number) => usize::try_from(number).map_err(|_| {
                let (id, session) = (request.command.id, request.command.session.as_deref());
                Message::error(Some(id), session, error_code::INVALID_PARAMS, "Invalid parameters")
            }),
        };
        let size = number("size", DEFAULT_READ_BYTES)?.min(MAX_READ_BYTES);
        let offset = number("offset", self.offset)?;
        if offset < self.offset {
            *self = Self { must_rewind: true, ..Self::default() };
        }
        loop {
            self.take(offset.saturating_sub(self.offset));
            if self.ended || self.offset == offset && self.ready.as_bytes().len() >= size {
                break;
            }
            self.pull(client, request, size.max(MIN_READ_BYTES)).await?;
        }
        let size = size.min(self.ready.as_bytes().len());
        Ok(self.work_on(size, move |reader| reader.hand_out(size)).await)
    }

    /// Returns the result of a read of up to `size` bytes, which are ready.
    fn hand_out(&mut self, size: usize) -> String {
        let wanted = &self.ready.as_bytes()[..size];
        let text = wanted.utf8_chunks().next().map_or("", |chunk| chunk.valid());
        let as_text = !self.is_binary && (wanted.is_empty() || !text.is_empty());
        let (length, data) = match as_text {
            true => (text.len(), text.to_owned()),
            false => (wanted.len(), BASE64_STANDARD.encode(wanted)),
        };
        self.take(length);
        // As in Chrome's reads of a file, `eof` comes with no data, so a client that stops there
        // loses nothing.
        let eof = self.ended && length == 0 && self.ready.as_bytes().is_empty();
        json!({ "base64Encoded": !as_text, "data": data, "eof": eof }).to_string()
    }

    async fn work_on<T: Send + 'static>(
        &mut self,
        bytes: usize,
        work: impl FnOnce(&mut Self) -> T + Send + 'static,
    ) -> T {
        let mut reader = std::mem::take(self);
        let (result, reader) = off_thread_if_long(bytes, move || (work(&mut reader), reader)).await;
        *self = reader;
        result
    }

    fn is_blank(&self) -> bool {
        self.stream.is_none() && !self.ended && !self.must_rewind
    }

    fn take(&mut self, length: usize) {
        self.offset += self.ready.skip(length);
    }

    async fn pull(
        &mut self,
        client: &Arc<Client>,
        request: &Request,
        size: usize,
    ) -> Result<(), String> {
        let Request { command, session, .. } = request;
        let (handle, offset) = (&key(request).1, self.must_rewind.then_some(0));
        let reply = client.browser.link.request(&session.id, ReadStream { handle, size, offset });
        let reply = reply.await.map_err(|_| session_not_found(command.id))?;
        let (client, request) = (client.clone(), request.clone());
        self.work_on(reply.size(), move |reader| reader.add(&client, &request, reply)).await
    }

    /// Scrubs the chunk in the browser's reply.
    fn add(&mut self, client: &Client, request: &Request, reply: Message) -> Result<(), String> {
        let (session, handle) = (&request.session, &key(request).1);
        let Ok(Chunk { data, base64_encoded: is_base64, eof }) = result_of(&reply) else {
            return Err(request.readdress(reply));
        };
        let bytes = match is_base64 {
            true => BASE64_STANDARD.decode(data).unwrap_or_default(),
            false => data.into_bytes(),
        };
        let is_trace = client.screencasts.lock().traces.contains(handle);
        let bytes = if is_trace { self.pictures.push(&bytes, eof) } else { bytes };
        let scrubber = client.services.masks.live();
        let mut stream = self.stream.take().unwrap_or_else(|| Stream::new(session.tab.as_ref()));
        self.ready.append(scrubber.piece(&mut stream, &bytes));
        self.is_binary |= is_base64;
        self.must_rewind = false;
        self.ended = eof;
        match self.ended {
            true => self.ready.append(scrubber.rest(stream)),
            false => self.stream = Some(stream),
        }
        Ok(())
    }
}
