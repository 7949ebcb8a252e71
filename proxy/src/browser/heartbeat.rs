//! Keeps an idle upstream link open, and closes one that has stopped answering.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::Link;
use super::cdp::browser::GetVersion;

/// How many intervals a reply may take. It can be queued behind a very large message.
const TIMEOUT_INTERVALS: u32 = 6;

/// Pings with a CDP command. A gateway would answer a WebSocket ping itself, which neither keeps
/// the hops behind it open nor shows that the browser is alive.
pub async fn keep_alive(link: Arc<Link>, interval: Duration) {
    let ping = || link.request(link.own_session(), GetVersion {});
    let until_silent = async {
        loop {
            sleep(interval).await;
            if !matches!(timeout(interval * TIMEOUT_INTERVALS, ping()).await, Ok(Ok(_))) {
                break;
            }
        }
    };
    tokio::select! {
        () = until_silent => link.close(),
        () = link.closed() => {}
    }
    tracing::warn!("the upstream link is lost; it is made anew for the next client");
}
