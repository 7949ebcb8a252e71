//! The type that proves that text may go to a client or a log, and the only scrubber that makes it.

use std::marker::PhantomData;
use std::sync::Arc;

use fillgate_rules::scrub::{Masked, Scrubber, Source, Stream, Unscrubbable};

use super::secrets::Masks;

/// Text that has been searched for every secret that the process knew at the time. A client's
/// socket, the endpoint's answers, the traffic log and the audit log take nothing else.
///
/// ```no_run
/// fn clean(scrubber: &fillgate::LiveScrubber, text: String) -> fillgate::Scrubbed {
///     scrubber.text(text)
/// }
/// ```
///
/// Any other scrubber may be empty or old, and can't supply one:
///
/// ```compile_fail,E0308
/// fn clean(scrubber: &fillgate_rules::scrub::Scrubber, text: String) -> fillgate::Scrubbed {
///     scrubber.text(text)
/// }
/// ```
pub struct Scrubbed(String);

/// Pieces of a stream that have been searched likewise, across their boundaries too.
#[derive(Default)]
pub struct ScrubbedBytes(Vec<u8>);

/// The process's scrubber as it is now. It is not `Send`, so no task can keep it across an `await`
/// and use it on a later message. A secret is registered before it goes to the browser, so a
/// scrubber that is taken after a message has come knows each filled secret that can be in it.
///
/// ```compile_fail,E0277
/// fn keep(scrubber: fillgate::LiveScrubber) -> impl Send {
///     scrubber
/// }
/// ```
pub struct LiveScrubber(Arc<Scrubber>, PhantomData<*const ()>);

impl Masks {
    pub fn live(&self) -> LiveScrubber {
        LiveScrubber(self.scrubber(), PhantomData)
    }
}

impl LiveScrubber {
    pub fn frame(&self, frame: String, source: Source<'_>) -> Result<Scrubbed, Unscrubbable> {
        self.0.frame(frame, source).map(Scrubbed::new)
    }

    pub fn text(&self, text: String) -> Scrubbed {
        Scrubbed::new(self.0.text(text))
    }

    pub fn text_of_all_tabs(&self, text: String) -> Scrubbed {
        Scrubbed::new(self.0.text_of_all_tabs(text))
    }

    /// Takes the next piece of a stream, and returns the bytes that are ready, which may be none.
    #[expect(clippy::disallowed_methods, reason = "this is the live scrubber")]
    pub fn piece(&self, stream: &mut Stream, piece: &[u8]) -> ScrubbedBytes {
        ScrubbedBytes(stream.push(&self.0, piece))
    }

    /// Returns all the bytes that a stream has held back.
    #[expect(clippy::disallowed_methods, reason = "this is the live scrubber")]
    pub fn rest(&self, stream: Stream) -> ScrubbedBytes {
        ScrubbedBytes(stream.finish(&self.0))
    }
}

impl Scrubbed {
    fn new(text: Masked) -> Self {
        Self(text.into_string())
    }

    /// Wraps text that was compiled into the program, and so holds no secret.
    pub fn literal(text: &'static str) -> Self {
        Self(text.to_owned())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn into_string(self) -> String {
        self.0
    }
}

impl ScrubbedBytes {
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn append(&mut self, more: Self) {
        self.0.extend(more.0);
    }

    /// Drops up to `length` bytes from the start, and returns how many it dropped.
    pub fn skip(&mut self, length: usize) -> usize {
        self.0.drain(..length.min(self.0.len())).len()
    }
}
