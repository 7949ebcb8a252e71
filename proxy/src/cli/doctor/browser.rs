//! The checks of the browser: that it answers, and that an agent has no way round the proxy.

use std::time::Duration;

use tokio::time::timeout;

use super::Finding;
use crate::browser::{Browser, BrowserInfo, Launch, Source, Upstream};
use crate::os::env::ChildEnv;
use crate::os::unix;

const DEBUG_PORT: &str = "--remote-debugging-port";
const TIMEOUT: Duration = Duration::from_secs(10);

pub async fn check(source: Source) -> Vec<Finding> {
    match source {
        Source::Launch(launch) => launched(launch).await,
        upstream => match Browser::start(upstream, &ChildEnv::default()).await {
            Ok((_, about)) => attached(&about).await,
            Err(error) => vec![Finding::failure(
                error,
                "start that browser, or correct --upstream or FILLGATE_UPSTREAM",
            )],
        },
    }
}

/// Starts the browser, since only that shows a missing library or a sandbox that can't be set up.
async fn launched(mut launch: Launch) -> Vec<Finding> {
    let mut warnings = Vec::new();
    if launch.has_flag(DEBUG_PORT) {
        warnings.push(Finding::warning(
            format_args!("{DEBUG_PORT} gives an agent a way round fillgate"),
            "leave that flag out",
        ));
    }
    if !launch.headless && !unix::has_display() {
        warnings.push(Finding::warning("there is no display for its window", "add --headless"));
    }
    if unix::is_root() {
        warnings.push(Finding::warning(
            "as root, it runs without its sandbox",
            "run fillgate as another user",
        ));
    }
    // The trial shows no window, opens no port, and leaves the person's own profile alone.
    launch.headless = true;
    launch.arguments.retain(|argument| {
        let is_left_out = [DEBUG_PORT, "--user-data-dir"].iter().any(|it| argument.starts_with(it));
        argument.starts_with('-') && !is_left_out
    });
    match Browser::start(Source::Launch(launch), &ChildEnv::default()).await {
        Ok((browser, about)) => {
            browser.stop().await;
            warnings.insert(0, Finding::fine(format_args!("{} starts", about.version.product)));
            warnings
        }
        Err(error) => vec![Finding::failure(
            error,
            "install Chrome or Chromium (on Debian: apt install chromium), or name one that works \
             with --browser",
        )],
    }
}

async fn attached(about: &BrowserInfo) -> Vec<Finding> {
    let Some(upstream) = &about.upstream else { return Vec::new() };
    let answers = format!("{} answers at {}", about.version.product, upstream.address());
    let mut findings = vec![Finding::fine(answers)];
    findings.extend(keyless_address(upstream, about).await.map(|address| {
        Finding::warning(
            format_args!(
                "{address} needs no key, so an agent that can reach it can bypass fillgate"
            ),
            "keep the agent off that port with a firewall or a network of its own, or drop \
             --upstream and let fillgate launch the browser",
        )
    }));
    findings
}

/// Returns an address at which the browser can be driven with no key, if there is one.
async fn keyless_address(upstream: &Upstream, about: &BrowserInfo) -> Option<String> {
    let schemes = if upstream.is_secure() { ["https", "wss"] } else { ["http", "ws"] };
    let front = schemes.map(|scheme| format!("{scheme}://{}", upstream.address()));
    // A gateway on this machine may guard one port, while the browser listens on another.
    let behind = about.debug_ports().into_iter().filter(|_| upstream.is_local());
    for url in front.into_iter().chain(behind.map(|port| format!("http://127.0.0.1:{port}"))) {
        let keyless = upstream.keyless_at(&url)?;
        let address = keyless.address();
        if let Ok(Ok(_)) =
            timeout(TIMEOUT, Browser::start(Source::Upstream(keyless), &ChildEnv::default())).await
        {
            return Some(address);
        }
    }
    None
}
