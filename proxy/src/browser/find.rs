//! Finds an installed Chrome or Chromium.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use walkdir::WalkDir;

/// Names are looked up on PATH.
const CANDIDATES: [&str; 9] = [
    "google-chrome-stable",
    "google-chrome",
    "chromium",
    "chromium-browser",
    "chrome",
    "/opt/google/chrome/chrome",
    "/usr/bin/chromium",
    "/usr/bin/chromium-browser",
    "/snap/bin/chromium",
];
/// On macOS, an app's program has the app's own name.
const APPS: [&str; 6] = [
    "Google Chrome",
    "Chromium",
    TESTING_APP,
    "Google Chrome Beta",
    "Google Chrome Dev",
    "Google Chrome Canary",
];
pub const TESTING_APP: &str = "Google Chrome for Testing";

/// A browser that a library downloads has one of these names.
pub const PROGRAM_NAMES: [&str; 3] = ["chrome", "chrome-headless-shell", "headless_shell"];

pub fn executable(chosen: Option<&Path>) -> Result<PathBuf> {
    match chosen {
        Some(path) => which::which(path)
            .ok()
            .with_context(|| format!("the browser {} is not an executable file", path.display())),
        None => usual().next().or_else(newest_download).context(
            "no Chrome or Chromium was found; install one, or give its path with --browser",
        ),
    }
}

/// Returns each installed browser that a library could launch by its path.
pub fn installed(chosen: PathBuf) -> BTreeSet<PathBuf> {
    let real =
        usual().chain([chosen]).chain(downloads()).filter_map(|path| path.canonicalize().ok());
    // A snap's command is a link to the program that starts every snap.
    real.filter(|path| path.is_file() && !path.ends_with("snap")).collect()
}

/// Returns the folder of a browser that a library has downloaded, which the agent could change.
pub fn downloaded_folder(executable: &Path) -> Option<PathBuf> {
    let program = downloads().find(|it| it == executable)?;
    app_of(&program).or(program.parent()).map(PathBuf::from)
}

fn usual() -> impl Iterator<Item = PathBuf> {
    let folders = [Some("/".into()), std::env::home_dir()].into_iter().flatten();
    let apps = folders
        .flat_map(|above: PathBuf| APPS.map(|it| program_in(&above.join("Applications"), it)));
    CANDIDATES.map(PathBuf::from).into_iter().chain(apps).filter_map(|it| which::which(it).ok())
}

pub fn program_in(folder: &Path, app: &str) -> PathBuf {
    folder.join(format!("{app}.app/Contents/MacOS/{app}"))
}

fn app_of(program: &Path) -> Option<&Path> {
    program.ancestors().nth(3).filter(|it| it.extension().is_some_and(|end| end == "app"))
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
        (
            path.ends_with("chrome") || app_of(path).is_some(),
            path.metadata().and_then(|it| it.modified()).ok(),
        )
    })
}

fn downloads() -> impl Iterator<Item = PathBuf> {
    let caches = [playwright_cache(), puppeteer_cache()];
    caches.into_iter().flat_map(downloads_in)
}

fn downloads_in(cache: PathBuf) -> impl Iterator<Item = PathBuf> {
    WalkDir::new(cache).max_depth(4).into_iter().flatten().filter_map(|entry| {
        let name = entry.file_name().to_str()?;
        match name.strip_suffix(".app").filter(|app| APPS.contains(app)) {
            Some(app) => Some(program_in(entry.path().parent()?, app)).filter(|it| it.is_file()),
            None => (entry.file_type().is_file() && PROGRAM_NAMES.contains(&name))
                .then(|| entry.into_path()),
        }
    })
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_download_is_found_as_linux_and_macos_lay_it_out() {
        let cache = tempfile::tempdir().unwrap();
        let at = |path| cache.path().join(path);
        let programs = BTreeSet::from([
            at("chromium-1200/chrome-linux64/chrome"),
            program_in(&at("chromium-1100/chrome-mac"), "Chromium"),
            program_in(&at("chrome/mac_arm-131.0/chrome-mac-arm64"), TESTING_APP),
        ]);
        for file in programs.iter().chain([&program_in(&at("firefox-1/firefox"), "Nightly")]) {
            std::fs::create_dir_all(file.parent().unwrap()).unwrap();
            std::fs::write(file, "").unwrap();
        }
        assert_eq!(BTreeSet::from_iter(downloads_in(cache.path().into())), programs);
        let apps: Vec<_> = programs.iter().filter_map(|it| app_of(it)?.file_name()).collect();
        assert_eq!(apps, ["Google Chrome for Testing.app", "Chromium.app"]);
    }
}
