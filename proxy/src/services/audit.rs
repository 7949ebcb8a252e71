//! `audit.jsonl`: a row for each fill and each refusal, with no values and no paths or queries.
//! With a read-only state folder the rows go to stderr.

use std::fs::{self, File, TryLockError};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant, SystemTime};

use fillgate_rules::scrub::{MaskRule, Scrubber};
use fillgate_rules::{ClientId, Field, LoaderId, Origin, Refusal, TabId};
use fillgate_vault::{DEFAULT_AGENT, Home, Revision};
use serde::{Deserialize, Serialize};

use super::scrubbed::LiveScrubber;
use crate::os::stderr::{self, Stderr};
use crate::os::threads::{off_thread, start_write};

pub const FILE: &str = "audit.jsonl";
pub const FILLED: &str = "filled";
/// The outcome for a sealed value that was sent. Its row follows the stand-in's `filled` row.
pub const SENT: &str = "sent";
pub const COMMITTED: &str = "committed";
pub const ROLLED_BACK: &str = "rolled_back";
pub const REVEALED: &str = "revealed";
pub const FORGOTTEN: &str = "forgotten";
pub const HANDED_OVER: &str = "handed_over";
pub const GIVEN_BACK: &str = "given_back";
pub const LAPSED: &str = "lapsed";
/// These outcomes are neither fills nor refusals.
pub const STEPS: [&str; 7] =
    [COMMITTED, ROLLED_BACK, REVEALED, FORGOTTEN, HANDED_OVER, GIVEN_BACK, LAPSED];
/// This stands in a row for a person's own step. No agent can have the name.
const PERSON: &str = "(person)";
const VERSION: u32 = 1;
const ROTATE_AT_BYTES: u64 = 10 << 20;
const OLDER_FILES: usize = 4;
/// A writer holds the lock for one row, so only one that was stopped keeps it for this long.
const LOCK_TIMEOUT: Duration = Duration::from_secs(2);
const LOCK_RETRY: Duration = Duration::from_millis(1);
/// The relay's thread waits only as long as another writer's row takes.
const BRIEF_WAIT: Duration = Duration::from_millis(2);

/// The last wait for the lock failed. Until the lock is free, no further thread waits for it.
static IS_LOCK_STUCK: AtomicBool = AtomicBool::new(false);

#[derive(Clone)]
pub struct Audit {
    home: Home,
}

/// The item, field and page of a fill, as far as they were known when it ended.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Subject {
    pub item: Option<String>,
    pub handle: Option<String>,
    pub field: Option<Field>,
    pub origin: Option<Origin>,
    pub frame: Option<Origin>,
    /// The document is not logged. It distinguishes a retry from the same attempt on a new page.
    pub document: Option<LoaderId>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Row {
    pub version: u32,
    pub time: String,
    pub item: Option<String>,
    pub field: Option<String>,
    pub origin: Option<String>,
    /// A row from before there were named agents has none, and is the default agent's.
    #[serde(default = "default_agent")]
    pub agent: String,
    pub client: String,
    /// The outcome is `filled`, `sent` or a refusal's code.
    pub outcome: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub handle: Option<String>,
    /// The frame's origin is set only where it differs from `origin`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub frame: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rule: Option<String>,
    /// The page's target id ties the row to a recording.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tab: Option<TabId>,
}

pub struct Latest {
    /// The newest row comes first.
    pub rows: Vec<Row>,
    /// This many lines among them could not be parsed.
    pub damaged: usize,
}

/// A row that may be written, since all its text from a client or a page has been scrubbed.
pub struct ScrubbedRow(Row);

fn default_agent() -> String {
    DEFAULT_AGENT.into()
}

impl ScrubbedRow {
    /// A client chooses names, and a page its host, so both are scrubbed.
    pub fn new(
        agent: &str,
        client: &ClientId,
        tab: Option<&TabId>,
        subject: &Subject,
        refusal: Option<&Refusal>,
        scrubber: &LiveScrubber,
    ) -> Self {
        Self::cleaned(agent, client, tab, subject, refusal, |text| {
            scrubber.text(text).into_string()
        })
    }

    /// Returns the row of a step that a person took at `place`, where no agent's scrubber applies.
    pub fn of_person(place: &str, subject: &Subject, outcome: &str, masks: &[MaskRule]) -> Self {
        #[expect(clippy::disallowed_methods, reason = "the row has only the vault's own text")]
        let scrubber = Scrubber::new(masks);
        let clean = |text| scrubber.text(text).into_string();
        Self::cleaned(PERSON, &ClientId::new(place), None, subject, None, clean)
            .with_outcome(outcome)
    }

    fn cleaned(
        agent: &str,
        client: &ClientId,
        tab: Option<&TabId>,
        subject: &Subject,
        refusal: Option<&Refusal>,
        clean: impl Fn(String) -> String + Copy,
    ) -> Self {
        let Subject { item, handle, field, origin, frame, .. } = subject.clone();
        Self(Row {
            version: VERSION,
            time: humantime::format_rfc3339_millis(SystemTime::now()).to_string(),
            item: item.map(clean),
            field: field.map(|field| field.to_string()),
            frame: frame.filter(|frame| origin.as_ref() != Some(frame)).map(|it| clean(it.into())),
            origin: origin.map(|origin| clean(origin.into())),
            agent: agent.to_owned(),
            client: clean(client.to_string()),
            outcome: refusal.map_or(FILLED.into(), |refusal| refusal.code.to_string()),
            handle,
            rule: refusal.and_then(|refusal| refusal.rule).map(str::to_owned),
            tab: tab.cloned(),
        })
    }

    pub fn with_outcome(self, outcome: &str) -> Self {
        Self(Row { outcome: outcome.into(), ..self.0 })
    }

    pub fn into_row(self) -> Row {
        self.0
    }
}

impl Audit {
    pub fn new(home: Home) -> Self {
        Self { home }
    }

    /// Records a row that no value waits for, and logs a failure. On stderr it is queued like a log
    /// line, and if the file is locked it waits on another thread.
    pub fn record_refusal(&self, row: ScrubbedRow) {
        let outcome = match self.home.is_read_only() {
            true => stderr_line(&row.0).and_then(|line| Stderr.write_all(line.as_bytes())),
            false => self.append(&row.0, BRIEF_WAIT),
        };
        if !outcome.as_ref().is_err_and(is_locked) {
            return outcome.unwrap_or_else(log_failure);
        }
        let audit = self.clone();
        drop(start_write(off_thread(move || audit.record(&row).unwrap_or_else(log_failure))));
    }

    /// Succeeds only once the row is written, which may take seconds.
    pub fn record(&self, ScrubbedRow(row): &ScrubbedRow) -> io::Result<()> {
        if self.home.is_read_only() {
            return stderr::write_confirmed(stderr_line(row)?);
        }
        let wait = if IS_LOCK_STUCK.load(Ordering::Relaxed) { BRIEF_WAIT } else { LOCK_TIMEOUT };
        let outcome = self.append(row, wait);
        IS_LOCK_STUCK.store(outcome.as_ref().is_err_and(is_locked), Ordering::Relaxed);
        outcome
    }

    fn append(&self, row: &Row, wait: Duration) -> io::Result<()> {
        let mut file = self.open_locked(wait)?;
        let mut last = [b'\n'];
        if file.metadata()?.len() > 0 {
            file.seek(SeekFrom::End(-1))?;
            file.read_exact(&mut last)?;
        }
        // A crash may have left the last line incomplete, and this row must not be joined to it.
        let start = if last == [b'\n'] { "" } else { "\n" };
        file.write_all(format!("{start}{}\n", serde_json::to_string(row)?).as_bytes())
    }

    /// Returns each row, oldest first, with `None` for a line that can't be parsed.
    pub fn rows(&self) -> io::Result<impl Iterator<Item = Option<Row>> + use<>> {
        let mut files = Vec::new();
        for age in (0..=OLDER_FILES).rev() {
            match File::open(self.path(age)) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                file => {
                    // A folder in a file's place opens, and must not pass for an empty log.
                    let mut file = BufReader::new(file?);
                    file.fill_buf()?;
                    files.push(file);
                }
            }
        }
        let lines = files.into_iter().flat_map(|file| file.split(b'\n').map_while(Result::ok));
        Ok(lines.map(|line| serde_json::from_slice(&line).ok()))
    }

    /// Returns up to `limit` rows.
    pub fn latest(&self, limit: usize, is_wanted: impl Fn(&Row) -> bool) -> io::Result<Latest> {
        let (mut rows, mut damaged) = (Vec::new(), 0);
        for age in 0..=OLDER_FILES {
            if rows.len() == limit {
                break;
            }
            let bytes = match fs::read(self.path(age)) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                read => read?,
            };
            let lines = bytes.rsplit(|byte| *byte == b'\n').filter(|line| !line.is_empty());
            let found = lines
                .filter_map(|line| serde_json::from_slice(line).inspect_err(|_| damaged += 1).ok());
            rows.extend(found.filter(&is_wanted).take(limit - rows.len()));
        }
        Ok(Latest { rows, damaged })
    }

    /// Returns a value that changes whenever a row is added.
    pub fn revision(&self) -> Revision {
        Revision::of(&self.path(0))
    }

    /// Other proxies write here too, and may rotate the file while this one waits for the lock.
    fn open_locked(&self, wait: Duration) -> io::Result<File> {
        loop {
            let file = crate::os::unix::append_privately(&self.path(0))?;
            lock(&file, wait)?;
            if file.metadata()?.len() < ROTATE_AT_BYTES {
                return Ok(file);
            }
            if fs::metadata(self.path(0)).is_ok_and(|current| current.len() >= ROTATE_AT_BYTES) {
                for age in (1..OLDER_FILES).rev() {
                    let _ = fs::rename(self.path(age), self.path(age + 1));
                }
                fs::rename(self.path(0), self.path(1))?;
            }
        }
    }

    fn path(&self, age: usize) -> PathBuf {
        match age {
            0 => self.home.path(FILE),
            _ => self.home.path(&format!("{FILE}.{age}")),
        }
    }
}

fn stderr_line(row: &Row) -> io::Result<String> {
    Ok(format!("{{\"audit\":{}}}\n", serde_json::to_string(row)?))
}

pub fn log_failure(error: io::Error) {
    tracing::error!("can't write the audit log: {error}");
}

fn lock(file: &File, wait: Duration) -> io::Result<()> {
    let start = Instant::now();
    loop {
        match file.try_lock() {
            Err(TryLockError::WouldBlock) if start.elapsed() < wait => {
                std::thread::sleep(LOCK_RETRY);
            }
            Err(TryLockError::WouldBlock) => {
                let kind = io::ErrorKind::WouldBlock;
                return Err(io::Error::new(kind, "another process keeps it locked"));
            }
            locked => return Ok(locked?),
        }
    }
}

fn is_locked(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::WouldBlock
}
