//! A browser that someone else runs, reached over ws or wss.
//!
//! Its URL may hold an API key, so no message shows more than the host and port.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use fillgate_rules::Secret;
use percent_encoding::percent_decode_str;
use tokio_tungstenite::tungstenite::Error;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use url::{Host, Url};

use super::{Access, Transport, handshake};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_DISCOVERY_BYTES: usize = 16 << 20;
/// Shorter parts of a URL are options and ordinary words, not keys.
const MIN_KEY_LENGTH: usize = 12;

#[derive(Clone)]
pub struct Upstream {
    url: Url,
    access: Access,
}

impl Upstream {
    pub fn parse(text: &str, access: Access) -> Option<Self> {
        let url = Url::parse(text).ok()?;
        matches!(url.scheme(), "http" | "https" | "ws" | "wss").then_some(Self { url, access })
    }

    /// Returns the parts of the URL and the headers that could be a key.
    pub fn credentials(&self) -> Vec<Secret> {
        let query = self.url.query().unwrap_or_default().split('&');
        let values = query.map(|pair| pair.split_once('=').map_or(pair, |(_, value)| value));
        let account = [self.url.username(), self.url.password().unwrap_or_default()];
        let parts = values.chain(self.url.path().split('/')).chain(account);
        parts
            .filter(|part| part.len() >= MIN_KEY_LENGTH)
            .flat_map(|part| [part.into(), percent_decode_str(part).decode_utf8_lossy()])
            .map(Secret::new)
            .chain(self.access.credentials(MIN_KEY_LENGTH))
            .collect()
    }

    /// Fetches the browser's own description of its protocol.
    pub async fn protocol(&self) -> Result<String> {
        self.fetch("protocol").await
    }

    pub(super) async fn connect(&self) -> Result<Transport> {
        let connected = tokio::time::timeout(CONNECT_TIMEOUT, self.open_socket()).await;
        let connected = connected.unwrap_or_else(|_| Err(anyhow!("it did not answer")));
        connected.with_context(|| format!("can't connect to the upstream at {}", self.address()))
    }

    /// Returns an upstream at another address, with the same certificate authorities and no keys.
    pub fn keyless_at(&self, url: &str) -> Option<Self> {
        let url = Url::parse(url).ok()?;
        let authorities = self.access.authorities.clone().filter(|_| is_secure(&url));
        Some(Self { url, access: Access { authorities, is_keyless: true, headers: None } })
    }

    pub fn address(&self) -> String {
        format!("{}:{}", self.host(), self.url.port_or_known_default().unwrap_or_default())
    }

    pub fn host(&self) -> &str {
        self.url.host_str().unwrap_or_default()
    }

    /// Returns `None` for ports 80 and 443, which a gateway has in common with every site.
    pub fn own_port(&self) -> Option<u16> {
        self.url.port()
    }

    pub fn is_secure(&self) -> bool {
        is_secure(&self.url)
    }

    pub fn is_local(&self) -> bool {
        match self.url.host() {
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            name => name == Some(Host::Domain("localhost")),
        }
    }

    /// Returns whether this is one browser's own debug port, and not a gateway to many.
    pub fn is_sole_browser(&self) -> bool {
        let path = self.url.path();
        self.is_local()
            && self.url.query().is_none()
            && (path == "/" || path.starts_with("/devtools/"))
    }

    async fn open_socket(&self) -> Result<Transport> {
        let url = match self.url.scheme() {
            "ws" | "wss" => self.url.clone(),
            _ => self.discover().await?,
        };
        let mut request = url.as_str().into_client_request().context("its URL is not valid")?;
        if self.url.password().is_some() || !self.url.username().is_empty() {
            let pair = [self.url.username(), self.url.password().unwrap_or_default()].join(":");
            let pair = BASE64_STANDARD.encode(percent_decode_str(&pair).collect::<Vec<_>>());
            request.headers_mut().insert("authorization", format!("Basic {pair}").parse()?);
        }
        request.headers_mut().extend(self.access.headers()?);
        let connected = handshake::open(request, self.access.tls(is_secure(&url))?);
        let stream = connected.await.map_err(|error| match error {
            Error::Url(_) => anyhow!("its URL is not valid"),
            other => anyhow!("{other}"),
        })?;
        Ok(Transport::socket(stream))
    }

    /// Finds the WebSocket URL, ignoring the host that `/json/version` names. Behind a gateway that
    /// host can't be reached, and the key must go only to the host that it was given for.
    async fn discover(&self) -> Result<Url> {
        let version = match self.fetch("version").await {
            // With debugging turned on in chrome://inspect, Chrome has only this one route.
            Err(error) if self.is_sole_browser() && is_not_found(&error) => {
                tracing::info!(
                    "if the browser asks whether to allow remote debugging, click Allow"
                );
                format!(r#"{{"webSocketDebuggerUrl":"ws://{}/devtools/browser"}}"#, self.address())
            }
            other => other?,
        };
        let version: serde_json::Value = serde_json::from_str(&version).unwrap_or_default();
        let named = version["webSocketDebuggerUrl"].as_str().and_then(|url| Url::parse(url).ok());
        let named = named.context("its /json/version names no webSocketDebuggerUrl")?;
        let mut url = self.url.clone();
        let _ = url.set_scheme(if url.scheme() == "https" { "wss" } else { "ws" });
        url.set_path(named.path());
        for (key, value) in named.query_pairs() {
            if self.url.query_pairs().all(|(given, _)| given != key) {
                url.query_pairs_mut().append_pair(&key, &value);
            }
        }
        Ok(url)
    }

    async fn fetch(&self, route: &str) -> Result<String> {
        let mut url = self.url.clone();
        let _ = url.set_scheme(if is_secure(&url) { "https" } else { "http" });
        let prefix = self.url.path().split("/devtools/").next().unwrap_or_default();
        let prefix = prefix.trim_end_matches('/').trim_end_matches("/json/version");
        url.set_path(&format!("{prefix}/json/{route}"));
        let client = reqwest::Client::builder()
            .use_preconfigured_tls(self.access.tls(is_secure(&url))?)
            .default_headers(self.access.headers()?)
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none())
            .timeout(CONNECT_TIMEOUT)
            .build()?;
        let response = client.get(url).send().await.and_then(reqwest::Response::error_for_status);
        let mut response = response.map_err(reqwest::Error::without_url)?;
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(reqwest::Error::without_url)? {
            body.extend_from_slice(&chunk);
            if body.len() > MAX_DISCOVERY_BYTES {
                bail!("its /json/{route} is over {} MiB", MAX_DISCOVERY_BYTES >> 20);
            }
        }
        Ok(String::from_utf8_lossy(&body).into_owned())
    }
}

fn is_not_found(error: &anyhow::Error) -> bool {
    error.downcast_ref().and_then(reqwest::Error::status) == Some(reqwest::StatusCode::NOT_FOUND)
}

fn is_secure(url: &Url) -> bool {
    matches!(url.scheme(), "https" | "wss")
}

#[cfg(test)]
mod tests {
    use super::{Access, Upstream};

    #[test]
    fn only_loopback_is_local() {
        let is_local = |url| Upstream::parse(url, Access::default()).unwrap().is_local();
        for remote in ["wss://cloud.test/?key=1", "http://192.0.2.1:9222", "ws://localhost.test"] {
            assert!(!is_local(remote), "{remote}");
        }
        for local in ["http://127.0.0.1:9222", "ws://[::1]:9222", "http://LOCALHOST:9222"] {
            assert!(is_local(local), "{local}");
        }
    }
}
