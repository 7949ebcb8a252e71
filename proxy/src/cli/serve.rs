//! `fillgate serve`, and the options that it shares with `run`.

use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, anyhow};
use clap::Args;
use fillgate_rules::guard::admission::Endpoint;
use fillgate_vault::Vault;

use super::{misuse, print_line};
use crate::browser::{Access, Launch, Source, Upstream};
use crate::os::unix::{self, Signal, StopSignals, Tty};
use crate::server::{Audience, Server, Settings};

#[derive(Args)]
pub struct Serve {
    #[command(flatten)]
    options: Options,
    /// On SIGTERM, admit no new client, and give those connected this long to finish
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    #[arg(help_heading = "Fleets")]
    drain: Option<Duration>,
    /// Flags for the browser that is launched
    #[arg(last = true, value_name = "BROWSER_ARGS")]
    browser_arguments: Vec<String>,
}

#[derive(Args)]
pub struct Options {
    /// Where clients connect; port 0 is any free one [default: 127.0.0.1:9223; for run, any port]
    #[arg(long, value_name = "ADDR", value_parser = address)]
    listen: Option<SocketAddr>,
    /// Attach to a running browser at this http(s):// or ws(s):// URL. If the URL holds a key, give
    /// it in the variable
    #[arg(long, value_name = "URL", env = "FILLGATE_UPSTREAM", hide_env_values = true)]
    upstream: Option<String>,
    /// The Chrome or Chromium to launch [default: found on PATH or in the usual places]
    #[arg(long, value_name = "PATH")]
    browser: Option<PathBuf>,
    /// Launch the browser with no window
    #[arg(long)]
    headless: bool,
    /// Never ask a person, so never fill a card
    #[arg(long)]
    unattended: bool,
    /// Let clients in with no token (loopback only)
    #[arg(long)]
    no_token: bool,
    /// Listen off loopback with no TLS, though the token and all traffic then cross the network unencrypted
    #[arg(long)]
    allow_plaintext: bool,
    /// Append each frame, scrubbed, to this file as JSON Lines
    #[arg(long, value_name = "FILE")]
    log_traffic: Option<PathBuf>,
    #[command(flatten)]
    fleet: super::fleet::Options,
}

impl Serve {
    pub fn into_settings(self, vault: Vault) -> Settings {
        self.options.into_settings(
            vault,
            Endpoint::default().address.port(),
            self.browser_arguments,
        )
    }

    pub async fn run(self, vault: Vault) -> Result<ExitCode> {
        let (drain, settings) = (self.drain, self.into_settings(vault));
        let mut signals = StopSignals::catch()?;
        let server = tokio::select! {
            server = Server::start(settings) => server?,
            _ = signals.next() => return Ok(ExitCode::SUCCESS),
        };
        let outcome = async {
            let attend = async {
                if let Some(tty) = Tty::open().filter(|_| !server.services.unattended) {
                    super::approver::attend(server.services.approvals.clone(), tty).await;
                }
                std::future::pending().await
            };
            // The terminal may be stopped.
            let announcement = server.announcement.clone();
            let announce = async {
                tokio::task::spawn_blocking(|| print_line(announcement)).await??;
                std::future::pending::<Result<ExitCode>>().await
            };
            let stopped = async {
                if let (Signal::TERM, Some(time)) = (signals.next().await, drain) {
                    tokio::select! {
                        () = server.drain(time) => {}
                        _ = signals.next() => {}
                    }
                }
            };
            tokio::select! {
                never = attend => never,
                failure = announce => failure,
                () = stopped => Ok(ExitCode::SUCCESS),
                () = server.browser_gone() => Err(anyhow!("the browser has gone")),
            }
        };
        let outcome = outcome.await;
        server.stop().await;
        outcome
    }
}

impl Options {
    pub fn into_settings(
        self,
        vault: Vault,
        default_port: u16,
        arguments: Vec<String>,
    ) -> Settings {
        let listen = self.listen.unwrap_or((Ipv4Addr::LOCALHOST, default_port).into());
        if !listen.ip().is_loopback() && self.no_token {
            misuse("--no-token works only on a loopback address");
        }
        if !listen.ip().is_loopback() && !self.allow_plaintext && self.fleet.tls_cert.is_none() {
            misuse(
                "off loopback the traffic must be encrypted: give --tls-cert and --tls-key, or waive \
                 that with --allow-plaintext",
            );
        }
        let access = Access {
            headers: self.fleet.upstream_headers.clone(),
            authorities: self.fleet.upstream_ca.clone(),
            is_keyless: false,
        };
        // A machine that uses a cloud browser often has no display for a local one.
        let headless = self.headless || (self.upstream.is_some() && !unix::has_display());
        let launch = Launch { executable: self.browser, headless, arguments, ..Launch::default() };
        let source = match self.upstream {
            None => Source::Launch(launch.clone()),
            Some(url) => Source::Upstream(Upstream::parse(&url, access).unwrap_or_else(|| {
                misuse("--upstream takes a URL that starts with http://, https://, ws:// or wss://")
            })),
        };
        Settings {
            vault,
            listen,
            source,
            launch,
            audience: Audience::Everyone,
            confinement: None,
            is_lazy: false,
            unattended: self.unattended,
            require_token: !self.no_token,
            traffic_log: self.log_traffic,
            use_managers: true,
            fleet: self.fleet.into_settings(),
        }
    }
}

/// Parses `HOST:PORT`, or a port alone for loopback.
pub fn address(text: &str) -> Result<SocketAddr, &'static str> {
    if let Ok(port) = text.trim_start_matches(':').parse::<u16>() {
        return Ok((Ipv4Addr::LOCALHOST, port).into());
    }
    let found = text.to_socket_addrs().ok().and_then(|all| all.min_by_key(SocketAddr::is_ipv6));
    found.ok_or("expected an address such as 127.0.0.1:9223")
}
