//! One run of a manager's program: a bare environment, a time limit, and output that stays private.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;
use std::{env, io};

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};
use zeroize::Zeroizing;

use super::ManagerError;
use crate::home::unix;

const MAX_OUTPUT_MIB: u64 = 256;

/// What any program needs to find its files, its desktop app and its server.
const COMMON_VARIABLES: [&str; 20] = [
    "PATH",
    "HOME",
    "USER",
    "LOGNAME",
    "LANG",
    "TMPDIR",
    "XDG_CONFIG_HOME",
    "XDG_RUNTIME_DIR",
    "DBUS_SESSION_BUS_ADDRESS",
    "DISPLAY",
    "WAYLAND_DISPLAY",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
    "http_proxy",
    "https_proxy",
    "no_proxy",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "NODE_EXTRA_CA_CERTS",
];

pub type Output = Zeroizing<Vec<u8>>;

#[derive(Clone)]
pub struct Program {
    pub path: PathBuf,
    pub time_limit: Duration,
    /// The function says which of fillgate's variables the program gets, besides the common ones.
    pub inherits: fn(&str) -> bool,
    /// Each pair is a text that the program prints on stderr when it fails, and what that means.
    /// Letter case is ignored, and the first pair that matches wins.
    pub known_errors: &'static [(&'static str, ManagerError)],
}

impl Program {
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = bare_command(&self.path, self.inherits);
        command.args(arguments);
        command
    }

    /// Returns the program's stdout, if it succeeds.
    pub async fn run(&self, mut command: Command, input: &[u8]) -> Result<Output, ManagerError> {
        // `op` reads item names from a pipe, even an empty one.
        let stdin = if input.is_empty() { Stdio::null() } else { Stdio::piped() };
        command.stdin(stdin).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut group = Group::spawn(command).map_err(cannot_run)?;
        let ended = tokio::time::timeout(self.time_limit, self.communicate(&mut group.0, input));
        ended.await.map_err(|_| ManagerError::TimedOut(self.time_limit.as_secs()))?
    }

    async fn communicate(&self, child: &mut Child, input: &[u8]) -> Result<Output, ManagerError> {
        let stdin = child.stdin.take();
        let feed = async move {
            // If the program stops reading, its exit reports why.
            if let Some(mut stdin) = stdin {
                let _ = stdin.write_all(input).await;
            }
            Ok(())
        };
        let ((), stdout, mut stderr) =
            tokio::try_join!(feed, drain(child.stdout.take()), drain(child.stderr.take()))?;
        if child.wait().await.map_err(cannot_run)?.success() {
            return Ok(stdout);
        }
        stderr.make_ascii_lowercase();
        let is_said = |text: &str| {
            memchr::memmem::find(&stderr, text.to_ascii_lowercase().as_bytes()).is_some()
        };
        let known = self.known_errors.iter().find(|(text, _)| is_said(text));
        Err(known.map_or(ManagerError::Failed, |(_, error)| *error))
    }
}

/// Returns a command that gets the common variables, those that it `inherits`, and no others.
pub fn bare_command(program: &Path, inherits: impl Fn(&str) -> bool) -> Command {
    let is_allowed = |(name, _): &(OsString, OsString)| {
        name.to_str().is_some_and(|name| COMMON_VARIABLES.contains(&name) || inherits(name))
    };
    let mut command = Command::new(program);
    command.env_clear().envs(env::vars_os().filter(is_allowed));
    command
}

/// Kills an abandoned program with its whole process group, since `bw` is often a wrapper script.
pub struct Group(pub Child);

impl Group {
    pub fn spawn(mut command: Command) -> io::Result<Self> {
        unix::lead_group(&mut command);
        command.spawn().map(Self)
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        if let Some(leader) = self.0.id() {
            unix::kill_group(leader);
        }
    }
}

async fn drain(pipe: Option<impl AsyncRead + Unpin>) -> Result<Output, ManagerError> {
    let (mut bytes, limit) = (Output::default(), MAX_OUTPUT_MIB << 20);
    if let Some(pipe) = pipe {
        pipe.take(limit + 1).read_to_end(&mut bytes).await.map_err(cannot_run)?;
    }
    if bytes.len() as u64 > limit {
        Err(ManagerError::TooMuchOutput(MAX_OUTPUT_MIB))
    } else {
        Ok(bytes)
    }
}

fn cannot_run(error: io::Error) -> ManagerError {
    ManagerError::CannotRun(error.kind())
}
