//! Launches a browser on a pipe, so that it has no debug port that could bypass the proxy.

use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use fillgate_rules::guard::launch::Flags;
use serde_json::Value;
use tokio::io::AsyncReadExt;
use tokio::process::{Child, ChildStderr};
use tokio::sync::oneshot;
use tokio::time::timeout;

use super::profile::Profile;
use super::{CallError, SiteData, Transport, find, flags};
use crate::os::env::ChildEnv;
use crate::os::unix;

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
    pub by_client: Option<Box<ClientLaunch>>,
}

/// What an agent's library has asked for in its own `launch()`.
#[derive(Clone)]
pub struct ClientLaunch {
    pub flags: Flags,
    pub preferences: Value,
    pub variables: Vec<(String, String)>,
    pub site_data: Option<SiteData>,
    /// Its window is on a display other than the person's, as under `xvfb-run`.
    pub is_unseen: bool,
}

pub struct Process {
    child: Child,
    group: u32,
    /// The temporary profile is removed once the browser has been killed.
    profile: Option<Profile>,
    site_data: Option<SiteData>,
    stderr_head: oneshot::Receiver<Vec<u8>>,
}

impl Launch {
    pub(super) async fn spawn(self, env: &ChildEnv) -> Result<(Transport, Process)> {
        let executable = self.executable()?;
        let profile = (!self.has_flag("--user-data-dir")).then(|| {
            let preferences = self.by_client.as_ref().map(|it| it.preferences.clone());
            Profile::new(self.kept_profile.as_deref(), self.downloads.as_deref(), preferences)
        });
        let profile = profile.transpose().context("can't prepare the browser's profile")?;
        let site_data = self.by_client.as_ref().and_then(|it| it.site_data.clone());
        if let Some((data, profile)) = site_data.as_ref().zip(profile.as_ref()) {
            data.copy_in(profile.path()).await?;
        }
        // The browser is confined like the agent, which could otherwise have it upload a link, and
        // point that at the key once the guard has looked. A snap can't start confined, and on macOS
        // Chrome would lose its own sandbox.
        let is_loose = find::is_snap(&executable)
            || env.confinement.as_ref().is_some_and(|it| !it.can_hold_browser());
        if let Some(flag) = self.unsafe_flag().filter(|_| is_loose) {
            bail!("{flag} is refused, because a browser can't be confined as a snap or on macOS");
        }
        let confinement = env.confinement.clone().filter(|_| !is_loose);
        // An unknown flag could have the browser write to any file.
        let writable = self.unsafe_flag().is_none().then(unix::trust_databases).unwrap_or_default();
        let mut command = ChildEnv { confinement, writable, ..env.clone() }
            .command(executable.as_os_str(), profile.as_ref().map(Profile::path));
        command.args(flags::of(&self, profile.as_ref().map(Profile::flag)));
        // A browser's start script runs programs from `PATH`, with the pipe open.
        command.envs(env.confinement.as_ref().map(|_| ("PATH", unix::system_path())));
        command.envs(self.by_client.iter().flat_map(|it| it.variables.clone()));
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped());
        let (writer, reader) = unix::wire_browser(&mut command)?;
        let mut child =
            command.spawn().with_context(|| format!("can't start {}", executable.display()))?;
        let group = child.id().context("the browser ended at once")?;
        let stderr_head = capture_stderr_head(child.stderr.take());
        let process = Process { child, group, profile, site_data, stderr_head };
        if let Some(profile) = &process.profile {
            profile.note_browser(group).context("can't write to the temporary browser profile")?;
        }
        Ok((Transport::pipe(writer, reader), process))
    }

    pub fn executable(&self) -> Result<PathBuf> {
        find::executable(self.executable.as_deref())
    }

    pub(super) fn keeps_profile(&self) -> bool {
        let site_data = self.by_client.as_ref().and_then(|it| it.site_data.as_ref());
        self.kept_profile.is_some()
            || self.has_flag("--user-data-dir")
            || site_data.is_some_and(|it| it.is_returned)
    }

    pub fn unsafe_flag(&self) -> Option<&String> {
        self.by_client.as_ref()?.flags.unsafe_flag.as_ref()
    }

    /// Returns whether the person has asked for this very browser, by a profile, a port or a page.
    pub fn is_particular(&self) -> bool {
        self.separate().arguments != self.arguments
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

    pub fn kill(&self) {
        unix::kill_group(self.group);
    }

    /// Waits for a browser that was asked to close, and then kills its remaining processes.
    pub async fn stop(mut self) {
        if timeout(EXIT_TIMEOUT, self.child.wait()).await.is_err() {
            let _ = self.child.kill().await;
        }
        unix::kill_group(self.group);
        if let Some((data, profile)) = self.site_data.as_ref().zip(self.profile.as_ref())
            && let Err(error) = data.copy_out(profile.path()).await
        {
            tracing::error!("{}", crate::os::terminal::plain(&format!("{error:#}")));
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
