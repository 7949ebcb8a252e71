//! Launches a browser on a pipe, so that it has no debug port that could bypass the proxy.

use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::io::AsyncReadExt;
use tokio::process::{Child, ChildStderr};
use tokio::sync::oneshot;
use tokio::time::timeout;

use super::profile::Profile;
use super::{CallError, Transport, find};
use crate::os::env::ChildEnv;
use crate::os::unix;

const FLAGS: [&str; 9] = [
    "--remote-debugging-pipe",
    "--no-first-run",
    "--no-default-browser-check",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    // Agents work in tabs and windows that are not in front.
    "--disable-backgrounding-occluded-windows",
    "--disable-renderer-backgrounding",
    // A sandboxed `srcdoc` frame in a process of its own starts before it can get the site lists.
    "--disable-features=IsolateSandboxedIframes",
];

/// No two browsers may share what these flags name.
const EXCLUSIVE_FLAGS: [&str; 4] =
    ["--user-data-dir", "--profile-directory", "--disk-cache-dir", "--remote-debugging-port"];

const EXIT_TIMEOUT: Duration = Duration::from_secs(5);
const KEPT_STDERR_BYTES: u64 = 4096;

#[derive(Clone, Default)]
pub struct Launch {
    pub executable: Option<PathBuf>,
    pub headless: bool,
    pub arguments: Vec<String>,
    pub kept_profile: Option<PathBuf>,
    /// The browser saves here unless a client names another folder.
    pub downloads: Option<PathBuf>,
}

pub struct Process {
    child: Child,
    group: u32,
    /// The temporary profile is removed once the browser has been killed.
    profile: Option<Profile>,
    stderr_head: oneshot::Receiver<Vec<u8>>,
}

impl Launch {
    pub(super) fn spawn(self, env: &ChildEnv) -> Result<(Transport, Process)> {
        let executable = find::executable(self.executable.as_deref())?;
        let profile = (!self.has_flag("--user-data-dir"))
            .then(|| Profile::new(self.kept_profile.as_deref(), self.downloads.as_deref()));
        let profile = profile.transpose().context("can't prepare the browser's profile")?;
        // The browser is confined like the agent, which could otherwise have it upload a link, and
        // point that at the key once the guard has looked. A snap can't start confined.
        let confinement = env.confinement.clone().filter(|_| !find::is_snap(&executable));
        let mut command = ChildEnv { confinement, ..env.clone() }
            .command(executable.as_os_str(), profile.as_ref().map(Profile::path));
        command.args(with_merged_features(self.flags(profile.as_ref())));
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped());
        let (writer, reader) = unix::wire_browser(&mut command)?;
        let mut child =
            command.spawn().with_context(|| format!("can't start {}", executable.display()))?;
        let group = child.id().context("the browser ended at once")?;
        let stderr_head = capture_stderr_head(child.stderr.take());
        let process = Process { child, group, profile, stderr_head };
        if let Some(profile) = &process.profile {
            profile.note_browser(group).context("can't write to the temporary browser profile")?;
        }
        Ok((Transport::pipe(writer, reader), process))
    }

    fn flags(&self, profile: Option<&Profile>) -> Vec<String> {
        let mut flags = FLAGS.to_vec();
        if self.kept_profile.is_some() {
            // Without this, Chrome drops each cookie that has no expiry date.
            flags.push("--restore-last-session");
        }
        let profile = profile.map(Profile::flag);
        if let Some(profile) = &profile {
            // The last two keep a temporary profile from asking for the person's keychain.
            flags.extend([profile, "--password-store=basic", "--use-mock-keychain"]);
        }
        if self.headless {
            // With no window, the pages behind its address bar only slow the start.
            flags.extend([
                "--headless",
                "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup",
            ]);
        }
        if unix::is_root() {
            tracing::warn!("running as root, where Chrome starts only without its sandbox");
            flags.push("--no-sandbox");
        }
        if self.has_flag("--remote-debugging-port") {
            tracing::warn!("--remote-debugging-port opens a way round fillgate");
        }
        flags.extend(self.arguments.iter().map(String::as_str));
        if self.arguments.iter().all(|argument| argument.starts_with('-')) {
            flags.push("about:blank");
        }
        flags.into_iter().map(String::from).collect()
    }

    /// Returns the same launch for one more browser, with no start page and nothing in common.
    pub fn separate(&self) -> Self {
        let mut launch = Self { kept_profile: None, downloads: None, ..self.clone() };
        launch.arguments.retain(|argument| {
            argument.starts_with('-') && !EXCLUSIVE_FLAGS.iter().any(|it| argument.starts_with(it))
        });
        launch
    }

    pub fn has_flag(&self, flag: &str) -> bool {
        self.arguments.iter().any(|argument| argument.starts_with(flag))
    }
}

impl Process {
    pub async fn explain_failure(&mut self, error: CallError) -> String {
        let _ = timeout(Duration::from_secs(1), self.child.wait()).await;
        unix::kill_group(self.group);
        let stderr = timeout(Duration::from_secs(1), &mut self.stderr_head).await;
        let stderr = stderr.ok().and_then(Result::ok).unwrap_or_default();
        let stderr = String::from_utf8_lossy(&stderr);
        let hint = if stderr.contains("DISPLAY") {
            "; with no display, add --headless"
        } else if stderr.contains("no new privileges") || stderr.contains("No usable sandbox") {
            "; a confined browser can't use a setuid sandbox, so under `run` see --no-confine"
        } else {
            ""
        };
        format!("the browser did not start ({error}){hint}\n{}", stderr.trim())
    }

    /// Waits for a browser that was asked to close, and then kills its remaining processes.
    pub async fn stop(mut self) {
        if timeout(EXIT_TIMEOUT, self.child.wait()).await.is_err() {
            let _ = self.child.kill().await;
        }
        // Removing a profile takes a while, during which other agents' browsers must go on.
        let _ = tokio::task::spawn_blocking(|| drop(self)).await;
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        unix::kill_group(self.group);
    }
}

/// Chrome reads only the last of each list of features, so the lists are joined.
fn with_merged_features(mut flags: Vec<String>) -> Vec<String> {
    for name in ["--disable-features=", "--enable-features="] {
        let lists: Vec<_> = flags.extract_if(.., |flag| flag.starts_with(name)).collect();
        let lists: Vec<_> = lists.iter().map(|flag| &flag[name.len()..]).collect();
        if !lists.is_empty() {
            flags.insert(0, format!("{name}{}", lists.join(",")));
        }
    }
    flags
}

/// Keeps enough of stderr to explain a failed start. The rest can quote pages, and is dropped.
fn capture_stderr_head(stderr: Option<ChildStderr>) -> oneshot::Receiver<Vec<u8>> {
    let (sender, receiver) = oneshot::channel();
    tokio::spawn(async move {
        let Some(mut stderr) = stderr else { return };
        let mut head = Vec::new();
        let _ = (&mut stderr).take(KEPT_STDERR_BYTES).read_to_end(&mut head).await;
        let _ = sender.send(head);
        let _ = tokio::io::copy(&mut stderr, &mut tokio::io::sink()).await;
    });
    receiver
}
