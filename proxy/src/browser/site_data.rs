//! Carries cookies and storage between a client's profile and the one that its browser really uses.
//!
//! No guarded browser runs on a folder that the agent can write to, since a profile's settings can
//! add a proxy, an extension or a resolver. The agent chooses the path, so a process that is
//! confined like the agent does the copying.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{ExitCode, Stdio};
use std::time::Duration;
use std::{fs, io};

use anyhow::{Context, Result, ensure};
use walkdir::WalkDir;

use crate::os::env::ChildEnv;

/// This first argument makes fillgate the process that copies.
const HELPER: &str = "__site-data";
const TIMEOUT: Duration = Duration::from_secs(300);
const CARRIED: [&str; 8] = [
    "Cookies",
    "Cookies-journal",
    "Network/Cookies",
    "Network/Cookies-journal",
    "File System",
    "IndexedDB",
    "Local Storage",
    "WebStorage",
];

#[derive(Clone)]
pub struct SiteData {
    /// This is the client's profile, such as `Default` in its user data folder.
    pub folder: PathBuf,
    /// What the browser has stored goes back to the client when it ends.
    pub is_returned: bool,
    pub env: ChildEnv,
}

impl SiteData {
    pub async fn copy_in(&self, profile: &Path) -> Result<()> {
        if !CARRIED.iter().any(|name| self.folder.join(name).exists()) {
            return Ok(());
        }
        let copied = self.copy(&self.folder, &profile.join("Default"), profile).await;
        copied.with_context(|| format!("can't read the profile {}", self.folder.display()))
    }

    pub async fn copy_out(&self, profile: &Path) -> Result<()> {
        // A library deletes a throw-away profile as soon as it has killed its browser.
        if !self.is_returned || !self.folder.is_dir() {
            return Ok(());
        }
        ensure!(
            !self.folder.parent().is_some_and(super::is_in_use),
            "another browser has opened {}, so this session's cookies are not saved there",
            self.folder.display()
        );
        let copied = self.copy(&profile.join("Default"), &self.folder, profile).await;
        let copied = copied.or_else(|error| if self.folder.is_dir() { Err(error) } else { Ok(()) });
        copied.with_context(|| format!("can't save the profile {}", self.folder.display()))
    }

    async fn copy(&self, from: &Path, to: &Path, profile: &Path) -> Result<()> {
        let mut command = self.env.command(std::env::current_exe()?.as_os_str(), Some(profile));
        command.arg(HELPER).args([from, to]).stdin(Stdio::null()).kill_on_drop(true);
        // Ctrl-C must not cut a profile's saving short.
        let output = tokio::time::timeout(TIMEOUT, command.process_group(0).output()).await??;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim());
        Ok(())
    }

    /// Copies, if this process was started for that.
    pub fn copy_if_asked(arguments: &[OsString]) -> Option<ExitCode> {
        let [first, from, to] = arguments else { return None };
        let (from, to) = (Path::new(from), Path::new(to));
        (first == HELPER).then(|| {
            let copied =
                CARRIED.iter().try_for_each(|it| replace(&from.join(it), &to.join(it), to));
            copied
                .inspect_err(|error| eprintln!("{error}"))
                .map_or(ExitCode::FAILURE, |()| 0.into())
        })
    }
}

/// Makes `to` a copy of `from`. It goes only once the copy is whole.
fn replace(from: &Path, to: &Path, spare: &Path) -> io::Result<()> {
    if !from.exists() {
        return remove(to);
    }
    let staging = tempfile::Builder::new().prefix(".fillgate-").tempdir_in(spare)?;
    let copy = staging.path().join("copy");
    for entry in WalkDir::new(from) {
        let entry = entry?;
        let below = entry.path().strip_prefix(from).map_err(io::Error::other)?;
        let target: PathBuf = copy.join(below).components().collect();
        let kind =
            if entry.depth() == 0 { from.metadata()?.file_type() } else { entry.file_type() };
        if kind.is_dir() {
            fs::create_dir(target)?;
        } else if kind.is_file() {
            fs::copy(entry.path(), target)?;
        }
    }
    to.parent().map_or(Ok(()), fs::create_dir_all)?;
    remove(to)?;
    fs::rename(copy, to)
}

fn remove(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    }
}
