//! The files and ports through which a browser could bypass the proxy.

use std::path::PathBuf;

use fillgate_rules::guard::{Files, Guard};
use fillgate_vault::Home;

use crate::browser::BrowserInfo;
use crate::os::disk::{self, Disk};
use crate::services::config::Config;

/// Variables that name a file with a credential in it.
const SECRET_FILES: [&str; 2] = ["FILLGATE_KEY_FILE", "FILLGATE_PASSPHRASE_FILE"];

/// The paths and ports that are closed to every browser.
pub struct OffLimits {
    paths: Vec<PathBuf>,
    ports: Vec<u16>,
}

impl OffLimits {
    pub fn new(home: &Home, credential_files: Vec<PathBuf>, own_ports: Vec<u16>) -> Self {
        let all_profiles = Home::locate(None).ok().map(|root| root.path(""));
        let named = SECRET_FILES.into_iter().filter_map(std::env::var_os);
        let paths = [home.path(""), home.path("vault.key"), disk::PROCESSES.into()]
            .into_iter()
            .chain(all_profiles)
            .chain(home.runtime().map(|runtime| runtime.path("")))
            .chain(credential_files)
            .chain(named.filter(|path| !path.is_empty()).map(PathBuf::from));
        Self { paths: paths.collect(), ports: own_ports }
    }

    /// Returns the rules for one browser, which also close its own profile and debug ports.
    pub fn guard(&self, config: &Config, browser: &BrowserInfo) -> Guard {
        let paths = self.paths.iter().cloned().chain(browser.profile());
        Guard {
            policy: config.policy(browser.is_remote()),
            // Both a link's current target and the link itself are closed. The guard resolves the
            // link again at each check.
            closed_paths: paths.flat_map(|path| [Disk.real(&path), path]).collect(),
            closed_ports: [self.ports.clone(), browser.debug_ports()].concat(),
            upstream_host: browser.upstream.as_ref().map(|upstream| upstream.host().to_owned()),
        }
    }
}
