//! Closes the ways round the proxy, and applies the person's own policy.

pub mod admission;
pub mod after_fill;
mod credentials;
mod destination;
mod files;
pub mod interception;
pub mod launch;
pub mod paused;
mod policy;
pub mod provenance;
mod scripts;
mod sites;
pub mod websockets;

use std::path::PathBuf;

pub use credentials::without_credentials;
pub use destination::{Unloadable, unloadable};
pub use files::{Files, may_be_listed};
pub use policy::{LocalBrowser, Policy};
pub use sites::SitePattern;

use crate::cdp::methods::{Check, ContextParam, Danger, Setup};
use crate::cdp::{Command, RawObject};
use crate::model::{Refusal, Rule};

/// The prefix of the names of fillgate's own isolated worlds.
pub const WORLD_PREFIX: &str = "fillgate-world-";

const RAW_CHANNEL: Rule =
    Rule("raw_channel", "it opens a protocol channel that fillgate can't check");
pub const PRIVILEGED: Rule =
    Rule("privileged", "it reaches the browser's own pages, extensions or apps");
const SHARED_BROWSER: Rule = Rule("shared_browser", "other clients share this browser");
pub const OWN_WORLD: Rule =
    Rule("own_world", "it could enter an execution context of fillgate's own");
const CLOSED_FOLDER: Rule =
    Rule("closed_folder", "the path leads to fillgate's state, the browser's profile or /proc");
const OTHER_AGENT: Rule = Rule("other_agent", "the path leads to another agent's downloads");
const CLOSED_PORT: Rule =
    Rule("closed_port", "the port is fillgate's own, or the browser's debug port");
const FILE_URL: Rule =
    Rule("file_url", "file: URLs work only in the folders that `files.folders` lists");
pub const SECRET_IN_REQUEST: Rule =
    Rule("secret_in_request", "the request holds a secret, so it can't go to another origin");
const ALLOWLIST: Rule = Rule("sites.allow", "the site is not on the person's list");
const AGENT_SITES: Rule = Rule("agent.sites", "the site is not on this agent's list");
const DENYLIST: Rule = Rule("sites.deny", "the person has ruled out this site");
const PRIVATE: Rule = Rule("sites.block_private", "the address is private, loopback or link-local");
const UNWATCHED: Rule = Rule("sites", "its redirects would bypass the site lists");
const UNWATCHED_SOCKETS: Rule = Rule("sites", "it would take the place of the site lists");
const DENIED_METHOD: Rule = Rule("denied_methods", "the person has ruled out this method");
const RESTRICTED_SCRIPT: Rule =
    Rule("restrict_evaluate", "scripts may not use cookies, storage, the clipboard or the network");
pub const IDLE: Rule = Rule("idle_timeout", "the client sent nothing for too long");

#[derive(Clone, Default)]
pub struct Guard {
    pub policy: Policy,
    /// The browser must neither read nor write these paths, or anything below them.
    pub closed_paths: Vec<PathBuf>,
    pub closed_ports: Vec<u16>,
    /// fillgate reaches an upstream browser under this host name.
    pub upstream_host: Option<String>,
}

impl Guard {
    pub fn check(&self, command: &Command, files: &dyn Files) -> Result<(), Refusal> {
        self.check_except_uploads(command, files)?;
        self.check_uploads(&uploads_of(command), files)
    }

    /// Makes the checks that walk no upload's folder. They are all, unless [`has_uploads`].
    pub fn check_except_uploads(
        &self,
        command: &Command,
        files: &dyn Files,
    ) -> Result<(), Refusal> {
        let method = command.method.as_str();
        if self.policy.denies(method) {
            return Err(DENIED_METHOD.refusal(method));
        }
        if self.policy.restrict_evaluate
            && let Some(name) = scripts::restricted_name_in(command)
        {
            return Err(RESTRICTED_SCRIPT.refusal(&format!("a script that names {name}")));
        }
        let params = || command.params();
        match command.policy.check {
            Check::None | Check::Uploads => Ok(()),
            Check::Refuse(Danger::RawChannel) => Err(RAW_CHANNEL.refusal(method)),
            Check::Refuse(Danger::Privileged) => Err(PRIVILEGED.refusal(method)),
            Check::Refuse(Danger::SharedBrowser) => Err(SHARED_BROWSER.refusal(method)),
            Check::Refuse(Danger::OwnWorld) => Err(OWN_WORLD.refusal(method)),
            Check::UnwatchedUrl if self.policy.limits_sites() => Err(UNWATCHED.refusal(method)),
            Check::Url | Check::UnwatchedUrl => {
                params().text("url").map_or(Ok(()), |url| self.check_url(&url, files))
            }
            Check::Proxies => self.check_proxies(&params().text("proxyServer").unwrap_or_default()),
            Check::Downloads => params()
                .text("downloadPath")
                .map_or(Ok(()), |path| self.check_download(&path, files)),
            Check::WorldName => {
                let params = params();
                let name = params.text("worldName").or(params.text("executionContextName"));
                match name.is_some_and(|name| name.starts_with(WORLD_PREFIX)) {
                    true => Err(OWN_WORLD.refusal(method)),
                    false => Ok(()),
                }
            }
        }
    }
}

pub fn has_uploads(command: &Command) -> bool {
    !uploads_of(command).is_empty()
}

fn uploads_of(command: &Command) -> Vec<String> {
    if command.policy.check != Check::Uploads {
        return Vec::new();
    }
    let params = command.params();
    [params.texts("files"), params.object("data").texts("files")].concat()
}

/// Returns whether scripts in a target with this URL could reach the whole browser.
pub fn is_privileged(url: &str) -> bool {
    let (scheme, rest) = url.split_once("://").unwrap_or_default();
    matches!(scheme, "devtools" | "chrome-extension")
        || scheme == "chrome" && !matches!(rest, "newtab/" | "new-tab-page/")
}

/// Returns whether a target is the viewer that Chrome puts inside each PDF's frame.
pub fn is_pdf_viewer(url: &str) -> bool {
    url.starts_with("chrome-extension://mhjfbmdgcfjbbpaeojofohoefgiehjai/")
}

/// Returns whether clients send this command to set up each target that they find, or to leave it.
/// Even a privileged target accepts such a command.
pub fn is_setup_command(command: &Command) -> bool {
    match command.policy.setup {
        Setup::No => false,
        Setup::Yes => true,
        Setup::UnlessScriptUrl => !has_script_url(command),
        Setup::UnlessRunImmediately => {
            let params = command.params();
            params.get("runImmediately") != Some(true)
                || params.text("source").is_none_or(|source| source.is_empty())
        }
    }
}

/// Returns the execution context that a command names by a number, which a client could guess.
pub fn context_named_by(command: &Command, param: ContextParam) -> Option<i32> {
    command.params().integer(param.name())
}

/// Returns the URL patterns of a `Fetch.enable`. An omitted pattern matches every URL.
pub fn intercepted_by(command: &Command) -> Vec<String> {
    let params = command.params();
    let Some(patterns) = params.get::<Vec<RawObject<'_>>>("patterns") else {
        return vec!["*".into()];
    };
    patterns.iter().map(|pattern| pattern.text("urlPattern").unwrap_or("*".into())).collect()
}

/// Returns whether a navigation runs a script, whose result replaces the frame's document.
pub fn has_script_url(command: &Command) -> bool {
    destination::is_script(&command.params().text("url").unwrap_or_default())
}
