//! `--log-traffic`: each frame between a client and fillgate, as a line of JSON.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::time::SystemTime;

use anyhow::{Context, Result};
use fillgate_rules::scrub::Scrubber;
use fillgate_rules::{ClientId, Secret};
use parking_lot::Mutex;
use serde::de::IgnoredAny;

use super::scrubbed::Scrubbed;
use crate::os::outlet::Outlet;

const MAX_QUEUED_BYTES: usize = 16 << 20;

pub struct TrafficLog {
    /// This is `None` once a write has failed.
    file: Mutex<Option<Output>>,
    /// Clients may know the endpoint's token and the upstream's keys, but a log's readers must not.
    credentials: Mutex<Vec<Secret>>,
    /// This scrubber masks cookies and tokens, which clients may know too.
    scrubber: Scrubber,
}

enum Output {
    File(File),
    /// A pipe or a terminal has a reader that may stop.
    Stream(Outlet),
}

#[derive(Clone, Copy)]
pub enum Direction {
    FromClient,
    ToClient,
}

impl TrafficLog {
    pub fn open(path: &Path) -> Result<Self> {
        let file = crate::os::unix::append_privately(path)
            .and_then(Output::of)
            .with_context(|| format!("can't open the traffic log {}", path.display()))?;
        #[expect(clippy::disallowed_methods, reason = "it only adds to the live scrubber's work")]
        let scrubber = Scrubber::new([]).and_credentials();
        Ok(Self { file: Mutex::new(Some(file)), credentials: Mutex::default(), scrubber })
    }

    /// Adds credentials to keep out of the log. Earlier ones stay redacted.
    pub fn redact(&self, credentials: impl IntoIterator<Item = Secret>) {
        let mut known = self.credentials.lock();
        for credential in credentials {
            if !known.contains(&credential) {
                known.push(credential);
            }
        }
    }

    pub fn record(&self, client: &ClientId, direction: Direction, frame: &Scrubbed) {
        let mut frame = frame.as_str().to_owned();
        for credential in self.credentials.lock().iter().map(Secret::expose) {
            if frame.contains(credential) {
                frame = frame.replace(credential, "[redacted]");
            }
        }
        let frame = self.scrubber.text(frame).into_string();
        let frame = match serde_json::from_str::<IgnoredAny>(&frame) {
            // In valid JSON, a raw line break is only ever white space.
            Ok(_) => frame.replace(['\n', '\r'], " "),
            Err(_) => serde_json::Value::from(frame).to_string(),
        };
        let time = humantime::format_rfc3339_millis(SystemTime::now());
        let client = serde_json::Value::from(client.as_str());
        let direction = match direction {
            Direction::FromClient => "from_client",
            Direction::ToClient => "to_client",
        };
        let line = format!(
            "{{\"time\":\"{time}\",\"client\":{client},\"direction\":\"{direction}\",\"frame\":{frame}}}\n"
        );
        let mut file = self.file.lock();
        if let Some(Err(error)) = file.as_mut().map(|file| file.write(line)) {
            tracing::error!("the traffic log has stopped: {error}");
            *file = None;
        }
    }

    /// Gives a pipe's reader a limited time to take the last lines.
    pub fn flush(&self) {
        if let Some(Output::Stream(outlet)) = &*self.file.lock()
            && !outlet.flush()
        {
            tracing::warn!("the traffic log's last lines are lost, because it was not being read");
        }
    }
}

impl Output {
    fn of(file: File) -> io::Result<Self> {
        Ok(match file.metadata()?.is_file() {
            true => Self::File(file),
            false => Self::Stream(Outlet::open(file, MAX_QUEUED_BYTES, loss_note)?),
        })
    }

    fn write(&mut self, line: String) -> io::Result<()> {
        match self {
            Self::File(file) => file.write_all(line.as_bytes()),
            Self::Stream(outlet) => {
                outlet.send(line.into_bytes());
                outlet.failure().map_or(Ok(()), Err)
            }
        }
    }
}

fn loss_note(count: u64) -> String {
    tracing::warn!("{count} lines of the traffic log were lost, because it was not being read");
    let time = humantime::format_rfc3339_millis(SystemTime::now());
    format!("{{\"time\":\"{time}\",\"lost\":{count}}}\n")
}
