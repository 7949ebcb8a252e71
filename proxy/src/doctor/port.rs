//! The check of the address that `serve` would listen on.

use std::io::ErrorKind;
use std::net::SocketAddr;

use fillgate_vault::Home;
use tokio::net::TcpListener;
use url::Url;

use super::Finding;
use crate::control::Proxies;

pub async fn check(home: &Home, address: SocketAddr) -> Finding {
    let error = match TcpListener::bind(address).await {
        Ok(_) => return Finding::fine(format_args!("{address} is free")),
        Err(error) => error,
    };
    if error.kind() != ErrorKind::AddrInUse {
        let what = format!("can't listen on {address}: {error}");
        return Finding::failure(what, "choose another address with --listen");
    }
    let running = Proxies::endpoints(home).await;
    let mut ports = running.iter().filter_map(|url| Url::parse(url).ok()?.port_or_known_default());
    match ports.any(|port| port == address.port()) {
        true => Finding::fine(format_args!("fillgate is running on {address}")),
        false => Finding::failure(
            format_args!("{address} is taken by another program, or by another profile's proxy"),
            "stop that, or choose another address with --listen",
        ),
    }
}
