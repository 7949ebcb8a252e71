//! The checks of the addresses that `serve` would listen on.

use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, SocketAddr};

use fillgate_vault::Home;
use tokio::net::TcpListener;
use url::Url;

use super::Finding;
use crate::server::control::Proxies;

#[derive(Default)]
pub struct Ports {
    /// The listeners stay open, so that two options with one port clash as they would in `serve`.
    bound: Vec<TcpListener>,
    /// This folder's proxy has the endpoint's port, and so most likely the others.
    is_running: bool,
}

impl Ports {
    pub async fn endpoint(&mut self, home: &Home, address: SocketAddr) -> Finding {
        let error = match self.bind(address).await {
            Ok(free) => return free,
            Err(error) => error,
        };
        if error.kind() == ErrorKind::AddrInUse {
            let running = Proxies::endpoints(home).await;
            let port_of = |url: &String| Url::parse(url).ok()?.port_or_known_default();
            self.is_running = running.iter().any(|url| port_of(url) == Some(address.port()));
        }
        match self.is_running {
            true => Finding::fine(format_args!("fillgate is running on {address}")),
            false => {
                let (what, fix) = explain(address, &error, "address with --listen");
                Finding::failure(what, fix)
            }
        }
    }

    pub async fn monitor(&mut self, address: SocketAddr) -> Finding {
        self.bind(address).await.unwrap_or_else(|error| {
            let (what, fix) = explain(address, &error, "address with --monitor");
            Finding::failure(what, fix)
        })
    }

    pub async fn console(&mut self, port: u16) -> Finding {
        let address = (Ipv4Addr::LOCALHOST, port).into();
        self.bind(address).await.unwrap_or_else(|error| {
            let (what, fix) = explain(address, &error, "`port` under [console] in config.toml");
            Finding::warning(format_args!("there would be no console: {what}"), fix)
        })
    }

    async fn bind(&mut self, address: SocketAddr) -> io::Result<Finding> {
        match TcpListener::bind(address).await {
            Ok(listener) => self.bound.push(listener),
            Err(error) if self.is_running && error.kind() == ErrorKind::AddrInUse => {
                let why = format!("{address} is taken, as it would be by the running proxy");
                return Ok(Finding::skipped(why));
            }
            Err(error) => return Err(error),
        }
        Ok(Finding::fine(format_args!("{address} is free")))
    }
}

/// Returns the problem and its fix.
fn explain(address: SocketAddr, error: &io::Error, setting: &str) -> (String, String) {
    match error.kind() {
        ErrorKind::AddrInUse => (
            format!("{address} is taken by another program, profile or option"),
            format!("stop that, or choose another {setting}"),
        ),
        _ => (format!("can't listen on {address}: {error}"), format!("choose another {setting}")),
    }
}
