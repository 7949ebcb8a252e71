//! A recording on disk: `ID.mjpeg`, JPEG pictures end to end, and `ID.jsonl`, a [`Header`] and then
//! a line for each [`Frame`].

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use fillgate_rules::TabId;
use serde::{Deserialize, Serialize};

pub const VERSION: u32 = 1;

/// A recording's id: its start in milliseconds, a hyphen, and the tab. It is safe in a path, and
/// sorts by age.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Id(String);

#[derive(Serialize, Deserialize)]
pub struct Header {
    pub version: u32,
    pub tab: TabId,
    pub started: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Frame {
    pub time: String,
    pub origin: Option<String>,
    pub title: String,
    /// There is no picture where a secret could not be masked. Identical frames share a picture.
    pub picture: Option<Span>,
    /// A recording that has ended repeats its last frame with the time of the end.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<String>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Span {
    pub offset: u64,
    pub length: u64,
}

impl Frame {
    /// Returns the line that ends a recording whose last frame this is.
    pub fn closing_line(self, end: SystemTime) -> serde_json::Result<String> {
        Ok(serde_json::to_string(&Self { until: Some(stamp(end)), ..self })? + "\n")
    }
}

impl Id {
    pub fn new(started: SystemTime, tab: &str) -> Self {
        let millis = started.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis();
        let tab: String = tab.chars().filter(char::is_ascii_alphanumeric).take(64).collect();
        Self(format!("{millis:013}-{tab}"))
    }

    pub fn started(&self) -> SystemTime {
        UNIX_EPOCH + Duration::from_millis(self.0[..13].parse().unwrap_or_default())
    }

    pub fn tab(&self) -> &str {
        &self.0[14..]
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for Id {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let is_valid = text.split_once('-').is_some_and(|(start, tab)| {
            start.len() == 13
                && start.bytes().all(|byte| byte.is_ascii_digit())
                && tab.len() <= 64
                && tab.bytes().all(|byte| byte.is_ascii_alphanumeric())
        });
        if is_valid { Ok(Self(text)) } else { Err("that is no recording's id") }
    }
}

/// Formats a time as the audit log does.
pub fn stamp(time: SystemTime) -> String {
    humantime::format_rfc3339_millis(time).to_string()
}
