//! The temporary profile of a launched browser, and the removal of what a killed proxy left.

use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::os::unix::{self, TempFolder};

/// The browser must not keep its own copy of what is filled.
const PREFERENCES: &str = r#"{
    "credentials_enable_service": false,
    "profile": { "password_manager_enabled": false, "password_manager_leak_detection": false },
    "autofill": { "credit_card_enabled": false, "profile_enabled": false }
}"#;

const SOCKET: &str = "SingletonSocket";
const COOKIE: &str = "SingletonCookie";

pub struct Profile(TempFolder);

/// Removes the temporary folders of this user's dead proxies, and kills browsers that still use
/// them.
pub fn remove_leftovers() {
    for profile in TempFolder::abandoned().map(Profile) {
        // A browser ends when its pipe closes, unless it hangs.
        let uses_it = |id: &u32| unix::has_argument(*id, &profile.flag());
        if let Some(browser) = profile.0.noted_process().filter(uses_it) {
            unix::kill_group(browser);
        }
        tracing::info!("removing {}, which a killed fillgate left", profile.0.path().display());
    }
}

impl Profile {
    pub fn new() -> io::Result<Self> {
        let folder = TempFolder::new("profile")?;
        fs::create_dir(folder.path().join("Default"))?;
        fs::write(folder.path().join("Default/Preferences"), PREFERENCES)?;
        Ok(Self(folder))
    }

    pub fn flag(&self) -> String {
        format!("--user-data-dir={}", self.0.path().display())
    }

    pub fn note_browser(&self, id: u32) -> io::Result<()> {
        self.0.note_process(id)
    }
}

impl Drop for Profile {
    fn drop(&mut self) {
        remove_socket_folder(self.0.path());
    }
}

/// Removes the socket's folder, which a killed browser leaves outside the profile.
fn remove_socket_folder(profile: &Path) {
    let Some(folder) = socket_folder(profile) else { return };
    for name in [SOCKET, COOKIE] {
        let _ = fs::remove_file(folder.join(name));
    }
    let _ = fs::remove_dir(folder);
}

/// Finds a profile's socket folder. Chrome puts the same random cookie in both, which shows that
/// the two belong together.
fn socket_folder(profile: &Path) -> Option<PathBuf> {
    let socket = fs::read_link(profile.join(SOCKET)).ok()?;
    let folder = socket.parent().filter(|folder| unix::is_own_folder(folder))?;
    let cookie_in = |folder: &Path| fs::read_link(folder.join(COOKIE)).ok();
    (cookie_in(folder)? == cookie_in(profile)?).then(|| folder.to_owned())
}
