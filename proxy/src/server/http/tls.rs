//! The listener's certificate, which follows its files so that a renewal needs no restart.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use fillgate_vault::Revision;
use rustls::ServerConfig;
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use tokio_rustls::TlsAcceptor;

use crate::os::mounted;

pub struct Tls {
    /// The first file is the chain, and the second is the key.
    files: [PathBuf; 2],
    revisions: [Revision; 2],
    acceptor: TlsAcceptor,
}

impl Tls {
    pub fn load(chain: PathBuf, key: PathBuf) -> Result<Self> {
        let files = [chain, key];
        Ok(Self { revisions: revisions(&files), acceptor: read(&files)?, files })
    }

    /// Returns the acceptor, and reloads the files if they changed. They are not replaced at one
    /// instant, so a bad pair leaves the last good one in use.
    pub fn acceptor(&mut self) -> TlsAcceptor {
        let now = revisions(&self.files);
        if std::mem::replace(&mut self.revisions, now) != now {
            match read(&self.files) {
                Ok(acceptor) => self.acceptor = acceptor,
                Err(error) => tracing::warn!("the last certificate stays in use: {error:#}"),
            }
        }
        self.acceptor.clone()
    }
}

fn revisions(files: &[PathBuf; 2]) -> [Revision; 2] {
    files.each_ref().map(|path| Revision::of(path))
}

fn read([chain, key]: &[PathBuf; 2]) -> Result<TlsAcceptor> {
    let certificates = mounted::certificates(chain)?;
    // The parser's error would quote a line of the key.
    let private = PrivateKeyDer::from_pem_slice(mounted::text(key)?.as_bytes())
        .map_err(|_| anyhow!("{} holds no unencrypted PEM private key", key.display()))?;
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(certificates, private)
        .with_context(|| format!("{} is not the key of {}", key.display(), chain.display()))?;
    Ok(Arc::new(config).into())
}
