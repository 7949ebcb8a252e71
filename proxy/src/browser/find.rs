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
        None => CANDIDATES
            .iter()
            .find_map(|name| which::which(name).ok())
            .or_else(newest_download)
            .context(
                "no Chrome or Chromium was found; install one, or give its path with --browser",
            ),
    }
}

/// Returns each installed browser that a library could launch by its path.
pub fn installed(chosen: PathBuf) -> BTreeSet<PathBuf> {
    let usual = CANDIDATES.iter().filter_map(|name| which::which(name).ok());
    let real = usual.chain([chosen]).chain(downloads()).filter_map(|path| path.canonicalize().ok());
    // A snap's command is a link to the program that starts every snap.
    real.filter(|path| path.is_file() && !path.ends_with("snap")).collect()
}

/// Returns the folder of a browser that a library has downloaded, which the agent could change.
pub fn downloaded_folder(executable: &Path) -> Option<PathBuf> {
    downloads().find(|it| it == executable)?.parent().map(PathBuf::from)
}

pub fn playwright_cache() -> PathBuf {
    let named = match std::env::var_os("PLAYWRIGHT_BROWSERS_PATH") {
        Some(name) if name == "0" => "node_modules/playwright-core/.local-browsers".into(),
        name => name.unwrap_or_default(),
    };
    std::path::absolute(named).unwrap_or_else(|_| cache().join("ms-playwright"))
}

/// Unlike Playwright, Puppeteer ignores the system's own place for caches.
fn puppeteer_cache() -> PathBuf {
    let named = std::env::var_os("PUPPETEER_CACHE_DIR").unwrap_or_default();
    let usual = || std::env::home_dir().unwrap_or_default().join(".cache/puppeteer");
    std::path::absolute(named).unwrap_or_else(|_| usual())
}

fn newest_download() -> Option<PathBuf> {
    downloads().max_by_key(|path| {
        (path.ends_with("chrome"), path.metadata().and_then(|it| it.modified()).ok())
    })
}

fn downloads() -> impl Iterator<Item = PathBuf> {
    let caches = [playwright_cache(), puppeteer_cache()];
    let entries = caches.into_iter().flat_map(|folder| WalkDir::new(folder).max_depth(4)).flatten();
    let programs = entries.filter(|it| {
        it.file_type().is_file() && PROGRAM_NAMES.iter().any(|name| it.file_name() == *name)
    });
    programs.map(|entry| entry.into_path())
}

fn cache() -> PathBuf {
    let usual = if cfg!(target_os = "macos") { "Library/Caches" } else { ".cache" };
    let usual = std::env::home_dir().unwrap_or_default().join(usual);
    std::env::var_os("XDG_CACHE_HOME").map_or(usual, PathBuf::from)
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
