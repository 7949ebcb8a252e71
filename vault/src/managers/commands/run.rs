//! One run of a command: no shell, a bare environment, and output that stays private.

use std::ffi::OsString;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::{env, io};

use tokio::io::AsyncReadExt;

use super::ItemSettings;
use crate::error::Invalid;
use crate::managers::child::{Group, Output, bare_command};

const MAX_OUTPUT_KIB: u64 = 64;

/// An agent may write to folders of the person's `PATH`, such as `~/.local/bin`, and `pass` would
/// run any `gpg` that it found there.
const SYSTEM_PATH: &str =
    "/usr/local/bin:/usr/bin:/bin:/opt/homebrew/bin:/snap/bin:/run/current-system/sw/bin";
/// These say where a store and its keys are, and let a prompt for a passphrase open its window.
const STORE_VARIABLES: [&str; 4] =
    ["PASSWORD_STORE_DIR", "GNUPGHOME", "XDG_DATA_HOME", "XAUTHORITY"];

/// Each message follows "the command". None can hold text that it printed.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum CommandError {
    #[error("is not in config.toml")]
    NoCommand,
    #[error("names a program that was not there when fillgate started; see `fillgate doctor`")]
    NoProgram,
    #[error("can't be run: {0}")]
    CannotRun(io::ErrorKind),
    #[error("can't be given its stdin file: {0}")]
    NoInput(io::ErrorKind),
    #[error("exited with status {0}; a person can run it by hand to see why")]
    Failed(i32),
    #[error("was killed by a signal")]
    Killed,
    #[error("did not end within {0} s, and was stopped")]
    TimedOut(u64),
    #[error("printed over {MAX_OUTPUT_KIB} KiB, and was stopped")]
    TooMuchOutput,
    #[error("printed no value")]
    Empty,
    #[error("printed something that is not UTF-8")]
    NotText,
    #[error("printed a value that can't be used: {0}")]
    Unusable(Invalid),
    #[error("printed something other than one code")]
    NotACode,
    #[error("printed no code within {0} s; have the site send one")]
    NoCode(u64),
    #[error("had only a code that was used before, for {0} s; have the site send a new one")]
    UsedCode(u64),
}

pub struct Invocation {
    /// The config has this word for the program.
    pub name: String,
    pub program: Option<PathBuf>,
    pub arguments: Vec<OsString>,
    pub stdin: Option<PathBuf>,
    pub variables: Vec<String>,
    /// It runs in the state folder, because programs load files from the current one, which may be
    /// the agent's.
    pub folder: PathBuf,
}

impl Invocation {
    pub fn new(words: &[String], settings: &ItemSettings, folder: &Path) -> Self {
        let folder = std::path::absolute(folder).unwrap_or_else(|_| folder.into());
        let name = words.first().cloned().unwrap_or_default();
        let wanted = if name.contains('/') { place(&name, &folder) } else { name.as_str().into() };
        Self {
            name,
            program: which::which_in(wanted, Some(SYSTEM_PATH), &folder).ok(),
            arguments: words.iter().skip(1).map(|word| expanded(word)).collect(),
            stdin: settings.stdin.as_ref().map(|path| place(path, &folder)),
            variables: settings.variables.clone(),
            folder,
        }
    }

    /// Returns the program's stdout, if it succeeds. To drop this ends the program's process group.
    pub async fn run(&self) -> Result<Output, CommandError> {
        let program = self.program.as_ref().ok_or(CommandError::NoProgram)?;
        let inherits = |name: &str| {
            STORE_VARIABLES.contains(&name) || self.variables.iter().any(|it| it == name)
        };
        let mut command = bare_command(program, inherits);
        command.args(&self.arguments).env("PATH", SYSTEM_PATH).current_dir(&self.folder);
        command.stdin(self.input().await?).stdout(Stdio::piped()).stderr(Stdio::null());
        let cannot_run = |error: io::Error| CommandError::CannotRun(error.kind());
        let mut group = Group::spawn(command).map_err(cannot_run)?;
        // With all its room from the start, the buffer leaves no copy behind as it grows.
        let limit = MAX_OUTPUT_KIB << 10;
        let mut printed = Output::new(Vec::with_capacity(2 * limit as usize));
        if let Some(pipe) = group.0.stdout.take() {
            pipe.take(limit + 1).read_to_end(&mut printed).await.map_err(cannot_run)?;
        }
        if printed.len() as u64 > limit {
            return Err(CommandError::TooMuchOutput);
        }
        match group.0.wait().await.map_err(cannot_run)?.code() {
            Some(0) => Ok(printed),
            Some(status) => Err(CommandError::Failed(status)),
            None => Err(CommandError::Killed),
        }
    }

    /// The file could be a named pipe, which blocks whoever opens it.
    async fn input(&self) -> Result<Stdio, CommandError> {
        let Some(path) = self.stdin.clone() else { return Ok(Stdio::null()) };
        let opened = tokio::task::spawn_blocking(move || File::open(path)).await;
        let opened = opened.unwrap_or_else(|error| Err(error.into()));
        opened.map(Stdio::from).map_err(|error| CommandError::NoInput(error.kind()))
    }
}

/// Returns the path that the config means. A relative one starts in `folder`.
pub fn place(path: &str, folder: &Path) -> PathBuf {
    folder.join(expanded(path))
}

fn expanded(word: &str) -> OsString {
    match word.strip_prefix("~/").zip(env::home_dir()) {
        Some((rest, home)) => home.join(rest).into(),
        None => word.into(),
    }
}
