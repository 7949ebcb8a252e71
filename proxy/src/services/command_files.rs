//! What an agent must be kept from, so that it can neither change a command nor do its work.

use std::env;
use std::path::{Path, PathBuf};

use fillgate_vault::Home;
use fillgate_vault::managers::Settings;

use super::config;
use crate::os::unix;

/// An agent needs the public files of these folders, and only root can change them.
const SYSTEM_FOLDERS: [&str; 7] =
    ["/usr", "/bin", "/etc", "/snap", "/nix/store", "/run/current-system", "/proc"];

#[derive(Default)]
pub struct CommandFiles {
    pub hidden: Vec<PathBuf>,
    /// These stay readable, since a program may be an interpreter that the agent uses too.
    pub read_only: Vec<PathBuf>,
    pub variables: Vec<String>,
}

impl CommandFiles {
    /// This holds even while the commands are turned off, since they can be turned on again.
    pub fn of(settings: &Settings, home: &Home) -> Self {
        let commands = settings.commands(home);
        // The config may be a link out of the state folder, as into a folder of dotfiles.
        let config = Some(home.path(config::FILE)).filter(|path| path.is_symlink());
        let programs = commands.programs().map(PathBuf::from).chain(config);
        let files = commands.arguments().filter(|path| path.is_file() && !is_system_file(path));
        let private = commands.private_paths().map(|(_, path)| path.into());
        let store = commands.programs().next().and_then(|_| password_store());
        Self {
            hidden: files.chain(private).chain(store.into_iter().flatten()).collect(),
            read_only: programs.filter(|path| !is_system_file(path)).collect(),
            variables: commands.variables().map(|(_, name)| name.into()).collect(),
        }
    }
}

/// Returns the store of `pass`, which any script may call, and GnuPG's folder, whose settings can
/// name a program for `gpg` to run.
fn password_store() -> Option<[PathBuf; 2]> {
    let folder = |variable, usual| {
        let named = env::var_os(variable).filter(|path| !path.is_empty());
        named.map(PathBuf::from).or_else(|| env::home_dir().map(|home| home.join(usual)))
    };
    let store = folder("PASSWORD_STORE_DIR", ".password-store").filter(|it| it.is_dir())?;
    Some([store, folder("GNUPGHOME", ".gnupg")?])
}

fn is_system_file(path: &Path) -> bool {
    let is_inside = |path: &Path| SYSTEM_FOLDERS.iter().any(|folder| path.starts_with(folder));
    path.starts_with("/dev")
        || is_inside(path)
            && path.canonicalize().is_ok_and(|real| is_inside(&real))
            && unix::is_public(path)
            && (unix::is_root() || !unix::may_write(path))
}
