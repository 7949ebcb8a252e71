//! Finds an installed Chrome or Chromium.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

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

/// Ubuntu's `chromium-browser` is a script that starts the snap.
pub fn is_snap(executable: &Path) -> bool {
    let may_be_it = executable.starts_with("/snap") || executable.ends_with("bin/chromium-browser");
    may_be_it && Path::new(crate::os::unix::SNAP_BROWSER).exists()
}
