//! An ordinary CDP client of a proxy, for the MCP server and the demo. Its calls may overlap.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use fillgate_rules::SessionId;
use fillgate_rules::cdp::{Command, without_lone_surrogates};
use futures_util::{SinkExt, StreamExt};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::net::TcpStream;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::http::{HeaderValue, StatusCode, header};
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::tungstenite::{Error, Message};
use tokio_tungstenite::{
    Connector, MaybeTlsStream, WebSocketStream, connect_async_tls_with_config,
};

use crate::browser::Access;
use crate::browser::cdp::Call;

/// This timeout applies to everything that does not wait for a person.
const TIMEOUT: Duration = Duration::from_secs(30);
/// This leaves room for the list of a full vault.
const MAX_MESSAGE_BYTES: usize = 256 << 20;

type Socket = WebSocketStream<MaybeTlsStream<TcpStream>>;

pub struct CdpClient {
    calls: mpsc::UnboundedSender<Pending>,
    task: JoinHandle<Result<(), CallError>>,
}

#[derive(Debug, thiserror::Error)]
pub enum CallError {
    #[error("the proxy closed the connection")]
    Closed,
    #[error("the proxy did not answer")]
    Timeout,
    #[error("the proxy's reply can't be read")]
    Malformed,
    #[error("{}", .0.message)]
    Rejected(Rejection),
}

/// The error in a reply, which is fillgate's own or the browser's.
#[derive(Debug, Deserialize)]
pub struct Rejection {
    pub code: i32,
    pub message: String,
}

/// A command that has no id yet.
struct Pending {
    session: Option<SessionId>,
    method: &'static str,
    params: String,
    reply: oneshot::Sender<Reply>,
}

/// A reply to a command. An event parses as a reply with no id.
#[derive(Deserialize)]
struct Reply {
    id: Option<i32>,
    #[serde(default)]
    result: Value,
    error: Option<Rejection>,
}

impl CdpClient {
    /// Connects to a proxy. Prompts and the audit log call this client `name`, and `on_message`
    /// sees each message that it receives. No error quotes the URL, which holds the token.
    pub async fn connect(
        url: &str,
        name: &'static str,
        on_message: impl FnMut(&str) + Send + 'static,
    ) -> Result<Self> {
        let socket = timeout(TIMEOUT, open_socket(url, name)).await;
        let socket = socket.map_err(|_| anyhow!("it did not answer"))??;
        let (calls, queue) = mpsc::unbounded_channel();
        Ok(Self { calls, task: tokio::spawn(exchange(socket, queue, on_message)) })
    }

    pub fn is_open(&self) -> bool {
        !self.calls.is_closed()
    }

    /// Calls the browser. A connection that has gone silent is closed, so that it gets replaced.
    pub async fn call<C: Call>(&self, call: C) -> Result<C::Reply, CallError> {
        timeout(TIMEOUT, self.call_untimed(None, call)).await.unwrap_or_else(|_| {
            self.task.abort();
            Err(CallError::Timeout)
        })
    }

    pub async fn call_untimed<C: Call>(
        &self,
        session: Option<&SessionId>,
        call: C,
    ) -> Result<C::Reply, CallError> {
        let (reply, replied) = oneshot::channel();
        let (session, params) = (session.cloned(), json!(call).to_string());
        let _ = self.calls.send(Pending { session, method: C::METHOD, params, reply });
        let Reply { result, error, .. } = replied.await.map_err(|_| CallError::Closed)?;
        match error {
            Some(rejection) => Err(CallError::Rejected(rejection)),
            None => serde_json::from_value(result).map_err(|_| CallError::Malformed),
        }
    }
}

async fn open_socket(url: &str, name: &'static str) -> Result<Socket> {
    let mut request = url.into_client_request().map_err(explain)?;
    request.headers_mut().insert(header::USER_AGENT, HeaderValue::from_static(name));
    let limit = Some(MAX_MESSAGE_BYTES);
    let config = WebSocketConfig::default().max_message_size(limit).max_frame_size(limit);
    let is_secure = request.uri().scheme_str() == Some("wss");
    // The platform's verifier reads this variable itself, except on macOS.
    let authorities = std::env::var_os("SSL_CERT_FILE").map(PathBuf::from);
    let authorities = authorities.filter(|_| is_secure && cfg!(target_os = "macos"));
    let tls = Access { authorities, ..Access::default() }.tls(is_secure)?;
    let connector = Connector::Rustls(Arc::new(tls));
    let connected = connect_async_tls_with_config(request, Some(config), true, Some(connector));
    Ok(connected.await.map_err(explain)?.0)
}

async fn exchange(
    mut socket: Socket,
    mut calls: mpsc::UnboundedReceiver<Pending>,
    mut on_message: impl FnMut(&str),
) -> Result<(), CallError> {
    let (mut waiting, mut last_id) = (HashMap::new(), 0);
    loop {
        tokio::select! {
            call = calls.recv() => {
                let Some(Pending { session, method, params, reply }) = call else { return Ok(()) };
                last_id += 1;
                waiting.insert(last_id, reply);
                let session = session.as_ref().map(SessionId::as_str);
                let command = Command::encode(last_id, method, &params, session);
                socket.send(Message::text(command)).await.map_err(|_| CallError::Closed)?;
            }
            message = socket.next() => {
                let Some(Ok(message)) = message else { return Err(CallError::Closed) };
                let Message::Text(text) = message else { continue };
                on_message(&text);
                let reply: Reply = serde_json::from_str(&without_lone_surrogates(&text))
                    .map_err(|_| CallError::Malformed)?;
                if let Some(waiter) = reply.id.and_then(|id| waiting.remove(&id)) {
                    let _ = waiter.send(reply);
                }
            }
        }
    }
}

fn explain(error: Error) -> anyhow::Error {
    match error {
        Error::Http(answer) => match answer.status() {
            StatusCode::UNAUTHORIZED => anyhow!("the token is missing or wrong"),
            status => anyhow!("it answered {status}"),
        },
        // This error quotes the URL.
        Error::Url(_) => anyhow!("its URL is not valid"),
        Error::Io(cause) => anyhow!("{cause}"),
        other => anyhow!("{other}"),
    }
}
