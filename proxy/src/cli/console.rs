//! `fillgate console`, which gets a login link from a running proxy and opens it.

use std::io::Write;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use clap::Args;
use fillgate_vault::Home;
use tempfile::NamedTempFile;
use tokio::time::{sleep, timeout};
use zeroize::Zeroizing;

use super::print_line;
use crate::os::unix::StopSignals;
use crate::server::console::invitation::{LinkStatus, Offer};
use crate::server::control::{Channel, Disconnected, Hello, Proxies};

const PROXY_POLL_INTERVAL: Duration = Duration::from_millis(100);
/// A proxy that is suspended must not hide the others.
const OFFER_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Args)]
pub struct Open {
    /// Print the link, and open no browser
    #[arg(long)]
    print: bool,
    /// Wait for a proxy to start
    #[arg(long)]
    wait: bool,
    /// Choose the proxy whose endpoint has this port [default: the one that started last]
    #[arg(long, value_name = "PORT")]
    proxy: Option<u16>,
}

impl Open {
    pub async fn run(self, home: Home) -> Result<ExitCode> {
        let mut signals = StopSignals::catch()?;
        tokio::select! {
            outcome = self.open(&home) => outcome.map(|()| ExitCode::SUCCESS),
            _ = signals.next() => Ok(ExitCode::FAILURE),
        }
    }

    async fn open(&self, home: &Home) -> Result<()> {
        let mut channel = self.choose(home).await?;
        channel.send(&()).await.map_err(stopped)?;
        let link: Zeroizing<String> = channel.receive().await.map_err(stopped)?;
        print_line(link.as_str())?;
        if self.print {
            return Ok(());
        }
        eprintln!("If no page opens, use this link. It works once, within two minutes.");
        let _launcher = launch(home, &link)
            .inspect_err(|error| eprintln!("No browser could be started: {error}"));
        match channel.receive().await.map_err(stopped)? {
            LinkStatus::Used => eprintln!("The console is open."),
            LinkStatus::Expired => bail!("the link was not opened in time; run this again"),
            LinkStatus::SeenInBrowser => bail!(
                "the link was opened in the browser that agents drive, so it was revoked; \
                 run this with --print, and use another browser"
            ),
        }
        Ok(())
    }

    async fn choose(&self, home: &Home) -> Result<Channel> {
        let proxies = Proxies::of(home).context("can't look for a running proxy")?;
        loop {
            let (mut offers, mut has_none) = (Vec::new(), false);
            for name in proxies.names()? {
                let Ok(mut channel) = proxies.call(&name, Hello::Console).await else { continue };
                match timeout(OFFER_TIMEOUT, channel.receive::<Option<Offer>>()).await {
                    Ok(Ok(Some(offer))) => offers.push((offer, channel)),
                    _ => has_none = true,
                }
            }
            offers.retain(|(offer, _)| self.proxy.is_none_or(|port| port == offer.listen.port()));
            offers.sort_by_key(|(offer, _)| offer.started);
            match offers.pop() {
                Some((Offer { listen, .. }, channel)) => {
                    if !offers.is_empty() {
                        let ports = offers.iter().map(|(offer, _)| offer.listen.port().to_string());
                        let ports = ports.collect::<Vec<_>>().join(", ");
                        eprintln!(
                            "This is for the proxy on {listen}. --proxy picks another: {ports}"
                        );
                    }
                    return Ok(channel);
                }
                None if self.wait => sleep(PROXY_POLL_INTERVAL).await,
                None if has_none => bail!(
                    "the running proxy has no console: config.toml turns it off, or its log says why"
                ),
                None if self.proxy.is_some() => bail!("no running proxy has that port"),
                None => bail!("no proxy is running; start one, or add --wait"),
            }
        }
    }
}

fn stopped(_: Disconnected) -> anyhow::Error {
    anyhow!("the proxy has stopped")
}

/// Opens the link in a browser. Other users can read a process's arguments, so the browser is given
/// an owner-only file that redirects to the link. The file is in the state folder, which the
/// proxied browser can't read.
fn launch(home: &Home, link: &str) -> Result<NamedTempFile> {
    let folder = std::path::absolute(home.runtime()?.path(""))?;
    let mut file =
        tempfile::Builder::new().prefix("console-").suffix(".html").tempfile_in(folder)?;
    writeln!(file, "<!doctype html><meta http-equiv=refresh content=\"0;url={link}\">")?;
    open::that_detached(file.path())?;
    Ok(file)
}
