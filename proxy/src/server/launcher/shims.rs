//! The scripts that an agent's libraries find in place of Chrome, and the variables that lead there.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use tempfile::TempDir;

use super::protocol::{RELAY, SOCKET};
use crate::browser::find;
use crate::os::confine::Substitute;
use crate::os::unix::{self, SocketFolder};

const PREFIX: &str = "fillgate-launch-";
const EXECUTABLE_VARIABLES: [&str; 5] = [
    "AGENT_BROWSER_EXECUTABLE_PATH",
    "CHROME_PATH",
    "PLAYWRIGHT_MCP_EXECUTABLE_PATH",
    "PUPPETEER_EXECUTABLE_PATH",
    "SE_BROWSER_PATH",
];
/// Playwright has no variable for an executable, and each release looks in a folder with its own
/// number. This range is from 2022 to years ahead. Any other number that is installed is added.
const REVISIONS: std::ops::Range<u32> = 1000..1500;
const BUILDS: [&str; 2] = ["chromium-", "chromium_headless_shell-"];
const PLATFORMS: [&str; 7] = [
    "chrome-linux",
    "chrome-linux64",
    "chrome-linux-arm64",
    "chrome-headless-shell-linux64",
    "chrome-headless-shell-linux-arm64",
    "chrome-headless-shell-mac-x64",
    "chrome-headless-shell-mac-arm64",
];

pub struct Shims {
    folder: TempDir,
    pub substitutes: Vec<Substitute>,
}

impl Shims {
    /// With `can_mount`, each installed browser gets a script too, for a library that names its path.
    pub fn create(browser: PathBuf, can_mount: bool) -> Result<Self> {
        let folder = tempfile::Builder::new().prefix(PREFIX).tempdir()?;
        let mut shims = Self { folder, substitutes: Vec::new() };
        SocketFolder::open(shims.path(""))?;
        fs::create_dir(shims.path("bin"))?;
        let mut can_run = true;
        for name in find::PROGRAM_NAMES {
            can_run &= shims.write_script(&shims.path("bin").join(name), &browser)?;
        }
        if !can_run {
            tracing::warn!(
                "no program can run from the temporary folder, so launch() will fail; set TMPDIR"
            );
        }
        shims.link_playwright()?;
        let caches = [playwright_cache(), cache().join("puppeteer")];
        let installed = (can_mount && can_run).then(|| find::installed(browser, &caches));
        for (number, program) in installed.into_iter().flatten().enumerate() {
            let [script, view] = ["script", "view"].map(|it| shims.path(&format!("{it}-{number}")));
            fs::create_dir(&view)?;
            shims.write_script(&script, &view.join(program.file_name().unwrap_or_default()))?;
            shims.substitutes.push(Substitute { program, script, view });
        }
        Ok(shims)
    }

    /// Removes the folders of runs that were killed.
    pub async fn remove_leftovers() {
        let entries = fs::read_dir(std::env::temp_dir()).into_iter().flatten().flatten();
        let own = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(PREFIX));
        for path in own.map(|entry| entry.path()).filter(|path| unix::is_own_folder(path)) {
            let Ok(sockets) = SocketFolder::existing(path.clone()) else { continue };
            let error = sockets.try_connect(SOCKET).await.err();
            if error.is_some_and(|it| it.kind() == std::io::ErrorKind::ConnectionRefused) {
                let _ = fs::remove_dir_all(path);
            }
        }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn variables(&self) -> Vec<(&'static str, OsString)> {
        let mut all = EXECUTABLE_VARIABLES.map(|it| (it, self.path("bin/chrome").into())).to_vec();
        all.extend([
            ("PLAYWRIGHT_BROWSERS_PATH", self.path("playwright").into()),
            // `playwright install` would remove the revisions that it does not know.
            ("PLAYWRIGHT_SKIP_BROWSER_GC", "1".into()),
            // Its default extensions would rule out fills.
            ("BROWSER_USE_DISABLE_EXTENSIONS", "1".into()),
        ]);
        all
    }

    /// A browser that no client can drive, as with `--version` or `--print-to-pdf`, is the real one.
    /// The shell moves the pipe to the standard streams, which safe Rust can open.
    fn write_script(&self, path: &Path, real: &Path) -> Result<bool> {
        let quoted = |path: &Path| shlex::try_quote(&path.to_string_lossy()).map(String::from);
        let (own, folder) = (quoted(&std::env::current_exe()?)?, quoted(self.folder.path())?);
        let text = format!(
            "#!/bin/sh\n\
             case \"$*\" in\n\
             *-remote-debugging-pipe*) exec {own} {RELAY} {folder} \"$@\" <&3 >&4 3<&- 4>&- ;;\n\
             *-remote-debugging-*) exec {own} {RELAY} {folder} \"$@\" ;;\n\
             esac\n\
             exec {} \"$@\"\n",
            quoted(real)?
        );
        Ok(unix::write_script(path, &text)?)
    }

    /// Builds a tree like Playwright's own, in which all but Chromium is a link to what is there.
    fn link_playwright(&self) -> Result<()> {
        let (tree, build) = (self.path("playwright"), self.path("build"));
        [&tree, &build].into_iter().try_for_each(fs::create_dir)?;
        for platform in PLATFORMS {
            unix::symlink("../bin", build.join(platform))?;
        }
        for marker in ["INSTALLATION_COMPLETE", "DEPENDENCIES_VALIDATED"] {
            fs::write(build.join(marker), "")?;
        }
        for name in REVISIONS.flat_map(|number| BUILDS.map(|build| format!("{build}{number}"))) {
            unix::symlink("../build", tree.join(name))?;
        }
        for entry in fs::read_dir(playwright_cache()).into_iter().flatten().flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            let target = if name.starts_with("chromium") { build.clone() } else { entry.path() };
            if !tree.join(&name).is_symlink() && name.contains('-') {
                unix::symlink(target, tree.join(name))?;
            }
        }
        Ok(())
    }
}

fn playwright_cache() -> PathBuf {
    let named = std::env::var_os("PLAYWRIGHT_BROWSERS_PATH");
    named.and_then(|it| std::path::absolute(it).ok()).unwrap_or(cache().join("ms-playwright"))
}

fn cache() -> PathBuf {
    let usual = if cfg!(target_os = "macos") { "Library/Caches" } else { ".cache" };
    let usual = std::env::home_dir().unwrap_or_default().join(usual);
    std::env::var_os("XDG_CACHE_HOME").map_or(usual, PathBuf::from)
}
