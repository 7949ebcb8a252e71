//! The scripts that an agent's libraries find in place of Chrome, and the variables that lead there.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::protocol::RELAY;
use crate::browser::find;
use crate::os::confine::Substitute;
use crate::os::unix::{self, TempFolder};

const EXECUTABLE_VARIABLES: [&str; 4] = [
    "AGENT_BROWSER_EXECUTABLE_PATH",
    "CHROME_PATH",
    "PLAYWRIGHT_MCP_EXECUTABLE_PATH",
    "PUPPETEER_EXECUTABLE_PATH",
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
    folder: TempFolder,
    pub substitutes: Vec<Substitute>,
}

impl Shims {
    /// With `can_mount`, each installed browser gets a script too, for a library that names its path.
    pub fn create(browser: PathBuf, can_mount: bool) -> Result<Self> {
        let folder = TempFolder::new("launch")?;
        let mut shims = Self { folder, substitutes: Vec::new() };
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
        let installed = (can_mount && can_run).then(|| find::installed(browser));
        for (number, program) in installed.into_iter().flatten().enumerate() {
            let [script, view] = ["script", "view"].map(|it| shims.path(&format!("{it}-{number}")));
            fs::create_dir(&view)?;
            shims.write_script(&script, &view.join(program.file_name().unwrap_or_default()))?;
            shims.substitutes.push(Substitute { program, script, view });
        }
        Ok(shims)
    }

    /// No other run's agent can reach this folder, and so can't pass for this run's proxy.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn variables(&self) -> Vec<(&'static str, OsString)> {
        let mut all = EXECUTABLE_VARIABLES.map(|it| (it, self.path("bin/chrome").into())).to_vec();
        // Elsewhere, the port that Selenium needs can't tell who is calling.
        all.extend(
            cfg!(target_os = "linux").then(|| ("SE_CHROME_PATH", self.path("bin/chrome").into())),
        );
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
             *-remote-debugging-* | *-juggler-pipe* | *-inspector-pipe*) exec {own} {RELAY} {folder} \"$@\" ;;\n\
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
        for platform in ["chrome-mac-x64", "chrome-mac-arm64"] {
            let program = find::program_in(&build.join(platform), find::TESTING_APP);
            program.parent().into_iter().try_for_each(fs::create_dir_all)?;
            unix::symlink(self.path("bin/chrome"), program)?;
        }
        for marker in ["INSTALLATION_COMPLETE", "DEPENDENCIES_VALIDATED"] {
            fs::write(build.join(marker), "")?;
        }
        for name in REVISIONS.flat_map(|number| BUILDS.map(|build| format!("{build}{number}"))) {
            unix::symlink("../build", tree.join(name))?;
        }
        for entry in fs::read_dir(find::playwright_cache()).into_iter().flatten().flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            let target = if name.starts_with("chromium") { build.clone() } else { entry.path() };
            if !tree.join(&name).is_symlink() && name.contains('-') {
                unix::symlink(target, tree.join(name))?;
            }
        }
        Ok(())
    }
}
