//! Keeps a child process, and all that it starts, away from fillgate's files.
//!
//! A process with threads can't enter a namespace, so the child is first a new fillgate process,
//! which confines itself and then executes the real program.

#[cfg(target_os = "linux")]
mod aliases;
mod helper;
#[cfg(target_os = "linux")]
mod landlock;
#[cfg(target_os = "linux")]
mod mounts;
mod paths;
#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
mod platform;
#[cfg(any(target_os = "macos", test))]
mod seatbelt;

use std::ffi::OsStr;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
pub use helper::run_if_asked;
use tokio::process::Command;

/// This first argument makes fillgate the helper.
const HELPER: &str = "__confine";
const REPLACEMENT_CHECK: Duration = Duration::from_millis(200);
/// Under Landlock nothing new can be made directly in the home folder, so these are made first.
const USUAL_FOLDERS: [&str; 4] = [".cache", ".config", ".local/state", ".npm"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Mechanism {
    /// Mounts cover the files, and nothing else changes.
    Namespace,
    /// It can only allow, so nothing new can be made directly in a folder above a closed file.
    Landlock,
    /// This is the sandbox of macOS. A process in it can't enter another, as Chrome's helpers do.
    Seatbelt,
}

pub struct Confinement {
    mechanism: Mechanism,
    hidden: Vec<PathBuf>,
    /// The child may run fillgate's binary, for `fillgate mcp`, and may not change it.
    binary: PathBuf,
    /// The child may not change these folders either.
    read_only: Vec<PathBuf>,
    /// The child may not change these files, under either mechanism.
    read_only_files: Vec<PathBuf>,
    /// The child gets this in place of a temporary folder that Landlock closes to new files.
    spare_temp: Option<PathBuf>,
}

/// A program that the child finds replaced by a script. Only a mount namespace can do that.
#[derive(Clone)]
pub struct Substitute {
    pub program: PathBuf,
    pub script: PathBuf,
    /// This empty folder gets a view of the program's own, in which the program is still itself.
    pub view: PathBuf,
}

impl Mechanism {
    /// Finds the best mechanism by trying each in a process of its own, since a system may allow a
    /// namespace and then forbid each mount in it. The error gives the reason for each.
    pub async fn detect() -> Result<Self, String> {
        let mut reasons = Vec::new();
        for mechanism in platform::MECHANISMS {
            match mechanism.helper().stdin(Stdio::null()).output().await {
                Ok(trial) if trial.status.success() => return Ok(mechanism),
                Ok(trial) => reasons.push(String::from_utf8_lossy(&trial.stderr).trim().to_owned()),
                Err(error) => return Err(format!("fillgate can't start itself: {error}")),
            }
        }
        Err(reasons.join("; "))
    }

    fn helper(self) -> Command {
        let mut command = Command::new(platform::own_program());
        command.args([HELPER, &format!("{self:?}").to_lowercase()]);
        command
    }
}

impl Confinement {
    /// Each of `closed` that exists is hidden. Landlock protects one of `read_only` only if the folder
    /// that holds it is closed to new files anyway.
    pub fn new(
        mechanism: Mechanism,
        closed: &[PathBuf],
        mut read_only: Vec<PathBuf>,
        read_only_files: Vec<PathBuf>,
    ) -> Result<Self> {
        let binary = std::env::current_exe().context("can't find fillgate's own binary")?;
        let hidden: Vec<_> = closed.iter().map(|path| whole_volume(path)).collect();
        let here = std::env::current_dir().unwrap_or_default();
        let real =
            hidden.iter().chain(&read_only_files).filter_map(|path| path.canonicalize().ok());
        let real: Vec<_> = real.collect();
        ensure!(
            !real.iter().any(|folder| here.starts_with(folder)),
            "the current folder is closed to the agent; start it from another one"
        );
        let mut spare_temp = None;
        if mechanism == Mechanism::Landlock {
            let is_above = |folder: &Path| {
                let folder = folder.canonicalize().unwrap_or(folder.into());
                real.iter().chain([&binary]).any(|path| path.starts_with(&folder))
            };
            read_only.retain(|folder| {
                folder.canonicalize().as_ref().unwrap_or(folder).parent().is_some_and(is_above)
            });
            let home = std::env::home_dir().filter(|home| is_above(home));
            for (home, name) in home.iter().cycle().zip(USUAL_FOLDERS) {
                let _ = std::fs::create_dir_all(home.join(name));
            }
            if is_above(&std::env::temp_dir()) {
                let folder = tempfile::Builder::new().prefix("agent-").tempdir();
                spare_temp =
                    Some(folder.context("can't make the agent's temporary folder")?.keep());
            }
            let usual = home.into_iter().chain([here, "/tmp".into()]).filter(|it| is_above(it));
            let mut usual: Vec<_> = usual.map(|folder| folder.display().to_string()).collect();
            usual.dedup();
            if !usual.is_empty() {
                tracing::warn!(
                    "this system forbids mount namespaces, so the agent can make no new file \
                     directly in {}; the folders that are there work as usual",
                    usual.join(" or ")
                );
            }
        }
        // Only what exists can be protected.
        read_only.retain(|folder| super::unix::make_private_folder(folder).is_ok());
        Ok(Self { mechanism, hidden, binary, read_only, read_only_files, spare_temp })
    }

    /// Returns a command that runs `program` confined. `opened` is a folder that it may use although
    /// that is inside a hidden one.
    pub fn command(
        &self,
        program: &OsStr,
        also_hidden: &[PathBuf],
        opened: Option<&Path>,
        substitutes: &[Substitute],
        writable: &[PathBuf],
    ) -> Command {
        let mut command = self.mechanism.helper();
        for path in self.hidden.iter().chain(also_hidden) {
            command.arg("--hide").arg(path);
        }
        if let Some(folder) = opened {
            command.arg("--open").arg(folder);
        }
        for file in writable {
            command.arg("--writable").arg(file);
        }
        for Substitute { program, script, view } in substitutes {
            command.arg("--substitute").args([program, script, view]);
        }
        for path in self.read_only.iter().chain(&self.read_only_files).chain([&self.binary]) {
            command.arg("--read-only").arg(path);
        }
        command.arg("--").arg(program);
        command.envs(self.spare_temp.iter().map(|folder| ("TMPDIR", folder)));
        command
    }

    pub fn can_mount(&self) -> bool {
        self.mechanism == Mechanism::Namespace
    }

    pub fn can_hold_browser(&self) -> bool {
        self.mechanism != Mechanism::Seatbelt
    }

    /// Waits until a closed path has been replaced from outside. A mount covers only the old file.
    pub async fn replaced(&self) -> &Path {
        let identity = |path: &Path| path.metadata().ok().map(|found| (found.dev(), found.ino()));
        let is_covered = |path: &&PathBuf| {
            let real = path.canonicalize().unwrap_or_default();
            let mut folders = self.hidden.iter().filter_map(|folder| folder.canonicalize().ok());
            !path.starts_with("/dev") && !folders.any(|it| real != it && real.starts_with(it))
        };
        let covered = self.hidden.iter().chain(&self.read_only_files).filter(is_covered);
        let covered: Vec<_> = covered.filter_map(|path| Some((path, identity(path)?))).collect();
        if self.mechanism != Mechanism::Namespace {
            return std::future::pending().await;
        }
        loop {
            tokio::time::sleep(REPLACEMENT_CHECK).await;
            let is_new =
                |(path, old): &&(&PathBuf, _)| identity(path).is_some_and(|now| now != *old);
            if let Some((path, _)) = covered.iter().find(is_new) {
                return path;
            }
        }
    }
}

impl Drop for Confinement {
    /// The agent's own files stay, so only an empty folder goes.
    fn drop(&mut self) {
        let _ = self.spare_temp.as_ref().map(std::fs::remove_dir);
    }
}

/// Returns whether a mount hides this folder from this process. To root it would look empty.
pub fn is_hidden(folder: &Path) -> bool {
    let mut found = folder.ancestors().filter_map(|path| path.metadata().ok());
    found.any(|folder| folder.mode() & 0o777 == 0)
}

/// Kubernetes rotates a secret by swapping the `..data` link beside it, so its whole volume is hidden.
fn whole_volume(path: &Path) -> PathBuf {
    path.parent().filter(|folder| folder.join("..data").is_symlink()).unwrap_or(path).into()
}
