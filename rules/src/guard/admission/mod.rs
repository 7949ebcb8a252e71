//! Which HTTP requests the endpoint and the console admit.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use http::uri::Authority;
use http::{HeaderMap, StatusCode, Uri};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use crate::model::{AgentId, Secret};

const UNATTENDED: &str = "unattended";
const LOCAL: &str = "local";
const AGENT_PREFIX: &str = "agent_";

/// The port at which clients connect.
#[derive(Clone, Serialize, Deserialize)]
pub struct Endpoint {
    pub address: SocketAddr,
    pub is_secure: bool,
    /// A client may use these host names, besides localhost and addresses.
    pub names: Vec<String>,
}

/// The secret in the endpoint's URL.
#[derive(Clone)]
pub struct Token(Secret);

/// All that is stored of a named agent's token. The token is random, so a fast hash is enough.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TokenHash(String);

/// The tokens that admit a client at this moment.
#[derive(Clone, Copy)]
pub enum Tokens<'a> {
    NotRequired,
    /// The token file is bad, which admits nobody.
    Unreadable,
    AnyOf(&'a [Token]),
}

/// What an admitted request asks for. It holds the client's token, so it has no `Debug`.
#[derive(Clone)]
pub struct Admitted {
    /// The path has no token, no flag and no empty segment.
    pub path: String,
    /// The query has none of fillgate's own parameters.
    pub query: String,
    /// Each socket URL that this client is given starts with this.
    pub socket_base: String,
    pub unattended: bool,
    /// The client wants a browser on this machine in place of the upstream.
    pub local: bool,
    pub token: Option<Token>,
    /// This is `None` unless the token is a named agent's.
    pub agent: Option<AgentId>,
}

/// Why a request is not admitted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Denial {
    #[error("the Host header must be localhost, this address or in --allow-host")]
    ForeignHost,
    #[error("requests from web pages are refused")]
    WebPage,
    #[error("the token file can't be used; fillgate's log says why")]
    TokensUnreadable,
    #[error("the token is missing or wrong")]
    WrongToken,
    #[error("the Host header is not the console's")]
    NotConsoleHost,
    #[error("the Origin header is not the console's")]
    NotConsoleOrigin,
    #[error("a body must be JSON")]
    NotJson,
}

impl Default for Endpoint {
    /// Returns where `fillgate serve` listens unless it is told otherwise.
    fn default() -> Self {
        Self { address: (Ipv4Addr::LOCALHOST, 9223).into(), is_secure: false, names: Vec::new() }
    }
}

impl Endpoint {
    /// Returns the URL at which a client on this machine connects.
    pub fn url(&self, token: Option<&Token>) -> String {
        let mut address = self.address;
        if address.ip().is_unspecified() {
            address.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        format!("{}/devtools/browser", socket_base(self.is_secure, &address.to_string(), token))
    }

    /// Admits a request that names this host, comes from no web page, and has a token.
    pub fn admit(
        &self,
        headers: &HeaderMap,
        uri: &Uri,
        tokens: Tokens<'_>,
        agent_of: impl Fn(&TokenHash) -> Option<AgentId>,
    ) -> Result<Admitted, Denial> {
        let header = |name| header(headers, name);
        let host = header("host").and_then(|host| self.own_authority(host));
        let host = host.ok_or(Denial::ForeignHost)?;
        // A page's request does not always have `Origin`, but the browser sets `Sec-Fetch-Site`.
        if header("origin").is_some() || header("sec-fetch-site").is_some_and(|site| site != "none")
        {
            return Err(Denial::WebPage);
        }

        let mut segments = uri.path().split('/').filter(|part| !part.is_empty()).peekable();
        let (own, others): (Vec<_>, Vec<_>) = (uri.query().unwrap_or_default().split('&'))
            .partition(|pair| matches!(pair.split('=').next(), Some("token" | UNATTENDED | LOCAL)));
        let known = |offered: &str| {
            let token = Token::parse(offered)?;
            match (agent_of(&token.hash()), tokens) {
                (Some(agent), _) => Some((token, Some(agent))),
                (None, Tokens::AnyOf(all)) if all.iter().any(|it| it.matches(offered)) => {
                    Some((token, None))
                }
                _ => None,
            }
        };
        let bearer = header("authorization").and_then(|value| value.split_once(' '));
        let bearer = bearer.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        let in_query = own.iter().filter_map(|pair| pair.strip_prefix("token="));
        let is_agents = |offered: &str| offered.starts_with(AGENT_PREFIX);
        let in_path = segments.next_if(|first| is_agents(first) || known(first).is_some());
        let mut offered = in_path.into_iter().chain(in_query).chain(bearer.map(|(_, it)| it));
        // Discovery returns the token that came, so an old one never leads to its successor.
        let (token, agent) = match (offered.clone().find_map(known), tokens) {
            (Some((token, agent)), _) => (Some(token), agent),
            // A removed agent that reconnects must not become the default one.
            (None, _) if offered.any(is_agents) => return Err(Denial::WrongToken),
            (None, Tokens::NotRequired) => (None, None),
            (None, Tokens::Unreadable) => return Err(Denial::TokensUnreadable),
            (None, Tokens::AnyOf(_)) => return Err(Denial::WrongToken),
        };

        let mut flags: Vec<_> = own.iter().filter_map(|pair| pair.split('=').next()).collect();
        flags
            .extend(std::iter::from_fn(|| segments.next_if(|it| [UNATTENDED, LOCAL].contains(it))));
        let is_secure = self.is_secure || header("x-forwarded-proto") == Some("https");
        let mut socket_base = socket_base(is_secure, &host, token.as_ref());
        // The flags go in the path, because chromedriver drops a query.
        for flag in [UNATTENDED, LOCAL].iter().filter(|flag| flags.contains(flag)) {
            socket_base += &format!("/{flag}");
        }
        Ok(Admitted {
            path: format!("/{}", segments.collect::<Vec<_>>().join("/")),
            query: others.join("&"),
            socket_base,
            unattended: flags.contains(&UNATTENDED),
            local: flags.contains(&LOCAL),
            token,
            agent,
        })
    }

    /// Returns the host and port that the client used. Any other name may be DNS rebinding.
    fn own_authority(&self, host: &str) -> Option<String> {
        let authority: Authority = host.parse().ok()?;
        let name = authority.host();
        let is_own = match name.trim_matches(['[', ']']).parse::<IpAddr>() {
            Ok(ip) => ip.is_loopback() || !self.address.ip().is_loopback(),
            Err(_) => name.eq_ignore_ascii_case("localhost"),
        };
        // Behind a load balancer, a missing port is the scheme's usual one and not ours.
        if self.names.iter().any(|own| own.eq_ignore_ascii_case(name.trim_end_matches('.'))) {
            return Some(authority.port().map_or(name.to_owned(), |port| format!("{name}:{port}")));
        }
        is_own.then(|| format!("{name}:{}", authority.port_u16().unwrap_or(self.address.port())))
    }
}

/// Checks the console's `Host`. Any other name may be DNS rebinding, and any other port is a way
/// round the guard.
pub fn check_console_host(headers: &HeaderMap, port: u16) -> Result<(), Denial> {
    let is_used = |name| header(headers, "host") == Some(&format!("{name}:{port}"));
    if is_used("127.0.0.1") || is_used("localhost") { Ok(()) } else { Err(Denial::NotConsoleHost) }
}

/// Admits a call from the console's own page. No form on another site can send JSON.
pub fn check_console_call(headers: &HeaderMap) -> Result<(), Denial> {
    let header = |name| header(headers, name).unwrap_or_default();
    if header("origin").strip_prefix("http://") != Some(header("host")) {
        return Err(Denial::NotConsoleOrigin);
    }
    match header("content-type").split(';').next() {
        Some("application/json") => Ok(()),
        _ => Err(Denial::NotJson),
    }
}

impl Token {
    pub const MIN_LENGTH: usize = 16;

    /// Returns `None` for text that is short enough to guess, or that a URL would have to escape.
    pub fn parse(text: &str) -> Option<Self> {
        let is_url_safe = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
        let is_valid = text.len() >= Self::MIN_LENGTH && text.chars().all(is_url_safe);
        is_valid.then(|| Self(Secret::new(text)))
    }

    pub fn from_random(bytes: [u8; 24]) -> Self {
        Self(Secret::new(hex::encode(bytes)))
    }

    /// The prefix tells a removed agent's token from text that a proxy with no token ignores.
    pub fn for_agent(bytes: [u8; 24]) -> Self {
        Self(Secret::new(format!("{AGENT_PREFIX}{}", hex::encode(bytes))))
    }

    pub fn hash(&self) -> TokenHash {
        TokenHash(hex::encode(Sha256::digest(self.0.expose())))
    }

    pub fn to_secret(&self) -> Secret {
        self.0.clone()
    }

    fn matches(&self, offered: &str) -> bool {
        self.0.expose().as_bytes().ct_eq(offered.as_bytes()).into()
    }
}

impl Denial {
    pub fn status(self) -> StatusCode {
        match self {
            Self::ForeignHost | Self::WebPage | Self::NotConsoleHost | Self::NotConsoleOrigin => {
                StatusCode::FORBIDDEN
            }
            Self::TokensUnreadable => StatusCode::SERVICE_UNAVAILABLE,
            Self::WrongToken => StatusCode::UNAUTHORIZED,
            Self::NotJson => StatusCode::UNSUPPORTED_MEDIA_TYPE,
        }
    }
}

/// A value that is not ASCII counts as present and empty.
fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

fn socket_base(is_secure: bool, authority: &str, token: Option<&Token>) -> String {
    let scheme = if is_secure { "wss" } else { "ws" };
    match token {
        Some(token) => format!("{scheme}://{authority}/{}", token.0.expose()),
        None => format!("{scheme}://{authority}"),
    }
}

#[cfg(test)]
mod tests;
