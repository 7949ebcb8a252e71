//! Which browser a client gets. No two agents share one, since a process boundary is simpler to
//! trust than a filter on targets and cookies.

mod connector;
mod on_demand;
mod reconnect;

use std::collections::HashMap;
use std::sync::Arc;

use fillgate_rules::AgentId;
use futures_util::future::join_all;
use parking_lot::Mutex;

pub use connector::{Common, Connector};
use on_demand::{InUse, OnDemand};
pub use reconnect::Reconnector;

use crate::browser::Launch;
use crate::client::Acceptor;
use crate::guard::GuardedBrowser;
use crate::services::agents::Agents;

/// With the usual limit on browsers, named agents can't take all of the endpoint's connections.
const MAX_CLIENTS_PER_BROWSER: usize = 50;

type Ready = (Arc<GuardedBrowser>, Arc<Acceptor>);

pub struct Browsers {
    /// This is the browser of whoever has the proxy's own token.
    pub first: Arc<Reconnector>,
    pub agents: Arc<Agents>,
    /// Each browser on demand is launched like this.
    pub launch: Launch,
    /// The key is `None` for the local browser beside the upstream. The map is `None` once the proxy
    /// has stopped.
    on_demand: Mutex<Option<HashMap<Option<AgentId>, Arc<OnDemand>>>>,
}

/// A client's way to its browser, which is in use for as long as a clone of this is held.
#[derive(Clone)]
pub struct Access {
    pub browser: Arc<GuardedBrowser>,
    pub acceptor: Arc<Acceptor>,
    _in_use: Option<Arc<InUse>>,
}

#[derive(Debug, thiserror::Error)]
pub enum Unavailable {
    #[error("the browser can't be reached; fillgate's log says why")]
    Unreachable,
    #[error("the agent has been removed")]
    NoAgent,
    #[error("all {0} browsers are in use; try again later, or raise browsers.max")]
    TooManyBrowsers(usize),
    #[error("{MAX_CLIENTS_PER_BROWSER} clients are connected to this browser")]
    TooManyClients,
}

impl Access {
    /// Returns the way to a browser that does not end by being idle.
    pub fn to(browser: Arc<GuardedBrowser>, connector: &Connector) -> Self {
        Self { browser, acceptor: connector.acceptor.clone(), _in_use: None }
    }
}

impl Browsers {
    pub fn new(first: Arc<Reconnector>, agents: Arc<Agents>, launch: Launch) -> Arc<Self> {
        Arc::new(Self { first, agents, launch, on_demand: Mutex::new(Some(HashMap::new())) })
    }

    pub fn common(&self) -> &Common {
        &self.first.connector.common
    }

    /// Returns a named agent's browser, or with `None` the first or the local one beside it.
    pub async fn reach(&self, agent: Option<AgentId>, local: bool) -> Result<Access, Unavailable> {
        if agent.is_none() && !(local && self.first.is_upstream()) {
            let browser = self.first.reach().await.ok_or(Unavailable::Unreachable)?;
            return Ok(Access::to(browser, &self.first.connector));
        }
        let in_use = self.find_or_launch(agent)?;
        let (browser, acceptor) = in_use.ready().await.ok_or(Unavailable::Unreachable)?;
        Ok(Access { browser, acceptor, _in_use: Some(Arc::new(in_use)) })
    }

    fn find_or_launch(&self, key: Option<AgentId>) -> Result<InUse, Unavailable> {
        let mut all = self.on_demand.lock();
        let all = all.as_mut().ok_or(Unavailable::Unreachable)?;
        all.retain(|_, browser| !browser.ended.is_cancelled());
        if let Some(browser) = all.get(&key).filter(|browser| browser.takes_clients()) {
            let has_room = browser.users() < MAX_CLIENTS_PER_BROWSER;
            return has_room.then(|| browser.take()).ok_or(Unavailable::TooManyClients);
        }
        let agent = match &key {
            Some(id) => self.agents.get(id).ok_or(Unavailable::NoAgent)?,
            None => self.first.connector.services.agent.clone(),
        };
        let max = self.common().process.config.browsers.max();
        let running = || all.iter().filter(|(id, it)| **id != key && !it.ending.is_cancelled());
        if running().count() >= max {
            let idle = running().filter_map(|(_, it)| Some((it.idle_since()?, it)));
            let (_, longest) =
                idle.min_by_key(|it| it.0).ok_or(Unavailable::TooManyBrowsers(max))?;
            longest.ending.cancel();
        }
        let launch = self.launch.separate();
        let connector = Connector::new(self.first.beside(), agent);
        let browser = OnDemand::launch(connector, launch, all.get(&key).map(|it| it.ended.clone()));
        all.insert(key, browser.clone());
        Ok(browser.take())
    }

    pub async fn stop(&self) {
        let on_demand = self.on_demand.lock().take().unwrap_or_default();
        on_demand.values().for_each(|browser| browser.ending.cancel());
        let ends = join_all(on_demand.values().map(|browser| browser.ended.cancelled()));
        tokio::join!(self.first.stop(), ends);
    }
}
