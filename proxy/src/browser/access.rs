//! The headers and certificate authorities for connecting to a cloud browser. The files are read
//! for each connection, so a reconnect finds a rotated key.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use fillgate_rules::Secret;
use hyper::HeaderMap;
use hyper::header::{HeaderName, HeaderValue};
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::BuilderVerifierExt;

use crate::os::mounted;

const VARIABLE: &str = "FILLGATE_UPSTREAM_HEADERS";
/// The headers that the WebSocket handshake sets itself.
const RESERVED: [&str; 5] =
    ["connection", "upgrade", "content-length", "transfer-encoding", "sec-websocket-"];

#[derive(Clone, Default)]
pub struct Access {
    pub headers: Option<PathBuf>,
    pub authorities: Option<PathBuf>,
    /// No headers are sent, not even those in the environment variable.
    pub is_keyless: bool,
}

impl Access {
    pub(super) fn headers(&self) -> Result<HeaderMap> {
        let mut all = HeaderMap::new();
        let variable = std::env::var_os(VARIABLE).filter(|_| !self.is_keyless).unwrap_or_default();
        add_headers(&mut all, &variable.to_string_lossy(), VARIABLE)?;
        if let Some(path) = &self.headers {
            add_headers(&mut all, &mounted::text(path)?, &path.display().to_string())?;
        }
        Ok(all)
    }

    /// Returns the parts of the headers that could be a key, such as what follows `Bearer`.
    pub(super) fn credentials(&self, min_length: usize) -> Vec<Secret> {
        let headers = self.headers().unwrap_or_default();
        let values = headers.values().filter_map(|value| value.to_str().ok());
        let words = values.flat_map(|value| value.split([' ', ';', ',', '=']));
        words.filter(|word| word.len() >= min_length).map(Secret::new).collect()
    }

    /// Returns the configuration for each TLS connection that fillgate opens. It offers no ALPN,
    /// because a WebSocket upgrade fails once HTTP/2 is chosen. A plain URL loads no root
    /// certificates, so it works on a machine that has none.
    pub fn tls(&self, is_secure: bool) -> Result<ClientConfig> {
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let builder =
            ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
        let mut roots = RootCertStore::empty();
        match &self.authorities {
            None if is_secure => {
                return Ok(builder.with_platform_verifier()?.with_no_client_auth());
            }
            None => {}
            Some(path) => {
                ensure!(is_secure, "--upstream-ca needs a wss:// or https:// upstream");
                for authority in mounted::certificates(path)? {
                    roots.add(authority).with_context(|| path.display().to_string())?;
                }
            }
        }
        Ok(builder.with_root_certificates(roots).with_no_client_auth())
    }
}

/// Parses `Name: value` lines. No error quotes a line, since it may be a bare key.
fn add_headers(all: &mut HeaderMap, text: &str, source: &str) -> Result<()> {
    for (number, line) in mounted::lines(text) {
        let header = line.split_once(':').and_then(|(name, value)| {
            Some((
                name.trim().parse::<HeaderName>().ok()?,
                value.trim().parse::<HeaderValue>().ok()?,
            ))
        });
        let (name, value) =
            header.with_context(|| format!("{source}, line {number}: expected `Name: value`"))?;
        ensure!(
            !RESERVED.iter().any(|reserved| name.as_str().starts_with(reserved)),
            "{source}, line {number}: the WebSocket handshake sets that header itself"
        );
        all.try_append(name, value).with_context(|| format!("{source} has too many headers"))?;
    }
    Ok(())
}
