//! Admission: the right host, no web page, and the token.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::Arc;

use hyper::http::uri::Authority;
use hyper::{HeaderMap, StatusCode, Uri};

use super::token::{Token, Tokens};
use super::{Answer, failure};

const UNATTENDED: &str = "unattended";

pub struct Authenticator {
    pub address: SocketAddr,
    pub is_secure: bool,
    /// Besides localhost and addresses.
    pub names: Vec<String>,
    pub tokens: Option<Tokens>,
}

/// An admitted request.
pub struct AdmittedRequest {
    /// The path after the token.
    segments: Vec<String>,
    /// The query without fillgate's own parameters.
    pub query: String,
    /// What the socket URLs that are given to this client start with.
    pub socket_base: String,
    pub unattended: bool,
}

impl Authenticator {
    /// With the first token, if `with_token`.
    pub fn endpoint(&self, with_token: bool) -> String {
        let mut address = self.address;
        if address.ip().is_unspecified() {
            address.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        let tokens = self.tokens().unwrap_or_default();
        let token = tokens.first().filter(|_| with_token);
        format!("{}/devtools/browser", socket_base(self.is_secure, &address.to_string(), token))
    }

    /// None are needed if there are none.
    pub fn tokens(&self) -> Result<Arc<[Token]>, Answer> {
        self.tokens.as_ref().map_or(Some(Arc::default()), Tokens::current).ok_or_else(|| {
            let reason = "the token file can't be used; fillgate's log says why";
            failure(StatusCode::SERVICE_UNAVAILABLE, reason)
        })
    }

    pub fn admit(&self, headers: &HeaderMap, uri: &Uri) -> Result<AdmittedRequest, Answer> {
        let header = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
        let host = header("host").and_then(|host| self.own_authority(host)).ok_or_else(|| {
            let reason = "the Host header must be localhost, this address or in --allow-host";
            failure(StatusCode::FORBIDDEN, reason)
        })?;
        // A page can't always be made to send Origin, but a browser always says who asked.
        if header("origin").is_some() || header("sec-fetch-site").is_some_and(|site| site != "none")
        {
            return Err(failure(StatusCode::FORBIDDEN, "requests from web pages are refused"));
        }

        let mut segments = uri.path().split('/').filter(|part| !part.is_empty()).peekable();
        let (own, others): (Vec<_>, Vec<_>) = (uri.query().unwrap_or_default().split('&'))
            .partition(|pair| matches!(pair.split('=').next(), Some("token" | UNATTENDED)));
        let tokens = self.tokens()?;
        let known = |offered: &str| tokens.iter().find(|token| token.matches(offered));
        let bearer = header("authorization").and_then(|value| value.split_once(' '));
        let bearer = bearer.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        let in_query = own.iter().filter_map(|pair| pair.strip_prefix("token="));
        let in_path = segments.next_if(|first| known(first).is_some());
        // Discovery gives back the token that came, so an old one never leads to its successor.
        let token =
            in_path.into_iter().chain(in_query).chain(bearer.map(|(_, it)| it)).find_map(known);
        if token.is_none() && self.tokens.is_some() {
            return Err(failure(StatusCode::UNAUTHORIZED, "the token is missing or wrong"));
        }
        let unattended = segments.next_if_eq(&UNATTENDED).is_some()
            || own.iter().any(|pair| pair.starts_with(UNATTENDED));
        let is_secure = self.is_secure || header("x-forwarded-proto") == Some("https");
        let mut socket_base = socket_base(is_secure, &host, token);
        if unattended {
            // In the path, because chromedriver drops a query.
            socket_base += &format!("/{UNATTENDED}");
        }
        Ok(AdmittedRequest {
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
        // Behind a load balancer, a missing port is the scheme's usual one and not ours.
        if self.names.iter().any(|own| own.eq_ignore_ascii_case(name.trim_end_matches('.'))) {
            return Some(authority.port().map_or(name.to_owned(), |port| format!("{name}:{port}")));
        }
        is_own.then(|| format!("{name}:{}", authority.port_u16().unwrap_or(self.address.port())))
    }
}

fn socket_base(is_secure: bool, authority: &str, token: Option<&Token>) -> String {
    let scheme = if is_secure { "wss" } else { "ws" };
    match token {
        Some(token) => format!("{scheme}://{authority}/{}", token.to_secret().expose()),
        None => format!("{scheme}://{authority}"),
    }
}

impl AdmittedRequest {
    pub fn route(&self) -> Vec<&str> {
        self.segments.iter().map(String::as_str).collect()
    }
}
