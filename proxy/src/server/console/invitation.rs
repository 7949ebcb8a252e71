//! The exchange by which `fillgate console` gets a login link over the owner-only socket.
//!
//! The proxy sends an [`Offer`], or `null` if it has no console. A caller that accepts it sends
//! `null`, and then receives the link and later its [`LinkStatus`].

use std::net::SocketAddr;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use tokio::time::timeout;
use zeroize::Zeroizing;

use super::Console;
use crate::server::control::{Channel, Disconnected};
pub use crate::services::console_tokens::LinkStatus;
use crate::services::console_tokens::TICKET_TTL;

#[derive(Serialize, Deserialize)]
pub struct Offer {
    /// The proxy's clients connect to this address.
    pub listen: SocketAddr,
    pub started: SystemTime,
}

pub async fn serve(mut channel: Channel, console: Option<&Console>) -> Result<(), Disconnected> {
    let offer = console.map(|it| Offer { listen: it.parts.listen, started: it.started });
    channel.send(&offer).await?;
    channel.receive::<()>().await?;
    let Some(Console { parts, address, .. }) = console else { return Ok(()) };
    let (ticket, status) = parts.console_tokens.issue(std::time::Instant::now());
    // A fragment reaches no server, and so no log.
    channel.send(&Zeroizing::new(format!("http://{address}/#ticket={}", ticket.expose()))).await?;
    let status = timeout(TICKET_TTL, status).await.ok().and_then(Result::ok);
    channel.send(&status.unwrap_or(LinkStatus::Expired)).await
}
