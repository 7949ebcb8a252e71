//! A browser that is launched for its first client, and ended once it has been idle.

use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use futures_util::future::OptionFuture;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::reconnect::RETRY_AFTER;
use super::{Connector, Ready};
use crate::browser::{Launch, Link, Source};
use crate::os::terminal::plain;
use crate::services::agents::Agent;

pub struct OnDemand {
    pub agent: Arc<Agent>,
    state: watch::Sender<State>,
    usage: watch::Sender<Usage>,
    /// From when this is cancelled, a new client needs a new browser.
    pub ending: CancellationToken,
    pub ended: CancellationToken,
}

enum State {
    Starting,
    Ready(Ready),
    Gone,
}

struct Usage {
    users: usize,
    changed: Instant,
}

/// The browser is not idle while one of these exists.
pub struct InUse(Arc<OnDemand>);

impl OnDemand {
    /// Launches the browser once `predecessor` has ended, which may still hold its profile.
    pub fn launch(
        connector: Connector,
        launch: Launch,
        predecessor: Option<CancellationToken>,
    ) -> Arc<Self> {
        let browser = Arc::new(Self {
            agent: connector.services.agent.clone(),
            state: watch::Sender::new(State::Starting),
            usage: watch::Sender::new(Usage { users: 0, changed: Instant::now() }),
            ending: CancellationToken::new(),
            ended: CancellationToken::new(),
        });
        let this = browser.clone();
        tokio::spawn(async move {
            let _on_any_end = [&this.ending, &this.ended].map(|it| it.clone().drop_guard());
            OptionFuture::from(predecessor.map(CancellationToken::cancelled_owned)).await;
            if let Err(error) = this.run(&connector, launch).await {
                tracing::warn!("agent {}: {}", this.agent.name, plain(&format!("{error:#}")));
                this.state.send_replace(State::Gone);
                sleep(RETRY_AFTER).await;
            }
            connector.remove_unkept_profile().await;
        });
        browser
    }

    async fn run(&self, connector: &Connector, launch: Launch) -> Result<()> {
        let process = &connector.common.process;
        let launch = connector.common.with_folders_of(&self.agent, launch)?;
        let opening = self.ending.run_until_cancelled(connector.open(Source::Launch(launch)));
        let Some((browser, guarded)) = opening.await.transpose()? else { return Ok(()) };
        tracing::info!("agent {}: its browser has started", self.agent.name);
        process.metrics.browsers.inc();
        self.state.send_replace(State::Ready((guarded, connector.acceptor.clone())));
        let why = tokio::select! {
            () = browser.link.closed() => "has gone",
            () = self.agent.revoked() => "ends, since the agent was removed or changed",
            () = self.idle(connector, &browser.link) => "ends, since it is idle",
            () = self.ending.cancelled() => "ends",
        };
        tracing::info!("agent {}: its browser {why}", self.agent.name);
        self.ending.cancel();
        self.state.send_replace(State::Gone);
        browser.stop().await;
        process.metrics.browsers.dec();
        Ok(())
    }

    async fn idle(&self, connector: &Connector, link: &Link) {
        let limit = connector.common.process.config.browsers.idle_timeout();
        let mut usage = self.usage.subscribe();
        loop {
            let _ = usage.wait_for(|usage| usage.users == 0).await;
            if timeout(limit, usage.changed()).await.is_err() && !link.has_taken_tabs() {
                return;
            }
        }
    }

    pub fn users(&self) -> usize {
        self.usage.borrow().users
    }

    pub fn idle_since(&self) -> Option<Instant> {
        let usage = self.usage.borrow();
        let is_taken =
            matches!(&*self.state.borrow(), State::Ready((it, _)) if it.link.has_taken_tabs());
        (usage.users == 0 && !is_taken).then_some(usage.changed)
    }

    /// Returns whether a new client should wait for this browser, and not for its successor.
    pub fn takes_clients(&self) -> bool {
        let is_lost = matches!(&*self.state.borrow(), State::Ready((it, _)) if !it.link.is_open());
        !self.ending.is_cancelled() && !is_lost && !self.agent.is_revoked()
    }

    pub fn take(self: &Arc<Self>) -> InUse {
        self.count(|users| users + 1);
        InUse(self.clone())
    }

    fn count(&self, change: fn(usize) -> usize) {
        self.usage
            .send_modify(|it| *it = Usage { users: change(it.users), changed: Instant::now() });
    }
}

impl InUse {
    /// Returns `None` if the browser did not start.
    pub async fn ready(&self) -> Option<Ready> {
        let mut state = self.0.state.subscribe();
        let started = state.wait_for(|state| !matches!(state, State::Starting));
        match &*self.0.ending.run_until_cancelled(started).await?.ok()? {
            State::Ready(ready) => Some(ready.clone()),
            State::Starting | State::Gone => None,
        }
    }
}

impl Drop for InUse {
    fn drop(&mut self) {
        self.0.count(|users| users - 1);
    }
}
