//! Web origins: scheme, host and port, compared exactly.

use std::fmt;
use std::str::FromStr;
use std::sync::LazyLock;

use publicsuffix::{List, Psl};
use serde::{Deserialize, Serialize};
use url::{Host, Url};

/// An http or https origin in its WHATWG-normalised form.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Origin {
    secure: bool,
    host: Host,
    port: u16,
}

/// Why text is not an origin. No message quotes the input, which may be a URL with a password.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum OriginError {
    #[error("it is not a web address ({0})")]
    Malformed(#[from] url::ParseError),
    #[error("only http and https addresses have an origin that can be checked")]
    Scheme,
    #[error("wildcards are not allowed; list each origin")]
    Wildcard,
    #[error("it holds a space or a comma; give each origin on its own")]
    Several,
    #[error("it has a name before an @, which is no part of an origin; give the site alone")]
    UserInfo,
    #[error("it holds more than a scheme, a host and a port")]
    NotBare,
}

static SUFFIX_LIST: &str = include_str!("../../data/public_suffix_list.dat");
static SUFFIXES: LazyLock<List> =
    LazyLock::new(|| SUFFIX_LIST.parse().expect("the bundled list is valid"));

impl Origin {
    /// Returns the origin of a document's URL. `blob:`, `about:`, `file:` and the like have none
    /// here.
    pub fn of_url(url: &str) -> Option<Self> {
        Self::of_parsed(&Url::parse(url).ok()?).ok()
    }

    fn of_parsed(url: &Url) -> Result<Self, OriginError> {
        match (url.scheme(), url.host(), url.port_or_known_default()) {
            (scheme @ ("http" | "https"), Some(host), Some(port)) => {
                Ok(Self { secure: scheme == "https", host: host.to_owned(), port })
            }
            _ => Err(OriginError::Scheme),
        }
    }

    /// Returns the registrable domain, or the whole host where there is none. It serves to explain
    /// a refusal, and never widens a match.
    pub fn site(&self) -> String {
        match &self.host {
            Host::Domain(name) => registrable_domain(name).unwrap_or_else(|| name.clone()),
            address => address.to_string(),
        }
    }

    /// Returns whether this is on a site. It is much quicker than [`Self::site`] where it is not.
    pub fn is_on(&self, site: &str) -> bool {
        !matches!(&self.host, Host::Domain(name) if !name.contains(site)) && self.site() == site
    }

    pub fn host(&self) -> String {
        self.host.to_string()
    }

    pub fn is_secure(&self) -> bool {
        self.secure
    }
}

/// Returns the registrable domain, or `None` for a public suffix.
pub(crate) fn registrable_domain(name: &str) -> Option<String> {
    let domain = SUFFIXES.domain(name.as_bytes())?;
    Some(String::from_utf8_lossy(domain.trim().as_bytes()).into_owned())
}

/// Returns the names below `name` at which, or one label below which, strangers' sites begin.
pub(crate) fn public_suffixes_below(name: &str) -> impl Iterator<Item = String> + use<> {
    let ending = format!(".{name}");
    let rules = SUFFIX_LIST.lines().filter(move |rule| rule.ends_with(&ending));
    let names = rules.filter(|rule| !rule.starts_with("//"));
    names
        .filter_map(|rule| url::Host::parse(rule.trim_start_matches(['*', '!', '.'])).ok())
        .map(|host| host.to_string())
}

/// Reads an origin as a person writes it: the scheme defaults to https, and a path is dropped.
impl FromStr for Origin {
    type Err = OriginError;

    fn from_str(text: &str) -> Result<Self, OriginError> {
        let text = text.trim();
        let (scheme, rest) = text
            .split_once("://")
            .filter(|(scheme, _)| !scheme.contains(['/', '?', '#']))
            .unwrap_or(("https", text));
        let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
        if authority.contains('*') {
            return Err(OriginError::Wildcard);
        }
        if authority.contains(',') || text.contains(char::is_whitespace) {
            return Err(OriginError::Several);
        }
        // Without a scheme, `me@example.com` is an email address put in the wrong place.
        if authority.contains('@') && rest == text {
            return Err(OriginError::UserInfo);
        }
        Self::of_parsed(&Url::parse(&format!("{scheme}://{rest}"))?)
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (scheme, default_port) = if self.secure { ("https", 443) } else { ("http", 80) };
        write!(formatter, "{scheme}://{}", self.host)?;
        if self.port != default_port {
            write!(formatter, ":{}", self.port)?;
        }
        Ok(())
    }
}

/// Reads an origin as a file or a message holds it. Nothing is guessed and nothing is dropped.
impl TryFrom<String> for Origin {
    type Error = OriginError;

    fn try_from(text: String) -> Result<Self, OriginError> {
        let url = Url::parse(&text)?;
        let origin = Self::of_parsed(&url)?;
        match url.as_str() == format!("{origin}/") {
            true => Ok(origin),
            false => Err(OriginError::NotBare),
        }
    }
}

impl From<Origin> for String {
    fn from(origin: Origin) -> Self {
        origin.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn origin(text: &str) -> Origin {
        text.parse().unwrap()
    }

    #[test]
    fn normalises_as_people_expect() {
        for (written, normal) in [
            ("github.com", "https://github.com"),
            (" HTTPS://GitHub.com:443/login?next=/a#b ", "https://github.com"),
            ("github.com/login?to=http://other.test", "https://github.com"),
            ("example.com:8443", "https://example.com:8443"),
            ("http://example.com:80", "http://example.com"),
            ("http://example.com:443", "http://example.com:443"),
            ("BÜCHER.example", "https://xn--bcher-kva.example"),
            ("https://me:pw@example.com/", "https://example.com"),
            ("http://[0:0:0:0:0:0:0:1]:3000", "http://[::1]:3000"),
            ("example.com.", "https://example.com."),
        ] {
            assert_eq!(String::from(origin(written)), normal);
        }
        assert_eq!(origin("http://Example.com:81").host(), "example.com");
    }

    #[test]
    fn names_the_cause_of_a_bad_origin() {
        for (written, cause) in [
            ("*.example.com", OriginError::Wildcard),
            ("ftp://example.com", OriginError::Scheme),
            ("file:///etc/hosts", OriginError::Scheme),
            ("a.test,b.test", OriginError::Several),
            ("https://a.test/ https://b.test/", OriginError::Several),
            ("me@example.com", OriginError::UserInfo),
            ("", url::ParseError::EmptyHost.into()),
            ("about:blank", url::ParseError::InvalidPort.into()),
        ] {
            assert_eq!(written.parse::<Origin>(), Err(cause), "{written}");
        }
    }

    #[test]
    fn stored_text_is_an_origin_and_nothing_else() {
        let read = |text: &str| serde_json::from_value::<Origin>(text.into()).ok();
        for text in
            ["a.test", "https://a.test/in", "https://a.test?b", "https://me@a.test", "ftp://a"]
        {
            assert_eq!(read(text), None, "{text}");
        }
        // A page may have a host that a person is not allowed to type.
        for url in ["https://a.test", "http://[::1]:8", "http://a,b.test", "http://a*b.test."] {
            assert!(read(url).is_some() && read(url) == Origin::of_url(url), "{url}");
        }
    }

    #[test]
    fn only_web_documents_have_an_origin() {
        for url in ["about:blank", "blob:https://a.test/1", "data:text/html,x", "null", "a.test"] {
            assert_eq!(Origin::of_url(url), None, "{url}");
        }
    }

    #[test]
    fn the_site_follows_the_suffix_list() {
        assert_eq!(origin("www.example.co.uk").site(), "example.co.uk");
        assert_eq!(origin("a.b.github.io").site(), "b.github.io");
        assert_eq!(origin("http://127.0.0.1:8").site(), "127.0.0.1");
        assert_eq!(origin("localhost").site(), "localhost");
    }
}
