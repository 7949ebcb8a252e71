//! Closes the ways round the proxy, and applies the person's own policy.

mod credentials;
mod destination;
mod files;
pub mod interception;
pub mod paused;
mod policy;
pub mod provenance;
mod scripts;
mod sites;

use std::path::PathBuf;

pub use credentials::without_credentials;
pub use files::{Files, may_be_listed};
pub use policy::Policy;
pub use sites::SitePattern;

use crate::cdp::{Command, RawObject};
use crate::model::{Refusal, Rule};

/// Starts the name of each of fillgate's own isolated worlds.
pub const WORLD_PREFIX: &str = "fillgate-world-";

/// What is checked, for each method that needs it.
fn check_for(method: &str) -> Option<Check> {
    Some(match method {
        "Target.exposeDevToolsProtocol"
        | "Target.sendMessageToTarget"
        | "Target.openDevTools"
        | "Target.setRemoteLocations"
        | "Tethering.bind" => Check::Refuse(RAW_CHANNEL),

        "Extensions.getExtensions" | "PWA.getOsAppState" => return None,
        "Browser.executeBrowserCommand"
        | "Cast.startDesktopMirroring"
        | "Cast.startTabMirroring"
        | "Page.addCompilationCache" => Check::Refuse(PRIVILEGED),
        _ if method.starts_with("Extensions.") || method.starts_with("PWA.") => {
            Check::Refuse(PRIVILEGED)
        }

        "Browser.crash" | "Browser.crashGpuProcess" => Check::Refuse(SHARED_BROWSER),

        // A heap snapshot gives ids to the objects of each world.
        "HeapProfiler.getObjectByHeapObjectId" => Check::Refuse(OWN_WORLD),

        "Page.navigate" | "Target.createTarget" | "Fetch.continueRequest" => Check::Url,
        "Network.loadNetworkResource" => Check::UnwatchedUrl,

        "Target.createBrowserContext" => Check::Proxies,

        "DOM.setFileInputFiles" | "Input.dispatchDragEvent" => Check::Uploads,
        "Browser.setDownloadBehavior" | "Page.setDownloadBehavior" => Check::Downloads,

        "Page.createIsolatedWorld"
        | "Page.addScriptToEvaluateOnNewDocument"
        | "Runtime.addBinding" => Check::WorldName,

        _ => return None,
    })
}

enum Check {
    Refuse(Rule),
    Url,
    /// The request is not paused, so its redirects are not seen.
    UnwatchedUrl,
    Proxies,
    Uploads,
    Downloads,
    WorldName,
}

const RAW_CHANNEL: Rule =
    Rule("raw_channel", "it opens a protocol channel that fillgate can't check");
pub const PRIVILEGED: Rule =
    Rule("privileged", "it reaches the browser's own pages, extensions or apps");
const SHARED_BROWSER: Rule = Rule("shared_browser", "other clients share this browser");
pub const OWN_WORLD: Rule =
    Rule("own_world", "it could enter an execution context of fillgate's own");
const CLOSED_FOLDER: Rule =
    Rule("closed_folder", "the path leads to fillgate's state, the browser's profile or /proc");
const CLOSED_PORT: Rule =
    Rule("closed_port", "the port is fillgate's own, or the browser's debug port");
const FILE_URL: Rule =
    Rule("file_url", "file: URLs work only in the folders that `files.folders` lists");
pub const SECRET_IN_REQUEST: Rule =
    Rule("secret_in_request", "the request holds a secret, so it can't go to another origin");
const ALLOWLIST: Rule = Rule("sites.allow", "the site is not on the person's list");
const DENYLIST: Rule = Rule("sites.deny", "the person has ruled out this site");
const PRIVATE: Rule = Rule("sites.block_private", "the address is private, loopback or link-local");
const UNWATCHED: Rule = Rule("sites", "its redirects would go round the site lists");
const DENIED_METHOD: Rule = Rule("denied_methods", "the person has ruled out this method");
const RESTRICTED_SCRIPT: Rule =
    Rule("restrict_evaluate", "scripts may not use cookies, storage, the clipboard or the network");
pub const IDLE: Rule = Rule("idle_timeout", "the client sent nothing for too long");

#[derive(Default)]
pub struct Guard {
    pub policy: Policy,
    /// Paths that the browser must neither read nor write, with all below them.
    pub closed_paths: Vec<PathBuf>,
    pub closed_ports: Vec<u16>,
    /// The name under which fillgate reaches an upstream browser.
    pub upstream_host: Option<String>,
}

impl Guard {
    pub fn check(&self, command: &Command, files: &dyn Files) -> Result<(), Refusal> {
        let method = command.method.as_str();
        if self.policy.denies(method) {
            return Err(DENIED_METHOD.refusal(method));
        }
        if self.policy.restrict_evaluate
            && let Some(name) = scripts::restricted_name_in(command)
        {
            return Err(RESTRICTED_SCRIPT.refusal(&format!("a script that names {name}")));
        }
        let Some(check) = check_for(method) else { return Ok(()) };
        let params = command.params();
        match check {
            Check::Refuse(rule) => Err(rule.refusal(method)),
            Check::UnwatchedUrl if self.policy.limits_sites() => Err(UNWATCHED.refusal(method)),
            Check::Url | Check::UnwatchedUrl => {
                params.text("url").map_or(Ok(()), |url| self.check_url(&url, files))
            }
            Check::Proxies => self.check_proxies(&params.text("proxyServer").unwrap_or_default()),
            Check::Uploads => {
                let paths = [params.texts("files"), params.object("data").texts("files")].concat();
                paths.iter().try_for_each(|path| self.check_upload(path, files))
            }
            Check::Downloads => {
                params.text("downloadPath").map_or(Ok(()), |path| self.check_download(&path, files))
            }
            Check::WorldName => {
                let name = params.text("worldName").or(params.text("executionContextName"));
                match name.is_some_and(|name| name.starts_with(WORLD_PREFIX)) {
                    true => Err(OWN_WORLD.refusal(method)),
                    false => Ok(()),
                }
            }
        }
    }
}

/// Whether scripts in a target with this URL could reach the whole browser.
pub fn is_privileged(url: &str) -> bool {
    let (scheme, rest) = url.split_once("://").unwrap_or_default();
    matches!(scheme, "devtools" | "chrome-extension")
        || scheme == "chrome" && !matches!(rest, "newtab/" | "new-tab-page/")
}

/// What clients send to each target that they find, or to leave it. Even a privileged one takes it.
pub fn is_setup_command(command: &Command) -> bool {
    match command.method.split_once('.').unwrap_or_default() {
        ("Debugger", _) => false,
        ("Page", "navigate") => !authors_document(command),
        ("Page", "addScriptToEvaluateOnNewDocument") => {
            let params = command.params();
            params.get("runImmediately") != Some(true)
                || params.text("source").is_none_or(|source| source.is_empty())
        }
        ("Target" | "Emulation" | "Browser" | "Network" | "Fetch", _)
        | (_, "enable" | "disable")
        | ("Runtime", "runIfWaitingForDebugger" | "addBinding")
        | ("Page", "getFrameTree" | "createIsolatedWorld" | "close" | "bringToFront")
        | ("Page", "setLifecycleEventsEnabled" | "setInterceptFileChooserDialog")
        | ("Page", "setFontFamilies") => true,
        _ => false,
    }
}

/// The execution context that a command names by a number, which a client could guess.
pub fn context_named_by(command: &Command) -> Option<i32> {
    match command.method.as_str() {
        "Runtime.evaluate" => command.params().integer("contextId"),
        "DOM.resolveNode" => command.params().integer("executionContextId"),
        method if method.starts_with("Runtime.") => command.params().integer("executionContextId"),
        _ => None,
    }
}

/// The URL patterns of a `Fetch.enable`. What is left out matches all.
pub fn intercepted_by(command: &Command) -> Vec<String> {
    let params = command.params();
    let Some(patterns) = params.get::<Vec<RawObject<'_>>>("patterns") else {
        return vec!["*".into()];
    };
    patterns.iter().map(|pattern| pattern.text("urlPattern").unwrap_or("*".into())).collect()
}

/// Whether a command must wait while fillgate's own scripts run in its tab.
pub fn disturbs_tab_lock(method: &str) -> bool {
    method.starts_with("Debugger.")
}

/// Whether a command replaces a frame's document with one of the client's making.
pub fn authors_document(command: &Command) -> bool {
    match command.method.as_str() {
        "Page.setDocumentContent" => true,
        "Page.navigate" => {
            destination::is_script(&command.params().text("url").unwrap_or_default())
        }
        _ => false,
    }
}
