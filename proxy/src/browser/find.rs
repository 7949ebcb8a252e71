//! Finds an installed Chrome or Chromium.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use walkdir::WalkDir;

/// Names are looked up on PATH.
const CANDIDATES: [&str; 11] = [
    "google-chrome-stable",
    "google-chrome",
    "chromium",
    "chromium-browser",
    "chrome",
    "/opt/google/chrome/chrome",
    "/usr/bin/chromium",
    "/usr/bin/chromium-browser",
    "/snap/bin/chromium",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
];

/// A browser that a library downloads has one of these names.
pub const PROGRAM_NAMES: [&str; 3] = ["chrome", "chrome-headless-shell", "headless_shell"];

pub fn executable(chosen: Option<&Path>) -> Result<PathBuf> {
    match chosen {
        Some(path) => which::which(path)
            .ok()
            .with_context(|| format!("the browser {} is not an executable file", path.display())),
        None => CANDIDATES.iter().find_map(|name| which::which(name).ok()).context(
            "no Chrome or Chromium was found; install one, or give its path with --browser",
        ),
    }
}

/// Returns each installed browser that a library could launch by its path, including those that
/// libraries have downloaded into `caches`.
pub fn installed(chosen: PathBuf, caches: &[PathBuf]) -> BTreeSet<PathBuf> {
    let usual = CANDIDATES.iter().filter_map(|name| which::which(name).ok());
    let entries = caches.iter().flat_map(|folder| WalkDir::new(folder).max_depth(4)).flatten();
    let downloaded = entries.filter(|it| PROGRAM_NAMES.iter().any(|name| it.file_name() == *name));
    let all = usual.chain([chosen]).chain(downloaded.map(|entry| entry.into_path()));
    // A snap's command is a link to the program that starts every snap.
    let real = all.filter_map(|path| path.canonicalize().ok());
    real.filter(|path| path.is_file() && !path.ends_with("snap")).collect()
}

/// Returns the profiles that browsers use when none is named.
pub fn usual_profiles() -> Vec<PathBuf> {
    let home = std::env::home_dir().unwrap_or_default();
    let config = std::env::var_os("XDG_CONFIG_HOME").map_or(home.join(".config"), PathBuf::from);
    let on_macos = home.join("Library/Application Support");
    let all = ["google-chrome", "google-chrome-beta", "chromium"].map(|name| config.join(name));
    all.into_iter().chain(["Google/Chrome", "Chromium"].map(|name| on_macos.join(name))).collect()
}

/// Ubuntu's `chromium-browser` is a script that starts the snap.
pub fn is_snap(executable: &Path) -> bool {
    let may_be_it = executable.starts_with("/snap") || executable.ends_with("bin/chromium-browser");
    may_be_it && Path::new(crate::os::unix::SNAP_BROWSER).exists()
}
