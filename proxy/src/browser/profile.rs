//! The profile of a launched browser, and the removal of those that nobody needs.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use fillgate_rules::AgentId;
use fillgate_vault::{AgentList, Home, VaultError};
use serde_json::{Value, json};

use crate::os::unix::{self, TempFolder};

/// This folder, in the runtime folder, holds the profiles that agents keep.
const KEPT: &str = "browsers";

const SOCKET: &str = "SingletonSocket";
const COOKIE: &str = "SingletonCookie";
const LOCK: &str = "SingletonLock";

pub enum Profile {
    Temporary(TempFolder),
    /// The lock says that a browser is using the folder.
    Kept {
        folder: PathBuf,
        _lock: File,
    },
}

/// Removes the temporary folders of this user's dead proxies, and kills browsers that still use
/// them.
pub fn remove_leftovers() {
    for folder in TempFolder::abandoned() {
        let (browser, profile) = (folder.noted_process(), Profile::Temporary(folder));
        // A browser ends when its pipe closes, unless it hangs.
        let uses_it = |id: &u32| unix::has_argument(*id, &profile.flag());
        if let Some(browser) = browser.filter(uses_it) {
            unix::kill_group(browser);
        }
        tracing::info!("removing {}, which a killed fillgate left", profile.path().display());
    }
}

pub fn kept_profile(home: &Home, agent: &AgentId) -> Result<PathBuf, VaultError> {
    Ok(home.runtime()?.path(KEPT).join(agent.as_str()))
}

/// Removes each kept profile whose agent has gone or no longer keeps one. A profile that a browser
/// is using stays until that has ended.
pub fn remove_unkept_profiles(home: &Home, agents: &AgentList) {
    let Ok(Ok(entries)) = home.runtime().map(|it| fs::read_dir(it.path(KEPT))) else { return };
    for entry in entries.flatten() {
        let id = AgentId::new(entry.file_name().to_string_lossy());
        if (agents.has_removed(&id) || agents.by_id(&id).is_some_and(|it| !it.keep_profile))
            && let Ok(_lock) = lock(&entry.path())
            && let Err(error) = fs::remove_dir_all(entry.path())
        {
            tracing::warn!("can't remove {}: {error}", entry.path().display());
        }
    }
}

impl Profile {
    /// Opens the folder `kept`, or else a temporary one. The browser saves to `downloads` unless a
    /// client names another folder.
    pub fn new(
        kept: Option<&Path>,
        downloads: Option<&Path>,
        preferences: Option<Value>,
    ) -> io::Result<Self> {
        let profile = match kept {
            None => Self::Temporary(TempFolder::new("profile")?),
            Some(folder) => {
                unix::make_private_folder(folder)?;
                Self::Kept { _lock: lock(folder)?, folder: folder.into() }
            }
        };
        profile.remove_stale_lock();
        let settings = profile.path().join("Default");
        // The last run's tabs would load before the guard is in place.
        let _ = fs::remove_dir_all(settings.join("Sessions"));
        fs::create_dir_all(&settings)?;
        let mut preferences = without_password_saving(preferences.unwrap_or_default());
        if let Some(folder) = downloads {
            preferences["download"]["default_directory"] = json!(folder.to_string_lossy());
        }
        fs::write(settings.join("Preferences"), preferences.to_string())?;
        Ok(profile)
    }

    /// Chrome refuses a profile whose lock, a link to `HOST-PID`, names another host. A killed
    /// container leaves such a lock for its successor.
    fn remove_stale_lock(&self) {
        if !lock_holder(self.path()).is_some_and(|id| unix::has_argument(id, &self.flag())) {
            remove_socket_folder(self.path());
            let _ = fs::remove_file(self.path().join(LOCK));
        }
    }

    pub fn path(&self) -> &Path {
        match self {
            Self::Temporary(folder) => folder.path(),
            Self::Kept { folder, .. } => folder,
        }
    }

    pub fn flag(&self) -> String {
        format!("--user-data-dir={}", self.path().display())
    }

    pub fn note_browser(&self, id: u32) -> io::Result<()> {
        match self {
            Self::Temporary(folder) => folder.note_process(id),
            Self::Kept { .. } => Ok(()),
        }
    }
}

/// The browser must not keep its own copy of what is filled.
pub fn without_password_saving(mut preferences: Value) -> Value {
    let switches: [&[&str]; 5] = [
        &["credentials_enable_service"],
        &["profile", "password_manager_enabled"],
        &["profile", "password_manager_leak_detection"],
        &["autofill", "credit_card_enabled"],
        &["autofill", "profile_enabled"],
    ];
    for path in switches {
        let switch = path.iter().fold(&mut preferences, |object, key| {
            if !object.is_object() {
                *object = json!({});
            }
            &mut object[key]
        });
        *switch = false.into();
    }
    preferences
}

/// Returns whether a running Chrome has locked a user data folder.
pub fn is_in_use(folder: &Path) -> bool {
    lock_holder(folder).is_some_and(unix::is_browser)
}

fn lock_holder(folder: &Path) -> Option<u32> {
    fs::read_link(folder.join(LOCK)).ok()?.to_str()?.rsplit('-').next()?.parse().ok()
}

fn lock(folder: &Path) -> io::Result<File> {
    let folder = File::open(folder)?;
    folder.try_lock().map_err(|_| io::Error::other("another proxy is using it"))?;
    Ok(folder)
}

impl Drop for Profile {
    fn drop(&mut self) {
        remove_socket_folder(self.path());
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
