//! The port that stands for a launched browser's debug port. Some libraries can send it no token,
//! so a connection from one of the agent's own processes counts as having it.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use anyhow::{Context, Result};
use axum::Extension;
use axum::extract::{Request, State};
use axum::http::header;
use axum::middleware::map_request_with_state;
use fillgate_rules::guard::admission::{Denial, Endpoint};
use tokio::net::TcpListener;

use crate::server::browsers::Access;
use crate::server::endpoint::{self, Authenticator, Served, Tokens};
use crate::server::http::{self, Limit, Peer};
use crate::services::Services;

pub struct Port {
    listener: TcpListener,
    auth: Arc<Authenticator>,
}

/// The agent's first process, and the endpoint that it was given.
#[derive(Clone)]
#[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "no caller is known there"))]
pub struct Owner {
    pub process: u32,
    pub endpoint: String,
}

impl Port {
    pub async fn bind(number: u16) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, number)).await;
        let listener = listener.with_context(|| format!("can't listen on port {number}"))?;
        let endpoint = Endpoint { address: listener.local_addr()?, ..Endpoint::default() };
        let auth = Authenticator { endpoint, tokens: Some(Tokens::for_one_run()), agents: None };
        Ok(Self { listener, auth: Arc::new(auth) })
    }

    pub fn number(&self) -> u16 {
        self.auth.endpoint.address.port()
    }

    pub fn url(&self) -> String {
        self.auth.url(true)
    }

    pub async fn serve(self, access: Access, services: Arc<Services>, owner: Owner) {
        let routes = endpoint::routes(self.auth.clone(), services, Served::One(access));
        let routes = routes.layer(map_request_with_state((self.auth, owner), vouch));
        http::serve(self.listener, None, Limit::PUBLIC, routes).await;
    }
}

async fn vouch(
    State((auth, owner)): State<(Arc<Authenticator>, Owner)>,
    Extension(Peer(peer)): Extension<Peer>,
    mut request: Request,
) -> Request {
    let port = auth.endpoint.address.port();
    if auth.admit(request.headers(), request.uri()).err() == Some(Denial::WrongToken)
        && tokio::task::spawn_blocking(move || owner.has(peer, port)).await.unwrap_or(false)
        && let Some(token) = auth.current_tokens().unwrap_or_default().first()
        && let Ok(bearer) = format!("Bearer {}", token.to_secret().expose()).parse()
    {
        request.headers_mut().insert(header::AUTHORIZATION, bearer);
    }
    request
}

impl Owner {
    #[cfg(target_os = "linux")]
    fn has(&self, peer: SocketAddr, port: u16) -> bool {
        let mark = ("CDP_URL", self.endpoint.as_str());
        crate::os::unix::family::has_connection(self.process, mark, peer, port)
    }

    #[cfg(not(target_os = "linux"))]
    fn has(&self, _peer: SocketAddr, _port: u16) -> bool {
        false
    }
}
