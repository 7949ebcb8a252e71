//! Admission: the right host, no web page, and the token.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use hyper::http::uri::Authority;
use hyper::{HeaderMap, StatusCode, Uri};

use super::{Answer, Token, failure};

const UNATTENDED: &str = "unattended";

pub struct Door {
    address: SocketAddr,
    token: Option<Token>,
}

/// An admitted request.
pub struct Visit {
    /// The path after the token.
    segments: Vec<String>,
    /// The query without fillgate's own parameters.
    pub query: String,
    /// What the socket URLs that are given to this client start with.
    pub socket_base: String,
    pub unattended: bool,
}

impl Door {
    pub fn new(address: SocketAddr, token: Option<Token>) -> Self {
        Self { address, token }
    }

    pub fn endpoint(&self) -> String {
        let mut address = self.address;
        if address.ip().is_unspecified() {
            address.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        format!("{}/devtools/browser", self.socket_base(&address.to_string()))
    }

    pub fn admit(&self, headers: &HeaderMap, uri: &Uri) -> Result<Visit, Answer> {
        let header = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
        let host = header("host").and_then(|host| self.own_authority(host)).ok_or_else(|| {
            failure(StatusCode::FORBIDDEN, "the Host header must be localhost or this address")
        })?;
        // A page can't always be made to send Origin, but a browser always says who asked.
        if header("origin").is_some() || header("sec-fetch-site").is_some_and(|site| site != "none")
        {
            return Err(failure(StatusCode::FORBIDDEN, "requests from web pages are refused"));
        }

        let mut segments = uri.path().split('/').filter(|part| !part.is_empty()).peekable();
        let (own, others): (Vec<_>, Vec<_>) = (uri.query().unwrap_or_default().split('&'))
            .partition(|pair| matches!(pair.split('=').next(), Some("token" | UNATTENDED)));
        if let Some(token) = &self.token {
            let bearer = header("authorization").and_then(|value| value.split_once(' '));
            let bearer = bearer.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
            let in_query = own.iter().filter_map(|pair| pair.strip_prefix("token="));
            let mut offered = in_query.chain(bearer.map(|(_, value)| value));
            if segments.next_if(|first| token.matches(first)).is_none()
                && !offered.any(|offered| token.matches(offered))
            {
                return Err(failure(StatusCode::UNAUTHORIZED, "the token is missing or wrong"));
            }
        }
        let unattended = segments.next_if_eq(&UNATTENDED).is_some()
            || own.iter().any(|pair| pair.starts_with(UNATTENDED));
        let mut socket_base = self.socket_base(&host);
        if unattended {
            // In the path, because chromedriver drops a query.
            socket_base += &format!("/{UNATTENDED}");
        }
        Ok(Visit {
            segments: segments.map(str::to_owned).collect(),
            query: others.join("&"),
            socket_base,
            unattended,
        })
    }

    /// The host and port by which the client reached us. Any other name may be DNS rebinding.
    fn own_authority(&self, host: &str) -> Option<String> {
        let authority: Authority = host.parse().ok()?;
        let name = authority.host();
        let is_own = match name.trim_matches(['[', ']']).parse::<IpAddr>() {
            Ok(ip) => ip.is_loopback() || !self.address.ip().is_loopback(),
            Err(_) => name.eq_ignore_ascii_case("localhost"),
        };
        is_own.then(|| format!("{name}:{}", authority.port_u16().unwrap_or(self.address.port())))
    }

    fn socket_base(&self, authority: &str) -> String {
        match &self.token {
            Some(token) => format!("ws://{authority}/{}", token.to_secret().expose()),
            None => format!("ws://{authority}"),
        }
    }
}

impl Visit {
    pub fn route(&self) -> Vec<&str> {
        self.segments.iter().map(String::as_str).collect()
    }
}
