//! The options for running as one replica of a fleet.

use std::net::SocketAddr;
use std::path::PathBuf;

use clap::Args;
use clap::builder::FalseyValueParser;
use fillgate_vault::Home;

use crate::os::logging::Format;
use crate::server::FleetSettings;

const HEADING: &str = "Fleets";

/// For `serve` and `run`.
#[derive(Args, Default)]
#[group(id = "fleet")]
pub struct Options {
    /// Serve wss:// and https:// with this PEM certificate chain
    #[arg(long, value_name = "FILE", requires = "tls_key", help_heading = HEADING)]
    pub tls_cert: Option<PathBuf>,
    /// The certificate's PEM key. Both files are read again when they change
    #[arg(long, value_name = "FILE", requires = "tls_cert", help_heading = HEADING)]
    pub tls_key: Option<PathBuf>,
    /// A name by which clients reach fillgate, besides localhost and addresses; may be repeated
    #[arg(long, value_name = "NAME", value_parser = host_name, help_heading = HEADING)]
    pub allow_host: Vec<String>,
    /// Admit the tokens in this file, one a line. A change applies immediately
    #[arg(long, value_name = "FILE", conflicts_with = "no_token", help_heading = HEADING)]
    pub token_file: Option<PathBuf>,
    /// Send the upstream the `Name: value` lines of this file, and of FILLGATE_UPSTREAM_HEADERS
    #[arg(long, value_name = "FILE", requires = "upstream", help_heading = HEADING)]
    pub upstream_headers: Option<PathBuf>,
    /// Trust these PEM authorities for the upstream, in place of the system's
    #[arg(long, value_name = "FILE", requires = "upstream", help_heading = HEADING)]
    pub upstream_ca: Option<PathBuf>,
    /// Answer /healthz, /readyz and /metrics here, over plain HTTP and with no token
    #[arg(long, value_name = "ADDR", value_parser = super::address, help_heading = HEADING)]
    pub monitor: Option<SocketAddr>,
}

/// For each command, so that `approve` and `vault list` see what the proxy beside them sees.
#[derive(Args)]
pub struct Placement {
    /// Never write in the state folder. Audit rows go to stderr
    #[arg(long, global = true, env = "FILLGATE_READ_ONLY", help_heading = HEADING)]
    #[arg(value_parser = FalseyValueParser::new())]
    read_only: bool,
    /// Keep armed.enc and the sockets for `fillgate approve` here, not in the state folder
    #[arg(long, global = true, env = "FILLGATE_RUNTIME_DIR", help_heading = HEADING)]
    #[arg(value_name = "DIR")]
    runtime_dir: Option<PathBuf>,
    /// How stderr is written
    #[arg(long, global = true, env = "FILLGATE_LOG_FORMAT", help_heading = HEADING)]
    #[arg(value_name = "FORMAT", default_value = "text")]
    pub log_format: Format,
}

impl Options {
    pub fn into_settings(self) -> FleetSettings {
        let credentials = [&self.tls_key, &self.token_file, &self.upstream_headers];
        FleetSettings {
            credential_files: credentials.into_iter().flatten().cloned().collect(),
            tls: self.tls_cert.zip(self.tls_key),
            allowed_hosts: self.allow_host,
            token_file: self.token_file,
            monitor: self.monitor,
        }
    }
}

impl Placement {
    pub fn apply_to(self, home: Home) -> Home {
        home.shared(self.read_only, self.runtime_dir)
    }
}

fn host_name(text: &str) -> Result<String, &'static str> {
    let name = url::Host::parse(text.trim_end_matches('.')).ok().filter(|_| !text.contains('*'));
    name.map(|name| name.to_string()).ok_or("expected a name with no scheme, port or wildcard")
}
