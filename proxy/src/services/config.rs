//! `config.toml`. A file that can't be read stops the start.

use std::io::ErrorKind;
use std::num::{NonZeroU16, NonZeroU32};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use fillgate_rules::guard::{Files, LocalBrowser, Policy, SitePattern, may_be_listed};
use fillgate_vault::{Home, managers};
use serde::Deserialize;

use crate::os::disk::Disk;

pub const FILE: &str = "config.toml";
const APPROVAL_TIMEOUT: Duration = Duration::from_secs(60);
const HAND_OVER_TIMEOUT: Duration = Duration::from_secs(300);
const MAX_APPROVAL_TIMEOUT: Duration = Duration::from_secs(3600);
const MAX_UNREAD_MIB: usize = 512;
/// One client's largest frame leaves room for another's largest command.
const MAX_INCOMING_MIB: usize = 384;
const RECORDINGS_MIB: u32 = 512;
const RECORDINGS_AGE: Duration = Duration::from_secs(7 * 24 * 3600);
const MAX_BROWSERS: usize = 16;
const BROWSER_IDLE_TIMEOUT: Duration = Duration::from_secs(300);
const PING_INTERVAL: Duration = Duration::from_secs(20);

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    #[serde(with = "humantime_serde")]
    approval_timeout: Option<Duration>,
    #[serde(with = "humantime_serde")]
    hand_over_timeout: Option<Duration>,
    #[serde(with = "humantime_serde")]
    pub idle_timeout: Option<Duration>,
    #[serde(with = "humantime_serde")]
    ping_interval: Option<Duration>,
    max_unread_mib: Option<NonZeroU16>,
    max_incoming_mib: Option<NonZeroU16>,
    sealed_by_default: Option<bool>,
    pub hide_credentials: bool,
    restrict_evaluate: bool,
    denied_methods: Vec<Method>,
    pub cards: Cards,
    pub browsers: BrowserSettings,
    sites: Sites,
    files: FileUrls,
    pub sources: managers::Settings,
    pub console: ConsoleSettings,
    pub record_sessions: bool,
    pub recordings: RecordingSettings,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Cards {
    pub allow_headless_browser: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Sites {
    allow: Option<Vec<SitePattern>>,
    deny: Vec<SitePattern>,
    block_private: Option<bool>,
    private_exceptions: Vec<SitePattern>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct FileUrls {
    folders: Vec<Folder>,
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Method(String);

#[derive(Deserialize)]
#[serde(try_from = "PathBuf")]
struct Folder(PathBuf);

/// `[console]` in the config.
#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ConsoleSettings {
    pub enabled: bool,
    /// Port 0 selects any free port.
    pub port: u16,
}

impl Default for ConsoleSettings {
    fn default() -> Self {
        Self { enabled: true, port: 0 }
    }
}

impl ConsoleSettings {
    pub fn fixed_port(&self) -> Option<u16> {
        (self.port != 0).then_some(self.port)
    }
}

/// `[recordings]` in the config.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RecordingSettings {
    max_mib: Option<NonZeroU32>,
    #[serde(with = "humantime_serde")]
    max_age: Option<Duration>,
}

impl RecordingSettings {
    pub fn max_bytes(&self) -> u64 {
        u64::from(self.max_mib.map_or(RECORDINGS_MIB, NonZeroU32::get)) << 20
    }

    pub fn max_age(&self) -> Duration {
        self.max_age.unwrap_or(RECORDINGS_AGE)
    }
}

/// `[browsers]` in the config, for those that are launched on demand.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BrowserSettings {
    max: Option<NonZeroU16>,
    #[serde(with = "humantime_serde")]
    idle_timeout: Option<Duration>,
}

impl BrowserSettings {
    pub fn max(&self) -> usize {
        self.max.map_or(MAX_BROWSERS, |max| max.get().into())
    }

    pub fn idle_timeout(&self) -> Duration {
        self.idle_timeout.unwrap_or(BROWSER_IDLE_TIMEOUT)
    }
}

impl TryFrom<String> for Method {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let is_name =
            |part: &str| !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric());
        match text.split_once('.') {
            Some((domain, name)) if is_name(domain) && (name == "*" || is_name(name)) => {
                Ok(Self(text))
            }
            _ => Err("a method is written as Network.getCookies or Network.*"),
        }
    }
}

impl TryFrom<PathBuf> for Folder {
    type Error = &'static str;

    fn try_from(path: PathBuf) -> Result<Self, Self::Error> {
        let home = std::env::home_dir().map(|home| Disk.real(&home));
        let path = path
            .strip_prefix("~")
            .ok()
            .zip(home.as_ref())
            .map(|(rest, home)| home.join(rest))
            .unwrap_or(path);
        if path.is_relative() {
            return Err("a folder must be an absolute path");
        }
        let real = Disk.real(&path);
        match may_be_listed(&real, home.as_deref()) {
            true => Ok(Self(real)),
            false => Err("/, the home folder and its parents can't be listed"),
        }
    }
}

impl Config {
    pub fn sealed_by_default(&self) -> bool {
        self.sealed_by_default.unwrap_or(true)
    }

    pub fn approval_timeout(&self) -> Duration {
        self.approval_timeout.unwrap_or(APPROVAL_TIMEOUT).min(MAX_APPROVAL_TIMEOUT)
    }

    /// Returns how long a person may keep a tab without using it.
    pub fn hand_over_timeout(&self) -> Duration {
        self.hand_over_timeout.unwrap_or(HAND_OVER_TIMEOUT).min(MAX_APPROVAL_TIMEOUT)
    }

    pub fn ping_interval(&self) -> Duration {
        let (least, most) = (Duration::from_millis(50), Duration::from_secs(3600));
        self.ping_interval.unwrap_or(PING_INTERVAL).clamp(least, most)
    }

    pub fn max_incoming_bytes(&self) -> usize {
        let mib = self.max_incoming_mib.map_or(MAX_INCOMING_MIB, |mib| mib.get().into());
        mib.saturating_mul(1 << 20)
    }

    pub fn max_unread_bytes(&self) -> usize {
        self.max_unread_mib.map_or(MAX_UNREAD_MIB, |mib| mib.get().into()).saturating_mul(1 << 20)
    }

    pub fn policy(&self, browser_is_remote: bool) -> Policy {
        Policy {
            allow: self.sites.allow.clone(),
            deny: self.sites.deny.clone(),
            agent_sites: None,
            local_browser: LocalBrowser::InUse,
            block_private: self.sites.block_private.unwrap_or(browser_is_remote),
            private_exceptions: self.sites.private_exceptions.clone(),
            file_folders: self.files.folders.iter().map(|folder| folder.0.clone()).collect(),
            denied_methods: self.denied_methods.iter().map(|method| method.0.clone()).collect(),
            restrict_evaluate: self.restrict_evaluate,
        }
    }

    pub fn load(home: &Home) -> Result<Self> {
        let path = home.path(FILE);
        let bytes = match std::fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Self::default()),
            read => read.with_context(|| format!("can't read {}", path.display()))?,
        };
        let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
        // The error's own text would quote the line, where someone may have put a secret.
        toml::from_str(&text).map_err(|error| {
            let before = &text[..error.span().map_or(0, |span| span.start)];
            anyhow!(
                "{}, line {}: {}",
                path.display(),
                before.matches('\n').count() + 1,
                error.message()
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Config;

    #[test]
    fn private_addresses_are_blocked_by_default_for_a_remote_browser_only() {
        let blocks = |config: &str, is_remote| {
            toml::from_str::<Config>(config).unwrap().policy(is_remote).block_private
        };
        assert!(blocks("", true));
        assert!(!blocks("sites.block_private = false", true));
        assert!(!blocks("", false));
        assert!(blocks("sites.block_private = true", false));
    }
}
