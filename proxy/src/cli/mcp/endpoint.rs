//! The discovery of the proxy. Its URL holds the token, so no message shows more than the host and
//! port.

use fillgate_vault::Home;
use url::Url;

use super::Failure;
use crate::cli::misuse;
use crate::server::control::{Proxies, enclosing};

pub enum Finder {
    Given(Endpoint),
    /// The proxy is looked up in the state folder, again for each connection.
    Local {
        home: Home,
        has_profile: bool,
    },
}

#[derive(Clone)]
pub struct Endpoint(Url);

impl Finder {
    /// `run` sets `CDP_URL` for its agent, but a profile that is asked for by name comes first.
    pub fn given(endpoint: Option<String>, has_profile: bool) -> Option<Self> {
        let inherited = std::env::var("CDP_URL").ok().filter(|_| !has_profile);
        let given = [("--endpoint or FILLGATE_ENDPOINT", endpoint), ("CDP_URL", inherited)];
        let is_set = |text: &String| !text.trim().is_empty();
        let (name, text) =
            given.into_iter().find_map(|(name, text)| Some((name, text.filter(is_set)?)))?;
        Some(Self::Given(Endpoint::parse(&text).unwrap_or_else(|| {
            misuse(&format!(
                "{name} must be a URL that starts with ws://, wss://, http:// or https://"
            ))
        })))
    }

    pub async fn find(&self) -> Result<Endpoint, Failure> {
        let running = match self {
            Self::Given(endpoint) => return Ok(endpoint.clone()),
            Self::Local { home, has_profile } => match enclosing::endpoint().await {
                Some(enclosing) if !has_profile => vec![enclosing],
                _ => Proxies::endpoints(home).await,
            },
        };
        let running: Vec<_> = running.iter().filter_map(|url| Endpoint::parse(url)).collect();
        match &running[..] {
            [only] => Ok(only.clone()),
            [] => Err(Failure::no_proxy(
                "no proxy was found; a person can start `fillgate serve`, or set \
                 FILLGATE_ENDPOINT for this MCP server",
            )),
            several => Err(Failure::no_proxy(format_args!(
                "several proxies are running ({}); a person can choose one by setting \
                 FILLGATE_ENDPOINT for this MCP server",
                several.iter().map(Endpoint::address).collect::<Vec<_>>().join(", ")
            ))),
        }
    }
}

impl Endpoint {
    /// The proxy takes a WebSocket at its discovery URL too, so there is nothing to discover.
    fn parse(text: &str) -> Option<Self> {
        let mut url = Url::parse(text).ok()?;
        let scheme = match url.scheme() {
            "ws" | "http" => "ws",
            "wss" | "https" => "wss",
            _ => return None,
        };
        url.set_scheme(scheme).ok()?;
        let path = url.path().trim_end_matches('/').trim_end_matches("/json/version").to_owned();
        url.set_path(&path);
        Some(Self(url))
    }

    pub fn address(&self) -> String {
        let port = self.0.port_or_known_default().unwrap_or_default();
        format!("{}:{port}", self.0.host_str().unwrap_or_default())
    }

    pub fn expose(&self) -> &str {
        self.0.as_str()
    }
}
