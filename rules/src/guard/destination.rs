//! Where the browser may be sent. A refusal names no path or query.

use url::Url;

use super::{
    AGENT_SITES, ALLOWLIST, CLOSED_PORT, DENYLIST, Files, Guard, LocalBrowser, PRIVATE, PRIVILEGED,
    SitePattern, sites,
};
use crate::model::Refusal;

impl Guard {
    pub fn check_url(&self, text: &str, files: &dyn Files) -> Result<(), Refusal> {
        if text.is_empty() {
            return Ok(());
        }
        // Chrome may make sense of what this parser can't.
        let mut url =
            Url::parse(text).map_err(|_| PRIVILEGED.refusal("text that is no valid URL"))?;
        if url.scheme() == "view-source" {
            url = Url::parse(&url[url::Position::BeforeUsername..])
                .map_err(|_| PRIVILEGED.refusal("this view-source: URL"))?;
        }
        match (url.scheme(), url.host_str().unwrap_or(url.path())) {
            ("http" | "https" | "ws" | "wss", _) => self.check_site(&url),
            ("file", _) => self.check_file_url(&url, files),
            ("data" | "blob" | "javascript", _)
            | ("about", "blank" | "srcdoc")
            | ("chrome", "newtab" | "new-tab-page") => Ok(()),
            (scheme, _) => Err(PRIVILEGED.refusal(&format!("this {scheme:.32}: URL"))),
        }
    }

    /// Chrome takes a list such as `http=host:80,direct://;socks=socks5://host`.
    pub(super) fn check_proxies(&self, list: &str) -> Result<(), Refusal> {
        let entries = list
            .split([';', ','])
            .filter_map(|entry| entry.rsplit(['=', '/']).find(|part| !part.is_empty()));
        entries.map(str::trim).filter(|host| !matches!(*host, "" | "direct:")).try_for_each(
            |host| {
                // Chrome ignores an entry that is no host.
                Url::parse(&format!("http://{host}")).map_or(Ok(()), |url| self.check_site(&url))
            },
        )
    }

    pub(super) fn check_site(&self, url: &Url) -> Result<(), Refusal> {
        let policy = &self.policy;
        let is_private = sites::is_private(url);
        // Chrome and fillgate both refuse any other name in `Host`.
        let may_be_ours =
            is_private || url.domain().is_none() || url.host_str() == self.upstream_host.as_deref();
        let is_excepted = || policy.private_exceptions.iter().any(|site| site.vouches_for(url));
        let is_off = |list: &Option<Vec<SitePattern>>| {
            list.as_ref().is_some_and(|all| !all.iter().any(|site| site.vouches_for(url)))
        };
        let rule = if may_be_ours
            && url.port_or_known_default().is_some_and(|p| self.closed_ports.contains(&p))
        {
            CLOSED_PORT
        } else if policy.deny.iter().any(|site| site.covers(url)) {
            DENYLIST
        } else if policy.block_private && is_private && !is_excepted() {
            PRIVATE
        } else if is_off(&policy.allow) {
            ALLOWLIST
        } else if is_off(&policy.agent_sites) {
            AGENT_SITES
        } else {
            return Ok(());
        };
        let mut refusal = rule.refusal(&url.origin().ascii_serialization());
        refusal.detail += match policy.local_browser {
            _ if rule.0 != PRIVATE.0 => "",
            LocalBrowser::InUse => "",
            LocalBrowser::ReachesPrivate => {
                ". Add ?local to the endpoint's URL for a browser on fillgate's machine, which can reach it"
            }
            LocalBrowser::BlocksPrivate => ". The person has ruled it out for ?local too",
        };
        Err(refusal)
    }
}

/// The ways in which Chrome turns down a URL that it can't load.
#[derive(Debug, PartialEq, Eq)]
pub enum Unloadable {
    Invalid,
    /// The scheme is a typing mistake, or some other program's.
    UnknownScheme,
}

/// Returns why Chrome would not navigate to `text`. The guard refuses these too, but a mistake is
/// better answered in Chrome's words.
pub fn unloadable(text: &str) -> Option<Unloadable> {
    let Ok(url) = Url::parse(text) else { return Some(Unloadable::Invalid) };
    let known = "http https ws wss file filesystem data blob javascript about view-source devtools \
        isolated-app edge brave";
    let is_known =
        url.scheme().starts_with("chrome") || known.split(' ').any(|it| it == url.scheme());
    (!is_known).then_some(Unloadable::UnknownScheme)
}

pub(super) fn is_script(url: &str) -> bool {
    Url::parse(url).is_ok_and(|url| url.scheme() == "javascript")
}
