//! The files and ports that would lead a browser or an agent round the proxy.

use std::path::PathBuf;
use std::sync::Arc;

use fillgate_rules::guard::{Files, Guard, LocalBrowser};
use fillgate_vault::Home;

use super::Downloads;
use crate::browser::BrowserInfo;
use crate::os::disk::{self, Disk};
use crate::os::unix;
use crate::services::command_files::CommandFiles;
use crate::services::config::Config;

/// Each of these variables names a file with a credential in it.
const SECRET_FILES: [&str; 2] = ["FILLGATE_KEY_FILE", "FILLGATE_PASSPHRASE_FILE"];

/// What no browser may reach, whichever it is.
#[derive(Clone)]
pub struct OffLimits {
    /// These hold the state of each profile, the credentials, and the browsers' profiles.
    pub secret_paths: Vec<PathBuf>,
    /// Whoever could replace one of these could have fillgate run a program of their own.
    pub read_only_files: Vec<PathBuf>,
    ports: Vec<u16>,
    upstream_host: Option<String>,
    pub(super) downloads: Arc<Downloads>,
}

impl OffLimits {
    pub fn new(home: &Home, credential_files: Vec<PathBuf>, own_ports: Vec<u16>) -> Self {
        let all_profiles = [Home::locate(None).ok(), Home::usual()].into_iter().flatten();
        let named = SECRET_FILES.into_iter().filter_map(std::env::var_os);
        let paths = [home.folder().into(), home.path("vault.key"), unix::temp_root()]
            .into_iter()
            .chain(all_profiles.chain(home.runtime()).map(|home| home.folder().into()))
            .chain(credential_files)
            .chain(named.filter(|path| !path.is_empty()).map(PathBuf::from));
        Self {
            secret_paths: paths.collect(),
            read_only_files: Vec::new(),
            ports: own_ports,
            upstream_host: None,
            downloads: Arc::default(),
        }
    }

    pub fn and_commands(mut self, files: &CommandFiles) -> Self {
        self.secret_paths.extend_from_slice(&files.hidden);
        self.read_only_files.extend_from_slice(&files.read_only);
        self
    }

    pub fn and_port(mut self, port: u16) -> Self {
        self.ports.push(port);
        self
    }

    /// Adds a browser's own profile and debug ports.
    pub fn and(mut self, browser: &BrowserInfo) -> Self {
        self.secret_paths.extend(browser.local_profiles());
        self.ports.extend(browser.debug_ports());
        let host = browser.upstream.as_ref().map(|upstream| upstream.host().to_owned());
        Self { upstream_host: host.or(self.upstream_host), ..self }
    }

    pub(super) fn guard(&self, config: &Config, browser: &BrowserInfo) -> Guard {
        let Self { secret_paths, read_only_files, ports, upstream_host, .. } =
            self.clone().and(browser);
        let paths = (secret_paths.into_iter().chain(browser.profile()))
            .chain(read_only_files)
            .chain(unix::trust_folders())
            .chain([disk::PROCESSES.into()]);
        let mut policy = config.policy(browser.is_remote());
        policy.local_browser = match browser.upstream {
            None => LocalBrowser::InUse,
            Some(_) if config.policy(false).block_private => LocalBrowser::BlocksPrivate,
            Some(_) => LocalBrowser::ReachesPrivate,
        };
        Guard {
            policy,
            // A link is closed where it leads now, and wherever it leads later.
            closed_paths: (paths.chain(std::env::current_exe()))
                .flat_map(|path| [Disk.real(&path), path])
                .collect(),
            closed_ports: ports,
            upstream_host,
        }
    }
}
