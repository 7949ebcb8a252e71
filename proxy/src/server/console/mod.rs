//! The web page on which a person answers prompts, manages the items and watches the activity.
//!
//! It has a loopback port of its own, which the guard closes to the proxied browser. Each call is
//! a POST of JSON that carries a key, and the only way to a key is a ticket from the owner-only
//! socket.

mod activity;
mod agents;
mod assets;
mod auth;
mod call;
pub mod invitation;
mod items;
mod live;
mod managers;
mod passwords;
mod questions;
mod recordings;
mod search;
mod tabs;

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::SystemTime;

use axum::extract::DefaultBodyLimit;
use axum::routing::post;
use axum::{Router, middleware};
use fillgate_rules::guard::admission::Endpoint;
use fillgate_vault::Vault;
use fillgate_vault::managers::Managers;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio::task::JoinHandle;

use super::http::{self, Limit};
use crate::hand_over::HandOvers;
use crate::services::approval::ApprovalQueue;
use crate::services::clients::ClientRegistry;
use crate::services::config::ConsoleSettings;
use crate::services::console_tokens::ConsoleTokens;

const MAX_BODY_BYTES: usize = 256 << 10;
/// An open page holds its connection for good, so a new connection must not close an old one.
const CONNECTIONS: Limit = Limit::CloseNewest(128);
/// Each page holds one of the six connections that a browser allows a host, and calls need another.
const MAX_PAGES: usize = 5;

/// The parts of a proxy that the console works on. None belongs to one link to a browser.
pub struct Parts {
    pub vault: Vault,
    pub managers: Managers,
    pub approvals: Arc<ApprovalQueue>,
    pub clients: Arc<ClientRegistry>,
    pub hand_overs: Arc<HandOvers>,
    pub console_tokens: Arc<ConsoleTokens>,
    /// Clients connect to this address.
    pub listen: SocketAddr,
    /// Named agents connect here, if this proxy admits them.
    pub agents_endpoint: Option<Endpoint>,
    pub unattended: bool,
    pub sealed_by_default: bool,
    pub record_sessions: bool,
}

pub struct Console {
    parts: Parts,
    address: SocketAddr,
    started: SystemTime,
    pages: Arc<Semaphore>,
}

/// The console is served until this is dropped.
pub struct Running {
    pub console: Arc<Console>,
    task: JoinHandle<()>,
}

impl Console {
    /// Returns `None` if the console is off or can't start, neither of which stops the proxy.
    pub async fn start(settings: &ConsoleSettings, parts: Parts) -> Option<Running> {
        if !settings.enabled {
            return None;
        }
        let started = Self::listen(settings.port, parts).await;
        started.inspect_err(|error| tracing::warn!("the console can't start: {error}")).ok()
    }

    pub fn port(&self) -> u16 {
        self.address.port()
    }

    async fn listen(port: u16, parts: Parts) -> io::Result<Running> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
        let console = Arc::new(Self {
            parts,
            address: listener.local_addr()?,
            started: SystemTime::now(),
            pages: Arc::new(Semaphore::new(MAX_PAGES)),
        });
        let task = tokio::spawn(http::serve(listener, None, CONNECTIONS, routes(console.clone())));
        Ok(Running { task, console })
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.task.abort();
    }
}

fn routes(console: Arc<Console>) -> Router {
    let calls = Router::new()
        .route("/live", post(live::watch))
        .route("/answer", post(questions::answer))
        .route("/question/picture", post(questions::picture))
        .route("/items/list", post(items::list))
        .route("/items/add", post(items::add))
        .route("/items/edit", post(items::edit))
        .route("/items/add-origin", post(items::add_origin))
        .route("/items/remove", post(items::remove))
        .route("/passwords/list", post(passwords::list))
        .route("/passwords/commit", post(passwords::commit))
        .route("/passwords/roll-back", post(passwords::roll_back))
        .route("/passwords/forget", post(passwords::forget))
        .route("/agents/list", post(agents::list))
        .route("/agents/add", post(agents::add))
        .route("/agents/edit", post(agents::edit))
        .route("/agents/new-token", post(agents::replace_token))
        .route("/agents/remove", post(agents::remove))
        .route("/managers/switch", post(managers::switch))
        .route("/managers/refresh", post(managers::refresh))
        .route("/managers/unlock", post(managers::unlock))
        .route("/activity/list", post(activity::list))
        .route("/activity/uses", post(activity::uses))
        .route("/recordings/list", post(recordings::list))
        .route("/recordings/show", post(recordings::show))
        .route("/recordings/frame", post(recordings::frame))
        .route("/recordings/remove", post(recordings::remove))
        .route("/tabs/list", post(tabs::list))
        .route("/tabs/take", post(tabs::take))
        .route("/tabs/view", post(tabs::view))
        .route("/tabs/input", post(tabs::input))
        .route("/tabs/order", post(tabs::order))
        .route_layer(middleware::from_fn_with_state(console.clone(), auth::require_key))
        .route("/enter", post(auth::enter))
        .route_layer(middleware::from_fn(auth::require_own_page))
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES));
    assets::routes()
        .nest("/api", calls)
        .layer(middleware::from_fn_with_state(console.clone(), auth::require_own_host))
        .layer(middleware::map_response(auth::harden))
        .with_state(console)
}
