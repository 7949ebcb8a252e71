//! Keeps an idle link open, and closes one whose browser has stopped answering.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::Link;
use super::cdp::browser::GetVersion;

/// How many intervals a reply may take. It can be queued behind a very large message.
const TIMEOUT_INTERVALS: u32 = 6;

/// Pings with a CDP command. A gateway would answer a WebSocket ping itself, which neither keeps
/// the hops behind it open nor shows that the browser is alive.
pub async fn keep_alive(link: Arc<Link>, interval: Duration, is_upstream: bool) {
    let until_silent = async {
        sleep(interval).await;
        while answers(&link, interval).await {
            sleep(interval).await;
        }
    };
    tokio::select! {
        biased;
        () = link.closed() => {}
        () = until_silent => link.close_as_hung(),
    }
    if link.was_stopped() {
        return;
    }
    if is_upstream {
        tracing::warn!("the upstream link is lost; it is made anew for the next client");
    } else if link.has_hung() {
        let silence = humantime::format_duration(interval * TIMEOUT_INTERVALS);
        tracing::warn!("a browser has not answered for {silence}, so it is killed");
    }
}

/// The intervals are counted one by one, so that time in which fillgate itself was suspended
/// counts as only one.
async fn answers(link: &Link, interval: Duration) -> bool {
    let mut reply = pin!(link.request(link.own_session(), GetVersion {}));
    for _ in 0..TIMEOUT_INTERVALS {
        if let Ok(reply) = timeout(interval, &mut reply).await {
            return reply.is_ok();
        }
    }
    false
}
